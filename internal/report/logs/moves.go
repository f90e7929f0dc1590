package logs

import (
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// loggedViolations is the most that one View adds to the log, short of verbosity 4.
const loggedViolations = 20

// logMove writes an eviction that a strategy asked for as the descheduler does, and reports whether it was one.
func logMove(log logr.Logger, r report.Record) bool {
	if r.DeschedulerResult() != "success" {
		return false
	}
	for _, p := range r.Pods {
		log.WithCallDepth(2).Info(text.Either(r.Outcome == report.DryRun, "Evicted pod in dry run mode", "Evicted pod"),
			"pod", klog.KRef(p.Namespace, p.Name()), "reason", r.Message, "strategy", string(r.Strategy), "node", r.Node,
			"profile", r.Profile, "destination", r.Destination)
	}
	return true
}

// Cycle writes the descheduler's last line of a cycle.
func Cycle(log logr.Logger, c report.Cycle) {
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
func (l *Leftovers) Log(log logr.Logger, v *report.View) (fresh []*plan.Violation) {
	for _, warning := range v.Plan.Descheduling.Skipped {
		if !slices.Contains(l.skipped, warning) {
			log.Info("Warning: part of the policy is skipped", "why", warning)
		}
	}
	now := make(map[leftover]bool, len(v.Plan.Descheduling.Violations))
	for i := range v.Plan.Descheduling.Violations {
		violation := &v.Plan.Descheduling.Violations[i]
		key := leftover{report.ViolationSubject(violation), violation.Strategy, violation.Reason}
		now[key] = true
		if l.violations[key] {
			continue
		}
		fresh = append(fresh, violation)
		verbosity := 0
		if len(fresh) > loggedViolations {
			verbosity = 4
		}
		if log := log.V(verbosity); log.Enabled() {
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
