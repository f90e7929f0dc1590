package control

import (
	"cmp"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/records"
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
)

func (c *Controller) record(all ...report.Record) {
	for _, r := range all {
		r.Time = c.now
		c.out.Records = append(c.out.Records, r)
		if r.AddsNodes() {
			c.waste.ScaledUp(r)
		}
	}
}

// recordNode records what became of a removal.
func (c *Controller) recordNode(r *removal, action report.Action, outcome report.Outcome, why cluster.Finding) {
	c.record(report.Record{Finding: why, Action: action, Outcome: outcome, Group: r.group, Node: r.node})
}

// recordWrite records how a write to the provider ended. The write's failure replaces any that was its cause.
func (c *Controller) recordWrite(r report.Record, f *cluster.Failure) {
	r.Outcome, r.Failure = records.OutcomeOf(f), cmp.Or(f, r.Failure)
	c.record(r)
}

func podsOf(moves []plan.Move) []*cluster.Pod {
	pods := make([]*cluster.Pod, len(moves))
	for i, m := range moves {
		pods[i] = m.Pod
	}
	return pods
}
