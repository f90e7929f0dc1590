package sim

import (
	"cmp"
	"hash/crc32"
	"math/bits"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// trim deletes all but so many pods.
func (s *Simulation) trim(live []*pod, keep int) {
	if len(live) <= keep {
		return
	}
	for _, p := range s.inScaleInOrder(live)[:len(live)-keep] {
		s.terminate(p, nil)
	}
}

// inScaleInOrder sorts some of a workload's pods as the ReplicaSet controller does: pending, unready, the lowest
// deletion cost, the most pods of its Deployment on the node, the newest. Ages within the same power of two tie, and
// chance decides.
func (s *Simulation) inScaleInOrder(pods []*pod) []*pod {
	if len(pods) == 0 {
		return nil
	}
	siblings := map[*machine]int{}
	for _, w := range pods[0].owner.relatives() {
		for _, p := range w.live() {
			siblings[p.machine]++
		}
	}
	ranks := make(map[*pod][]int, len(pods))
	for _, p := range pods {
		progress := 0
		if p.ready {
			progress = 2
		} else if p.machine != nil {
			progress = 1
		}
		cost, _ := strconv.Atoi(p.object.Annotations[corev1.PodDeletionCost])
		since := cmp.Or(p.object.Status.StartTime, &p.object.CreationTimestamp)
		age := bits.Len64(uint64(max(0, s.now().Sub(since.Time))))
		chance := 0
		// A scenario's opening pods go last to first, which it can count on.
		if s.scenario.Replayed || p.object.CreationTimestamp.After(Epoch) {
			chance = int(crc32.ChecksumIEEE([]byte(p.object.Name)) >> 1)
		}
		ranks[p] = []int{progress, cost, -siblings[p.machine], age, chance}
	}
	sorted := slices.Clone(pods)
	slices.Reverse(sorted)
	slices.SortStableFunc(sorted, func(a, b *pod) int { return slices.Compare(ranks[a], ranks[b]) })
	return sorted
}
