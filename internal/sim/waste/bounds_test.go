package waste

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// The rules. Their bounds follow from the timers and from what a user should put up with. A failing seed is never a
// reason to move one.
const (
	rests  = "rests"
	paid   = "paid"
	lean   = "lean"
	prompt = "prompt"
)

const (
	// rounds of scale-down may follow a change: one to replace nodes, one to remove those, and one for what is left.
	rounds = 3
	// restWindow is how long rest is watched. It holds four of the longest back-off, so any cycle shows.
	restWindow = 2 * time.Hour
	// earlyProbes are the tries of a back-off that has been reset, after 5, 10 and 20 minutes, and one on the edge.
	earlyProbes = 4

	// idleShare of the bill may go on nodes that never take a pod. More is a line that a user would ask about.
	idleShare = 0.05
	// idleNodes may come in vain whatever the bill, since the scheduler's ties can leave a node over in each direction.
	idleNodes = 2
	// vainShare of evictions may be in vain, and vainEvictions whatever their number: one node's drain, cancelled.
	vainShare     = 0.1
	vainEvictions = 10
	// movesPerPod is the mean that one change may cost: off a node that goes, and once more if the next goes too.
	// A policy adds one.
	movesPerPod = 2

	// leanMargin is the room that a spreading scheduler needs beyond a packing that binds pods itself. One node comes
	// on top, since nodes come whole.
	leanMargin = 0.15

	// promptBoots are two to see that a group is silent, one in another group, and one for pods that are left over.
	promptBoots = 4
	// promptSlack covers a deletion that holds its place for five minutes, and a minute to notice.
	promptSlack = 6 * time.Minute
)

// settleTime is how long after a change the controller may still act. A request under way must time out and its
// back-off end. Then come the rounds, each a boot and both scale-down timers. Meanwhile the slowest workload's pods
// move, as few at a time as its PDB or a policy allows.
func (j *judge) settleTime() time.Duration {
	var boot, moves time.Duration
	for _, g := range j.groups {
		boot = max(boot, g.Boot+g.Billing)
	}
	for _, a := range j.apps {
		atOnce := max(1, a.disruptions(a.replicas))
		if j.rules.policy {
			atOnce = 1
		}
		turns := (a.replicas + atOnce - 1) / atOnce
		moves = max(moves, time.Duration(turns)*(a.Startup+a.Shutdown))
	}
	r := j.rules
	return r.provision + r.maxBackoff + rounds*(boot+r.afterAdd+r.unneeded) + movesPerPod*moves
}

// checkRest allows nothing after the settle time but probes: for each group that is short, a request for each back-off,
// and of those machines that do come, one for each of the longest back-off.
func (j *judge) checkRest() {
	from := j.changed + j.settleTime()
	backoffs := int((j.now - from) / j.rules.maxBackoff)
	counts := map[sim.FactKind]int{}
	asked, made := map[string]int{}, map[string]int{}
	var first *act
	for _, a := range j.acts {
		switch {
		case a.At < from:
		case !a.probe:
			counts[a.Kind]++
			if first == nil {
				first = &a
			}
		case a.Kind == sim.GroupAsked:
			asked[a.Group.Name]++
		case a.Kind == sim.MachineMade:
			made[a.Group.Name]++
		}
	}
	if first != nil {
		j.fail(rests, "nothing has changed since %s, yet from %s on %d nodes were added, %d removed and %d pods evicted",
			clock(j.changed), clock(first.At), counts[sim.MachineMade], counts[sim.MachineDeleting],
			counts[sim.PodDrained]+counts[sim.PodMoved])
	}
	for _, g := range j.groups {
		if asked[g.Name] > backoffs+earlyProbes || made[g.Name] > backoffs {
			j.fail(rests, "%s is short, and from %s on was asked %d times and made %d machines",
				g.Name, clock(from), asked[g.Name], made[g.Name])
		}
	}
}

// checkNodesPaid weighs the nodes that took no pod by what they cost.
func (j *judge) checkNodesPaid() {
	var bill, idle, dearest float64
	var names []string
	for _, m := range j.machines {
		end := m.gone
		if end == 0 {
			end = j.now
		}
		cost := m.price * (end - m.made).Hours()
		bill += cost
		if !m.needed && (m.usable || m.deleting) {
			idle += cost
			names = append(names, m.name)
			dearest = max(dearest, m.price*(m.group.Boot+j.rules.afterAdd+j.rules.unneeded).Hours())
		}
	}
	if idle > max(idleShare*bill, idleNodes*dearest) {
		j.fail(paid, "%d nodes took no pod, and cost %.2f of a bill of %.2f: %s", len(names), idle, bill, few(names))
	}
}

