package gcetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"
)

const managers = "zones/*/instanceGroupManagers"

// routes follow the API's discovery document. A handler returns a reply to encode, or a Refusal.
var routes = []struct {
	name, verb, path string
	handle           func(*Cloud, request) any
}{
	{"regions.get", "GET", "regions/*", (*Cloud).region},
	{"instanceGroupManagers.list", "GET", managers, (*Cloud).list},
	{"instanceGroupManagers.aggregatedList", "GET", "aggregated/instanceGroupManagers", (*Cloud).aggregatedList},
	{"instanceGroupManagers.get", "GET", managers + "/*", func(_ *Cloud, r request) any { return r.group.describe() }},
	{"instanceGroupManagers.listManagedInstances", "POST", managers + "/*/listManagedInstances", (*Cloud).listMembers},
	{"instanceGroupManagers.createInstances", "POST", managers + "/*/createInstances", write((*group).create)},
	{"instanceGroupManagers.deleteInstances", "POST", managers + "/*/deleteInstances", write((*group).remove)},
	{"instanceGroupManagers.resize", "POST", managers + "/*/resize", write((*group).resize)},
	{"zoneOperations.wait", "POST", "zones/*/operations/*/wait", (*Cloud).wait},
	{"instanceTemplates.get", "GET", "global/instanceTemplates/*", (*Cloud).template},
	{"regionInstanceTemplates.get", "GET", "regions/*/instanceTemplates/*", (*Cloud).template},
	{"machineTypes.get", "GET", "zones/*/machineTypes/*", (*Cloud).machineType},
	{"machineTypes.list", "GET", "zones/*/machineTypes", (*Cloud).listMachineTypes},
}

type request struct {
	*http.Request

	parts []string // of the path, after the project
	group *group
}

func (r request) missing() Refusal {
	return Refusal{http.StatusNotFound, "notFound", "The resource '" + strings.TrimPrefix(r.URL.Path, "/compute/v1/") + "' was not found"}
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if item, ok := strings.CutPrefix(r.URL.Path, "/computeMetadata/v1/"); ok {
		c.metadata(w, r, item)
		return
	}
	reply := c.answer(r)
	w.Header().Set("Content-Type", "application/json")
	if refusal, ok := reply.(Refusal); ok {
		w.WriteHeader(refusal.Status)
		reply = map[string]any{"error": map[string]any{"code": refusal.Status, "message": refusal.Message,
			"errors": []map[string]string{{"domain": "global", "reason": refusal.Reason, "message": refusal.Message}}}}
	}
	if err := json.NewEncoder(w).Encode(reply); err != nil {
		panic(http.ErrAbortHandler)
	}
}

func (c *Cloud) metadata(w http.ResponseWriter, r *http.Request, item string) {
	value := map[string]string{
		"project/project-id": Project, "instance/zone": "projects/1234/zones/" + Zone, "instance/attributes/cluster-name": c.HostCluster,
		"instance/service-accounts/default/token": `{"access_token":"` + Token + `","expires_in":3600,"token_type":"Bearer"}`,
	}[item]
	switch refusal := c.refusals[item]; {
	case r.Header.Get("Metadata-Flavor") != "Google":
		http.Error(w, "Missing Metadata-Flavor header", http.StatusForbidden)
	case refusal.Status != 0:
		http.Error(w, refusal.Message, refusal.Status)
	case value == "":
		http.NotFound(w, r)
	default:
		fmt.Fprint(w, value)
	}
}

func (c *Cloud) answer(in *http.Request) any {
	if in.Header.Get("Authorization") != "Bearer "+Token {
		return Refusal{http.StatusUnauthorized, "authError", "Request had invalid authentication credentials."}
	}
	if in.URL.Path == "/token" { // a cloud config's token-url
		c.calls = append(c.calls, "token-url")
		return map[string]any{"accessToken": Token, "expireTime": time.Now().Add(time.Hour)}
	}
	rest := strings.TrimPrefix(in.URL.Path, "/compute/v1/projects/"+Project+"/")
	r := request{Request: in, parts: strings.Split(rest, "/")}
	for _, route := range routes {
		if matched, _ := path.Match(route.path, rest); !matched || route.verb != r.Method {
			continue
		}
		line := route.name + " " + rest
		c.calls = append(c.calls, line)
		for text, refusal := range c.refusals {
			if refusal.Status != 0 && strings.Contains(line, text) {
				return refusal
			}
		}
		if r.parts[0] == "zones" && !slices.Contains(Zones, r.parts[1]) {
			return Refusal{http.StatusBadRequest, "invalid", "Invalid value for field 'zone': '" + r.parts[1] + "'. Unknown zone."}
		}
		if strings.HasPrefix(route.path, managers+"/") {
			if r.group = c.groups[ID(r.parts[1], r.parts[3])]; r.group == nil {
				break
			}
		}
		return route.handle(c, r)
	}
	return r.missing()
}

