package control

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/deschedule"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// untaintRetry spaces the tries to take a cluster.MoveTaint off.
const untaintRetry = 30 * time.Second

// moveTaints follows the nodes that have cluster.MoveTaint, whichever process set it.
type moveTaints struct {
	nodes     []*cluster.Node
	listed    bool // nodes is up to date
	notBefore time.Time
}

// note takes a change. While no node has the taint, only one that comes with it calls for a new list.
func (t *moveTaints) note(d cluster.Delta) {
	put, _ := d.(cluster.Put)
	n, _ := put.Object.(*corev1.Node)
	isOurs := func(t corev1.Taint) bool { return t.Key == cluster.MoveTaint }
	if len(t.nodes) > 0 || n != nil && slices.ContainsFunc(n.Spec.Taints, isOurs) {
		t.listed = false
	}
}

// taintForMove taints some nodes one by one, and then judges the move again on the taints that there really are.
func (c *Controller) taintForMove(y *cycle, m plan.Move, nodes []string) {
	if len(nodes) == 0 {
		c.recheckMove(y, m, true)
		return
	}
	n := c.store.Snapshot().Node(nodes[0])
	if n == nil {
		c.taintForMove(y, m, nodes[1:])
		return
	}
	c.setMoveTaint(n, true, func(err error) {
		switch {
		case c.moves.cycle != y:
		case err != nil:
			why := cluster.Findingf(ReasonNodeUpdateFailed, "the soft taint of %s could not be written: %v", n.Name, err)
			c.memory.MoveMissed(m.Pod.Owner, why.Message, c.now)
			c.skip(m, why)
		default:
			c.taintForMove(y, m, nodes[1:])
		}
	})
}

// untaintAfterMoves takes the taint off a node that no move needs it on. That covers a move that has ended in any way,
// and one whose process has.
func (c *Controller) untaintAfterMoves() {
	t := &c.moves.taints
	if c.moves.busy || c.opts.DryRun || c.opts.Plan.MovesOnly {
		return
	}
	if !t.listed {
		t.nodes, t.listed = nil, true
		for _, n := range c.store.Snapshot().Nodes {
			if n.Taint(cluster.MoveTaint) != nil {
				t.nodes = append(t.nodes, n)
			}
		}
	}
	i := slices.IndexFunc(t.nodes, func(n *cluster.Node) bool {
		return !slices.ContainsFunc(c.moves.tracked, func(f *trackedMove) bool {
			return !f.scheduled && (f.From == n.Name || slices.Contains(f.Avoid, n.Name))
		})
	})
	if i < 0 || c.before(t.notBefore) {
		return
	}
	n := t.nodes[i]
	c.setMoveTaint(n, false, func(err error) {
		if err == nil || errors.Is(err, mark.ErrNodeGone) {
			t.nodes = slices.DeleteFunc(t.nodes, func(o *cluster.Node) bool { return o == n })
			return
		}
		t.notBefore = c.now.Add(untaintRetry)
		why := cluster.Findingf(ReasonNodeUpdateFailed, "the taint %s could not be taken off %s: %v",
			cluster.MoveTaint, n.Name, err)
		c.record(report.Record{Finding: why, Action: report.Evict, Outcome: report.Warned, Node: n.Name})
	})
}

// setMoveTaint holds up the moves meanwhile, so that none is judged on a taint that is about to change.
func (c *Controller) setMoveTaint(n *cluster.Node, on bool, then func(error)) {
	c.moves.busy = true
	c.editNode(n.Name, n.UID, func(live *corev1.Node) error {
		live.Spec.Taints = deschedule.WithMoveTaint(live.Spec.Taints, on)
		return nil
	}, func(err error) {
		c.moves.busy = false
		then(err)
	})
}
