package azuretest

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
)

// The actions of requests.
const (
	ListSets      = "ListSets"
	GetSet        = "GetSet"
	ListVMs       = "ListVMs"
	Update        = "Update"
	DeleteVMs     = "DeleteVMs"
	GetOperation  = "GetOperation"
	GetPool       = "GetPool"
	ListSizes     = "ListSizes"
	ListPrices    = "ListPrices"
	SignIn        = "SignIn"
	findAuthority = "FindAuthority"

	token    = "fake-token"
	pageSize = 4
)

// Action says what a request asks for.
func Action(r *http.Request) string {
	if r.Method == http.MethodPatch {
		return Update
	}
	actions := map[string]string{
		"virtualMachineScaleSets": ListSets, "virtualMachines": ListVMs, "delete": DeleteVMs, "skus": ListSizes,
		"prices": ListPrices, "token": SignIn, "openid-configuration": findAuthority,
	}
	within := map[string]string{"virtualMachineScaleSets": GetSet, "operations": GetOperation, "agentPools": GetPool}
	return cmp.Or(within[path.Base(path.Dir(r.URL.Path))], actions[path.Base(r.URL.Path)])
}

type object = map[string]any

type reply struct {
	status int
	body   any
}

func refusal(status int, code, message string) reply {
	return reply{status, object{"error": object{"code": code, "message": message}}}
}

// Refuse answers every request of an action with an error. A 429 asks for 30 seconds.
func (c *Cloud) Refuse(action string, status int, code, message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replies[action] = refusal(status, code, message)
}

// Reply answers every request of an action with this JSON. An empty one lets the fake answer again.
func (c *Cloud) Reply(action, body string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replies[action] = reply{http.StatusOK, json.RawMessage(body)}
	if body == "" {
		delete(c.replies, action)
	}
}

// LoseReply lets the next write take effect, and answers it with a gateway's error.
func (c *Cloud) LoseReply() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loseReply = true
}

// Calls counts the requests of an action, or with "", all of them.
func (c *Cloud) Calls(action string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls[action]
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	action := Action(r)
	if c.Before != nil {
		c.Before(action)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[action]++
	c.calls[""]++
	answer, given := c.replies[action]
	if !given {
		answer = c.serve(action, w.Header(), r)
	}
	if c.loseReply && (action == Update || action == DeleteVMs) {
		c.loseReply, answer = false, refusal(http.StatusGatewayTimeout, "GatewayTimeout", "The gateway got no response.")
	}
	if answer.status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "30")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(answer.status)
	if err := json.NewEncoder(w).Encode(answer.body); err != nil {
		return // the client has left
	}
}

func (c *Cloud) serve(action string, header http.Header, r *http.Request) reply {
	origin, parts := "https://"+r.Host, strings.Split(r.URL.Path, "/")
	switch {
	case action == findAuthority:
		tenant := origin + "/" + parts[1]
		return reply{http.StatusOK, object{
			"issuer": tenant + "/v2.0", "token_endpoint": tenant + "/oauth2/v2.0/token", "authorization_endpoint": tenant + "/authorize",
		}}
	case action == SignIn:
		return reply{http.StatusOK, object{"access_token": token, "expires_in": 3600, "token_type": "Bearer"}}
	case r.Header.Get("Authorization") != "Bearer "+token:
		return refusal(http.StatusUnauthorized, "AuthenticationFailed", "The 'Authorization' header is missing.")
	case action == GetOperation:
		n, _ := strconv.Atoi(path.Base(r.URL.Path))
		op := c.operations[n]
		return reply{http.StatusOK, object{"status": op.status, "error": object{"code": op.code, "message": op.message}}}
	case action == GetPool:
		for _, s := range c.sets {
			if s.Pool != nil && strings.HasSuffix(r.URL.Path, "/managedClusters/prod/agentPools/"+s.Tags["aks-managed-poolName"]) {
				return reply{http.StatusOK, object{"properties": s.Pool}}
			}
		}
		return refusal(http.StatusForbidden, "AuthorizationFailed", "The client does not have authorization over the cluster.")
	case len(parts) < 8 || !strings.HasPrefix(strings.ToLower(r.URL.Path), strings.ToLower(compute)):
		return refusal(http.StatusNotFound, "ResourceGroupNotFound", "The resource group could not be found.")
	case action == ListSets:
		var sets []object
		for _, name := range slices.Sorted(maps.Keys(c.sets)) {
			sets = append(sets, c.sets[name].object())
		}
		return page(origin, r, sets)
	}
	name := path.Base(strings.TrimSuffix(r.URL.Query().Get("$filter"), "'"))
	if len(parts) > 8 {
		name = parts[8]
	}
	s := c.sets[strings.ToLower(name)]
	switch {
	case s == nil:
		return refusal(http.StatusNotFound, "ResourceNotFound", "The resource was not found.")
	case action == GetSet:
		return reply{http.StatusOK, s.object()}
	case action == ListVMs && s.Flexible == (len(parts) > 8):
		return refusal(http.StatusBadRequest, "BadRequest", "The operation is not allowed in this orchestration mode.")
	case action == ListVMs:
		var vms []object
		for _, m := range s.VMs {
			vms = append(vms, m.object(s, r.URL.Query().Get("$expand") == "instanceView"))
		}
		return page(origin, r, vms)
	}
	defer s.settle()
	answer, op := c.write(action, s, r)
	header.Set("Azure-AsyncOperation", fmt.Sprintf("%s/subscriptions/%s/providers/Microsoft.Compute/locations/%s/operations/%d?api-version=1",
		origin, Subscription, Location, op))
	return answer
}

