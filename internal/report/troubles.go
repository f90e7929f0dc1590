package report

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// The kinds of trouble, each of which is the message of its log line.
const (
	ProviderFault = "The provider reports a fault"
	ScalingHalted = "scaling is halted"
	PlanWarning   = "plan warning"
	GroupDisabled = "group is disabled"
	cannotGrow    = "group cannot grow"
	cannotShrink  = "group cannot shrink"
	groupWarning  = "group warning"
	PodsStuck     = "pods are stuck"
	NodeUngrouped = "node is in no group"
	NodeUnready   = "node is not ready, and stays"
)

// Trouble is a state that lasts, and that a person may have to fix.
type Trouble struct {
	cluster.Finding

	Kind string
	// Noun is "group", "node" or "workload", and Name says which. Both are empty for the whole cluster.
	Noun, Name string
	Pods       []*cluster.Pod
	// Expected says that it may only be the passing effect of a scale-up, which leaves a group short of its target.
	Expected bool
}

// TroublesOf lists all that is wrong in a View, from the whole cluster down to single nodes.
func TroublesOf(v *View) []Trouble {
	var all []Trouble
	faults := slices.Clip(v.Snapshot.FleetWarnings)
	if f := v.Snapshot.FleetFault; f != nil {
		faults = append(faults, *f)
	}
	for _, f := range faults {
		all = append(all, Trouble{Finding: f, Kind: ProviderFault})
	}
	if f := v.Plan.Halted; f != nil {
		all = append(all, Trouble{Finding: *f, Kind: ScalingHalted})
	}
	for _, w := range v.Plan.Warnings {
		all = append(all, Trouble{Finding: cluster.Finding{Message: w}, Kind: PlanWarning})
	}
	for _, g := range v.Plan.Groups {
		for _, t := range GroupTroubles(g) {
			if v.Plan.Halted == nil || t.Finding != *v.Plan.Halted {
				all = append(all, t)
			}
		}
	}
	for _, n := range list.Pick(v.Plan.Nodes, func(n *plan.NodeVerdict) bool { return n.State == plan.NodeUnready }) {
		if n.Group != "" && !n.Remove {
			all = append(all, Trouble{Finding: n.Finding, Kind: NodeUnready, Noun: "node", Name: n.Node.Name})
		}
	}
	return slices.Concat(all, stuckWorkloads(v.Plan), ungroupedNodes(v))
}

// GroupTroubles has all that is wrong with a group, of which its verdict has only the first.
func GroupTroubles(g plan.GroupVerdict) []Trouble {
	var all []Trouble
	add := func(kind string, f *cluster.Finding) {
		if f != nil {
			expected := kind == cannotShrink && g.Counts.Arriving > 0
			all = append(all, Trouble{Finding: *f, Kind: kind, Noun: "group", Name: g.Group.ID, Expected: expected})
		}
	}
	add(GroupDisabled, g.Group.Fault)
	add(cannotGrow, g.Group.NoGrow)
	add(cannotShrink, g.Group.NoShrink)
	said := slices.ContainsFunc(all, func(t Trouble) bool { return t.Reason == g.Reason })
	if !said && g.Reason != plan.ReasonHealthy {
		add(text.Either(g.Reason == plan.ReasonBelowMinimum, groupWarning, cannotGrow), &g.Finding)
	}
	for _, w := range g.Warnings {
		add(groupWarning, &w)
	}
	return all
}

// GroupWarnings are a group's troubles other than its verdict.
func GroupWarnings(g plan.GroupVerdict) []cluster.Finding {
	var warnings []cluster.Finding
	for _, t := range GroupTroubles(g) {
		if t.Finding != g.Finding && !slices.Contains(warnings, t.Finding) {
			warnings = append(warnings, t.Finding)
		}
	}
	return warnings
}

// GroupWarningTexts has a sentence for each warning of each group.
func GroupWarningTexts(p *plan.Plan) []string {
	var texts []string
	for _, g := range p.Groups {
		for _, w := range GroupWarnings(g) {
			texts = append(texts, g.Group.ID+": "+string(w.Reason)+": "+Sentence(w))
		}
	}
	return texts
}

// stuckWorkloads has one trouble for the pods of a controller that share a reason, so that replicas add no lines.
func stuckWorkloads(p *plan.Plan) []Trouble {
	workload := func(p *plan.PodVerdict) string {
		if p.Pod.Owner.Kind == "" {
			return "Pod " + p.Pod.Key
		}
		return p.Pod.Owner.Kind + " " + p.Pod.Namespace + "/" + p.Pod.Owner.Name
	}
	type alike struct {
		owner  cluster.Owner
		bare   string
		reason cluster.Reason
	}
	stuck := list.Pick(p.Pods, func(p *plan.PodVerdict) bool { return p.Outcome == plan.Stuck })
	parts := list.GroupBy(stuck, func(p *plan.PodVerdict) alike {
		return alike{p.Pod.Owner, text.Either(p.Pod.Owner.Kind == "", p.Pod.Key, ""), p.Reason}
	})
	return list.Map(parts, func(part []*plan.PodVerdict) Trouble {
		pods := list.Map(part, func(p *plan.PodVerdict) *cluster.Pod { return p.Pod })
		return Trouble{Finding: part[0].Finding, Kind: PodsStuck, Noun: "workload", Name: workload(part[0]), Pods: pods}
	})
}

// ungroupedNodes leaves out those for which there is no fix, and those whose machine has gone because we removed it.
func ungroupedNodes(v *View) []Trouble {
	var all []Trouble
	for _, n := range Ungrouped(v.Snapshot, v.Time) {
		if n.Fix != "" && v.Snapshot.Node(n.Name).Taint(cluster.HardTaint) == nil {
			all = append(all, Trouble{Finding: n.Finding, Kind: NodeUngrouped, Noun: "node", Name: n.Name})
		}
	}
	return all
}
