// Package steer decides which pod of a burst should go to which node.
//
// kube-scheduler takes pods as they come, so the last of a burst find the free room in scraps, or in the wrong zone.
// But it tries a pod's status.nominatedNodeName first, and keeps that room from other pods. [Assign] places the pods
// hardest first, each on the node that the scheduler would score highest, and control/nominate writes the result. Only
// the order differs from the scheduler's, so the pods' preferences still count.
//
// [Applies] says which bursts are steered. Scale-up adds fewer nodes for those.
package steer

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

const (
	// oldestServer is the first release whose scheduler tries pods again when a nomination that kept them out is
	// dropped. An older one may leave them pending beside free room for five minutes.
	oldestServer cluster.Version = 33
	// mostPods bounds a steered burst, and with it the writes.
	mostPods = 1500
	// leastShare of a burst's pods must be steerable and of one priority. A nomination keeps no room from a pod of a
	// higher priority.
	leastShare = 0.9
)

// Applies reports whether a burst, in the order of the scheduler's queue, is to be steered.
func Applies(c *state.Cluster, pods []*cluster.Pod) bool {
	tooOld := c.Snapshot.Version != 0 && c.Snapshot.Version < oldestServer
	if !c.Options.ScaleUp.Nominate || c.Unsteerable || tooOld || len(pods) > mostPods {
		return false
	}
	alike := 0
	for _, p := range pods {
		if steerable(p) && p.Priority == pods[len(pods)/2].Priority {
			alike++
		}
	}
	return float64(alike) >= leastShare*float64(len(pods))
}

// steerable reports whether a pod may be nominated. The scheduler never clears the nomination of a pod that does not
// preempt, and writes its own for one that waits for volumes, devices or a gang.
func steerable(p *cluster.Pod) bool {
	return !plan.IsPlaceholder(p) && p.Scheduler == corev1.DefaultSchedulerName && !p.NeverPreempts &&
		len(p.Disks) == 0 && !p.HasClaims && p.Gang == ""
}

// Assignment is where the pods of a burst should go.
type Assignment struct {
	// Targets has the steerable pods that there is room for, the hardest to place first.
	Targets []Target
	// Nodes is the next Input.Steered. It also has the pods that are not to be nominated.
	Nodes map[string]string
	// Starting names the nodes that have registered and take no pods yet.
	Starting []string
	// Arriving says that some node is starting or has yet to register.
	Arriving bool
	// Early says that no pod was assigned, because they all wait for nodes that have yet to register.
	Early bool
}

// Target is a pod and the node to nominate. That is empty if there is none yet.
type Target struct {
	Pod  *cluster.Pod
	Node string
}

// Assign places pods on the nodes that are ready, starting or on their way. Pods keep the node that they were given
// before, but for the few that must move to make room.
// A new packing would take longer to write than nodes take to fill.
func Assign(sim *place.Simulation, pods []*cluster.Pod) Assignment {
	c := sim.State
	a := Assignment{Nodes: map[string]string{}, Arriving: len(sim.Starting) > 0}
	for id := range sim.Starting.All {
		a.Starting = append(a.Starting, sim.Node(id).Name)
	}
	sim.ReserveForDaemons()
	among := fit.Union(sim.Ready, sim.Starting)
	for _, g := range c.Groups {
		for i := 0; i < g.OnTime && g.NewNode != nil; i++ {
			among.Add(sim.Add(g.NewNode))
			a.Arriving = true
		}
	}
	pods = place.BinPackingOrder(slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool {
		return plan.IsPlaceholder(p) || c.SchedulerDisagrees(p)
	}))
	if a.Arriving && len(a.Starting) == 0 && len(pods) > 0 && !anyFitsReady(sim, pods) {
		a.Early = true
		return a
	}
	start := sim.Mark()
	packed, _ := packAround(sim, start, Keep(sim, pods), pods, among)
	nodes := map[*cluster.Pod]fit.NodeID{}
	for _, at := range packed {
		nodes[at.Pod] = at.Node
	}
	for _, p := range pods {
		id, placed := nodes[p]
		if !placed {
			continue
		}
		target := Target{Pod: p}
		if int(id) < len(c.Nodes) {
			target.Node = c.Nodes[id].Name
			a.Nodes[p.Key] = target.Node
		}
		if steerable(p) {
			a.Targets = append(a.Targets, target)
		}
	}
	return a
}

// anyFitsReady reports whether a node that is ready can take one of the pods.
func anyFitsReady(sim *place.Simulation, pods []*cluster.Pod) bool {
	defer sim.Undo(sim.Mark())
	placed, _ := sim.ScheduleFirstFit(pods, sim.Ready)
	return len(placed) > 0
}

// Keep puts pods on the nodes that they are being steered to, as far as they still fit there.
func Keep(sim *place.Simulation, pods []*cluster.Pod) (kept []place.Placement) {
	c := sim.State
	if len(c.Steered) == 0 {
		return nil
	}
	usable := fit.Union(sim.Ready, sim.Starting)
	// A pod that is spread over zones may fit once a later one has been placed in another.
	for before := -1; len(kept) > before; {
		before = len(kept)
		var again []*cluster.Pod
		for _, p := range pods {
			i, exists := c.Snapshot.NodeIndex(c.Steered[p.Key])
			id := fit.NodeID(i)
			switch {
			case !exists || !usable.Has(id) || c.SchedulerDisagrees(p):
			case sim.Fits(p, id):
				sim.Place(p, id)
				kept = append(kept, place.Placement{Pod: p, Node: id})
			case plan.DependsOnOthers(p.Class):
				again = append(again, p)
			}
		}
		pods = again
	}
	return kept
}
