package control

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// adopt takes over the marks that belong to no removal of this process: those of an earlier one, and those of a
// write that seemed to fail and took effect later.
func (c *Controller) adopt() {
	if c.opts.DryRun || c.fleet.Fault != nil {
		return
	}
	s := c.store.Snapshot()
	for _, n := range s.Nodes {
		t := n.Taint(cluster.HardTaint)
		if t == nil && n.Removal == "" || n.Deleting || c.removing(n.Name) {
			continue
		}
		m, readable := mark.Parse(n.Removal)
		switch {
		case t == nil:
			c.cancel(c.track(n, ""),
				cluster.Findingf(ReasonLeftoverMark, "%s has the annotation %s without its taint",
					n.Name, cluster.RemovalAnnotation))
		case readable && m.Taint == t.Value:
			c.resume(n, m)
		case !readable && n.Removal != "":
			r := c.leftover(n, t.Value)
			c.cancel(r, cluster.Findingf(ReasonLeftoverMark,
				"the annotation %s of %s cannot be read, so any cordon is left as it is",
				cluster.RemovalAnnotation, n.Name))
		case s.Member(n.Name).Group != nil:
			if value, ok := c.inherited[n.Name]; ok && value == t.Value {
				r := c.leftover(n, t.Value)
				r.inherited = true
				c.cancel(r, cluster.Findingf(ReasonLeftoverMark, "cluster-autoscaler left its taint on %s", n.Name))
			}
		}
	}
}

// abandon cancels the removals that adopt cannot take over without the provider, once removals have had to stop. One
// whose machine may have been asked for stays tainted.
func (c *Controller) abandon() {
	if c.opts.DryRun || c.fleet.Fault == nil {
		return
	}
	why := c.stopped()
	if why == nil {
		return
	}
	for _, n := range c.store.Snapshot().Nodes {
		t := n.Taint(cluster.HardTaint)
		if t == nil || n.Deleting || c.removing(n.Name) {
			continue
		}
		if m, readable := mark.Parse(n.Removal); readable && m.Taint == t.Value && m.Stage != mark.Deleting {
			c.cancel(c.track(n, m.Taint), *why)
		}
	}
}

// leftover tracks a removal of which nothing is known, so its machine may have been asked for.
func (c *Controller) leftover(n *cluster.Node, taint string) *removal {
	r := c.track(n, taint)
	r.asked = true
	r.record = report.Record{
		Finding: cluster.Findingf(ReasonRemovalResumed, "the removal of %s began before the last restart", n.Name),
		Action:  report.Remove, Group: r.group, Node: r.node,
	}
	if g := c.store.Snapshot().Group(r.group); g != nil {
		r.record.Instances = []string{r.instance}
		r.record.HourlyCost = -g.Price.Hourly
	}
	return r
}

// resume carries on with a removal. Each check is made again and each wait starts again.
func (c *Controller) resume(n *cluster.Node, m mark.Mark) {
	r := c.leftover(n, m.Taint)
	r.Cause, r.Batch = m.Cause, m.Batch
	r.asked = m.Stage == mark.Deleting
	r.occupied = m.Stage == mark.Draining || m.Drained
	for _, p := range n.Pods {
		if r.occupied && p.Terminating() { // so that its PDB is waited for, and ends no other node's timer
			c.memory.Evicted(c.store.Snapshot(), p, c.now)
		}
	}
	c.recordRemoval(r, report.Started)
	if r.asked {
		r.failure = &cluster.Failure{Kind: cluster.Unclear, Message: "Bellows restarted"}
		r.expect(disrupt.Remaining{})
		c.awaitDeletion(r)
		return
	}
	r.tainted = new(c.now)
	r.Committed = r.occupied
}
