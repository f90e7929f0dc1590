package fit

import (
	"hash/maphash"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

var fingerprintSeed = maphash.MakeSeed()

// Fingerprint is a hash of the what-ifs, a set of nodes and some lists of pods, for Engines of the same nodes. Of a
// node that was replaced it takes only the taints and the cordon. It reports false if a node has been added, or if a
// pod's class has no Hash.
func (e *Engine) Fingerprint(among Set, lists ...[]*cluster.Pod) (sum uint64, known bool) {
	var h maphash.Hash
	h.SetSeed(fingerprintSeed)
	var moved []*cluster.Pod
	for _, s := range e.journal {
		maphash.WriteComparable(&h, [...]int{int(s.kind), int(s.node), s.index})
		switch s.kind {
		case stepAdd:
			return 0, false
		case stepDefine:
			def := e.nodes[s.node].def
			maphash.WriteComparable(&h, def.Unschedulable)
			for _, t := range def.Taints {
				maphash.WriteComparable(&h, [...]string{t.Key, t.Value, string(t.Effect)})
			}
		case stepPut, stepTake:
			moved = append(moved, s.pod)
		case stepOther: // it follows from the others
		}
	}
	for _, pods := range append(slices.Clip(lists), moved) {
		maphash.WriteComparable(&h, len(pods))
		for _, p := range pods {
			if p.Hash == 0 {
				return 0, false
			}
			maphash.WriteComparable(&h, p.Hash)
			maphash.WriteComparable(&h, p.Key)
		}
	}
	for id := range among.All {
		maphash.WriteComparable(&h, id)
	}
	return h.Sum64(), true
}
