package events

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	normal  = corev1.EventTypeNormal
	warning = corev1.EventTypeWarning
)

// Record returns cluster-autoscaler's events for an action, in its formats. A dry run has none, and a policy's
// evictions have those of Move.
func (e *Mapper) Record(r report.Record) []Event {
	e.begin(r.Time)
	if r.Outcome == report.DryRun || r.DeschedulerResult() != "" {
		return nil
	}
	switch done, failed := r.Outcome == report.Done, r.Outcome == report.Failed; {
	case r.Action == report.ScaleUp:
		e.scaleUp(r)
	case r.Action == report.RollBack:
		e.rollBack(r)
	case r.Action == report.Remove:
		e.remove(r)
	case r.Action == report.Close:
		e.on(e.node(r.Node), normal, string(r.Reason), "%s", r.Message)
	case r.Action == report.Reopen && done:
		e.on(e.node(r.Node), normal, "Reopened", "the node takes pods again: %s", r.Message)
	case r.Action == report.Reopen:
		e.on(e.node(r.Node), warning, "ReopenFailed", "%s", r.Cause())
	case r.Action == report.BackOff:
		e.onStatus(warning, string(r.Reason), "%s", r.Cause())
	case r.Action == report.Evict && done:
		e.onPods(r.Pods, normal, "ScaleDown", "deleting pod for node scale down")
	case r.Action == report.Evict && failed:
		e.onPods(r.Pods, warning, "ScaleDownFailed", "failed to delete pod for ScaleDown: %s", r.Cause())
	case r.Action == report.Release:
		e.onPods(r.Pods, normal, "ReplacingFirst", "%s", r.Message)
	case r.Action == report.Restore:
		e.onPods(r.Pods, warning, text.Either(done, "Restored", "RestoreFailed"), "%s", r.Cause())
	case r.Action == report.CancelScaleDown && done:
		e.on(e.node(r.Node), normal, "ClusterAutoscalerCleanup", "removed %s taint from node %s: %s",
			cluster.HardTaint, r.Node, r.Message)
	case r.Action == report.CancelScaleDown && failed:
		e.on(e.node(r.Node), warning, "ClusterAutoscalerCleanup", "failed to clean %s on node %s: %s",
			cluster.HardTaint, r.Node, r.Cause())
	}
	return e.out
}

func (e *Mapper) scaleUp(r report.Record) {
	most := r.To
	if g := e.snapshot.Group(r.Group); g != nil {
		most = g.Max
	}
	e.onStatus(normal, "ScaledUpGroup", "Scale-up: setting group %s size to %d instead of %d (max: %d)",
		r.Group, r.To, r.From, most)
	if r.Outcome == report.Done {
		e.onStatus(normal, "ScaledUpGroup", "Scale-up: group %s size set to %d instead of %d (max: %d)",
			r.Group, r.To, r.From, most)
	}
	if r.Outcome == report.Failed {
		e.onStatus(warning, "FailedToScaleUpGroup", "Scale-up failed for group %s: %s", r.Group, r.Cause())
	}
	if r.AddsNodes() {
		e.onPods(r.Pods, normal, "TriggeredScaleUp", "pod triggered scale-up: [{%s %d->%d (max: %d)}]",
			r.Group, r.From, r.To, most)
		e.demandsTriggered(r, most)
	}
}

func (e *Mapper) rollBack(r report.Record) {
	machines := strings.Join(list.FirstFew(r.Instances, report.LoggedNames, func(id string) string { return id }), ", ")
	switch failed := r.Outcome == report.Failed; {
	case !failed && r.Outcome != report.Done: // it will be tried again
	case failed && len(r.Instances) == 0:
		e.onStatus(warning, "FailedToRevertScaleUp", "Failed to revert the scale-up of group %s: %s", r.Group, r.Cause())
	case failed:
		e.onStatus(warning, "DeleteUnregisteredFailed", "Failed to remove node %s: %s", machines, r.Cause())
	case r.Reason == plan.ReasonMachineFailed:
		e.onStatus(warning, "ScaleUpFailed", "Failed adding %d nodes to group %s: %s", r.MachineCount(), r.Group, r.Cause())
	default:
		e.onStatus(warning, "ScaleUpTimedOut", "Nodes added to group %s failed to register: %s", r.Group, r.Cause())
		if len(r.Instances) > 0 {
			e.onStatus(normal, "DeleteUnregistered", "Removed unregistered node %s", machines)
		}
	}
}

func (e *Mapper) remove(r report.Record) {
	node, empty := e.node(r.Node), r.Reason == plan.ReasonEmpty
	switch r.Outcome {
	case report.Started:
		e.on(node, normal, "ScaleDown", "marked the node as toBeDeleted/unschedulable")
		if slices.Contains(plan.ReplacementCauses(), r.Reason) {
			e.on(node, normal, string(r.Reason), "node is being replaced: %s", r.Message)
		}
		if empty {
			e.onStatus(normal, "ScaleDownEmpty", "Scale-down: removing empty node %q", r.Node)
			return
		}
		pods := list.FirstFew(r.Pods, report.LoggedNames, func(p *cluster.Pod) string { return p.Key })
		e.onStatus(normal, "ScaleDown", "Scale-down: removing node %s, %s, pods to reschedule: %s",
			r.Node, r.Message, strings.Join(pods, ","))
	case report.Done:
		e.on(node, normal, "ScaleDown", "node removed by cluster autoscaler")
		if empty {
			e.onStatus(normal, "ScaleDownEmpty", "Scale-down: empty node %s removed", r.Node)
			return
		}
		e.onStatus(normal, "ScaleDown", "Scale-down: node %s removed with drain", r.Node)
	case report.Failed:
		e.on(node, warning, "ScaleDownFailed", "failed to delete node: %s", r.Cause())
	default:
		e.on(node, warning, text.Either(r.Failure == nil, string(r.Reason), "ScaleDownDelayed"), "%s", r.Cause())
	}
}