func page[T any](c *Cloud, r request, all []T) (items []T, next string) {
	from, _ := strconv.Atoi(r.FormValue("pageToken")) // zero for the first page
	if items = all[min(from, len(all)):]; len(items) > c.PageSize {
		return items[:c.PageSize], strconv.Itoa(from + c.PageSize)
	}
	return items, ""
}

func (c *Cloud) region(r request) any {
	if r.parts[1] != Region {
		return r.missing()
	}
	region := &compute.Region{}
	for _, zone := range Zones {
		region.Zones = append(region.Zones, base+"/zones/"+zone)
	}
	return region
}

func (g *group) describe() *compute.InstanceGroupManager {
	g.manager.Status.IsStable = !slices.ContainsFunc(g.members, func(in *compute.ManagedInstance) bool { return in.CurrentAction != "NONE" })
	return g.manager
}

func (c *Cloud) managers(zone string) (all []*compute.InstanceGroupManager) {
	for _, id := range slices.Sorted(maps.Keys(c.groups)) {
		if g := c.groups[id]; zone == "" || g.Zone == zone && g.manager.Region == "" {
			all = append(all, g.describe())
		}
	}
	return all
}

func (c *Cloud) list(r request) any {
	items, next := page(c, r, c.managers(r.parts[1]))
	return &compute.InstanceGroupManagerList{Items: items, NextPageToken: next}
}

func (c *Cloud) aggregatedList(r request) any {
	items, next := page(c, r, c.managers(""))
	scopes := map[string]compute.InstanceGroupManagersScopedList{}
	for _, m := range items {
		scope := strings.TrimPrefix(cmp.Or(m.Zone, m.Region), base+"/")
		scopes[scope] = compute.InstanceGroupManagersScopedList{InstanceGroupManagers: append(scopes[scope].InstanceGroupManagers, m)}
	}
	return &compute.InstanceGroupManagerAggregatedList{Items: scopes, NextPageToken: next}
}

func (c *Cloud) listMembers(r request) any {
	items, next := page(c, r, r.group.members)
	reply := &compute.InstanceGroupManagersListManagedInstancesResponse{NextPageToken: next}
	for _, in := range items {
		reply.ManagedInstances = append(reply.ManagedInstances, new(*in))
	}
	if next == "" {
		c.advance(r.group)
	}
	return reply
}

func (c *Cloud) template(r request) any {
	if t := c.templates[r.parts[len(r.parts)-1]]; t != nil {
		return t
	}
	return r.missing()
}

var machineTypes = map[string]*compute.MachineType{
	"e2-standard-4":  {GuestCpus: 4, MemoryMb: 16384, Architecture: "X86_64"},
	"t2a-standard-4": {GuestCpus: 4, MemoryMb: 16384, Architecture: "ARM64"},
	"g2-standard-4": {GuestCpus: 4, MemoryMb: 16384, Architecture: "X86_64",
		Accelerators: []*compute.MachineTypeAccelerators{{GuestAcceleratorType: "nvidia-l4", GuestAcceleratorCount: 1}}},
	"a2-highgpu-1g": {GuestCpus: 12, MemoryMb: 87040, Architecture: "X86_64",
		Accelerators: []*compute.MachineTypeAccelerators{{GuestAcceleratorType: "nvidia-tesla-a100", GuestAcceleratorCount: 1}}},
	"n1-standard-4":    {GuestCpus: 4, MemoryMb: 15360, Architecture: "X86_64"},
	"ct5lp-hightpu-4t": {GuestCpus: 112, MemoryMb: 196608, Architecture: "X86_64"},
	"z3-highmem-88-highlssd": {GuestCpus: 88, MemoryMb: 720896, Architecture: "X86_64",
		BundledLocalSsds: &compute.BundledLocalSsds{PartitionCount: 12}},
}

func (*Cloud) listMachineTypes(request) any {
	var list compute.MachineTypeList
	for name, t := range machineTypes {
		named := *t
		named.Name = name
		list.Items = append(list.Items, &named)
	}
	return &list
}

func (c *Cloud) machineType(r request) any {
	if t := machineTypes[r.parts[3]]; t != nil {
		named := *t
		named.Name = r.parts[3]
		return &named
	}
	return r.missing()
}