func (j *judge) checkEvictionsPaid() {
	var vain []string
	sinceChange := 0
	for _, e := range j.evictions {
		if !e.paid {
			vain = append(vain, e.from.name+" at "+clock(e.at))
		}
		if e.at > j.changed {
			sinceChange++
		}
	}
	if len(vain) > max(vainEvictions, int(vainShare*float64(len(j.evictions)))) {
		j.fail(paid, "%d of %d evictions were in vain, as the node stayed or the pod came back: %s",
			len(vain), len(j.evictions), few(vain))
	}
	moves := movesPerPod
	if j.rules.policy {
		moves++
	}
	if sinceChange > max(vainEvictions, moves*len(j.pods)) {
		j.fail(paid, "nothing has changed since %s, yet %d pods have had %d evictions",
			clock(j.changed), len(j.pods), sinceChange)
	}
}

// checkLean compares the fleet at rest with the reference. Consolidation may also forgo its minimum saving.
func (j *judge) checkLean() {
	now, reference := j.fleet(), j.reference()
	margin, dearest := leanMargin, 0.0
	if j.rules.consolidate {
		margin += j.rules.minSaving
	}
	for _, h := range now {
		if now.size(h.group.Name) > reference.size(h.group.Name) {
			dearest = max(dearest, h.price)
		}
	}
	if now.cost() > reference.cost()*(1+margin)+dearest+1e-9 {
		j.fail(lean, "the fleet costs %.2f an hour (%s), and the reference %.2f (%s)",
			now.cost(), j.describe(now), reference.cost(), j.describe(reference))
	}
}

// checkWaits adds a step of time to the wait of each pod that a group has stock for.
func (j *judge) checkWaits(step time.Duration) {
	if len(j.pending) == 0 {
		return
	}
	f := j.fleet()
	type prospect struct {
		stocked string
		limit   time.Duration
	}
	prospects := map[*app]prospect{}
	for _, p := range j.pending {
		chance, known := prospects[p.app]
		if !known {
			chance.stocked, chance.limit = j.stockFor(f, p.app)
			prospects[p.app] = chance
		}
		p.waited += step
		if chance.stocked == "" {
			p.waited = 0
		} else if p.waited > chance.limit {
			j.fail(prompt, "at %s %s has waited over %s, while %s had stock for it",
				clock(j.now), p.name, chance.limit, chance.stocked)
		}
	}
}

// stockFor names a group whose next node would take a pod, or "", and says how long the pod may wait for it.
//
// A group that was found empty counts only once its back-off may have ended, since no cloud says that stock is back.
// The boot is that of the slowest group that suits the pod. If none of those has been seen to boot, only the provision
// time tells a silent one from a slow one.
func (j *judge) stockFor(f fleet, a *app) (stocked string, limit time.Duration) {
	var boot time.Duration
	var seen, silent bool
	for _, g := range j.groups {
		h := newHost("new", g.Group, g.Price, j.apps)
		if !g.Managed || g.Fault != "" || !(fleet{}).fits(&app{Workload: alone(a), requests: a.requests}, h) {
			continue
		}
		boot = max(boot, g.Boot)
		seen = seen || g.booted
		silent = silent || g.short && (g.SoldOut == scenario.Hang || g.SoldOut == scenario.Silent)
		if g.made < min(g.Max, int(g.Stock)) && j.now >= g.emptyTil && f.fits(a, h) {
			stocked = g.Name
		}
	}
	limit = promptBoots*boot + promptSlack
	if silent && !seen {
		limit += j.rules.provision
	}
	return stocked, limit
}

// alone is a workload without the rule that needs other pods.
func alone(a *app) *scenario.Workload {
	w := *a.Workload
	w.Spec.Affinity = nil
	return &w
}

func (j *judge) describe(f fleet) string {
	var parts []string
	for _, g := range j.groups {
		if n := f.size(g.Name); n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", g.Name))
		}
	}
	return strings.Join(parts, ", ")
}

func few(list []string) string {
	if len(list) > 4 {
		list = append(slices.Clone(list[:3]), "...", list[len(list)-1])
	}
	return strings.Join(list, ", ")
}

func clock(at time.Duration) string { return at.Round(time.Second).String() }
