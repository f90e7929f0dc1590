package hetznertest

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// check returns the type that a create asks for, and its first invalid field, if any.
func (c *Cloud) check(o *schema.ServerCreateRequest) (t schema.ServerType, field string) {
	i := slices.IndexFunc(c.Types, func(t schema.ServerType) bool { return t.ID == o.ServerType.ID || t.Name == o.ServerType.Name })
	if i < 0 {
		return t, "server_type"
	}
	t = c.Types[i]
	switch {
	case len(o.Name) > 63 || len(validation.IsDNS1123Subdomain(strings.ToLower(o.Name))) > 0:
		field = "name"
	case !slices.ContainsFunc(t.Locations, func(l schema.ServerTypeLocation) bool { return l.Name == o.Location }):
		field = "location"
	case !slices.ContainsFunc(c.Images, func(i schema.Image) bool { return i.ID == o.Image.ID && i.Architecture == t.Architecture }):
		field = "image"
	case len(o.UserData) > 32<<10:
		field = "user_data"
	case o.PublicNet != nil && !o.PublicNet.EnableIPv4 && !o.PublicNet.EnableIPv6 && len(o.Networks) == 0 && ptr.Deref(o.StartAfterCreate, true):
		field = "public_net"
	}
	return t, field
}

func (c *Cloud) create(w http.ResponseWriter, r *http.Request) {
	var o schema.ServerCreateRequest
	if json.NewDecoder(r.Body).Decode(&o) != nil {
		refuse(w, http.StatusBadRequest, "json_error", "")
		return
	}
	t, field := c.check(&o)
	shelf := t.Name + "/" + o.Location
	left, limited := c.Stock[shelf]
	soldOut := limited && left <= 0
	switch {
	case field != "":
		invalid(w, field)
		return
	case slices.ContainsFunc(c.allServers(), func(s schema.Server) bool { return s.Name == o.Name }):
		refuse(w, http.StatusConflict, "uniqueness_error", `{"fields":[{"name":"name"}]}`)
		return
	case soldOut && !c.FailLate:
		refuse(w, http.StatusPreconditionFailed, "resource_unavailable", "")
		return
	case limited:
		c.Stock[shelf]--
	}
	c.creates = append(c.creates, o)
	s := c.newServer(o.Name)
	s.Status, s.ServerType, s.Location.Name, s.Labels = "initializing", t, o.Location, ptr.Deref(o.Labels, nil)
	for _, id := range o.Networks {
		s.PrivateNet = append(s.PrivateNet, schema.ServerPrivateNet{Network: id, IP: "10.0.0.2"})
	}
	for _, f := range o.Firewalls {
		s.PublicNet.Firewalls = append(s.PublicNet.Firewalls, schema.ServerFirewall{ID: f.Firewall, Status: "applied"})
	}
	made := schema.ServerCreateResponse{NextActions: []schema.Action{}}
	made.Action = c.act(s, "create_server", 1, func(a *schema.Action) {
		if soldOut {
			a.Status, a.Error = "error", &schema.ActionError{Code: "placement_error", Message: "error during placement"}
			delete(c.servers, s.ID)
		} else if s.Status == "initializing" {
			s.Status = "off"
		}
	})
	if ptr.Deref(o.StartAfterCreate, true) {
		made.NextActions = append(made.NextActions, c.start(s, 2))
	}
	made.Server = *s
	reply(w, http.StatusCreated, made)
}

func (c *Cloud) start(s *schema.Server, turns int) schema.Action {
	return c.act(s, "start_server", turns, func(a *schema.Action) {
		if c.servers[s.ID] == nil || s.Status == "deleting" {
			a.Status, a.Error = "error", &schema.ActionError{Code: "action_failed", Message: "action failed"}
			return
		}
		s.Status = "running"
		c.tell(c.Booted, *s)
	})
}

func (c *Cloud) onServer(pattern string, handle func(http.ResponseWriter, *http.Request, *schema.Server)) {
	c.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
		switch s := c.servers[id]; {
		case s == nil:
			refuse(w, http.StatusNotFound, "not_found", "")
		case s.Locked:
			refuse(w, http.StatusLocked, "locked", "")
		default:
			handle(w, r, s)
		}
	})
}

// update replaces all of a server's labels.
func update(w http.ResponseWriter, r *http.Request, s *schema.Server) {
	var o schema.ServerUpdateRequest
	if json.NewDecoder(r.Body).Decode(&o) != nil {
		refuse(w, http.StatusBadRequest, "json_error", "")
		return
	}
	s.Labels = ptr.Deref(o.Labels, s.Labels)
	reply(w, http.StatusOK, schema.ServerUpdateResponse{Server: *s})
}

func (c *Cloud) deleteServer(w http.ResponseWriter, _ *http.Request, s *schema.Server) {
	if s.Protection.Delete {
		refuse(w, http.StatusLocked, "protected", "")
		return
	}
	s.Status = "deleting"
	c.tell(c.Deleted, *s)
	reply(w, http.StatusOK, object{"action": c.act(s, "delete_server", 1, func(*schema.Action) {
		if !c.Undeletable[s.Name] {
			delete(c.servers, s.ID)
		}
	})})
}

func (c *Cloud) attach(w http.ResponseWriter, r *http.Request, s *schema.Server) {
	var o schema.ServerActionAttachToNetworkRequest
	err := json.NewDecoder(r.Body).Decode(&o)
	subnet, _ := netip.ParsePrefix(ptr.Deref(o.IPRange, "10.0.0.0/24"))
	switch {
	case err != nil || !subnet.IsValid():
		invalid(w, "ip_range")
	case len(s.PrivateNet) > 0:
		refuse(w, http.StatusUnprocessableEntity, "server_already_attached", "")
	default:
		reply(w, http.StatusCreated, object{"action": c.act(s, "attach_to_network", 1, func(*schema.Action) {
			s.PrivateNet = []schema.ServerPrivateNet{{Network: o.Network, IP: subnet.Addr().Next().Next().String()}}
		})})
	}
}
