package report

import (
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// loggedViolations is the most that one View adds to the log, short of verbosity 4.
const loggedViolations = 20

// logMove writes an eviction that a strategy asked for as the descheduler does, and reports whether it was one.
func logMove(log logr.Logger, r Record) bool {
	if r.result() != "success" {
		return false
	}
	for _, p := range r.Pods {
		log.WithCallDepth(2).Info(choose(r.Outcome == DryRun, "Evicted pod in dry run mode", "Evicted pod"),
			"pod", klog.KRef(p.Namespace, p.Name()), "reason", r.Message, "strategy", string(r.Strategy), "node", r.Node,
			"profile", r.Profile, "destination", r.Destination)
	}
	return true
}

// LogCycle writes the descheduler's last line of a cycle.
func LogCycle(log logr.Logger, c Cycle) {
	log.Info("Number of evictions/requests", "totalEvicted", c.Evicted, "evictionRequests", c.Requested, "took", c.Took)
}

// Leftovers follows what a policy leaves alone from View to View, so that each is told once. The zero value is ready.
// It belongs to one goroutine.
type Leftovers struct {
	violations map[leftover]bool
	skipped    []string
}

type leftover struct {
	subject          string
	strategy, reason cluster.Reason
}

// Log writes, and returns, the violations that the last View lacked or left for another reason.
func (l *Leftovers) Log(log logr.Logger, v *View) (fresh []*plan.Violation) {
	for _, warning := range v.Plan.Descheduling.Skipped {
		if !slices.Contains(l.skipped, warning) {
			log.Info("Warning: part of the policy is skipped", "why", warning)
		}
	}
	now := make(map[leftover]bool, len(v.Plan.Descheduling.Violations))
	for i := range v.Plan.Descheduling.Violations {
		violation := &v.Plan.Descheduling.Violations[i]
		key := leftover{subject(violation), violation.Strategy, violation.Reason}
		if now[key] = true; l.violations[key] {
			continue
		}
		fresh = append(fresh, violation)
		if log := log.V(choose(len(fresh) > loggedViolations, 4, 0)); log.Enabled() {
			pairs := []any{"strategy", string(violation.Strategy), "profile", violation.Profile, "node", violation.Node}
			if p := violation.Pod; p != nil {
				pairs = append(pairs, "pod", klog.KRef(p.Namespace, p.Name()))
			}
			log.Info("violation left alone", withFinding(violation.Finding, pairs...)...)
		}
	}
	if more := len(fresh) - loggedViolations; more > 0 && !log.V(4).Enabled() {
		log.Info("more violations left alone; --v=4 lists them", "count", more)
	}
	l.violations, l.skipped = now, v.Plan.Descheduling.Skipped
	return fresh
}

// Violations returns an event for each violation that Leftovers has found fresh, as far as the allowance goes.
// One that only waits for a later cycle has none.
func (e *Events) Violations(view *View, fresh []*plan.Violation) []Event {
	e.snapshot = view.Snapshot
	e.begin(view.Time)
	for _, v := range fresh {
		like := likeness{object: e.node(v.Node), reason: "ViolationLeftAlone", detail: string(v.Strategy + v.Reason)}
		if v.Pod != nil {
			like.object = podReference(v.Pod)
		}
		if _, limited := limits[v.Reason]; like.object.Name != "" && !limited && !e.lately(like) && e.podVerdicts.AllowN(e.now, 1) {
			e.emit(like, normal, string(v.Strategy)+": "+string(v.Reason)+": "+sentence(v.Finding))
		}
	}
	return e.withAction("LeftAlone")
}

// Move returns the descheduler's events for what a policy has caused, in its formats.
func (e *Events) Move(r Record, p *policy.Policy) []Event {
	e.begin(r.Time)
	const note = "pod eviction from %s node by sigs.k8s.io/descheduler"
	most := map[cluster.Reason]*int{
		plan.ReasonTotalLimit: p.Limits.Total, plan.ReasonNodeLimit: p.Limits.PerNode, plan.ReasonNamespaceLimit: p.Limits.PerNamespace,
	}[r.Reason]
	switch result := r.result(); {
	case result == "" || r.Outcome == DryRun || p.Predictive:
	case result == "success" || result == "background":
		e.onPods(r.Pods, normal, string(r.Strategy), note, r.Node)
	case !p.FailureEvents:
	case most != nil:
		e.onPods(r.Pods, warning, "EvictionFailed", note+" failed: %s eviction limit exceeded (%d)", r.Node, limits[r.Reason].event, *most)
	default:
		e.onPods(r.Pods, warning, "EvictionFailed", note+" failed: %s", r.Node, r.cause())
	}
	return e.withAction("Descheduled")
}

func (e *Events) withAction(action string) []Event {
	for i := range e.out {
		e.out[i].Action = action
	}
	return e.out
}
