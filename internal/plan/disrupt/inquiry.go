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

// Inquiry goes on where Shrink stops. A decision needs only one cause to keep a node, and so seeks no room for the
// pods of a node that a rule keeps. A person needs them all, but of one node at a time.
type Inquiry struct {
	board   *Rules // with the plan's removals carried out
	staying fit.Set
	size    state.Totals
	going   map[string]bool
}

// Inquire prepares to answer about a plan with these disruptions.
func Inquire(c *state.Cluster, disruptions []plan.Disruption) *Inquiry {
	b := NewRules(place.New(c))
	q := &Inquiry{board: b, staying: slices.Clone(b.Sim.Ready), size: b.State.Totals(), going: map[string]bool{}}
	for _, r := range disruptions {
		q.going[r.Node] = true
		from, present := c.Snapshot.NodeIndex(r.Node)
		if !present {
			continue
		}
		n := b.State.Nodes[from]
		b.Sim.Close(n.ID)
		q.staying.Delete(n.ID)
		q.size.Add(n.Node, -1)
		for _, m := range r.Moves {
			// The Snapshot may be newer than the Plan.
			i := slices.IndexFunc(n.Pods, func(p *cluster.Pod) bool { return p.Key == m.Pod.Key })
			if to, present := c.Snapshot.NodeIndex(m.To); present && i >= 0 && !b.State.Expendable(n.Pods[i].Class) {
				b.Sim.Place(b.Sim.Evict(n.Pods[i], n.ID), fit.NodeID(to))
			}
		}
	}
	return q
}

// Further lists what would still keep a node once all the causes in its verdict were gone.
func (q *Inquiry) Further(v *plan.NodeVerdict) (further []cluster.Finding) {
	b := q.board
	i, present := b.State.Snapshot.NodeIndex(v.Node.Name)
	roomy := slices.ContainsFunc(v.Also, func(f cluster.Finding) bool { return f.Reason == plan.ReasonFitsElsewhere })
	if !present || roomy || v.Remove || q.going[v.Node.Name] || v.Group == "" && v.Node.ControlPlane() {
		return nil
	}
	n := b.State.Nodes[i]
	if v.Group != "" && v.Reason != plan.ReasonClusterMinimum {
		further = plan.AppendFound(further, q.size.KeptByMinimum(&b.State.Options.Limits, n.Node))
	}
	defer b.Sim.Undo(b.Sim.Mark())
	// A pod that cannot be modelled is a blocker already, and nothing is known of where it fits.
	pods := slices.DeleteFunc(b.Inspect(n.Pods).Movable, func(p *cluster.Pod) bool { return b.Sim.Unmodelled(p) != nil })
	left, others := tryWithout(b.Sim, n, pods, q.staying)
	known := append([]cluster.Finding{v.Finding}, v.Also...)
	left = slices.DeleteFunc(left, func(p *cluster.Pod) bool {
		return slices.ContainsFunc(known, func(f cluster.Finding) bool {
			return f.Reason == plan.ReasonNoPlace && strings.HasPrefix(f.Message, p.Key+" ")
		})
	})
	return append(further, q.homeless(left, n, others)...)
}

// homeless gives the figures for the first few pods that have no place, and names the rest.
func (q *Inquiry) homeless(pods []*cluster.Pod, from *state.Node, among fit.Set) (all []cluster.Finding) {
	const detailed = 3
	var rest []string
	seen := map[plan.Equivalence]bool{}
	for _, p := range pods {
		if seen[plan.EquivalenceOf(p)] || len(all) == detailed {
			rest = append(rest, p.Key)
		} else {
			all = append(all, q.board.Sim.WhyNoPlace(p, from, among))
			seen[plan.EquivalenceOf(p)] = true
		}
	}
	if len(rest) > 0 {
		all = append(all, cluster.Findingf(plan.ReasonNoPlace, "nor is there a place for %s", strings.Join(rest, ", ")))
	}
	return all
}

// tryWithout closes a node, and looks for room for its pods on the others. It returns the replacement pods that find
// none, and those other nodes.
func tryWithout(sim *place.Simulation, n *state.Node, pods []*cluster.Pod, among fit.Set) (left []*cluster.Pod, others fit.Set) {
	sim.Close(n.ID)
	others = slices.Clone(among)
	others.Delete(n.ID)
	return sim.Requeue(n.ID, pods, others), others
}
