package control

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// Why a removal is given up, or goes on in spite of something. The planner has the other reasons.
const (
	ReasonNodeUpdateFailed         cluster.Reason = "NodeUpdateFailed"
	ReasonNodeChanged              cluster.Reason = "NodeChanged"
	ReasonPodArrived               cluster.Reason = "PodArrived"
	ReasonEvictionTimedOut         cluster.Reason = "EvictionTimedOut"
	ReasonPodNotEnding             cluster.Reason = "PodNotEnding"
	ReasonReplacementUnschedulable cluster.Reason = "ReplacementRefused"
	ReasonVolumeStillAttached      cluster.Reason = "VolumeStillAttached"
	ReasonDeletionDelayOver        cluster.Reason = "DeletionDelayOver"
	ReasonGroupChanged             cluster.Reason = "GroupChanged"
	ReasonDeletionFailed           cluster.Reason = "DeletionFailed"
	ReasonMachineStayed            cluster.Reason = "MachineStayed"
	ReasonRemovalResumed           cluster.Reason = "RemovalResumed"
	ReasonLeftoverMark             cluster.Reason = "LeftoverMark"
	ReasonProviderUnreadable       cluster.Reason = "ProviderUnreadable"
)

func (c *Controller) record(r report.Record) {
	r.Time = c.now
	c.out.Records = append(c.out.Records, r)
	if r.AddsNodes() {
		c.noteScaleUp(r)
	}
}

// recordNode records what became of a removal.
func (c *Controller) recordNode(r *removal, action report.Action, outcome report.Outcome, why cluster.Finding) {
	c.record(report.Record{Finding: why, Action: action, Outcome: outcome, Group: r.group, Node: r.node})
}

// recordWrite records how a write to the provider ended. The write's failure replaces any that was its cause.
func (c *Controller) recordWrite(r report.Record, f *cluster.Failure) {
	r.Outcome, r.Failure = outcomeOf(f), cmp.Or(f, r.Failure)
	c.record(r)
}

func outcomeOf(f *cluster.Failure) report.Outcome {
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

// logDryRun records the would-be actions that the decision before did not have, and returns the keys of them all.
func (c *Controller) logDryRun(actions []report.Record, before sets.Set[string]) sets.Set[string] {
	keys := sets.New[string]()
	for _, r := range actions {
		key := actionKey(r)
		keys.Insert(key)
		if !before.Has(key) {
			r.Outcome = report.DryRun
			c.record(r)
		}
	}
	return keys
}

func actionKey(r report.Record) string {
	if len(r.Instances) > 0 {
		return fmt.Sprintln(r.Action, r.Group, r.Instances)
	}
	return fmt.Sprintln(r.Action, r.Group, r.From, r.To)
}

func podsOf(moves []plan.Move) []*cluster.Pod {
	pods := make([]*cluster.Pod, len(moves))
	for i, m := range moves {
		pods[i] = m.Pod
	}
	return pods
}
