package azure

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/azuretest"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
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

	t      *testing.T
	config Config
	p      *Provider
	nodes  []*corev1.Node
}

func inRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Cloud: azuretest.New(), t: t}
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
	r.t.Helper()
	var err error
	r.p, err = New(r.config)
	r.must(err)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) refused(err error, kind cluster.FailureKind) {
	r.t.Helper()
	if kit.KindOf(err) != kind {
		r.t.Fatalf("got %v of the kind %q, want %s", err, kit.KindOf(err), kind)
	}
}

// fleet reads the sets afresh.
func (r *rig) fleet() *cluster.Fleet {
	r.t.Helper()
	r.p.poller.Invalidate()
	fleet, err := r.p.Fleet(r.t.Context())
	r.must(err)
	return fleet
}

func (r *rig) group(id string) *cluster.Group {
	r.t.Helper()
	g := kit.FindGroup(r.fleet(), id)
	if g == nil {
		r.t.Fatalf("there is no group %s", id)
	}
	return g
}

// follow polls as the controller does, for a time or until a set's condition holds. It returns how long that took.
func (r *rig) follow(most time.Duration, id string, until func(*cluster.Group) bool) time.Duration {
	began := time.Now()
	ctx, cancel := context.WithTimeout(r.t.Context(), most)
	defer cancel()
	for ; ctx.Err() == nil; r.p.Wait(ctx) {
		if fleet, err := r.p.Fleet(r.t.Context()); err == nil && until != nil && until(kit.FindGroup(fleet, id)) {
			break
		}
	}
	return time.Since(began)
}

func (r *rig) resize(id string, from, to int) error { return r.p.Resize(r.t.Context(), id, from, to) }

func (r *rig) remove(id string, instances ...string) error {
	return r.p.Remove(r.t.Context(), id, instances)
}

// wantCloud checks a set's live VMs, and that Azure has deleted none of its own choice.
func (r *rig) wantCloud(id string, live int) {
	r.t.Helper()
	if s := r.Get(id); len(s.Live()) != live || len(s.Victims) > 0 {
		r.t.Fatalf("Azure has %d VMs and has deleted %v, want %d and none", len(s.Live()), s.Victims, live)
	}
}

func (r *rig) wantWarning(words string) {
	r.t.Helper()
	var all strings.Builder
	for _, w := range r.fleet().Warnings {
		fmt.Fprintf(&all, "%s; %s\n", w.Message, w.Fix)
	}
	wantWords(r.t, all.String(), words)
}

func failedIn(g *cluster.Group) (ids []string) {
	for _, in := range g.Instances {
		if in.State == cluster.Failed {
			ids = append(ids, in.ID)
		}
	}
	return ids
}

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
