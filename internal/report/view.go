// Package report holds what the controller hands to everything that renders: a [View] of each decision, and a [Record]
// of each action. It also has the tallies and the wording that the renderers share. Nothing here or below it decides
// or simulates anything.
//
// The packages below it render, each for one reader. Imports point up this list:
//
//   - journal: the history of actions that is stored in the cluster
//   - explain: the JSON of bellows plan and bellows explain, and the data of the web page
//   - terminal: text for a person
//   - status, events: the status ConfigMap and Kubernetes Events
//   - logs, metrics: log lines and Prometheus series
package report

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// View is a Plan with the cluster that it was made for. It never changes, so any goroutine may render it.
type View struct {
	Time     time.Time
	Snapshot *cluster.Snapshot
	Plan     *plan.Plan
	Options  *plan.Options
	// Inquire is the planner's answer to what else keeps a node. Each call simulates the whole Plan, so call it once
	// for many nodes. Without it, a node has only the causes in its verdict.
	Inquire func() plan.Inquiry
	// CostsBy, if set, has the cost divided by "namespace" or "label=KEY".
	CostsBy string
	// SavedState, unless nil, returns what the controller keeps across a restart.
	SavedState func() []byte
}

// Warnings says what the planner's input lacks, and what is wrong with the provider.
func (v *View) Warnings() []string {
	all := slices.Clone(v.Plan.Warnings)
	if f := v.Snapshot.FleetFault; f != nil {
		all = append(all, "the provider is failing, so nothing is removed: "+f.Message)
	}
	for _, w := range v.Snapshot.FleetWarnings {
		if w.Fix != "" {
			w.Message += "; " + w.Fix
		}
		all = append(all, w.Message)
	}
	return all
}
