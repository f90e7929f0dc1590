package scaleup

import (
	"maps"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Spare room must not ask for what scale-down does not keep for it, or each would undo the other's work without end.
// That is a node which is being replaced, and any node that counts against a limit at which a pending pod is stuck.

// yield keeps a round for spare room from those nodes.
func (r *Rounds) yield(d *decision) {
	if r.yielded == nil {
		r.yielded = r.neededByStuckPods()
	}
	for _, o := range d.catalog.Options {
		if o.Blocked == nil {
			o.Blocked = r.yielded[o.Group.ID]
		}
	}
	d.offLimits = func(n *state.Node) bool {
		removal := d.state.Memory.Removals[n.Name]
		return removal != nil && slices.Contains(plan.ReplacementCauses(), removal.Cause) ||
			n.Group != nil && r.yielded[n.Group.ID] != nil
	}
}

// Yielded returns the groups in which the rounds so far have left spare room's share of a limit to pending pods.
func (r *Rounds) Yielded() []string { return slices.Sorted(maps.Keys(r.yielded)) }

// neededByStuckPods rejects the groups that count against a cluster-wide limit or quota which holds a pending pod back.
func (r *Rounds) neededByStuckPods() map[string]*plan.Rejection {
	stuck := map[string]*cluster.Pod{} // by a group that would take it
	seen := map[*cluster.Class]bool{}
	for _, v := range r.first.Pods {
		if v.Outcome != plan.Stuck || seen[v.Pod.Class] {
			continue
		}
		seen[v.Pod.Class] = true
		for _, why := range v.Rejections {
			if stuck[why.Group] == nil && (why.Reason == plan.ReasonClusterLimit || why.Reason == plan.ReasonCapacityQuota) {
				stuck[why.Group] = v.Pod
			}
		}
	}
	needed := map[string]*plan.Rejection{}
	options, request := r.first.catalog.Options, r.first.catalog.newRequest(r.chosen.counts)
	for _, wanted := range options {
		p := stuck[wanted.Group.ID]
		if p == nil {
			continue
		}
		limit := request.clusterLimit(wanted)
		if limit == nil { // it is only --max-nodes-per-scaleup
			continue
		}
		why := request.Rejection(wanted)
		f := why.Finding
		f.Message = "the pending pod " + p.Key + " comes first, for which " + f.Message
		for _, o := range options {
			if g := o.Group; needed[g.ID] == nil && g.NewNode != nil && limit.Counts(g.NewNode) {
				needed[g.ID] = g.Reject(why.Summary, f)
			}
		}
	}
	return needed
}
