package control

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// taintByLoad writes the soft taints of a cycle's next node. They are only hints, so after a failure the moves go on
// without the rest, each checked against the taints that there are.
func (c *Controller) taintByLoad(y *cycle) {
	next := y.loads[0]
	y.loads, c.moves.busy = y.loads[1:], true
	c.editNode(next.Node.Name, next.Node.UID, func(live *corev1.Node) error {
		live.Spec.Taints, _ = next.Load.Taint(live.Spec.Taints)
		return nil
	}, func(err error) {
		c.moves.busy, y.progress = false, c.now
		if err != nil && !errors.Is(err, mark.ErrNodeGone) {
			y.loads = nil
			why := cluster.Findingf(ReasonNodeUpdateFailed,
				"the soft taints for the load of %s could not be written: %v", next.Node.Name, err)
			c.record(report.Record{Finding: why, Action: report.Evict, Outcome: report.Warned, Node: next.Node.Name})
		}
	})
}
