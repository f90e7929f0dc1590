package sim

import (
	"cmp"
	"context"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// Some seeds run a real provider against its fake. The fake then decides which machines there are, and the
// simulation's own cloud only mirrors it: it boots those that come, and ends those that go.

// ownCloud names the provider of the other seeds.
const ownCloud = "simulated"

// fakes has each real provider's, by its name in --cloud-provider.
var fakes = map[string]func(*testing.T, *trial) fakeCloud{
	"hetzner": newHetznerFake, "externalgrpc": newGRPCFake, "gce": newGCEFake,
	"clusterapi": newClusterAPIFake, "openshift": newOpenShiftFake, "aws": newAWSFake, "azure": newAzureFake,
}

// fakeCloud is what a trial needs of a provider and its fake. The last part of a group's or a machine's ID is its name.
type fakeCloud interface {
	// addGroup makes a group with its opening machines.
	addGroup(*scenario.Group)
	open(context.Context, access) (provider.Provider, error)
	// vms lists the machines that are not being deleted, of a group and of another cluster's group of that name.
	vms(group string) []vm

	// The rest is done by someone else.

	grow(group string)
	addForeign(group string, f foreigner)
	delete(group string, v vm)
	// setStock says how many more machines can be made, which may be Unlimited.
	setStock(group string, left scenario.Stock, how scenario.SoldOut)
}

// access is what a provider gets from the process around it.
type access struct {
	line   line
	fence  *kube.Fence
	random *rand.Rand
	api    *server // only for a request's serve
}

// nodes lists the cluster's nodes, live.
func (a access) nodes(ctx context.Context) ([]*corev1.Node, error) {
	var nodes []*corev1.Node
	err := a.line(ctx, request{readNodes, "nodes", func() { nodes = all[*corev1.Node](a.api, cluster.Nodes) }})
	if err != nil {
		return nil, err
	}
	return nodes, nil
}

func (a access) eachNode(ctx context.Context, visit func(*corev1.Node)) error {
	nodes, err := a.nodes(ctx)
	for _, n := range nodes {
		visit(n.DeepCopy())
	}
	return err
}

// vm is a machine as a fake has it.
type vm struct {
	name, providerID string
	stage            stage
	// anonymous says that nothing on it shows which cluster it is for.
	anonymous bool
	foreign   bool
	// settings has all that a call could change about a foreign machine.
	settings string
}

type stage int

const (
	booted   stage = iota
	starting       // it is paid for
	ordered        // it is not
	failed
)

// useFake moves the managed groups to a fake. Their nodes are to be what the provider's templates promise.
func (r *trial) useFake(t *testing.T, newFake func(*testing.T, *trial) fakeCloud) {
	r.fake, r.mailbox.bell = newFake(t, r), make(chan struct{}, 1)
	for _, g := range r.managedGroups() {
		r.fake.addGroup(g.spec)
	}
	for _, listed := range r.firstFleet(t).Groups {
		g := r.group(path.Base(listed.ID))
		if g == nil { // another cluster's
			continue
		}
		if listed.Template == nil {
			t.Fatalf("%s has no template: %+v %+v", listed.ID, listed.Fault, listed.NoGrow)
		}
		takeShape(g.spec, listed.Template)
		if cpu := g.spec.Resources[corev1.ResourceCPU]; !cpu.Equal(g.spec.CPU) {
			t.Fatalf("the template of %s has %s cores, not %s", listed.ID, &cpu, &g.spec.CPU)
		}
		g.spec.Memory = resource.Quantity{}
		g.spec.Billing = listed.BillingPeriod
		g.spec.Stock, g.spec.SoldOut = 0, scenario.Hang // the simulation's cloud makes none of its own accord
		g.define(g.spec)
	}
	for _, g := range r.managedGroups() {
		for _, v := range r.fake.vms(g.spec.Name) {
			m := r.enlist(g, v.name)
			m.id, r.vms[m] = v.providerID, v
			r.backdate(m)
		}
	}
}

// firstFleet asks a provider that meets no fault and may not write.
func (r *trial) firstFleet(t *testing.T) *cluster.Fleet {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var turn sync.Mutex
	direct := func(_ context.Context, q request) error {
		turn.Lock()
		defer turn.Unlock()
		q.serve()
		return nil
	}
	p, err := r.fake.open(ctx, access{direct, &kube.Fence{Reviews: true}, r.random("unused"), r.api})
	must(t, err)
	fleet, err := p.Fleet(ctx)
	must(t, err)
	if len(fleet.Groups) < len(r.managedGroups()) {
		t.Fatalf("the provider lists %d groups: %+v", len(fleet.Groups), fleet.Warnings)
	}
	return fleet
}

// writer is a replica whose write has landed on a fake.
type writer struct {
	*replica

	awaited bool
}

// land serves a provider's request, and judges what it did.
func (p *replica) land(q request, awaited bool) {
	if !slices.Contains(writeVerbs, q.verb) {
		q.serve()
		p.mirror(nil)
		return
	}
	p.landing = &writer{p, awaited}
	p.judged(p.landing, q.serve)
}

// judged makes a change to the fake, and holds a writer to account for it.
func (r *trial) judged(by *writer, change func()) {
	r.mirror(nil)
	before := r.foreignVMs()
	change()
	if after := r.foreignVMs(); !slices.Equal(before, after) {
		r.breaks(7, "another cluster's machines were %+v, and are now %+v", before, after)
	}
	r.mirror(by)
}

// mirror brings the simulation's machines up to date with the fake's.
func (r *trial) mirror(by *writer) {
	for _, g := range r.managedGroups() {
		vms := slices.DeleteFunc(r.fake.vms(g.spec.Name), func(v vm) bool { return v.foreign })
		var gone []string
		for _, m := range g.machines {
			if m.state != cluster.Deleting && !slices.ContainsFunc(vms, func(v vm) bool { return v.name == m.name }) {
				gone = append(gone, m.name)
			}
		}
		if len(gone) > 0 {
			r.tell("the cloud deletes %v", gone)
			if by != nil {
				by.deleted(g, gone)
			}
			_ = r.remove(g.spec.Name, gone) // they are the group's
		}
		had := len(g.machines)
		for _, v := range vms {
			r.follow(g, v)
		}
		if added := g.machines[had:]; len(added) > 0 && by != nil {
			by.added(g, added)
		}
	}
}

func (r *trial) follow(g *group, v vm) {
	m := r.machines[v.name]
	if m == nil {
		r.tell("the cloud adds %s", v.name)
		m = r.enlist(g, v.name)
		m.created = m.created.Truncate(time.Second)
		r.vms[m] = vm{stage: ordered} // a cloud may tell no finer time
	}
	m.id = v.providerID
	if v.stage == failed {
		m.state = cluster.Failed
	}
	if v.stage <= starting && m.spec == nil {
		m.state = cluster.Creating
		r.make(m)
	}
	if v.stage == booted && r.vms[m].stage != booted {
		r.boot(m)
	}
	r.vms[m] = v
}

// watchFake sees what a fake does by its own timers.
func (r *trial) watchFake() {
	for _, m := range r.machines {
		if r.vms[m].stage == starting {
			r.mirror(nil)
			break
		}
	}
	r.after(time.Second, r.watchFake)
}

func (w *writer) added(g *group, machines []*machine) {
	asked := cmp.Or(w.resizes[g], &intent{})
	for _, m := range machines {
		m.created = Epoch.Add(asked.at).Truncate(time.Second)
	}
	w.resized(g, len(machines), asked, w.awaited)
}

func (w *writer) deleted(g *group, names []string) {
	for _, name := range names {
		switch unsafe, asked := w.doomed[name]; {
		case unsafe != "":
			w.breaks(1, "%s", unsafe)
		case !asked && w.node(name) != nil:
			w.breaks(1, "%s is deleted, which nobody asked for", name)
		}
	}
	w.removing(g, names, cmp.Or(w.removes[g], &intent{}).knownAt, w.awaited)
}
