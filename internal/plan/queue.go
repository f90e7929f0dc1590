package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// placement is a pod and the node that it was given.
type placement struct {
	pod  *cluster.Pod
	node fit.NodeID
}

// settle replays the scheduler's queue against nodes that open one after the other: each pod, in order, takes the
// first node that has room. Pods that wait on other pods get another turn for as long as any is placed.
func (b *board) settle(pods []*cluster.Pod, among fit.Set) (placed []placement, left []*cluster.Pod) {
	if len(among) == 0 {
		return nil, pods
	}
	return b.serve(pods, func(p *cluster.Pod) (fit.NodeID, bool) { return b.First(p, among) })
}

// scatter replays the queue against nodes that are all open: each pod takes the one with the best score. The longer
// the queue, the fewer nodes are scored for each pod.
func (b *board) scatter(pods []*cluster.Pod, among fit.Set, seed uint64) (placed []placement, left []*cluster.Pod) {
	if len(among) == 0 {
		return nil, pods
	}
	const leastScored, scoredInAll = 12, 40_000
	most := max(leastScored, scoredInAll/max(1, len(pods)))
	return b.serve(pods, func(p *cluster.Pod) (fit.NodeID, bool) {
		seed++
		return b.BestOf(p, among, seed, most)
	})
}

// serve gives each pod in turn the node that is chosen for it.
func (b *board) serve(pods []*cluster.Pod, choose func(*cluster.Pod) (fit.NodeID, bool)) (placed []placement, left []*cluster.Pod) {
	full := map[kin]bool{}
	for again := true; again; pods = left {
		before := len(placed)
		left, again = nil, false
		for _, p := range pods {
			k := kinOf(p)
			if !full[k] {
				if id, ok := choose(p); ok {
					b.Place(p, id)
					placed = append(placed, placement{p, id})
					continue
				}
				full[k] = true
			}
			left = append(left, p)
		}
		for k := range full {
			if coupled(k.class) && len(placed) > before {
				delete(full, k)
				again = true
			}
		}
	}
	return placed, left
}

// kin is equal for pods that fit the same nodes.
type kin struct {
	class *cluster.Class
	pod   string // set where a pod has claims of its own that its class does not name
}

func kinOf(p *cluster.Pod) kin {
	if slices.ContainsFunc(p.Disks, func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
		return kin{p.Class, p.Key}
	}
	return kin{class: p.Class}
}

// coupled reports whether placing one pod can make room for a pod of this class.
func coupled(c *cluster.Class) bool {
	hard := func(s corev1.TopologySpreadConstraint) bool { return s.WhenUnsatisfiable == corev1.DoNotSchedule }
	return slices.ContainsFunc(c.Spread, hard) ||
		(c.Affinity != nil && c.Affinity.PodAffinity != nil && len(c.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0)
}

// solitary reports whether a node can be expected to take only one pod of the class.
func solitary(c *cluster.Class) bool {
	return len(c.Ports) > 0 ||
		(c.Affinity != nil && c.Affinity.PodAntiAffinity != nil && len(c.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0)
}

// need is a run of like pods that still want a node.
type need struct {
	*cluster.Class

	pods     []*cluster.Pod
	value    float64 // of one pod
	solitary bool
	coupled  bool
	rivalry  string // set by rivalNeedsOf
	// takers caches offer.takes by the offer's index: 0 is unknown, 1 yes and -1 no.
	takers []int8
}

func needsOf(pods []*cluster.Pod) []*need {
	var needs []*need
	byKin := map[kin]*need{}
	for _, p := range pods {
		k := kinOf(p)
		n := byKin[k]
		if n == nil {
			const slot = 1e-4 // a pod that requests nothing is still worth placing
			n = &need{Class: p.Class, value: worth(p.Requests) + slot, solitary: solitary(p.Class), coupled: coupled(p.Class)}
			byKin[k], needs = n, append(needs, n)
		}
		n.pods = append(n.pods, p)
	}
	return needs
}

// prepare makes the cache, which copies of the need then share.
func (n *need) prepare(offers int) {
	if n.takers == nil {
		n.takers = make([]int8, offers)
	}
}

func (n *need) takenBy(o *offer, offers int) bool {
	n.prepare(offers)
	if n.takers[o.index] == 0 {
		if n.takers[o.index] = -1; o.takes(n.Class) && (len(o.template.Slices) > 0 || o.free.Holds(n.Requests, 1) == 1) {
			n.takers[o.index] = 1
		}
	}
	return n.takers[o.index] == 1
}

func (b *board) place(n *need, id fit.NodeID) placement {
	at := placement{n.pods[0], id}
	b.Place(at.pod, id)
	n.pods = n.pods[1:]
	return at
}

// fill offers a node that has just opened to each need in turn. A pod that it takes may let the next of its kind on
// to one of the other nodes.
func (b *board) fill(id fit.NodeID, needs []*need, others fit.Set) (placed []placement) {
	free := b.Free(id)
	for _, n := range needs {
		if len(n.pods) == 0 || !mayHold(free, n.Class) {
			continue
		}
		for at, ok := id, b.Fits(n.pods[0], id); ok; {
			placed, free = append(placed, b.place(n, at)), b.Free(id)
			if ok = len(n.pods) > 0; ok && n.coupled && !b.doubted(n.pods[0]) {
				at, ok = b.First(n.pods[0], others)
			} else if ok {
				ok = b.Fits(n.pods[0], id)
			}
		}
	}
	return placed
}

// oneByOne replays the scheduler's queue against nodes that open one after the other. It differs from settle for pods
// that wait on a later node, as spread pods do for another zone's: meanwhile the pods behind them take the room.
func (b *board) oneByOne(pods []*cluster.Pod, nodes fit.Set) (placed []placement, left []*cluster.Pod) {
	if !slices.ContainsFunc(pods, func(p *cluster.Pod) bool { return coupled(p.Class) }) {
		return b.settle(pods, nodes)
	}
	needs := needsOf(pods)
	var opened fit.Set
	for id := range nodes.All {
		opened.Add(id)
		placed = append(placed, b.fill(id, needs, opened)...)
		needs = slices.DeleteFunc(needs, func(n *need) bool { return len(n.pods) == 0 })
	}
	late, left := b.settle(without(pods, placed), nodes)
	return append(placed, late...), left
}
