package hetznertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

const budget = 3600

type object = map[string]any

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) //nolint:errchkjson // the client reports a broken reply
}

func refuse(w http.ResponseWriter, status int, code, details string) {
	reply(w, status, schema.ErrorResponse{Error: schema.Error{
		Code: code, Message: strings.ReplaceAll(code, "_", " "), DetailsRaw: json.RawMessage(cmp.Or(details, "{}")),
	}})
}

func invalid(w http.ResponseWriter, field string) {
	refuse(w, http.StatusUnprocessableEntity, "invalid_input", fmt.Sprintf(`{"fields":[{"name":%q,"messages":["is invalid"]}]}`, field))
}

// serve returns false if the connection is to be cut.
func (c *Cloud) serve(w http.ResponseWriter, r *http.Request) bool {
	var latency time.Duration
	var before func(*http.Request)
	if c.Change(func() { latency, before = c.Latency, c.Before }); before != nil {
		before(r)
	}
	time.Sleep(latency)
	c.mu.Lock()
	defer c.mu.Unlock()
	request := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/v1")
	c.requests = append(c.requests, request)
	switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case !strings.HasPrefix(r.URL.Path, "/v1/"):
		http.NotFound(w, r)
	case token != Token && token != ReadOnlyToken:
		refuse(w, http.StatusUnauthorized, "unauthorized", "")
	case !c.spend(w.Header()):
		refuse(w, http.StatusTooManyRequests, "rate_limit_exceeded", "")
	case token == ReadOnlyToken && r.Method != http.MethodGet:
		refuse(w, http.StatusForbidden, "forbidden", "")
	default:
		return c.serveSpoiled(w, r, request)
	}
	return true
}

func (c *Cloud) serveSpoiled(w http.ResponseWriter, r *http.Request, request string) bool {
	i := slices.IndexFunc(c.faults, func(f Fault) bool { return strings.HasPrefix(request, f.Request) })
	if i < 0 {
		c.routes.ServeHTTP(w, r)
		return true
	}
	f := c.faults[i]
	if c.faults = slices.Delete(c.faults, i, i+1); f.Applied {
		c.routes.ServeHTTP(httptest.NewRecorder(), r)
	}
	if f.Code != "" {
		refuse(w, f.Status, f.Code, f.Details)
	} else if f.Status != 0 {
		http.Error(w, http.StatusText(f.Status), f.Status)
	}
	return f.Status != 0
}

// spend takes one request from the budget, if there is one.
func (c *Cloud) spend(h http.Header) bool {
	if c.full.Before(time.Now()) {
		c.full = time.Now()
	}
	left := int(budget - time.Until(c.full).Seconds())
	if left > 0 {
		c.full = c.full.Add(time.Second)
	} else {
		c.refused++
	}
	h.Set("RateLimit-Limit", strconv.Itoa(budget))
	h.Set("RateLimit-Remaining", strconv.Itoa(max(0, left-1)))
	h.Set("RateLimit-Reset", strconv.FormatInt(c.full.Unix(), 10))
	return left > 0
}

// row is what a list can be filtered by.
type row struct {
	id     int64
	name   string
	labels labels.Set
	fields map[string]string
}

func (c *Cloud) route() {
	c.routes = http.NewServeMux()
	collection(c, "server_type", func() []schema.ServerType { return c.Types }, func(o schema.ServerType) row { return row{id: o.ID, name: o.Name} })
	collection(c, "network", func() []schema.Network { return c.Networks }, func(o schema.Network) row { return row{id: o.ID, name: o.Name} })
	collection(c, "firewall", func() []schema.Firewall { return c.Firewalls }, func(o schema.Firewall) row { return row{id: o.ID, name: o.Name} })
	collection(c, "ssh_key", func() []schema.SSHKey { return c.SSHKeys }, func(o schema.SSHKey) row { return row{id: o.ID, name: o.Name} })
	collection(c, "placement_group", func() []schema.PlacementGroup { return c.PlacementGroups },
		func(o schema.PlacementGroup) row { return row{id: o.ID, name: o.Name} })
	collection(c, "server", c.allServers, func(o schema.Server) row { return row{id: o.ID, name: o.Name, labels: o.Labels} })
	collection(c, "image", func() []schema.Image { return c.Images }, func(o schema.Image) row {
		return row{o.ID, ptr.Deref(o.Name, ""), o.Labels, map[string]string{"type": o.Type, "status": o.Status, "architecture": o.Architecture}}
	})
	c.routes.HandleFunc("GET /v1/actions", c.listActions)
	c.routes.HandleFunc("POST /v1/servers", c.create)
	c.onServer("PUT /v1/servers/{id}", update)
	c.onServer("DELETE /v1/servers/{id}", c.deleteServer)
	c.onServer("POST /v1/servers/{id}/actions/attach_to_network", c.attach)
	c.onServer("POST /v1/servers/{id}/actions/poweron", func(w http.ResponseWriter, _ *http.Request, s *schema.Server) {
		s.Status = "starting"
		reply(w, http.StatusCreated, object{"action": c.start(s, 1)})
	})
}

// collection serves one kind by ID and as a list. Its items are given oldest first.
func collection[T any](c *Cloud, kind string, all func() []T, describe func(T) row) {
	c.routes.HandleFunc("GET /v1/"+kind+"s/{id}", func(w http.ResponseWriter, r *http.Request) {
		for _, o := range all() {
			if strconv.FormatInt(describe(o).id, 10) == r.PathValue("id") {
				reply(w, http.StatusOK, object{kind: o})
				return
			}
		}
		refuse(w, http.StatusNotFound, "not_found", "")
	})
	c.routes.HandleFunc("GET /v1/"+kind+"s", func(w http.ResponseWriter, r *http.Request) {
		q, found := r.URL.Query(), []T{}
		selector, err := labels.Parse(q.Get("label_selector"))
		if err != nil {
			invalid(w, "label_selector")
			return
		}
		for _, o := range all() {
			d := describe(o)
			match := selector.Matches(d.labels) && (!q.Has("name") || q.Get("name") == d.name)
			for field, value := range d.fields {
				match = match && (!q.Has(field) || slices.Contains(q[field], value))
			}
			if match {
				found = append(found, o)
			}
		}
		if strings.HasSuffix(q.Get("sort"), ":desc") {
			slices.Reverse(found)
		}
		page(w, r, kind+"s", found)
	})
}

func page[T any](w http.ResponseWriter, r *http.Request, key string, all []T) {
	number, _ := strconv.Atoi(r.URL.Query().Get("page"))
	size, _ := strconv.Atoi(r.URL.Query().Get("per_page"))
	number, size = max(1, number), min(50, cmp.Or(size, 25))
	paging := object{"page": number, "per_page": size, "next_page": nil, "last_page": nil, "total_entries": nil}
	if number*size < len(all) {
		paging["next_page"] = number + 1
	}
	reply(w, http.StatusOK, object{key: all[min(len(all), (number-1)*size):min(len(all), number*size)], "meta": object{"pagination": paging}})
}

func (c *Cloud) listActions(w http.ResponseWriter, r *http.Request) {
	if !r.URL.Query().Has("id") {
		refuse(w, http.StatusGone, "deprecated_api_endpoint", "")
		return
	}
	found := []schema.Action{}
	for _, text := range r.URL.Query()["id"] {
		if id, _ := strconv.ParseInt(text, 10, 64); c.actions[id] != nil {
			found = append(found, *c.actions[id])
		}
	}
	page(w, r, "actions", found)
}
