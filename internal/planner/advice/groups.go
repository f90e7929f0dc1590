package advice

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/newgroup"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// Baseline is a cluster with the groups that it has, and what it costs once consolidated. Only consolidation replaces
// nodes that are in use, so that is what other groups are measured against.
type Baseline struct {
	in   state.Input
	made *plan.Plan
}

// NewBaseline plans the Input with consolidation on. The question is where the cluster would end up, so nothing waits
// for jobs, and as many nodes may be replaced at once as there are.
func NewBaseline(in state.Input) *Baseline {
	in.Options = new(*in.Options)
	in.Options.Consolidate.Enabled = true
	in.Options.Consolidate.MaxNodes = max(in.Options.Consolidate.MaxNodes, len(in.Snapshot.Nodes))
	in.Options.ScaleDown.MaxJobWait = 0
	in.Shared = cmp.Or(in.Shared, new(sync.Map))
	b := &Baseline{in: in}
	b.made = b.plan(in.Snapshot)
	return b
}

func (b *Baseline) plan(s *cluster.Snapshot) *plan.Plan {
	in := b.in
	in.Snapshot, in.Memory = s, new(state.Memory)
	return planner.Default().Make(in)
}

// With returns the cluster with further groups.
func (b *Baseline) With(groups []plan.NewGroup) (*cluster.Snapshot, error) {
	return newgroup.Add(b.in.Snapshot, b.made.Groups, groups)
}

// Try plans the cluster with further groups, and says what they change.
func (b *Baseline) Try(groups []plan.NewGroup) (plan.Alternative, error) {
	s, err := b.With(groups)
	if err != nil {
		return plan.Alternative{}, err
	}
	made := b.plan(s)
	before, after := outcomeOf(b.made), outcomeOf(made)
	a := plan.Alternative{Estimated: before.estimated, Partial: b.made.Partial || made.Partial}
	var names []string
	for _, g := range groups {
		names = append(names, g.Name)
	}
	a.Name = strings.Join(names, ", ")
	for _, up := range made.ScaleUps {
		if slices.Contains(names, up.Group) {
			a.Nodes += up.To - up.From
		}
	}
	if a.Nodes > 0 { // otherwise any difference is the search's chance
		a.Hourly, a.Unstuck = before.hourly-after.hourly, max(0, before.stuck-after.stuck)
	}
	return a, nil
}

type outcome struct {
	hourly    float64
	estimated bool
	stuck     int
}

func outcomeOf(p *plan.Plan) (o outcome) {
	for i := range p.Nodes {
		if n := &p.Nodes[i]; !n.Remove {
			o.hourly += n.Price.Hourly
		}
	}
	for _, up := range p.ScaleUps {
		o.hourly += float64(up.To-up.From) * up.Price.Hourly
	}
	for _, g := range p.Groups {
		o.estimated = o.estimated || g.Price.Estimated
	}
	for i := range p.Pods {
		if p.Pods[i].Outcome == plan.Stuck {
			o.stuck++
		}
	}
	return o
}

// A catalogue may have a thousand types and a plan may take seconds, so arithmetic picks the few that are planned.
const (
	mostTried     = 8
	mostSuggested = 3
	// mostAtOnce bounds the memory of the plans that are made side by side.
	mostAtOnce = 4
)

// candidate is a machine type, with a twin of each group whose pods it might run for less.
type candidate struct {
	name   string
	size   cluster.Resources
	groups []plan.NewGroup
	hope   float64 // the most that it could save an hour
	// estimated says that a price is not the catalogue's own.
	estimated bool
}

// Catalog returns the machine types that a group could be made of, its own among them, or none if they are not known.
type Catalog func(group string) []plan.MachineType

// Suggest returns the machine types that cut the cost most, each taken alone. Compared counts the groups that the
// catalogue could say anything of.
func (b *Baseline) Suggest(catalog Catalog) (best []plan.Alternative, compared int) {
	loads := b.loads()
	byName := map[string]*candidate{}
	var all []*candidate
	for _, g := range b.made.Groups {
		l := loads[g.Group.ID]
		if l == nil || g.Template == nil || g.Group.Spot || g.Template.Spot() || g.Group.Atomic {
			continue
		}
		types := catalog(g.Group.ID)
		at := slices.IndexFunc(types, func(t plan.MachineType) bool {
			return t.Name == g.Template.Labels[corev1.LabelInstanceTypeStable] && t.Hourly > 0 && !t.Special
		})
		if at < 0 {
			continue
		}
		compared++
		for _, t := range types {
			own := types[at]
			if t.Special || t.Hourly <= 0 || t.Arch != own.Arch || t.Name == own.Name {
				continue
			}
			twin := twinOf(g, own, t)
			hope := l.hope(twin, g.Template.Requested)
			if hope <= 0 {
				continue
			}
			c := byName[t.Name]
			if c == nil {
				c = &candidate{name: t.Name, size: t.Size}
				byName[t.Name], all = c, append(all, c)
			}
			for n := len(c.groups) + 1; n > 1 && twin.Name == t.Name || b.in.Snapshot.Group(twin.Name) != nil; n++ {
				twin.Name = fmt.Sprintf("%s-%d", t.Name, n)
			}
			c.groups, c.hope = append(c.groups, twin), c.hope+hope
			c.estimated = c.estimated || math.Abs(g.Price.Hourly/own.Hourly-1) > 0.001
		}
	}
	return b.tryBest(all), compared
}

