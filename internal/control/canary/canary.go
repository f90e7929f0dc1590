// Package canary keeps a bad image from taking a workload down. A node that was added to take the place of others is on
// trial until a pod is ready on it, or on one that came with it. Meanwhile drains, whatever their cause, move one ready
// pod at a time. If that pod is scheduled on such a node, they wait for it to be ready, and end if it is not.
package canary

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/displaced"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Watch follows the one pod that has gone ahead.
type Watch struct {
	store  *cluster.Store
	memory *state.Memory
	before func(time.Time) bool

	ahead   *displaced.Replacement // nil if there is none
	bound   func() bool
	resumed bool
}

// NewWatch returns a Watch that keeps its back-offs in m. Before is told of the times at which an answer may change.
func NewWatch(store *cluster.Store, m *state.Memory, before func(time.Time) bool) *Watch {
	return &Watch{store: store, memory: m, before: before}
}

// Evicting is told of each pod that a drain is about to evict. Bound reports whether its replacement has a node, or is
// no longer expected. A pod that was not ready where it was can say nothing against its next node.
func (w *Watch) Evicting(r *displaced.Replacement, bound func() bool) {
	if r.Evicted.Ready && r.Evicted.Owner != (cluster.Owner{}) && len(w.nodesOnTrial()) > 0 {
		w.ahead, w.bound = r, bound
	}
}

// Waiting reports whether no drain may evict.
func (w *Watch) Waiting() bool { return w.ahead != nil }

// Keeps reports whether a node may not be deleted yet, since the pod that left it may have to come back.
func (w *Watch) Keeps(node string) bool { return w.ahead != nil && w.ahead.Evicted.Node == node }

// Review brings the Watch up to date. If the pod has failed, it backs the group off and says so.
func (w *Watch) Review(now time.Time) *report.Record {
	w.resume()
	if w.ahead == nil || !w.bound() {
		return nil
	}
	p := w.store.Pod(w.ahead.Key)
	if p == nil || p.Ready || p.Terminating() || !w.onTrial(w.store.Snapshot().Node(p.Node)) {
		w.ahead = nil
		return nil
	}
	if !state.Failing(p, w.before) {
		return nil
	}
	w.ahead = nil
	group := w.store.Snapshot().Member(p.Node).Group.ID
	w.memory.NewNodeFailed(group, now)
	why := cluster.Findingf(plan.ReasonTrialFailed,
		"%s did not become ready on the new node %s, so %s adds no node in the place of another before %s",
		p.Key, p.Node, group, text.Clock(w.memory.ForFleet(group).Until)).AboutPod(p).
		WithFix("see the pod's events, and correct the group's image or template")
	return &report.Record{Finding: why, Action: report.BackOff, Outcome: report.Warned, Group: group, Node: p.Node}
}

// resume takes a pod that is on a node on trial when the process starts for one that an earlier process sent ahead.
func (w *Watch) resume() {
	if w.resumed || len(w.store.Snapshot().Groups) == 0 {
		return
	}
	w.resumed = true
	for _, n := range w.nodesOnTrial() {
		if i := slices.IndexFunc(n.Pods, plan.IsWorkload); i >= 0 && !w.newNodes(n).HasFailed(n) {
			w.ahead = &displaced.Replacement{Evicted: n.Pods[i], Key: n.Pods[i].Key}
			w.bound = func() bool { return true }
		}
	}
}

func (w *Watch) nodesOnTrial() (nodes []*cluster.Node) {
	s := w.store.Snapshot()
	if !slices.ContainsFunc(s.Groups, func(g *cluster.Group) bool { return !w.memory.ForFleet(g.ID).Added.IsZero() }) {
		return nil
	}
	for _, n := range s.Nodes {
		if w.onTrial(n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (w *Watch) onTrial(n *cluster.Node) bool { return n != nil && w.newNodes(n).Has(n) }

func (w *Watch) newNodes(n *cluster.Node) plan.NewNodes {
	if g := w.store.Snapshot().Member(n.Name).Group; g != nil {
		return w.memory.ForFleet(g.ID)
	}
	return plan.NewNodes{}
}
