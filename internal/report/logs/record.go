// Package logs writes the controller's log lines: one for each action with [Record], and one when a lasting problem
// begins or ends with [Troubles]. [Escape] makes any logger safe for text from the cluster.
package logs

import (
	"fmt"

	"github.com/go-logr/logr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
)

// Record writes a Record as one structured line. Its message is the action and the outcome: "scale-up done".
func Record(log logr.Logger, r report.Record) {
	if logMove(log, r) {
		return
	}
	var pairs []any
	add := func(wanted bool, more ...any) {
		if wanted {
			pairs = append(pairs, more...)
		}
	}
	add(r.Group != "", "group", r.Group)
	add(r.Node != "", "node", r.Node)
	add(r.Strategy != "", "strategy", string(r.Strategy), "profile", r.Profile)
	add(r.Destination != "", "destination", r.Destination)
	add(r.From != r.To, "from", r.From, "to", r.To)
	add(r.Reason != "", "reason", string(r.Reason))
	add(r.Message != "", "why", r.Message)
	add(r.HourlyCost != 0, "hourlyCost", report.Round(r.HourlyCost))
	add(len(r.Instances) > 0, "instances", list.FirstFew(r.Instances, report.LoggedNames, func(id string) string {
		return id
	}))
	add(len(r.Pods) > 0, "podCount", len(r.Pods), "pods",
		list.FirstFew(r.Pods, report.LoggedNames, func(p *cluster.Pod) string {
			return p.Key
		}))
	add(r.Advice() != "", "fix", r.Advice())

	var err error
	if f := r.Failure; f != nil {
		err = f
		add(true, "failure", string(f.Kind))
		add(f.Code != "", "code", f.Code)
	}
	log = log.WithCallDepth(1)
	message := string(r.Action) + " " + string(r.Outcome)
	// What failed in a roll-back that went well is the machine, which is its cause and not its outcome.
	wentWell := r.Action == report.RollBack && (r.Outcome == report.Done || r.Outcome == report.DryRun)
	needsAPerson := r.Outcome == report.Warned && (r.Action == report.Pause || r.Action == report.BackOff)
	if r.Outcome == report.Failed || needsAPerson || err != nil && !wentWell {
		log.Error(err, message, pairs...)
		return
	}
	add(err != nil, "cause", fmt.Sprint(err))
	log.Info(message, pairs...)
}

// Groups writes one line for each group, or one to say that there are none.
func Groups(log logr.Logger, v *report.View) {
	if len(v.Plan.Groups) == 0 {
		log.Info("found no groups")
	}
	for _, g := range v.Plan.Groups {
		log.Info("found group", withFinding(g.Finding, "group", g.Group.ID, "min", g.Group.Min, "max", g.Group.Max,
			"size", g.Group.Target)...)
	}
}

// Verdicts writes, at verbosity 5, each node's utilization and verdict.
func Verdicts(log logr.Logger, v *report.View) {
	log = log.V(5)
	if !log.Enabled() {
		return
	}
	for _, n := range v.Plan.Nodes {
		log.Info("node verdict", withFinding(n.Finding, "node", n.Node.Name, "group", n.Group, "utilization",
			report.Round(n.Utilization), "verdict", report.VerdictWord(n.Remove))...)
	}
}

func withFinding(f cluster.Finding, pairs ...any) []any {
	pairs = append(pairs, "reason", string(f.Reason), "why", f.Message)
	if f.Fix != "" {
		pairs = append(pairs, "fix", f.Fix)
	}
	return pairs
}
