package azure

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/azuretest"
	"github.com/bellows-autoscaler/bellows/internal/provider/providertest"
)

type set = azuretest.Set

const (
	loopback = "https://127.0.0.1:1"
	tagged   = "k8s.io_cluster-autoscaler_node-template_"
)

// wire takes requests to a handler. It opens no socket, and refuses any that is not meant for the loopback address.
type wire struct{ http.Handler }

func (w wire) Do(request *http.Request) (*http.Response, error) {
	if request.URL.Hostname() != "127.0.0.1" {
		return nil, fmt.Errorf("a test has asked for %s", request.URL)
	}
	recorder := httptest.NewRecorder()
	w.ServeHTTP(recorder, request)
	reply := recorder.Result()
	reply.Request = request
	return reply, nil
}

func configFor(cloud *azuretest.Cloud) Config {
	return Config{
		Subscription: azuretest.Subscription, ResourceGroup: azuretest.ResourceGroup, SDK: azuretest.Options(loopback, wire{cloud}),
		Credential: azuretest.Credential{}, Identity: "the test", Discovery: []string{azuretest.Discovery},
		MayWrite: func() error { return nil },
	}
}

// rig is a provider and a fake in virtual time. It is the provider's cluster too.
type rig struct {
	*azuretest.Cloud
	providertest.Rig

	config Config
	nodes  []*corev1.Node
}

func inRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Cloud: azuretest.New(), Rig: providertest.Rig{T: t}}
		r.config = configFor(r.Cloud)
		r.config.Cluster = r
		r.restart()
		test(r)
	})
}

func (r *rig) ID(context.Context) (string, error) { return "prod", nil }

func (r *rig) EachNode(_ context.Context, visit func(*corev1.Node)) error {
	for _, n := range r.nodes {
		visit(n)
	}
	return nil
}

func (r *rig) restart() {
	r.T.Helper()
	p, err := New(r.config)
	r.Must(err)
	r.Provider, r.Invalidate = p, p.Poller.Invalidate
}

// wantCloud checks a set's live VMs, and that Azure has deleted none of its own choice.
func (r *rig) wantCloud(id string, live int) {
	r.T.Helper()
	if s := r.Get(id); len(s.Live()) != live || len(s.Victims) > 0 {
		r.T.Fatalf("Azure has %d VMs and has deleted %v, want %d and none", len(s.Live()), s.Victims, live)
	}
}

func failedIn(g *cluster.Group) []string { return providertest.InState(g, cluster.Failed) }

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantWords(t *testing.T, said any, words string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(said), words) {
		t.Errorf("got %q, want %q in it", fmt.Sprint(said), words)
	}
}
