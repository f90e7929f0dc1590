package state

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// leastAbsence is how long we must ourselves have seen a machine without a node before deleting it, in case the
// provider's list was newer than the list of nodes.
const leastAbsence = 30 * time.Second

func (c *Cluster) mayRollBack(g *Group) bool {
	mayBePaused := c.Snapshot.Access[cluster.Namespaces] == cluster.Loading
	return g.Fault == nil && c.Halted == nil && c.Snapshot.FleetFault == nil && !mayBePaused && !c.DisruptionPaused() &&
		c.otherCluster(g) == nil
}

// givenUp sorts the machines that failed or timed out into those that can be deleted now, and the number that the
// group's minimum keeps. It also returns how many more machines the group could then spare.
func (c *Cluster) givenUp(g *Group) (going []Machine, kept, spare int) {
	h := &c.Options.Health
	spare = g.AboveMinimum(g.Unproven + c.Removing(g))
	for _, m := range g.absent {
		failed := m.State == cluster.Failed
		switch {
		case m.Keep != nil, m.unproven, g.NoShrink != nil:
		case !failed && (!g.timedOut(m, c.Now) || (!c.Eventually && c.Before(m.since.Add(leastAbsence)))):
		case spare > 0, failed && h.ForceDeleteFailed, !failed && h.ForceDeleteUnregistered:
			going = append(going, m)
			spare--
		default:
			kept++
		}
	}
	return going, kept, spare
}

// Replacements is how many machines to add so that the useless ones which the group's minimum keeps can be deleted.
// A group that is below its minimum, or that scales down only as a whole, gets none.
func (c *Cluster) Replacements(g *Group) int {
	if len(g.absent) == 0 || g.Atomic || g.Target < g.Min || !c.mayRollBack(g) {
		return 0
	}
	_, kept, _ := c.givenUp(g)
	return kept
}

// Rollbacks gives up on the machines that failed or timed out, down to the group's minimum unless forced.
func (c *Cluster) Rollbacks(g *Group) []plan.Rollback {
	if !c.mayRollBack(g) {
		return nil
	}
	going, _, _ := c.givenUp(g)
	failed, late := plan.Rollback{Group: g.ID}, plan.Rollback{Group: g.ID}
	if g.Atomic && len(g.Nodes) > 0 {
		failed.WithNodes, late.WithNodes = true, true
	}
	for _, m := range going {
		if m.State != cluster.Failed {
			late.Instances = append(late.Instances, m.ID)
			late.Finding = cluster.Findingf(plan.ReasonProvisionTimeout, "no node from %s within %s",
				text.Count(len(late.Instances), "machine"), text.Duration(g.provisionTime))
			continue
		}
		failed.Instances = append(failed.Instances, m.ID)
		failed.Finding = cluster.Findingf(plan.ReasonMachineFailed, "%s failed",
			text.Count(len(failed.Instances), "machine"))
		if m.Failure != nil {
			failed.Message += ": " + m.Failure.Message
			failed.Fix = m.Failure.Fix
		}
	}
	var all []plan.Rollback
	for _, r := range []plan.Rollback{failed, late} {
		if len(r.Instances) > 0 {
			all = append(all, r)
		}
	}
	if drop := c.Withdrawable(g); drop > 0 && g.unmadeTimedOut(c.Now) {
		all = append(all, plan.Rollback{
			Finding: cluster.Findingf(plan.ReasonProvisionTimeout, "%s not created within %s",
				text.Count(drop, "machine"), text.Duration(g.provisionTime)),
			Group: g.ID, From: g.Target, To: g.Target - drop,
		})
	}
	return all
}

// Withdrawable is how many machines that are not listed can be taken off the group's target, once no other is to be
// deleted. Where another cluster may share the group, they may be its order.
func (c *Cluster) Withdrawable(g *Group) int {
	if g.unmade == 0 || !c.mayRollBack(g) || len(g.foreign) > 0 && !c.Snapshot.MarksOwner {
		return 0
	}
	going, _, spare := c.givenUp(g)
	if len(going) > 0 {
		return 0
	}
	return min(g.unmade, spare)
}

// HoldsInVain returns a group whose minimum keeps machines that are past the provision time, or nil. They count against
// a limit, since they may yet come.
func (c *Cluster) HoldsInVain(limit *LimitBreach) *Group {
	for _, g := range c.Groups {
		if g.Target <= g.Min && g.Unusable > g.Counts.Failed+g.Unproven && g.NewNode != nil && limit.Counts(g.NewNode) {
			return g
		}
	}
	return nil
}
