package report

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

const (
	normal  = corev1.EventTypeNormal
	warning = corev1.EventTypeWarning
)

// Record returns cluster-autoscaler's events for an action, in its formats. A dry run has none, and a policy's
// evictions have those of Move.
func (e *Events) Record(r Record) []Event {
	e.begin(r.Time)
	if r.Outcome == DryRun || r.result() != "" {
		return nil
	}
	switch done, failed := r.Outcome == Done, r.Outcome == Failed; {
	case r.Action == ScaleUp:
		e.scaleUp(r)
	case r.Action == RollBack:
		e.rollBack(r)
	case r.Action == Remove:
		e.remove(r)
	case r.Action == Evict && done:
		e.onPods(r.Pods, normal, "ScaleDown", "deleting pod for node scale down")
	case r.Action == Evict && failed:
		e.onPods(r.Pods, warning, "ScaleDownFailed", "failed to delete pod for ScaleDown: %s", r.cause())
	case r.Action == CancelScaleDown && done:
		e.on(e.node(r.Node), normal, "ClusterAutoscalerCleanup", "removed %s taint from node %s: %s", cluster.HardTaint, r.Node, r.Message)
	case r.Action == CancelScaleDown && failed:
		e.on(e.node(r.Node), warning, "ClusterAutoscalerCleanup", "failed to clean %s on node %s: %s", cluster.HardTaint, r.Node, r.cause())
	}
	return e.out
}

// cause is why an action went wrong, with the fix if there is one.
func (r Record) cause() string {
	f := cluster.Finding{Message: r.Message, Fix: r.fix()}
	if r.Failure != nil {
		f.Message = cmp.Or(r.Failure.Message, r.Message)
	}
	return sentence(f)
}

func (e *Events) scaleUp(r Record) {
	most := r.To
	if g := e.snapshot.Group(r.Group); g != nil {
		most = g.Max
	}
	e.onStatus(normal, "ScaledUpGroup", "Scale-up: setting group %s size to %d instead of %d (max: %d)", r.Group, r.To, r.From, most)
	if r.Outcome == Done {
		e.onStatus(normal, "ScaledUpGroup", "Scale-up: group %s size set to %d instead of %d (max: %d)", r.Group, r.To, r.From, most)
	}
	if r.Outcome == Failed {
		e.onStatus(warning, "FailedToScaleUpGroup", "Scale-up failed for group %s: %s", r.Group, r.cause())
	}
	if r.bought() {
		e.onPods(r.Pods, normal, "TriggeredScaleUp", "pod triggered scale-up: [{%s %d->%d (max: %d)}]", r.Group, r.From, r.To, most)
	}
}

// bought reports whether the Record is a purchase that counts as made, as an unclear one does.
func (r Record) bought() bool {
	return r.Action == ScaleUp && (r.Outcome == Done || r.Outcome == Unclear)
}

func (e *Events) rollBack(r Record) {
	machines := strings.Join(firstFew(r.Instances, loggedNames, func(id string) string { return id }), ", ")
	switch failed := r.Outcome == Failed; {
	case !failed && r.Outcome != Done: // it will be tried again
	case failed && len(r.Instances) == 0:
		e.onStatus(warning, "FailedToRevertScaleUp", "Failed to revert the scale-up of group %s: %s", r.Group, r.cause())
	case failed:
		e.onStatus(warning, "DeleteUnregisteredFailed", "Failed to remove node %s: %s", machines, r.cause())
	case r.Reason == plan.ReasonMachineFailed:
		e.onStatus(warning, "ScaleUpFailed", "Failed adding %d nodes to group %s: %s", r.machines(), r.Group, r.cause())
	default:
		e.onStatus(warning, "ScaleUpTimedOut", "Nodes added to group %s failed to register: %s", r.Group, r.cause())
		if len(r.Instances) > 0 {
			e.onStatus(normal, "DeleteUnregistered", "Removed unregistered node %s", machines)
		}
	}
}

// machines is how many machines the action adds or takes away.
func (r Record) machines() int { return max(len(r.Instances), r.To-r.From, r.From-r.To) }

func (e *Events) remove(r Record) {
	node, empty := e.node(r.Node), r.Reason == plan.ReasonEmpty
	switch r.Outcome {
	case Started:
		e.on(node, normal, "ScaleDown", "marked the node as toBeDeleted/unschedulable")
		if empty {
			e.onStatus(normal, "ScaleDownEmpty", "Scale-down: removing empty node %q", r.Node)
			return
		}
		pods := firstFew(r.Pods, loggedNames, func(p *cluster.Pod) string { return p.Key })
		e.onStatus(normal, "ScaleDown", "Scale-down: removing node %s, %s, pods to reschedule: %s", r.Node, r.Message, strings.Join(pods, ","))
	case Done:
		e.on(node, normal, "ScaleDown", "node removed by cluster autoscaler")
		if empty {
			e.onStatus(normal, "ScaleDownEmpty", "Scale-down: empty node %s removed", r.Node)
			return
		}
		e.onStatus(normal, "ScaleDown", "Scale-down: node %s removed with drain", r.Node)
	case Failed:
		e.on(node, warning, "ScaleDownFailed", "failed to delete node: %s", r.cause())
	default:
		e.on(node, warning, choose(r.Failure == nil, string(r.Reason), "ScaleDownDelayed"), "%s", r.cause())
	}
}
