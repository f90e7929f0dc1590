package report

import (
	"fmt"
	"math"

	"github.com/go-logr/logr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// loggedNames is the most pods or machines that one line names.
const loggedNames = 10

// Log writes a Record as one structured line. Its message is the action and the outcome: "scale-up done".
func Log(log logr.Logger, r Record) {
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
	add(r.HourlyCost != 0, "hourlyCost", round(r.HourlyCost))
	add(len(r.Instances) > 0, "instances", firstFew(r.Instances, loggedNames, func(id string) string { return id }))
	add(len(r.Pods) > 0, "podCount", len(r.Pods), "pods", firstFew(r.Pods, loggedNames, func(p *cluster.Pod) string { return p.Key }))
	add(r.fix() != "", "fix", r.fix())

	var err error
	if f := r.Failure; f != nil {
		err = f
		add(true, "failure", string(f.Kind))
		add(f.Code != "", "code", f.Code)
	}
	log, message := log.WithCallDepth(1), string(r.Action)+" "+string(r.Outcome)
	// What failed in a roll-back that went well is the machine, which is its cause and not its outcome.
	wentWell := r.Action == RollBack && (r.Outcome == Done || r.Outcome == DryRun)
	if r.Outcome == Failed || r.Action == Pause && r.Outcome == Warned || err != nil && !wentWell {
		log.Error(err, message, pairs...)
		return
	}
	add(err != nil, "cause", fmt.Sprint(err))
	log.Info(message, pairs...)
}

func (r Record) fix() string {
	if r.Fix == "" && r.Failure != nil {
		return r.Failure.Fix
	}
	return r.Fix
}

// LogGroups writes one line for each group, or one to say that there are none.
func LogGroups(log logr.Logger, v *View) {
	if len(v.Plan.Groups) == 0 {
		log.Info("found no groups")
	}
	for _, g := range v.Plan.Groups {
		log.Info("found group", withFinding(g.Finding, "group", g.Group.ID, "min", g.Group.Min, "max", g.Group.Max, "size", g.Group.Target)...)
	}
}

// LogVerdicts writes, at verbosity 5, each node's utilization and verdict.
func LogVerdicts(log logr.Logger, v *View) {
	if log = log.V(5); !log.Enabled() {
		return
	}
	for _, n := range v.Plan.Nodes {
		log.Info("node verdict", withFinding(n.Finding, "node", n.Node.Name, "group", n.Group, "utilization", round(n.Utilization), "verdict", verdict(n.Remove))...)
	}
}

func withFinding(f cluster.Finding, pairs ...any) []any {
	pairs = append(pairs, "reason", string(f.Reason), "why", f.Message)
	if f.Fix != "" {
		pairs = append(pairs, "fix", f.Fix)
	}
	return pairs
}

// firstFew names up to limit items, and then says how many more there are.
func firstFew[T any](items []T, limit int, name func(T) string) []string {
	var names []string
	for _, item := range items[:min(limit, len(items))] {
		names = append(names, name(item))
	}
	if more := len(items) - limit; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return names
}

// round drops the noise that sums of prices pick up.
func round(x float64) float64 { return math.Round(x*1e6) / 1e6 }

func verdict(remove bool) string {
	if remove {
		return "remove"
	}
	return "keep"
}
