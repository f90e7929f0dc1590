package events

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// Violations returns an event for each violation that Leftovers has found fresh, as far as the allowance goes.
// One that only waits for a later cycle has none.
func (e *Mapper) Violations(view *report.View, fresh []*plan.Violation) []Event {
	e.snapshot = view.Snapshot
	e.begin(view.Time)
	for _, v := range fresh {
		like := eventKey{object: e.node(v.Node), reason: "ViolationLeftAlone", detail: string(v.Strategy + v.Reason)}
		if v.Pod != nil {
			like.object = podReference(v.Pod)
		}
		if _, limited := report.EvictionLimits[v.Reason]; like.object.Name != "" && !limited && !e.sentRecently(like) &&
			e.podVerdicts.AllowN(e.now, 1) {
			e.emit(like, normal, string(v.Strategy)+": "+string(v.Reason)+": "+report.Sentence(v.Finding))
		}
	}
	return e.withAction("LeftAlone")
}

// Move returns the descheduler's events for what a policy has caused, in its formats.
func (e *Mapper) Move(r report.Record, p *policy.Policy) []Event {
	e.begin(r.Time)
	const note = "pod eviction from %s node by sigs.k8s.io/descheduler"
	most := map[cluster.Reason]*int{
		plan.ReasonTotalLimit:     p.Limits.Total,
		plan.ReasonNodeLimit:      p.Limits.PerNode,
		plan.ReasonNamespaceLimit: p.Limits.PerNamespace,
	}[r.Reason]
	switch result := r.DeschedulerResult(); {
	case result == "" || r.Outcome == report.DryRun || p.Predictive:
	case result == "success" || result == "background":
		e.onPods(r.Pods, normal, string(r.Strategy), note, r.Node)
	case !p.FailureEvents:
	case most != nil:
		e.onPods(r.Pods, warning, "EvictionFailed", note+" failed: %s eviction limit exceeded (%d)",
			r.Node, report.EvictionLimits[r.Reason].Event, *most)
	default:
		e.onPods(r.Pods, warning, "EvictionFailed", note+" failed: %s", r.Node, r.Cause())
	}
	return e.withAction("Descheduled")
}

func (e *Mapper) withAction(action string) []Event {
	for i := range e.out {
		e.out[i].Action = action
	}
	return e.out
}
