package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

const (
	failDelay  = 3 * time.Second // until the cloud says that a machine cannot be had
	openingAge = 24 * time.Hour  // of the machines that a scenario starts with
	idPrefix   = "sim://"
	owner      = "simulation" // of every machine
)

// Unless its group says otherwise, a deletion takes usualDeletion, but one in every heldOneIn waits for a hook.
const (
	usualDeletion = 30 * time.Second
	heldDeletion  = 5 * time.Minute
	heldOneIn     = 10
)

// group is a Group as the cloud runs it. Its target is the number of its machines that are not being deleted.
// As under Cluster API, those that are still take up places in that target, so their replacements are made only later.
type group struct {
	spec *scenario.Group

	template   *cluster.Node
	definition string
	machines   []*machine // oldest first
	named      int
	boots      *rand.Rand
	deletions  *rand.Rand
	totals     GroupTotals
}

// machine is one that was asked for. It is real, and paid for, only once it is made.
type machine struct {
	name    string
	id      string // its provider ID
	group   *group
	spec    *scenario.Group // as defined when it was made; nil until then
	state   cluster.InstanceState
	created time.Time
	price   float64
	paid    time.Duration // when its bill starts

	pods []*pod
	down bool // its kubelet does not answer
	held bool // its deletion waits for a hook
}

func (s *Simulation) addGroup(spec *scenario.Group) {
	g := &group{totals: GroupTotals{Name: spec.Name}}
	g.boots = s.random("boot " + spec.Name)
	g.deletions = s.random("deletion " + spec.Name)
	g.define(spec)
	s.groups = append(s.groups, g)
}

// populate gives a group the machines that it starts with.
func (s *Simulation) populate(g *group) {
	if g.spec.Replayed != nil {
		s.adoptNodes(g)
	}
	for range g.spec.StartSize() {
		s.backdate(s.order(g))
	}
}

func (g *group) define(spec *scenario.Group) {
	g.spec = spec
	promised := spec.NewNode(scenario.MachineName(spec.Name, 0))
	g.template = cluster.NewNode(promised)
	g.definition = fmt.Sprint(promised.Labels, spec.Taints, g.template.Allocatable) + spec.Image
}

func (s *Simulation) redefine(spec *scenario.Group) {
	g := s.group(spec.Name)
	g.define(spec)
	s.tell(Fact{Kind: GroupDefined, Group: spec})
	s.publishPriorities()
	s.supply(g)
	s.fleetChanged()
}

func (s *Simulation) group(name string) *group {
	if i := slices.IndexFunc(s.groups, func(g *group) bool { return g.spec.Name == name }); i >= 0 {
		return s.groups[i]
	}
	return nil
}

func (g *group) count(match func(*machine) bool) (n int) {
	for _, m := range g.machines {
		if match(m) {
			n++
		}
	}
	return n
}

func (g *group) target() int {
	return g.count(func(m *machine) bool { return m.state != cluster.Deleting })
}

func (g *group) made() int { return g.count(func(m *machine) bool { return m.spec != nil }) }

// publishPriorities writes the priority expander's ConfigMap, if any group has a priority.
func (s *Simulation) publishPriorities() {
	patterns := map[int][]string{}
	for _, g := range s.groups {
		if g.spec.Priority != nil {
			patterns[*g.spec.Priority] = append(patterns[*g.spec.Priority], "'^"+regexp.QuoteMeta(g.spec.Name)+"$'")
		}
	}
	if len(patterns) == 0 {
		return
	}
	var text strings.Builder
	for _, priority := range slices.Sorted(maps.Keys(patterns)) {
		fmt.Fprintf(&text, "%d: [%s]\n", priority, strings.Join(patterns[priority], ", "))
	}
	s.api.put(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.options.Namespace, Name: "cluster-autoscaler-priority-expander"},
		Data:       map[string]string{"priorities": text.String()},
	})
}

func (s *Simulation) fleetChanged() { s.announce(control.FleetChanged{}) }