// tryBest plans with the most hopeful candidates, and of those that have the same size, with only one.
func (b *Baseline) tryBest(all []*candidate) []plan.Alternative {
	slices.SortFunc(all, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(b.hope, a.hope), cmp.Compare(a.name, b.name))
	})
	best := make([]plan.Alternative, mostTried)
	tried := map[[2]int64]bool{}
	var plans errgroup.Group
	plans.SetLimit(min(runtime.GOMAXPROCS(0), mostAtOnce))
	for _, c := range all {
		size := [2]int64{c.size.CPU, c.size.Memory}
		if tried[size] || len(tried) == mostTried {
			continue
		}
		a := &best[len(tried)]
		tried[size] = true
		plans.Go(func() (err error) {
			*a, err = b.Try(c.groups)
			a.Name, a.Estimated = c.name, a.Estimated || c.estimated
			for _, g := range c.groups {
				a.Flags = append(a.Flags, newgroup.Flag(g))
			}
			return err
		})
	}
	_ = plans.Wait() // a twin's name is free, and its model exists
	best = slices.DeleteFunc(best, func(a plan.Alternative) bool { return a.Hourly <= 1e-6 })
	slices.SortStableFunc(best, func(a, b plan.Alternative) int { return cmp.Compare(b.Hourly, a.Hourly) })
	return best[:min(len(best), mostSuggested)]
}

// twinOf is a group with another machine type. Its price stands to the group's as the two list prices do, which carries
// over the region, the currency and any discount.
func twinOf(g plan.GroupVerdict, own, other plan.MachineType) plan.NewGroup {
	has := g.Template.Allocatable
	// What the system reserves grows with a machine, though more slowly, so this errs on the safe side.
	left := func(has, of, size int64) int64 {
		reserved := float64(max(0, of-has))
		return size - int64(reserved*max(1, plan.Share(size, of)))
	}
	size := cluster.Resources{
		CPU:    left(has.CPU, own.Size.CPU, other.Size.CPU),
		Memory: left(has.Memory, own.Size.Memory, other.Size.Memory) >> 20 << 20,
		Pods:   has.Pods,
	}
	if has.Pods <= own.Size.Pods { // the network plugin heeds the type's limit
		size.Pods = min(other.Size.Pods, max(has.Pods, 110))
	}
	return plan.NewGroup{
		Name: other.Name, Like: g.Group.ID, Allocatable: size, Max: newgroup.DefaultMax,
		Hourly: math.Round(g.Price.Hourly*other.Hourly/own.Hourly*1e6) / 1e6,
	}
}

// load is what runs in a group, and the price of the nodes that it runs on.
type load struct {
	hourly float64
	pods   map[*cluster.Class]int64
}

func (b *Baseline) loads() map[string]*load {
	loads := map[string]*load{}
	for i := range b.made.Nodes {
		n := &b.made.Nodes[i]
		if n.Group == "" || !plan.InUse(n.Node) {
			continue
		}
		if loads[n.Group] == nil {
			loads[n.Group] = &load{pods: map[*cluster.Class]int64{}}
		}
		l := loads[n.Group]
		l.hourly += n.Price.Hourly
		for _, p := range n.Node.Pods {
			if plan.IsWorkload(p) {
				l.pods[p.Class]++
			}
		}
	}
	return loads
}

// hope is what a group would save if all its pods were packed perfectly on another type's nodes, each of which first
// loses its overhead to daemons. It is zero if some pod is too large for that type.
func (l *load) hope(g plan.NewGroup, overhead cluster.Resources) float64 {
	room := g.Allocatable.Plus(overhead, -1)
	var total cluster.Resources
	var nodes int64
	for class, count := range l.pods {
		r := class.Requests
		each := room.Pods
		for _, pair := range [][2]int64{{room.CPU, r.CPU}, {room.Memory, r.Memory}} {
			each = min(each, pair[0]/max(1, pair[1]))
		}
		if each <= 0 {
			return 0
		}
		if plan.OnePerNode(class) {
			each = 1
		}
		nodes, total = max(nodes, (count+each-1)/each), total.Plus(r, count)
	}
	filled := max(plan.Share(total.CPU, room.CPU), plan.Share(total.Memory, room.Memory), plan.Share(total.Pods, room.Pods))
	return l.hourly - max(float64(nodes), math.Ceil(filled))*g.Hourly
}
