package kit_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/provider/providertest"
)

const ourID = "our-cluster"

// rig is a providertest.Cloud for the example's provider. Only the provider uses the sdk from several goroutines, and
// never while a method of the rig runs.
type rig struct {
	t      *testing.T
	api    *sdk
	groups []kit.Group
	client *fake.Clientset
	fenced error
}

func newRig(t *testing.T) *rig {
	system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: ourID}}
	return &rig{t: t, api: newSDK(), client: fake.NewClientset(system)}
}

func (r *rig) AddGroup(name string, size int) string {
	r.api.types[name] = r.api.types["small"]
	for i := range size {
		id := fmt.Sprint(name, "-", i)
		r.api.vms[id] = vm{id, "up", name, ourID}
	}
	return r.AddBrokenGroup(name)
}

func (r *rig) AddBrokenGroup(name string) string {
	r.groups = append(r.groups, kit.Group{ID: name, Max: 10})
	return name
}

func (r *rig) Open() provider.Provider {
	return kit.New(&toy{api: r.api, groups: r.groups}, provider.Env{
		Client: r.client.CoreV1(), ScanInterval: 10 * time.Millisecond, MayWrite: func() error { return r.fenced },
	})
}

func (r *rig) SellOut(group string)     { r.api.soldOut = group }
func (r *rig) LoseReply()               { r.api.loseReply = true }
func (r *rig) BreakGrowth(group string) { delete(r.api.types, group) }
func (r *rig) Size(group string) int    { return len(r.Machines(group)) }

func (r *rig) SpoilPrice(group string) bool {
	r.api.types[group] = machineType{2, 4, math.NaN()}
	return true
}

func (r *rig) AddForeignMachine(group string) (string, func() bool) {
	foreign := vm{"foreign", "up", group, "another-cluster"}
	r.api.vms[foreign.name] = foreign
	return foreign.name, func() bool { return r.api.vms[foreign.name] == foreign }
}

func (r *rig) HoldDeletion(_, name string) func() {
	r.api.undeletable[name] = true
	return func() { delete(r.api.vms, name) }
}

func (r *rig) Machines(group string) (names []string) {
	for name, v := range r.api.vms {
		if v.groupTag == group && v.status != "going" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (r *rig) fleet(p provider.Provider) *cluster.Fleet {
	r.t.Helper()
	fleet, err := p.Fleet(r.t.Context())
	r.want("Fleet", err, nil)
	return fleet
}

func (r *rig) want(what string, got, want any) {
	r.t.Helper()
	if got != want {
		r.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestContract(t *testing.T) {
	providertest.Run(t, func(t *testing.T) providertest.Cloud { return newRig(t) })
}

func TestWritesAreLaidOverAStaleListUntilTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.AddGroup("a", 2)
		r.api.staleList = maps.Clone(r.api.vms)
		p := r.Open()
		r.LoseReply()
		r.want("Resize", kit.KindOf(p.Resize(t.Context(), "a", 2, 3)), cluster.Unclear)
		r.want("the same Resize", kit.KindOf(p.Resize(t.Context(), "a", 2, 3)), cluster.Retry)
		for range 2 {
			r.want("Remove", p.Remove(t.Context(), "a", []string{"a-0"}), nil)
		}
		instances := r.fleet(p).Groups[0].Instances
		r.want("states", fmt.Sprint(instances[0].State, instances[2].State), fmt.Sprint(cluster.Deleting, cluster.Creating))
		r.want("the new machine's owner", instances[2].Owner, ourID)
		r.want("Remove before it is listed", kit.KindOf(p.Remove(t.Context(), "a", []string{instances[2].ID})), cluster.Retry)
		r.want("writes", r.api.writes, 2)

		time.Sleep(3 * time.Minute)
		r.want("machines", len(r.fleet(p).Groups[0].Instances), 2)
	})
}

func TestNothingIsWrittenBehindTheFence(t *testing.T) {
	r := newRig(t)
	r.AddGroup("a", 1)
	r.fenced = errors.New("not the leader")
	p := r.Open()
	r.want("Resize", kit.KindOf(p.Resize(t.Context(), "a", 1, 2)), cluster.Retry)
	r.want("Remove", kit.KindOf(p.Remove(t.Context(), "a", []string{"a-0"})), cluster.Retry)
	r.want("writes", r.api.writes, 0)
}

func TestANodeIsDeletedOnlyOnceItIsTainted(t *testing.T) {
	r := newRig(t)
	r.AddGroup("a", 1)
	p := r.Open()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Spec: corev1.NodeSpec{ProviderID: "toy://a-0"}}
	r.want("adding the node", r.client.Tracker().Add(node), nil)
	r.want("Remove", kit.KindOf(p.Remove(t.Context(), "a", []string{"a-0"})), cluster.Retry)
	r.want("size", r.Size("a"), 1)

	node.Spec.Taints = []corev1.Taint{{Key: cluster.HardTaint, Effect: corev1.TaintEffectNoSchedule}}
	_, err := r.client.CoreV1().Nodes().Update(t.Context(), node, metav1.UpdateOptions{})
	r.want("tainting the node", err, nil)
	r.want("Remove", p.Remove(t.Context(), "a", []string{"a-0"}), nil)
	r.want("size", r.Size("a"), 0)
}

func TestWithoutTheClustersIDOnlyNewMachinesAreOurs(t *testing.T) {
	r := newRig(t)
	r.AddGroup("a", 1)
	refusal := errors.New("connection refused")
	r.client.PrependReactor("list", "namespaces", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, refusal
	})
	p := r.Open()
	r.want("Resize during a temporary fault", kit.KindOf(p.Resize(t.Context(), "a", 1, 2)), cluster.Retry)

	refusal = apierrors.NewForbidden(corev1.Resource("namespaces"), "", refusal)
	r.want("Resize", p.Resize(t.Context(), "a", 1, 2), nil)
	fleet := r.fleet(p)
	r.want("warning", fleet.Warnings[0].Reason, kit.ReasonClusterIDUnknown)
	for _, in := range fleet.Groups[0].Instances {
		r.want(in.ID+" is ours", in.Owner == fleet.Owner, in.ID != "a-0")
		r.want(in.ID+" is of no known cluster", in.Owner == "", in.ID == "a-0")
	}
}

func TestAnUnreadableGroupKeepsItsMachinesAndStopsNoOther(t *testing.T) {
	r := newRig(t)
	r.AddGroup("a", 2)
	r.AddGroup("b", 0)
	p := r.Open()
	r.fleet(p)
	r.api.unlistable = "a"
	r.want("Resize of the other", p.Resize(t.Context(), "b", 0, 1), nil)
	g := r.fleet(p).Groups[0]
	r.want("fault", g.Fault.Reason, kit.ReasonGroupUnreadable)
	r.want("machines", len(g.Instances), 2)
	r.want("Remove", kit.KindOf(p.Remove(t.Context(), "a", []string{"a-0"})), cluster.Denied)
}
