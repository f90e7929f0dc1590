// Package records words the loop's actions as report.Records. DryRun and Pause remember what has been said, so that
// each thing is said once. The loop gives every Record its time.
package records

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// OutcomeOf is the outcome of a write to the provider that ended in f, which is nil if it succeeded.
func OutcomeOf(f *cluster.Failure) report.Outcome {
	switch {
	case f == nil:
		return report.Done
	case f.Kind == cluster.Unclear:
		return report.Unclear
	case f.Kind == cluster.Retry:
		return report.Warned
	}
	return report.Failed
}

// ScaleUp describes a scale-up.
func ScaleUp(p plan.ScaleUp) report.Record {
	return report.Record{
		Finding: p.Finding, Action: report.ScaleUp, Group: p.Group, From: p.From, To: p.To,
		HourlyCost: float64(p.To-p.From) * p.Price.Hourly, Pods: p.Pods, Demands: p.Demands,
	}
}

// Rollback describes a rollback in g, whose target a Plan counts as size.
func Rollback(r plan.Rollback, g *cluster.Group, size int) report.Record {
	record := report.Record{
		Finding: r.Finding, Action: report.RollBack, Group: r.Group, From: r.From, To: r.To, Instances: r.Instances,
	}
	if len(r.Instances) > 0 {
		record.From = size
		record.To = max(0, size-len(r.Instances))
		for i := range g.Instances {
			if g.Instances[i].ID == r.Instances[0] {
				record.Failure = g.Instances[i].Failure
			}
		}
	}
	return record
}

// Move describes what became of a policy's move.
func Move(m plan.Move, outcome report.Outcome, why cluster.Finding) report.Record {
	return report.Record{
		Finding: why, Action: report.Evict, Outcome: outcome, Node: m.From, Pods: []*cluster.Pod{m.Pod},
		Strategy: m.Reason, Profile: m.Profile, Destination: m.To,
	}
}

// Limits has one Record for each of a policy's limits that holds moves back.
func Limits(violations []plan.Violation) (all []report.Record) {
	said := sets.New[string]()
	for _, v := range violations {
		key := string(v.Strategy + v.Reason)
		switch v.Reason {
		case plan.ReasonTotalLimit:
		case plan.ReasonNodeLimit:
			key += v.Node
		case plan.ReasonNamespaceLimit:
			key += v.Pod.Namespace
		default:
			continue
		}
		if !said.Has(key) {
			said.Insert(key)
			m := plan.Move{Pod: v.Pod, From: v.Node, Reason: v.Strategy, Profile: v.Profile}
			all = append(all, Move(m, report.Skipped, v.Finding))
		}
	}
	return all
}

// Expectation is the cause of a move, with where the replacement should land.
func Expectation(m plan.Move) cluster.Finding {
	why := cluster.Finding{Reason: m.Reason, Message: m.Message}
	if m.To != "" {
		why.Message += "; the replacement of " + m.Pod.Key + " is expected on " + m.To
	}
	return why
}

// Restore describes a try to put a released pod back in its ReplicaSet. The cause may be nil.
func Restore(p *cluster.Pod, cause *cluster.Finding, err error) report.Record {
	r := report.Record{
		Finding: cluster.Findingf(plan.ReasonCannotReplaceFirst, "%s is back in its ReplicaSet", p.Key),
		Action:  report.Restore, Outcome: report.Done, Node: p.Node, Pods: []*cluster.Pod{p},
	}
	if err != nil {
		r.Outcome, r.Message = report.Failed, p.Key+" could not be put back in its ReplicaSet: "+err.Error()
	} else if cause != nil {
		r.Message += ": " + cause.Message
	}
	return r
}
