package status

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// movesStatus is the part of the status that a policy adds.
type movesStatus struct {
	// Moves counts the planned ones by strategy, and ViolationReasons those left alone.
	Moves            map[cluster.Reason]int  `json:"moves,omitempty"`
	ViolationReasons map[cluster.Reason]int  `json:"violationReasons,omitempty"`
	Violations       []report.ViolationEntry `json:"violations,omitempty"`
}

func movesStatusOf(p *plan.Plan) movesStatus {
	s := movesStatus{Moves: map[cluster.Reason]int{}, ViolationReasons: map[cluster.Reason]int{}}
	for _, m := range p.Descheduling.Moves {
		s.Moves[m.Reason]++
	}
	for _, v := range p.Descheduling.Violations {
		s.ViolationReasons[v.Reason]++
		v.Finding = shortened(v.Finding)
		keepFew(&s.Violations, report.ViolationOf(v))
	}
	return s
}

// ownStatus is what Bellows adds to cluster-autoscaler's document.
type ownStatus struct {
	movesStatus

	Version       int               `json:"version"`
	Paused        bool              `json:"paused,omitempty"`
	PausedUntil   *metav1.Time      `json:"pausedUntil,omitempty"`
	Faults        []cluster.Finding `json:"faults,omitempty"`
	Warnings      []string          `json:"warnings,omitempty"`
	HourlyCost    float64           `json:"hourlyCost,omitempty"`
	CostEstimated bool              `json:"costEstimated,omitempty"`
	// NodeReasons and PodReasons count the verdicts.
	NodeReasons  map[cluster.Reason]int `json:"nodeReasons,omitempty"`
	PodReasons   map[cluster.Reason]int `json:"podReasons,omitempty"`
	BlockedNodes []report.NamedFinding  `json:"blockedNodes,omitempty"`
	StuckPods    []report.NamedFinding  `json:"stuckPods,omitempty"`
	// ProviderWarnings and UngroupedNodes are for doctor, which may not ask a cloud.
	ProviderWarnings []cluster.Finding     `json:"providerWarnings,omitempty"`
	UngroupedNodes   []report.NamedFinding `json:"ungroupedNodes,omitempty"`
	GroupsLeftOut    int                   `json:"groupsLeftOut,omitempty"`
}

func ownStatusOf(v *report.View, faults []cluster.Finding) ownStatus {
	s := ownStatus{Version: statusVersion, NodeReasons: map[cluster.Reason]int{}, PodReasons: map[cluster.Reason]int{}}
	for _, f := range faults {
		keepFew(&s.Faults, shortened(f))
	}
	if v == nil {
		return s
	}
	if f := v.Snapshot.FleetFault; f != nil {
		keepFew(&s.Faults, shortened(*f))
	}
	s.movesStatus = movesStatusOf(v.Plan)
	for _, w := range slices.Concat(report.PauseWarnings(v), v.Plan.Descheduling.Skipped, v.Warnings()) {
		keepFew(&s.Warnings, text.Cut(w, statusText))
	}
	for _, w := range v.Snapshot.FleetWarnings {
		keepFew(&s.ProviderWarnings, shortened(w))
	}
	// A long list keeps one of each reason before it keeps a second.
	seen := map[cluster.Reason]bool{}
	var rest []report.NamedFinding
	for _, n := range report.Ungrouped(v.Snapshot, v.Time) {
		n.Finding = shortened(n.Finding)
		if seen[n.Reason] {
			keepFew(&rest, n)
		} else {
			seen[n.Reason] = true
			keepFew(&s.UngroupedNodes, n)
		}
	}
	for _, n := range rest {
		keepFew(&s.UngroupedNodes, n)
	}
	s.Paused = v.Snapshot.Pause.Active(v.Time)
	if s.Paused && !v.Snapshot.Pause.Until.IsZero() {
		s.PausedUntil = &metav1.Time{Time: v.Snapshot.Pause.Until}
	}
	b := report.CostOf(v.Plan)
	s.HourlyCost, s.CostEstimated = b.Now, b.Estimated
	for i := range v.Plan.Nodes {
		n := &v.Plan.Nodes[i]
		s.NodeReasons[n.Reason]++
		if report.Blocked(n) {
			keepFew(&s.BlockedNodes, report.NamedFinding{Name: n.Node.Name, Finding: shortened(n.Finding)})
		}
	}
	for i := range v.Plan.Pods {
		p := &v.Plan.Pods[i]
		s.PodReasons[p.Reason]++
		if p.Outcome == plan.Stuck {
			keepFew(&s.StuckPods, report.NamedFinding{Name: p.Pod.Key, Finding: shortened(p.Finding)})
		}
	}
	return s
}

func keepFew[T any](list *[]T, item T) {
	if len(*list) < statusItems {
		*list = append(*list, item)
	}
}
