// Package headroom is --headroom: room that is kept free so that new pods need not wait for a node. [Append] reads the
// flag, and [Demands] turns each into a spare Demand. No pod is created.
package headroom

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/window"
)

const (
	// ReasonHeadroom is why nodes are added for headroom.
	ReasonHeadroom cluster.Reason = "Headroom"
	// ReasonNotNow is the verdict on headroom whose window is closed.
	ReasonNotNow cluster.Reason = "HeadroomNotDue"
)

// Demands has one Demand for each --headroom.
func Demands(in *state.Input) []plan.Demand {
	if in.Options.MovesOnly {
		return nil
	}
	var all []plan.Demand
	for i := range in.Options.Headroom {
		h := &in.Options.Headroom[i]
		d := plan.Demand{
			Cause: ReasonHeadroom, Subject: cluster.Subject{Kind: plan.SubjectHeadroom, Name: h.Name}, Spare: true,
		}
		if h.Percent > 0 {
			d.Pods = shareOfRunning(in, h)
		} else {
			d.Pods = plan.Placeholders(replicaOf(h), h.Replicas, in.Now)
		}
		if len(h.During) > 0 {
			schedule(&d, window.Schedule{Only: h.During}, in.Now, leadTime(in))
		}
		all = append(all, d)
	}
	return all
}

// replicaOf is the class of a fixed size. Like a real pod under the admission plugin ExtendedResourceToleration, it
// tolerates the taint that is named after a resource which it requests.
func replicaOf(h *plan.Headroom) *cluster.Class {
	class := newClass(h, h.Requests)
	keys := slices.Clone(h.Tolerates)
	for _, s := range h.Requests.Scalars {
		keys = append(keys, string(s.Name))
	}
	for _, key := range keys {
		class.Tolerations = append(class.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	class.Affinity = requiring(nil, h.Selector)
	return class
}

func newClass(h *plan.Headroom, requests cluster.Resources) *cluster.Class {
	return &cluster.Class{
		Namespace: plan.SubjectHeadroom, Owner: cluster.Owner{Name: h.Name},
		Scheduler: corev1.DefaultSchedulerName, Requests: requests,
	}
}

// requiring is the affinity for the nodes that meet a node selector, if there is one, and some further requirements.
func requiring(selector *corev1.NodeSelector, further []corev1.NodeSelectorRequirement) *corev1.Affinity {
	if selector == nil && len(further) == 0 {
		return nil
	}
	both := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}}
	if selector != nil {
		both = selector.DeepCopy()
	}
	for i := range both.NodeSelectorTerms {
		term := &both.NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, further...)
	}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: both}}
}

// leadTime is how long before a window its room is asked for: the longest that a node may take. A measured boot time
// would be shorter, but it changes as those very nodes come, and leaves no time to try another group.
func leadTime(in *state.Input) time.Duration {
	lead := in.Options.Health.ProvisionTime
	for _, g := range in.Snapshot.Groups {
		lead = max(lead, plan.Override(g.Options.ProvisionTime, lead))
	}
	return lead
}

// schedule makes a demand idle except from the lead time before each window until its end.
func schedule(d *plan.Demand, s window.Schedule, now time.Time, lead time.Duration) {
	d.PartTime = shareOfWeek(s, now, lead)
	opens := s.NextOpening(now)
	switch starts := opens.Add(-lead); {
	case s.Open(now):
		d.Changes = s.NextClosing(now)
	case !now.Before(starts):
		d.Changes = opens
	default:
		d.Changes = starts
		d.Idle = new(cluster.Findingf(ReasonNotNow, "its window next opens %s, and nodes are added %s before",
			text.Date(opens), text.Duration(lead)))
	}
}

// shareOfWeek is for how much of a week the room is asked for.
func shareOfWeek(s window.Schedule, now time.Time, lead time.Duration) float64 {
	const week = 7 * 24 * time.Hour
	first := s.NextClosing(now)
	if first.IsZero() {
		return 1
	}
	idle := time.Duration(0)
	for closes := first; !closes.IsZero() && closes.Sub(first) < week-time.Hour; closes = s.NextClosing(closes) {
		idle += max(0, s.NextOpening(closes).Sub(closes)-lead)
	}
	return min(1, max(1-idle.Hours()/week.Hours(), 1e-6))
}
