package aws

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// view is a group as it is taken to be now.
//
// Say that its size is 5, that 2 instances are live, and that launches are failing. Its target is then 5, and it lists
// three failed placeholders. Once those are rolled back, 3 are written off: the target is 2, though AWS still has 5.
// If AWS later launches one after all, the target is 3, and the latecomer is used or removed like any other node.
type view struct {
	*asg

	size                   int // the desired capacity
	live, leaving, outside []member
	writtenOff             int
	failure                *cluster.Failure
	gapSince               time.Time
	// unsettled and targetUnclear say that a termination, or a write of the size, may or may not take effect.
	unsettled, targetUnclear bool
}

// shielded reports whether AWS could end none of the live instances to meet a lower size.
func (v *view) shielded() bool {
	return !slices.ContainsFunc(v.live, func(m member) bool { return !m.protected })
}

// mayLower reports whether the gap can be closed by a write. AWS has no conditional write, so a launch may succeed just
// before it, and AWS then ends an instance of its own choice. That is harmless only if the latecomer is its one choice.
func (v *view) mayLower() bool { return v.size > v.min && (v.shielded() || v.suspended["Launch"]) }

func (v *view) target() int {
	if v.shielded() { // instances beyond the size will stay, so they count
		return max(v.size-v.writtenOff, len(v.live))
	}
	return v.size - v.writtenOff
}

// missing is how many instances are still counted on.
func (v *view) missing() int { return max(0, v.target()-len(v.live)) }

// mostPlaceholders bounds the list for a group whose size is absurd.
const mostPlaceholders = 10_000

// placeholders names the missing instances for their places in the target, the highest first. So each name is void
// once it has been rolled back.
func (v *view) placeholders() (ids []string) {
	for i := range min(v.missing(), mostPlaceholders) {
		ids = append(ids, fmt.Sprintf("i-placeholder-%s-%d", v.name, v.target()-i))
	}
	return ids
}

// zoneSizes counts the live instances of each zone.
func (v *view) zoneSizes() map[string]int {
	sizes := map[string]int{}
	for _, m := range v.live {
		sizes[m.zone]++
	}
	return sizes
}

// nextZone is where AWS launches next: the zone with the fewest instances.
func (v *view) nextZone() string {
	if len(v.zones) == 0 {
		return ""
	}
	sizes := v.zoneSizes()
	return slices.MinFunc(v.zones, func(a, b string) int { return sizes[a] - sizes[b] })
}

// keep says why a live instance must not be terminated just now, or is nil.
func (v *view) keep(m member, zoneSizes map[string]int) *cluster.Finding {
	if m.unhealthy && !v.suspended["ReplaceUnhealthy"] && !v.suspended["Terminate"] {
		return kit.Finding(ReasonBeingReplaced, "", "its group has found instance %s unhealthy, and is replacing it", m.id)
	}
	if !v.rebalances() || !slices.Contains(v.zones, m.zone) {
		return nil
	}
	fullest := slices.MaxFunc(v.zones, func(a, b string) int { return zoneSizes[a] - zoneSizes[b] })
	if zoneSizes[m.zone] == zoneSizes[fullest] {
		return nil
	}
	return kit.Finding(plan.ReasonZoneBalance, "suspend the group's AZRebalance process, or use one group for each zone",
		"its group has %d instances in %s and %d in %s, so without it AWS would end an undrained node to level them",
		zoneSizes[m.zone], m.zone, zoneSizes[fullest], fullest)
}

func (v *view) suspension(process string) *cluster.Finding {
	return kit.Finding(ReasonProcessSuspended, "resume it with aws autoscaling resume-processes",
		"its %s process is suspended", process)
}

func (v *view) noGrow() *cluster.Finding {
	const stillTrying = "AWS is still trying to launch %s"
	switch gap := text.Count(v.size-len(v.live), "instance"); {
	case v.suspended["Launch"]:
		return v.suspension("Launch")
	case v.unsettled, v.targetUnclear:
		return kit.UnclearWrite()
	case v.failure != nil:
		return kit.Finding(ReasonLaunchesFailing, v.failure.Fix, stillTrying+": %s", gap, v.failure.Message)
	case v.writtenOff > 0:
		return kit.Finding(ReasonLaunchesFailing, "see the group's activity history", stillTrying, gap)
	}
	return nil
}

func (v *view) noShrink() *cluster.Finding {
	switch {
	case v.suspended["Terminate"]:
		return v.suspension("Terminate")
	case v.targetUnclear, v.unsettled && v.rebalances(): // the zones' sizes are then in doubt
		return kit.UnclearWrite()
	case len(v.live) > v.size && !v.shielded():
		return kit.Finding(ReasonBeingReplaced, "", "it has %d instances for a desired capacity of %d, so AWS is about to end some",
			len(v.live), v.size)
	}
	return nil
}

// instances lists the live instances first, in their order.
func (v *view) instances() []cluster.Instance {
	var all []cluster.Instance
	owner, zoneSizes := v.owner(), v.zoneSizes()
	for _, m := range v.live {
		in := cluster.Instance{ID: m.id, ProviderID: m.providerID(), Owner: owner, Keep: v.keep(m, zoneSizes)}
		if strings.HasPrefix(m.state, "Pending") {
			in.State = cluster.Creating
		}
		all = append(all, in)
	}
	for _, m := range v.leaving {
		in := cluster.Instance{ID: m.id, ProviderID: m.providerID(), Owner: owner, State: cluster.Deleting}
		if text.HasAny(m.state, ":Wait", ":Retained") && m.going() {
			in.Held = kit.Finding(ReasonDeletionHeld, "complete its lifecycle action, or wait for the hook to time out",
				"a lifecycle hook holds instance %s in %s", m.id, m.state)
		}
		all = append(all, in)
	}
	if v.failure != nil {
		for _, id := range v.placeholders() {
			all = append(all, cluster.Instance{ID: id, Owner: owner, State: cluster.Failed, Failure: v.failure})
		}
	}
	return all
}

func (v *view) strays() (strays []cluster.Stray) {
	for _, m := range v.outside {
		strays = append(strays, cluster.Stray{
			Instance: cluster.Instance{ID: m.id, ProviderID: m.providerID()},
			Why:      *kit.Finding(kit.ReasonStandbyMachine, "", "%s keeps instance %s in the state %s", v.name, m.id, m.state),
		})
	}
	return strays
}
