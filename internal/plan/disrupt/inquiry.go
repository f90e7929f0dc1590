package disrupt

import (
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// inquiry is a simulated cluster in which a plan's disruptions have been carried out.
type inquiry struct {
	rules   *Rules
	staying fit.Set
	totals  state.Totals
	going   map[string]bool
	lost    map[string]int // nodes, by group
}

// Inquire prepares to answer about a plan with these disruptions. Scale-down seeks no room for the pods of a node
// that a rule keeps. The Inquiry does, for one node at a time.
func Inquire(c *state.Cluster, disruptions []plan.Disruption) plan.Inquiry {
	sim := place.New(c)
	q := &inquiry{rules: NewRules(sim), staying: slices.Clone(sim.Ready), totals: c.Totals(), going: map[string]bool{},
		lost: map[string]int{}}
	for _, d := range disruptions {
		q.going[d.Node] = true
		from, present := c.Snapshot.NodeIndex(d.Node)
		if !present {
			continue
		}
		n := c.Nodes[from]
		if !d.CapacityFirst {
			q.lost[d.Group]++
		}
		sim.Close(n.ID)
		q.staying.Delete(n.ID)
		q.totals.Add(n.Node, -1)
		for _, m := range d.Moves {
			// The Snapshot may be newer than the Plan, and lack the pod or its destination.
			i := slices.IndexFunc(n.Pods, func(p *cluster.Pod) bool { return p.Key == m.Pod.Key })
			to, present := c.Snapshot.NodeIndex(m.To)
			if present && i >= 0 && !c.Expendable(n.Pods[i].Class) {
				sim.Place(sim.Evict(n.Pods[i], n.ID), fit.NodeID(to))
			}
		}
	}
	return q.further
}

func (q *inquiry) further(v *plan.NodeVerdict) []plan.FurtherCause {
	c, sim := q.rules.State, q.rules.Sim
	i, present := c.Snapshot.NodeIndex(v.Node.Name)
	fits := slices.ContainsFunc(v.Also, func(f cluster.Finding) bool { return f.Reason == plan.ReasonFitsElsewhere })
	if !present || fits || v.Remove || q.going[v.Node.Name] || v.Group == "" && v.Node.ControlPlane() {
		return nil
	}
	n := c.Nodes[i]
	var causes []plan.FurtherCause
	known := append([]cluster.Finding{v.Finding}, v.Also...)
	atLeast := slices.ContainsFunc(known, func(f cluster.Finding) bool { return f.Reason == plan.ReasonAtMinimum })
	if g := n.Group; g != nil && !atLeast && v.Replace == nil && !c.Consolidating() {
		if going := c.Removing(g) + q.lost[g.ID]; g.Removable(going) <= 0 {
			causes = append(causes, plan.FurtherCause{Finding: atMinimum(g, going)})
		}
	}
	if v.Group != "" && v.Reason != plan.ReasonClusterMinimum {
		if kept := q.totals.KeptByMinimum(&c.Options.Limits, n.Node); kept != nil {
			causes = append(causes, plan.FurtherCause{Finding: *kept})
		}
	}
	defer sim.Undo(sim.Mark())
	// A pod that cannot be modelled is a blocker already, and nothing is known of where it fits.
	pods := q.rules.Inspect(n.Pods).Movable
	pods = slices.DeleteFunc(pods, func(p *cluster.Pod) bool { return sim.Unmodelled(p) != nil })
	unplaced, others := tryWithout(sim, n, pods, q.staying)
	unplaced = slices.DeleteFunc(unplaced, func(p *cluster.Pod) bool {
		return slices.ContainsFunc(known, func(f cluster.Finding) bool {
			return f.Reason == plan.ReasonNoPlace && f.IsAboutPod(p.Key)
		})
	})
	return append(causes, q.explainUnplaced(unplaced, n, others)...)
}

// explainUnplaced gives the figures for the first few pods that fit nowhere, and names the rest.
func (q *inquiry) explainUnplaced(pods []*cluster.Pod, from *state.Node, among fit.Set) []plan.FurtherCause {
	const detailed = 3
	var causes []plan.FurtherCause
	var rest []string
	seen := map[plan.Equivalence]bool{}
	for _, p := range pods {
		if seen[plan.EquivalenceOf(p)] || len(causes) == detailed {
			rest = append(rest, p.Key)
			continue
		}
		seen[plan.EquivalenceOf(p)] = true
		causes = append(causes, plan.FurtherCause{Finding: q.rules.Sim.WhyNoPlace(p, from, among)})
	}
	if len(rest) > 0 {
		f := cluster.Findingf(plan.ReasonNoPlace, "nor is there a place for %s", strings.Join(rest, ", "))
		causes = append(causes, plan.FurtherCause{Finding: f, Pods: rest})
	}
	return causes
}

// tryWithout makes a node unschedulable, and looks for room for its pods on the others. It returns the replacement
// pods that find none, and those other nodes.
func tryWithout(sim *place.Simulation, n *state.Node, pods []*cluster.Pod, among fit.Set) ([]*cluster.Pod, fit.Set) {
	sim.Close(n.ID)
	others := slices.Clone(among)
	others.Delete(n.ID)
	return sim.Requeue(n.ID, pods, others), others
}
