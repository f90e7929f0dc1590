package plan

import (
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// Inquiry goes on where Shrink stops. A decision needs only one cause to keep a node, and so seeks no room for the
// pods of a node that a rule keeps. A person needs them all, but of one node at a time.
type Inquiry struct {
	board   *inspector // with the plan's removals carried out
	staying fit.Set
	size    totals
	going   map[string]bool
}

// Inquire prepares to answer about a Plan that was made from the Input. It uses no Memory, so it may run beside the
// controller.
func Inquire(in Input, p *Plan) *Inquiry {
	in.Memory = new(Memory)
	in.Memory.Observe(in.Snapshot, in.Options, in.Now)
	b := newInspector(takeCensus(in).board())
	q := &Inquiry{board: b, staying: slices.Clone(b.open), size: b.totals(), going: map[string]bool{}}
	for _, r := range p.Removals {
		q.going[r.Node] = true
		from, present := in.Snapshot.NodeIndex(r.Node)
		if !present {
			continue
		}
		n := b.nodes[from]
		b.Close(n.id)
		q.staying.Delete(n.id)
		q.size.add(n.Node, -1)
		for _, m := range r.Moves {
			// The Snapshot may be newer than the Plan.
			i := slices.IndexFunc(n.Pods, func(p *cluster.Pod) bool { return p.Key == m.Pod.Key })
			if to, present := in.Snapshot.NodeIndex(m.To); present && i >= 0 && !b.expendable(n.Pods[i].Class) {
				b.Place(b.Evict(n.Pods[i], n.id), fit.NodeID(to))
			}
		}
	}
	return q
}

// Further lists what would still keep a node once all the causes in its verdict were gone.
func (q *Inquiry) Further(v *NodeVerdict) (further []cluster.Finding) {
	b := q.board
	i, present := b.Snapshot.NodeIndex(v.Node.Name)
	roomy := slices.ContainsFunc(v.Also, func(f cluster.Finding) bool { return f.Reason == ReasonFitsElsewhere })
	if !present || roomy || v.Remove || q.going[v.Node.Name] || v.Group == "" && v.Node.ControlPlane() {
		return nil
	}
	n := b.nodes[i]
	if v.Group != "" && v.Reason != ReasonClusterMinimum {
		further = appendFound(further, b.Options.Limits.keep(q.size, n.Node))
	}
	defer b.Undo(b.Mark())
	b.Close(n.id)
	others := slices.Clone(q.staying)
	others.Delete(n.id)
	// A pod that cannot be modelled is a blocker already, and nothing is known of where it fits.
	pods := slices.DeleteFunc(b.inspect(n.Pods).movable, func(p *cluster.Pod) bool { return b.Unmodelled(p) != nil })
	_, left := b.settle(b.evictAll(pods, n.id), others)
	known := append([]cluster.Finding{v.Finding}, v.Also...)
	left = slices.DeleteFunc(left, func(p *cluster.Pod) bool {
		return slices.ContainsFunc(known, func(f cluster.Finding) bool {
			return f.Reason == ReasonNoPlace && strings.HasPrefix(f.Message, p.Key+" ")
		})
	})
	return append(further, q.homeless(left, n, others)...)
}

// homeless gives the figures for the first few pods that have no place, and names the rest.
func (q *Inquiry) homeless(pods []*cluster.Pod, from *node, among fit.Set) (all []cluster.Finding) {
	const detailed = 3
	var rest []string
	seen := map[kin]bool{}
	for _, p := range pods {
		if seen[kinOf(p)] || len(all) == detailed {
			rest = append(rest, p.Key)
		} else {
			all, seen[kinOf(p)] = append(all, q.board.noPlace(p, from, among)), true
		}
	}
	if len(rest) > 0 {
		all = append(all, finding(ReasonNoPlace, "nor is there a place for %s", strings.Join(rest, ", ")))
	}
	return all
}
