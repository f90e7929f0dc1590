package control

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// This file reopens the nodes that were closed for their jobs. Closing is one of the soft taints' writes.

// reopen opens those of the named nodes that are closed. It is part of scale-up, and waits for no scan.
func (c *Controller) reopen(names []string) {
	for _, name := range names {
		n := c.store.Snapshot().Node(name)
		if n == nil || !n.Closed() || c.removing(name) || c.scaleUp.reopening[name] {
			continue
		}
		c.scaleUp.reopening[name] = true
		c.memory.Reopen(name, state.Reopening{At: c.now})
		c.scaleDown.outdated = true
		why := c.roomNeededOn(name)
		c.editNode(name, n.UID, func(live *corev1.Node) error {
			mark.SetSoftTaint(live, "")
			return nil
		}, func(err error) {
			delete(c.scaleUp.reopening, name)
			c.memory.Reopen(name, state.Reopening{At: c.now, Failed: err != nil})
			c.scaleUp.urgent = c.scaleUp.urgent || err != nil
			c.recordClosing(report.Reopen, name, why, err)
		})
	}
}

// roomNeededOn says why the last scale-up decision wants a closed or leaving node back.
func (c *Controller) roomNeededOn(node string) cluster.Finding {
	who := "pending pods need"
	for _, v := range c.scaleUp.last.Demands {
		if slices.Contains(v.Nodes, node) {
			who = v.Of.String() + " needs"
			break
		}
	}
	return cluster.Findingf(plan.ReasonWantedByPending, "%s the room on %s", who, node)
}

func (c *Controller) recordClosing(action report.Action, node string, why cluster.Finding, err error) {
	r := report.Record{Finding: why, Action: action, Outcome: report.Done, Node: node}
	if g := c.store.Snapshot().Member(node).Group; g != nil {
		r.Group = g.ID
	}
	if err != nil {
		r.Outcome = report.Failed
		r.Finding = cluster.Findingf(ReasonNodeUpdateFailed, "the taint of %s could not be changed: %v", node, err)
	}
	if !errors.Is(err, mark.ErrNodeGone) {
		c.record(r)
	}
}
