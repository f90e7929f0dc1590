package hetzner

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/provider/hetzner/hetznertest"
)

const joinToken = "K10secret-join-token"

func encode(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

type env map[string]string

func (e env) get(name string) string { return e[name] }

func legacyEnv() env {
	return env{"HCLOUD_TOKEN": hetznertest.Token + "\n", "HCLOUD_ENDPOINT": "http://127.0.0.1:1/v1",
		"HCLOUD_CLOUD_INIT": encode(joinToken), "HCLOUD_IMAGE": "ubuntu-24.04"}
}

// useJSON switches to a cluster config with these nodeConfigs.
func (e env) useJSON(nodeConfigs string) {
	e["HCLOUD_CLOUD_INIT"], e["HCLOUD_IMAGE"] = "", ""
	e["HCLOUD_CLUSTER_CONFIG"] = encode(`{"imagesForArch":{"amd64":"ubuntu-24.04","arm64":12},"nodeConfigs":{` + nodeConfigs + `}}`)
}

const ourID = "uid-of-this-cluster"

type fakeCluster struct {
	id    string
	idErr error
	nodes []*corev1.Node
}

func (c *fakeCluster) ID(context.Context) (string, error) { return c.id, c.idErr }

func (c *fakeCluster) EachNode(_ context.Context, visit func(*corev1.Node)) error {
	for _, n := range c.nodes {
		visit(n)
	}
	return nil
}

func ownedBy(id string) func(*schema.Server) {
	return func(s *schema.Server) { s.Labels[ownerLabel] = id }
}

func inNetwork(id int64) func(*schema.Server) {
	return func(s *schema.Server) { s.PrivateNet = []schema.ServerPrivateNet{{Network: id, IP: "10.0.0.2"}} }
}

// rig is a provider on a fake cloud in virtual time, with the real planner.
type rig struct {
	*testing.T
	*hetznertest.Cloud

	env     env
	cluster fakeCluster
	fenced  error
	p       *Provider
	stop    context.CancelFunc
	memory  state.Memory
	args    []string
}

func inVirtualTime(t *testing.T, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(ct.Now))
		test(&rig{T: t, Cloud: hetznertest.New(t), env: legacyEnv(), cluster: fakeCluster{id: ourID}})
	})
}

func (r *rig) tryOpen(pools ...string) error {
	if r.stop != nil {
		r.stop()
	}
	c, err := ReadConfig(pools, r.env.get)
	if err != nil {
		return err
	}
	c.Transport, c.Cluster = r.Cloud, &r.cluster
	ctx, stop := context.WithCancel(r.Context())
	r.stop = stop
	r.p, err = New(ctx, c, "test", func() error { return r.fenced })
	return err
}

func (r *rig) open(pools ...string) {
	r.Helper()
	r.must(r.tryOpen(pools...))
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) fleet() *cluster.Fleet {
	r.Helper()
	synctest.Wait()
	fleet, err := r.p.Fleet(r.Context())
	r.must(err)
	return fleet
}

func (r *rig) group(id string) *cluster.Group {
	r.Helper()
	groups := r.fleet().Groups
	return groups[slices.IndexFunc(groups, func(g *cluster.Group) bool { return g.ID == id })]
}

// states describes a pool's machines, such as "Failed:StockOut Running".
func (r *rig) states(id string) string {
	r.Helper()
	var all []string
	for _, in := range r.group(id).Instances {
		state := []string{"Running", "Creating", "Failed", "Deleting"}[in.State]
		if in.Failure != nil {
			state += ":" + string(in.Failure.Kind)
		}
		all = append(all, state)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// pass lets time go by, asking for the Fleet as often as Wait has the controller ask.
func (r *rig) pass(d time.Duration) {
	r.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(min(wakeEvery*time.Second, time.Until(end))) {
		r.fleet()
	}
}

func (r *rig) plan(objects ...runtime.Object) *plan.Plan {
	r.Helper()
	settings, err := flags.Parse(r.args)
	r.must(err)
	store := ct.Store(nil, objects...)
	store.Apply(cluster.FleetSeen{Fleet: r.fleet()})
	p := planner.Default().Make(state.Input{Snapshot: store.Snapshot(), Memory: &r.memory, Options: &settings.Control.Plan, Now: time.Now()})
	r.memory.KeepTimers(p.ScaleDownPlan)
	return p
}

// step plans, carries the plan out, and says what it did, such as "a+2 b-1".
func (r *rig) step(objects ...runtime.Object) string {
	r.Helper()
	var did []string
	p := r.plan(objects...)
	for _, buy := range p.ScaleUps {
		r.must(r.p.Resize(r.Context(), buy.Group, buy.From, buy.To))
		r.memory.ScaledUp(buy, time.Now())
		did = append(did, fmt.Sprintf("%s+%d", buy.Group, buy.To-buy.From))
	}
	for _, back := range p.Rollbacks {
		r.must(r.p.Remove(r.Context(), back.Group, back.Instances))
		did = append(did, fmt.Sprintf("%s-%d", back.Group, len(back.Instances)))
	}
	for _, removal := range p.Disruptions {
		if removal.Due {
			r.must(r.p.Remove(r.Context(), removal.Group, []string{removal.Instance}))
			did = append(did, removal.Group+"-1")
		}
	}
	return strings.Join(did, " ")
}

func pending(n int, cpu string) (pods []runtime.Object) {
	for i := range n {
		pods = append(pods, ct.Pod(fmt.Sprint("default/p", i), "", cpu, "1Gi"))
	}
	return pods
}

func node(name string, server int64, providerID string) *corev1.Node {
	n := ct.Node(name, "4", "8Gi")
	n.Spec.ProviderID = cmp.Or(providerID, fmt.Sprint("hcloud://", server))
	return n
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// says checks that something names each of some parts, and no secret.
func says(t testing.TB, what any, parts ...string) {
	t.Helper()
	text := fmt.Sprintf("%+v", what)
	if f, ok := what.(*cluster.Failure); ok && f != nil {
		text = fmt.Sprintf("%+v", *f)
	}
	if strings.Contains(text, "secret") || slices.ContainsFunc(parts, func(p string) bool { return !strings.Contains(text, p) }) {
		t.Errorf("got %s\nwant it to name %q and no secret", text, parts)
	}
}