func (s *Simulation) fleet() *cluster.Fleet {
	f := &cluster.Fleet{Owner: owner}
	for _, g := range s.groups {
		if g.spec.Managed {
			f.Groups = append(f.Groups, g.report())
		} else if was := g.spec.Replayed; was != nil {
			f.Strays, f.Warnings = was.Strays, was.Warnings
		}
	}
	return f
}

func (g *group) report() *cluster.Group {
	r := &cluster.Group{
		ID: g.spec.Name, Min: g.spec.Min, Max: g.spec.Max, Target: g.target(),
		Template: g.template, Definition: g.definition,
		Price: cluster.Price{Hourly: g.spec.Price}, BillingPeriod: g.spec.Billing, Spot: g.spec.Spot,
	}
	r.Settings, _ = kit.ReadSettings(r.ID, g.spec.Settings) // the scenario's check has refused bad ones
	if g.spec.Fault != "" {
		r.Template = nil
		r.Fault = &cluster.Finding{Reason: ReasonSimulatedFault, Message: g.spec.Fault}
	}
	if g.spec.Replayed != nil {
		constrain(r, g.spec.Replayed.Provided)
	}
	if g.spec.Rollout {
		r.NoShrink = &cluster.Finding{
			Reason: ReasonSimulatedRollout, Message: "group " + g.spec.Name + " is in a rollout",
			Fix: "wait for the rollout to end",
		}
	}
	r.Instances = slices.Grow(r.Instances, len(g.machines))
	for _, m := range g.machines {
		if m.spec == nil && m.state == cluster.Creating &&
			(g.spec.SoldOut == scenario.Silent || g.made() < int(g.spec.Stock)) {
			continue
		}
		instance := cluster.Instance{ID: m.name, State: m.state, Created: m.created, Owner: owner}
		if m.spec != nil {
			instance.ProviderID, instance.Hostname = m.id, m.name
		}
		if m.state == cluster.Failed {
			instance.Failure = g.stockOut()
		}
		if m.held {
			instance.Held = &cluster.Finding{
				Reason: machines.ReasonDeletionHeld, Message: "the deletion of " + m.name + " is held by a hook",
			}
		}
		m.describe(&instance)
		r.Instances = append(r.Instances, instance)
	}
	return r
}

// The reasons that the simulated cloud gives for a group.
const (
	ReasonSimulatedFault   cluster.Reason = "SimulatedFault"
	ReasonSimulatedRollout cluster.Reason = "SimulatedRollout"
)

func (g *group) stockOut() *cluster.Failure {
	return &cluster.Failure{
		Kind: cluster.StockOut, Code: "resource_unavailable", Message: "the cloud is sold out (resource_unavailable)",
	}
}

