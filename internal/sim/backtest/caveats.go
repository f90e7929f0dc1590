package backtest

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// NoGroups is the cause and the fix, for a recording that has no node group.
const NoGroups = "No node group was found, so a replay says nothing of what Bellows would cost. Record with the " +
	"autoscaler's --cloud-provider and its flags for finding groups, or name each with --nodes=MIN:MAX:NAME."

// caveats says what the recording holds or lacks that a replay cannot do justice to.
func (h *History) caveats(sc *scenario.Scenario) (all []string) {
	say := func(holds bool, format string, args ...any) {
		if holds {
			all = append(all, fmt.Sprintf(format, args...))
		}
	}
	some := func(names sets.Set[string]) string { return text.Some(sets.List(names), ", ") }

	say(h.cut, "The recording has no end: its recorder still runs or was killed, or the file is cut short. "+
		"It is replayed as far as its last whole entry, %s in.", text.Duration(h.length))
	var blind time.Duration
	for _, g := range h.gaps {
		if blind += g.to - g.from; g.open {
			blind += h.length
		}
	}
	if len(h.gaps) > 0 {
		say(true, "The recorder could not see the cluster for %s, in %s from %s on. What changed in a gap is dated at "+
			"its end, and evictions in it are not counted.", text.Duration(blind), text.Count(len(h.gaps), "gap"),
			text.Date(h.opening.Time.UTC().Add(h.gaps[0].from)))
	}

	managed, shapeless := sets.New[string](), sets.New[string]()
	for _, g := range sc.Groups {
		if g.Managed {
			managed.Insert(g.Name)
		}
		if g.Managed && len(g.Resources) == 0 {
			shapeless.Insert(g.Name)
		}
	}
	var strays int
	for _, n := range h.fleet.nodes {
		if !managed.Has(n.group) && (n.added || n.gone != scenario.Never) {
			strays++
		}
	}
	say(len(h.opening.Snapshot.Groups) == 0, "With no node group, Bellows can add and remove none of the real nodes.")
	say(strays > 0, "%s outside the opening node groups came or went. The replay keeps such nodes as they were at the "+
		"start.", text.Count(strays, "node"))
	say(len(shapeless) > 0, "Nothing says what a new node would be, so the replay adds none to %s.", some(shapeless))
	say(len(h.changedGroups) > 0, "Node groups stay as they were at the start, though these were added or given new "+
		"limits: %s.", some(h.changedGroups))
	say(len(h.fleet.measured((*node).boot)) == 0, "No machine was seen from its creation until it was ready, "+
		"so each takes a minute to boot, and a recorded node is paid for only once it has joined.")
	say(len(h.daemonSets) > 0, "DaemonSets stay as they were at the start, though these changed: %s.", some(h.daemonSets))

	schedulers, devices, batched := sets.New[string](), 0, 0
	for _, s := range h.pods.slots {
		if s.class.Scheduler != corev1.DefaultSchedulerName {
			schedulers.Insert(s.class.Scheduler)
		}
		if s.class.HasClaims {
			devices++
		}
		if s.class.Gang != "" || s.class.Consumes != "" {
			batched++
		}
	}
	say(len(schedulers) > 0, "Only the default scheduler is simulated, so new pods of %s get no node, "+
		"and the replay costs too little.", some(schedulers))
	say(devices > 0, "ResourceClaims are not simulated, so no node is found or added for a new pod that has one; "+
		"the recording has %s with claims.", text.Count(devices, "pod"))
	say(batched > 0, "New PodGroups and ProvisioningRequests are not recorded; the recording has %s with one.",
		text.Count(batched, "pod"))
	say(h.pods.lost > 0, "Failures and interruptions of nodes are not replayed. They cost the real cluster %s.",
		text.Count(h.pods.lost, "pod"))
	say(true, "The simulated cloud is never sold out, and rollouts and jobs start when they really did.")
	return all
}
