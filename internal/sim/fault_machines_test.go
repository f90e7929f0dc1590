package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// machinesFake is a management cluster and its controllers. Under Cluster API a group is a MachineDeployment with one
// MachineSet, and another cluster has its own in the same namespace. Under OpenShift a group is a MachineSet, and the
// other cluster's are in another namespace.
type machinesFake struct {
	*managementAPI

	flavour machines.Flavour
	named   int
}

// machineSet is a group's objects.
type machineSet struct {
	spec                     *scenario.Group
	name, namespace, cluster string
	replicas, generation     int
	observed                 int              // its status.replicas
	machines                 []*machineObject // oldest first
	soldOut                  scenario.SoldOut // empty while there is stock
	writer                   *writer          // who last set replicas, if it was a replica
}

type machineObject struct {
	name             string
	created, deleted time.Time
	annotations      map[string]string
	stage            stage
	joined           bool
}

func newClusterAPIFake(_ *testing.T, r *trial) fakeCloud {
	return startMachinesFake(newManagementAPI(r, machines.ClusterAPIGroup, "v1beta2"), machines.ClusterAPI)
}

func newOpenShiftFake(_ *testing.T, r *trial) fakeCloud {
	return startMachinesFake(newManagementAPI(r, machines.MachineAPIGroup, "v1beta1"), machines.OpenShift)
}

func startMachinesFake(api *managementAPI, flavour machines.Flavour) *machinesFake {
	f := &machinesFake{managementAPI: api, flavour: flavour}
	f.trial.grace = time.Hour // for which a group is left alone when someone has undone two resizes
	f.trial.after(time.Second, f.tick)
	return f
}

func (f *machinesFake) addGroup(g *scenario.Group) {
	ours := &machineSet{spec: g, name: g.Name, namespace: "fleet", cluster: "prod", replicas: g.StartSize(), generation: 1}
	theirs := &machineSet{spec: g, name: twin(g.Name), namespace: "fleet", cluster: "other", generation: 1}
	if f.flavour == machines.OpenShift {
		ours.namespace = "openshift-machine-api"
	}
	f.sets = append(f.sets, ours, theirs)
	for range g.StartSize() {
		m := f.create(ours)
		m.created = Epoch.Add(-openingAge)
		m.stage = booted
		m.joined = true
		f.putMachine(ours, m)
	}
	f.putSet(ours)
	f.putSet(theirs)
}

// open names the cluster only where no node is sure to show which is ours.
func (f *machinesFake) open(ctx context.Context, a access) (provider.Provider, error) {
	config := machines.Config{Flavour: f.flavour, NoClusterAPI: true}
	if f.flavour == machines.ClusterAPI && !slices.ContainsFunc(f.sets, func(s *machineSet) bool { return s.spec.Min >= 2 }) {
		config.Discovery = []string{"clusterapi:clusterName=prod"}
	}
	client := &rest.Config{Host: "http://127.0.0.1:1", QPS: -1, Transport: managementLine{a.line, f.managementAPI}}
	return machines.New(ctx, a.fence.Guard(client), config)
}

// tick runs the controllers, which look at each object once a second.
func (f *machinesFake) tick() {
	ours := slices.DeleteFunc(slices.Clone(f.sets), func(s *machineSet) bool { return s.cluster != "prod" })
	// Those that shrink come first, since a scale-up may count on the room that they make under a limit.
	surplus := func(s *machineSet) int { return len(f.counted(s)) - s.replicas }
	slices.SortStableFunc(ours, func(a, b *machineSet) int { return cmp.Compare(surplus(b), surplus(a)) })
	for _, s := range ours {
		f.reconcile(s)
	}
	f.trial.after(time.Second, f.tick)
}

func (f *machinesFake) reconcile(s *machineSet) {
	for _, m := range slices.Clone(s.machines) {
		f.provision(s, m)
	}
	lost := len(s.machines) < s.observed
	if len(f.counted(s)) != s.replicas {
		f.trial.judged(s.writer, func() { f.scale(s) })
	}
	// The real status has conditions that name Machines, so it changes even if one takes the place of another.
	if lost || s.observed != len(s.machines) {
		s.observed = len(s.machines)
		f.putSet(s)
	}
}

// counted lists the Machines that count against replicas. Cluster API counts those that are being deleted too.
func (f *machinesFake) counted(s *machineSet) []*machineObject {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m *machineObject) bool {
		return !m.deleted.IsZero() && f.flavour == machines.OpenShift
	})
}

