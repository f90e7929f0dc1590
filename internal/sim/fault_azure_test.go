package sim

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/azuretest"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// azureFake is a resource group in which another cluster has a twin of each of our sets. A set whose capacity is
// written too low deletes its newest VM, and deletions do not move its ETag.
type azureFake struct{ *azuretest.Cloud }

func newAzureFake(*testing.T, *trial) fakeCloud { return azureFake{azuretest.New()} }

func (f azureFake) addGroup(g *scenario.Group) {
	f.Add(azuretest.Set{
		Name: g.Name, Capacity: g.StartSize(), Flexible: g.Max%2 == 0, Zones: []string{"1"},
		Size: fmt.Sprintf("Standard_D%ds_v3", g.CPU.Value()),
		Tags: map[string]string{
			"min": strconv.Itoa(g.Min), "max": strconv.Itoa(g.Max),
			"k8s.io_cluster-autoscaler_node-template_label_topology.kubernetes.io_zone": g.Zone,
		},
	})
	f.Add(azuretest.Set{Name: twin(g.Name), Cluster: "other"})
}

func (f azureFake) open(_ context.Context, a access) (provider.Provider, error) {
	transport := httpLine{line: a.line, sort: sortAzure, serve: inMemory{f}.RoundTrip, refusals: map[mishap]refusal{
		throttled: {http.StatusTooManyRequests, `{"error": {"code": "OperationNotAllowed"}}`},
		conflict:  {http.StatusPreconditionFailed, `{"error": {"code": "PreconditionFailed"}}`},
	}}
	return azure.New(azure.Config{
		Subscription: azuretest.Subscription, ResourceGroup: azuretest.ResourceGroup, Credential: azuretest.Credential{},
		SDK:       azuretest.Options("https://127.0.0.1:1", &http.Client{Transport: transport}),
		Discovery: []string{azuretest.Discovery}, MayWrite: a.fence.Check, Cluster: unnamedCluster{a},
	})
}

type inMemory struct{ http.Handler }

func (h inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	reply := w.Result()
	reply.Request = r
	return reply, nil
}

func sortAzure(r *http.Request, body []byte) (verb, string) {
	what := r.URL.RequestURI() + " " + string(body)
	switch azuretest.Action(r) {
	case azuretest.Update:
		return resizeGroup, what
	case azuretest.DeleteVMs:
		return removeMachines, what
	}
	return readFleet, what
}

func (f azureFake) vms(group string) (vms []vm) {
	for _, m := range f.Get(group).Live() {
		v := vm{name: m.ID, providerID: m.ProviderID}
		if m.State == "Failed" {
			v.stage = failed
		}
		vms = append(vms, v)
	}
	other := f.Get(twin(group))
	for _, m := range other.Live() {
		vms = append(vms, vm{name: m.ID, foreign: true, settings: fmt.Sprint(other.Capacity)})
	}
	return vms
}

func (f azureFake) grow(group string) { f.Scale(group, f.Get(group).Capacity+1) }

func (f azureFake) addForeign(group string, _ foreigner) { f.grow(twin(group)) }

func (f azureFake) delete(group string, v vm) {
	if v.foreign {
		group = twin(group)
	}
	f.Edit(group, func(s *azuretest.Set) { s.Delete(v.name) })
}

func (f azureFake) setStock(group string, left scenario.Stock, _ scenario.SoldOut) {
	f.Edit(group, func(s *azuretest.Set) {
		s.Stock = azuretest.FailedVMs
		if left == scenario.Unlimited {
			s.Stock = azuretest.InStock
		}
	})
}