func (c *Cloud) write(action string, s *Set, r *http.Request) (_ reply, op int) {
	var body struct {
		SKU         struct{ Capacity int }
		InstanceIDs []string
	}
	switch err, match := json.NewDecoder(r.Body).Decode(&body), r.Header.Get("If-Match"); {
	case err != nil:
		return refusal(http.StatusBadRequest, "BadRequest", err.Error()), 0
	case action == DeleteVMs && s.RefusesForce && r.URL.Query().Get("forceDeletion") == "true":
		return refusal(http.StatusConflict, "OperationNotAllowed", "Force deletion is not supported on a dedicated host."), 0
	case action == DeleteVMs:
	case match != "" && match != s.object()["etag"]:
		return refusal(http.StatusPreconditionFailed, "PreconditionFailed", "Etag provided in if-match header does not match."), 0
	case s.Quota > 0 && body.SKU.Capacity > s.Quota:
		return refusal(http.StatusConflict, "OperationNotAllowed",
			"Operation could not be completed as it results in exceeding approved standardDSv3Family Cores quota."), 0
	default:
		op = c.scale(s, body.SKU.Capacity)
		return reply{http.StatusOK, s.object()}, op
	}
	var doomed []string
	for _, id := range body.InstanceIDs {
		i := slices.IndexFunc(s.VMs, func(m *VM) bool { return m.instanceID == id && !m.Inactive })
		if i < 0 {
			return refusal(http.StatusBadRequest, "InvalidParameter",
				"The provided instanceId "+id+" is not an active Virtual Machine Scale Set VM instanceId."), 0
		}
		doomed = append(doomed, s.VMs[i].ID)
	}
	for _, id := range doomed {
		s.Delete(id)
	}
	c.operations = append(c.operations, &operation{status: "Succeeded"})
	return reply{http.StatusAccepted, object{}}, len(c.operations) - 1
}

func page(origin string, r *http.Request, items []object) reply {
	query := r.URL.Query()
	from, _ := strconv.Atoi(query.Get("skip"))
	body := object{"value": items[min(from, len(items)):min(from+pageSize, len(items))]}
	if from+pageSize < len(items) {
		query.Set("skip", strconv.Itoa(from+pageSize))
		body["nextLink"] = origin + r.URL.Path + "?" + query.Encode()
	}
	return reply{http.StatusOK, body}
}

func (s *Set) id() string { return compute + "virtualMachineScaleSets/" + s.Name }

func (s *Set) priority() string { return map[bool]string{true: "Spot", false: "Regular"}[s.Spot] }

func (s *Set) object() object {
	properties := object{
		"orchestrationMode": map[bool]string{true: "Flexible", false: "Uniform"}[s.Flexible], "provisioningState": "Succeeded",
		"virtualMachineProfile": object{"priority": s.priority(), "storageProfile": object{
			"imageReference": object{"id": s.Image},
			"osDisk":         object{"diskSizeGB": 128, "managedDisk": object{"storageAccountType": "Premium_LRS"}},
		}},
	}
	if s.pending != nil {
		properties["provisioningState"] = "Updating"
	} else if s.failed {
		properties["provisioningState"] = "Failed"
	}
	maps.Copy(properties, s.Properties)
	return object{
		"id": s.id(), "name": s.Name, "location": Location, "zones": s.Zones, "tags": s.Tags, "properties": properties,
		"etag": fmt.Sprintf(`"%d"`, s.etag), "sku": object{"name": s.Size, "tier": "Standard", "capacity": s.Capacity + s.CapacityLag},
	}
}

// object spells the resource group in upper case, as Azure sometimes does.
func (m *VM) object(s *Set, expanded bool) object {
	properties := object{
		"vmId": m.uniqueID + "-0000-0000-0000-000000000000", "provisioningState": m.State, "timeCreated": m.created,
		"osProfile": object{"computerName": m.Hostname}, "hardwareProfile": object{"vmSize": m.Size},
		"storageProfile": object{"imageReference": object{"id": m.Image}},
	}
	if expanded {
		statuses := []object{{"code": path.Join("ProvisioningState", strings.ToLower(m.State), m.Status), "message": m.Message}}
		if m.Power != "" {
			statuses = append(statuses, object{"code": "PowerState/" + m.Power})
		}
		properties["instanceView"] = object{"statuses": statuses}
	}
	o := object{"name": m.name, "zones": []string{m.Zone}, "properties": properties}
	if !m.NoResourceID {
		o["id"] = strings.Replace(m.path, ResourceGroup, strings.ToUpper(ResourceGroup), 1)
	}
	if s.Flexible {
		properties["virtualMachineScaleSet"], properties["priority"] = object{"id": s.id()}, s.priority()
	} else {
		o["instanceId"], properties["latestModelApplied"] = m.instanceID, !m.OldModel
		properties["protectionPolicy"] = object{"protectFromScaleIn": m.Protected}
	}
	return o
}
