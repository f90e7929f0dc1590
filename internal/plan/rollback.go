package plan

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// secondLook is how long we must ourselves have seen a machine without a node before deleting it, in case the
// provider's list was newer than the list of nodes.
const secondLook = 30 * time.Second

func (c *census) mayRollBack(g *group) bool {
	mayBePaused := c.Snapshot.Access[cluster.Namespaces] == cluster.Loading
	return g.Fault == nil && c.halted == nil && c.Snapshot.FleetFault == nil && !mayBePaused && !c.disruptionPaused() &&
		c.otherCluster(g) == nil
}

// givenUp sorts the machines that failed or timed out into those that can be deleted now, and the number that the
// group's minimum keeps. It also returns how many more machines the group could then spare.
func (c *census) givenUp(g *group) (going []machine, kept, spare int) {
	h := &c.Options.Health
	spare = g.Target - g.unproven - g.Min - c.removing(g)
	for _, m := range g.absent {
		failed := m.State == cluster.Failed
		switch {
		case m.Keep != nil, m.unproven, g.NoShrink != nil:
		case !failed && (!g.timedOut(m, c.Now) || (!c.Eventually && c.before(m.since.Add(secondLook)))):
		case spare > 0, failed && h.ForceDeleteFailed, !failed && h.ForceDeleteUnregistered:
			going = append(going, m)
			spare--
		default:
			kept++
		}
	}
	return going, kept, spare
}

// replacements is how many machines to add so that the useless ones which the group's minimum keeps can be deleted.
// A group that is below its minimum, or that shrinks only as a whole, gets none.
func (c *census) replacements(g *group) int {
	if len(g.absent) == 0 || g.Atomic || g.Target < g.Min || !c.mayRollBack(g) {
		return 0
	}
	_, kept, _ := c.givenUp(g)
	return kept
}

// rollbacks gives up on the machines that failed or timed out, down to the group's minimum unless forced.
func (c *census) rollbacks(g *group) []Rollback {
	if !c.mayRollBack(g) {
		return nil
	}
	going, _, spare := c.givenUp(g)
	failed, late := Rollback{Group: g.ID}, Rollback{Group: g.ID}
	for _, m := range going {
		if m.State != cluster.Failed {
			late.Instances = append(late.Instances, m.ID)
			late.Finding = finding(ReasonProvisionTimeout, "no node from %s within %s", count(len(late.Instances), "machine"), span(g.provisionTime))
			continue
		}
		failed.Instances = append(failed.Instances, m.ID)
		failed.Finding = finding(ReasonMachineFailed, "%s failed", count(len(failed.Instances), "machine"))
		if m.Failure != nil {
			failed.Message += ": " + m.Failure.Message
			failed.Fix = m.Failure.Fix
		}
	}
	var all []Rollback
	for _, r := range []Rollback{failed, late} {
		if len(r.Instances) > 0 {
			all = append(all, r)
		}
	}
	// Where another cluster may share the group, the machines that were never made may be its order.
	shared := len(g.foreign) > 0 && !c.Snapshot.MarksOwner
	if drop := min(g.unmade, spare); len(all) == 0 && drop > 0 && !shared && g.unmadeTimedOut(c.Now) {
		all = append(all, Rollback{
			Finding: finding(ReasonProvisionTimeout, "%s not created within %s", count(drop, "machine"), span(g.provisionTime)),
			Group:   g.ID, From: g.Target, To: g.Target - drop,
		})
	}
	return all
}