// scale is the MachineSet controller, with the delete policy Oldest.
func (f *machinesFake) scale(s *machineSet) {
	counted := f.counted(s)
	for range s.replicas - len(counted) {
		f.putMachine(s, f.create(s))
	}
	slices.SortStableFunc(counted, func(a, b *machineObject) int { return cmp.Compare(f.deleteRank(a), f.deleteRank(b)) })
	for _, m := range counted[:max(0, len(counted)-s.replicas)] {
		f.startDeletion(s, m)
	}
}

func (f *machinesFake) deleteRank(m *machineObject) int {
	switch {
	case !m.deleted.IsZero():
		return 0
	case m.annotations[f.group+"/delete-machine"] != "", m.stage == failed && f.flavour == machines.OpenShift:
		return 1
	case !m.joined && f.flavour == machines.ClusterAPI: // it counts as unhealthy
		return 2
	}
	return 3
}

func (f *machinesFake) create(s *machineSet) *machineObject {
	f.named++
	m := &machineObject{name: scenario.MachineName(s.name, f.named), created: f.trial.now(), stage: ordered}
	s.machines = append(s.machines, m)
	return m
}

func (f *machinesFake) startDeletion(s *machineSet, m *machineObject) {
	if m.deleted.IsZero() {
		m.deleted = f.trial.now()
		f.putMachine(s, m)
	}
}

// provision is the machine controller and its infrastructure provider. The simulation's machine is the real one.
func (f *machinesFake) provision(s *machineSet, m *machineObject) {
	node := f.trial.node(m.name)
	switch {
	case !m.deleted.IsZero():
		if f.trial.machines[m.name] == nil {
			f.dropMachine(s, m)
			f.noteFreedPlace()
		}
		return
	case m.stage == ordered && s.soldOut == "":
		m.stage = booted
	case m.stage == ordered && (s.soldOut == scenario.Fail || s.soldOut == scenario.Refuse):
		m.stage = failed
	case !m.joined && node != nil && node.Spec.ProviderID != "":
		m.joined = true
	default:
		return
	}
	f.putMachine(s, m)
	f.trial.mirror(nil)
}

// noteFreedPlace tells the oracle of a race that Cluster API leaves open. To grow past a Machine that is being deleted,
// the provider raises replicas by one more for a moment. If that Machine goes just then, a spare one is made.
func (f *machinesFake) noteFreedPlace() {
	if r := f.trial; f.flavour == machines.ClusterAPI {
		r.uncounted = max(r.uncounted, r.elapsed+r.scenario.WatchLag, r.away[true])
	}
}

func (f *machinesFake) vms(group string) (vms []vm) {
	for _, s := range []*machineSet{f.set(group), f.set(twin(group))} {
		for _, m := range s.machines {
			v := vm{name: m.name, providerID: idPrefix + m.name, stage: m.stage, foreign: s.name != group}
			if v.foreign {
				v.settings = fmt.Sprint(s.replicas, m.annotations)
			}
			if m.deleted.IsZero() {
				vms = append(vms, v)
			}
		}
	}
	return vms
}

func (f *machinesFake) grow(group string) {
	s := f.set(group)
	f.setReplicas(s, s.replicas+1, nil)
}

func (f *machinesFake) addForeign(group string, other foreigner) {
	s := f.set(twin(group))
	m := f.create(s)
	m.created = m.created.Add(-other.age)
	m.stage = other.stage
	m.joined = other.stage == booted
	f.putMachine(s, m)
	f.setReplicas(s, s.replicas+1, nil)
}

// delete is a person who lowers replicas for one Machine, and is lucky with the timing.
func (f *machinesFake) delete(group string, v vm) {
	s := f.set(group)
	if v.foreign {
		s = f.set(twin(group))
	}
	m := s.machine(v.name)
	f.startDeletion(s, m)
	f.setReplicas(s, max(0, s.replicas-1), nil)
	if v.foreign {
		f.dropMachine(s, m)
	}
}

func (f *machinesFake) setStock(group string, left scenario.Stock, how scenario.SoldOut) {
	f.set(group).soldOut = how
	if left == scenario.Unlimited {
		f.set(group).soldOut = ""
	}
}

func (s *machineSet) machine(name string) *machineObject {
	if i := slices.IndexFunc(s.machines, func(m *machineObject) bool { return m.name == name }); i >= 0 {
		return s.machines[i]
	}
	return nil
}
