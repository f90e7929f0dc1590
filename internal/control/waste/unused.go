package waste

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// additionsKept bounds the scale-ups that are remembered for each group, and podsKept the pods of each.
const additionsKept, podsKept = 8, 100

// addition is a scale-up that was made.
type addition struct {
	at     time.Time
	reason cluster.Reason
	pods   []*cluster.Pod
}

// ScaledUp remembers what nodes were added for.
func (w *Watcher) ScaledUp(r report.Record) {
	pods := slices.Clone(r.Pods[:min(len(r.Pods), podsKept)])
	all := w.additions[r.Group]
	all = append(all, addition{at: r.Time, reason: r.Reason, pods: pods})
	w.additions[r.Group] = slices.Delete(all, 0, max(0, len(all)-additionsKept))
}

// SawPod marks the node of a pod that the watch has shown, so that even a pod which runs for a moment counts.
func (w *Watcher) SawPod(p *cluster.Pod) {
	if p != nil && p.Node != "" && plan.IsWorkload(p) {
		w.used.Insert(p.Node)
	}
}

// Used reports whether a node has been seen with a workload.
func (w *Watcher) Used(node string) bool { return w.used.Has(node) }

// Removed is told of a node whose machine is going, and which was there by the time created. If it never took a pod,
// and those that it was added for have found other nodes or gone, the world has changed and it was no waste. If one is
// still pending, the same scale-up is about to be made again.
func (w *Watcher) Removed(group, node string, created time.Time, pending []*cluster.Pod, now time.Time) *report.Record {
	if w.Used(node) {
		return nil
	}
	var added addition
	for _, a := range w.additions[group] {
		if a.at.Before(created) {
			added = a
		}
	}
	waiting := slices.IndexFunc(added.pods, func(p *cluster.Pod) bool {
		return slices.ContainsFunc(pending, func(o *cluster.Pod) bool { return o.UID == p.UID && o.Key == p.Key })
	})
	forRunningPods := added.reason == plan.ReasonRoomForMove || added.reason == plan.ReasonConsolidation ||
		slices.Contains(plan.ReplacementCauses(), added.reason)
	if added.reason == plan.ReasonProbe || !forRunningPods && waiting < 0 {
		return nil
	}
	// The next scale-up is often made before this node has gone, so rounds are told apart by their scale-ups.
	of := subject{reason: report.ReasonRepeatedUnusedNodes, group: group}
	s, repeat := w.wasted(of, added.at, added.at.Add(time.Nanosecond), now)
	if !repeat {
		return nil
	}
	why := cluster.Findingf(of.reason, "nodes of %s were added and removed without taking a pod %s",
		group, text.Count(s.times, "time")).
		WithFix("compare the labels, taints and size of its new nodes with what the group declares")
	if !forRunningPods { // which have back-offs of their own
		why.Message += ", and " + added.pods[waiting].Key + " is still pending"
		f := cluster.Failure{Kind: cluster.Other, Message: why.Message, Fix: why.Fix}
		w.memory.ScaleUpFailed(group, f, w.opts, now)
	}
	return backOff(why, group, "")
}