func failure(kind cluster.FailureKind, format string, args ...any) error {
	return &cluster.Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// resize leaves the group's limits to the caller, so that a controller that breaks them is seen to.
func (s *Simulation) resize(name string, from, to int) error {
	g := s.group(name)
	switch {
	case g == nil:
		return failure(cluster.Configuration, "there is no group %s", name)
	case g.spec.Fault != "":
		return failure(cluster.Configuration, "%s", g.spec.Fault)
	case g.target() != from:
		return failure(cluster.Retry, "the target of %s is %d, not %d", name, g.target(), from)
	case to < from:
		return s.withdraw(g, from-to)
	}
	s.tell(Fact{Kind: GroupAsked, Group: g.spec, Count: to - from})
	switch {
	case g.spec.SoldOut == scenario.Refuse && g.made()+to-from > int(g.spec.Stock):
		return g.stockOut()
	case len(s.machines)+to-from > scenario.MaxNodes:
		return failure(cluster.Quota, "the simulated cloud runs at most %d machines", scenario.MaxNodes)
	}
	for range to - from {
		s.order(g)
	}
	s.supply(g)
	s.fleetChanged()
	return nil
}

func (s *Simulation) withdraw(g *group, n int) error {
	unmade := slices.DeleteFunc(slices.Clone(g.machines), func(m *machine) bool { return m.spec != nil })
	if len(unmade) < n {
		return failure(cluster.Retry, "only %d machines of %s are yet to be made", len(unmade), g.spec.Name)
	}
	for _, m := range unmade[len(unmade)-n:] {
		s.forget(m)
	}
	return nil
}

func (s *Simulation) order(g *group) *machine {
	for g.named++; s.machines[scenario.MachineName(g.spec.Name, g.named)] != nil; {
		g.named++
	}
	return s.enlist(g, scenario.MachineName(g.spec.Name, g.named))
}

// enlist puts a machine on the cloud's books.
func (s *Simulation) enlist(g *group, name string) *machine {
	m := &machine{name: name, id: idPrefix + name, group: g, state: cluster.Creating, created: s.now()}
	g.machines = append(g.machines, m)
	s.machines[m.name] = m
	return m
}

// supply makes as many of the machines on order as the stock and the free places allow.
func (s *Simulation) supply(g *group) {
	spare := int(g.spec.Stock) - g.made()
	places := g.target() - g.count(func(m *machine) bool { return m.spec != nil || m.state == cluster.Failed })
	for _, m := range g.machines {
		switch {
		case m.spec != nil || m.state != cluster.Creating:
		case spare > 0 && places <= 0:
		case spare > 0:
			spare--
			places--
			g.totals.Added++
			s.make(m)
			s.boot(m)
		case g.spec.SoldOut == scenario.Fail:
			s.after(failDelay, func() {
				if m.spec == nil && m.state == cluster.Creating {
					m.state = cluster.Failed
					s.fleetChanged()
				}
			})
		}
	}
}

func (s *Simulation) make(m *machine) {
	g := m.group
	m.spec, m.paid = g.spec, s.elapsed
	m.price = plan.PriceOf(cluster.Price{Hourly: g.spec.Price}, g.template).Hourly
	s.tellMachine(MachineMade, m)
	g.totals.Peak = max(g.totals.Peak, g.made())
	s.result.Totals.PeakHourlyCost = max(s.result.Totals.PeakHourlyCost, s.hourlyCost())
}

func (s *Simulation) hourlyCost() (sum float64) {
	for _, g := range s.groups {
		for _, m := range g.machines {
			sum += m.price
		}
	}
	return sum
}

// billed is how long a machine has been paid for so far.
func (m *machine) billed(now time.Duration) time.Duration {
	if m.spec == nil {
		return 0
	}
	used := now - m.paid
	if period := m.spec.Billing; period > 0 {
		return (used + period - 1).Truncate(period)
	}
	return used
}

func (s *Simulation) remove(group string, instances []string) error {
	for _, name := range instances {
		if m := s.machines[name]; m != nil && m.group.spec.Name != group {
			return failure(cluster.Other, "machine %s is not in group %s", name, group)
		}
	}
	for _, name := range instances {
		switch m := s.machines[name]; {
		case m == nil || m.state == cluster.Deleting:
		case m.spec == nil:
			s.forget(m)
		default:
			s.startDeletion(m)
		}
	}
	return nil
}

func (s *Simulation) startDeletion(m *machine) {
	g, takes := m.group, usualDeletion
	if g.spec.Deletion != nil {
		takes = *g.spec.Deletion
	} else if g.deletions.IntN(heldOneIn) == 0 {
		takes = heldDeletion
	}
	m.state, m.held = cluster.Deleting, takes >= heldDeletion
	g.totals.Removed++
	s.tellMachine(MachineDeleting, m)
	s.after(takes, func() { s.destroy(m) })
	s.fleetChanged()
}

// forget takes a machine off the cloud's books and closes its bill.
func (s *Simulation) forget(m *machine) {
	g := m.group
	g.totals.charge(m, s.elapsed)
	m.state = cluster.Deleting
	g.machines = slices.DeleteFunc(g.machines, func(o *machine) bool { return o == m })
	delete(s.machines, m.name)
	s.fleetChanged()
}
