package place

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// BinPackingOrder orders pods so that they pack well: those that need a node to themselves, then those that cannot
// take just any node, and within each by the largest share that they request of any resource.
func BinPackingOrder(pods []*cluster.Pod) []*cluster.Pod {
	var total cluster.Resources
	for _, p := range pods {
		total = total.Plus(p.Requests, 1)
	}
	type sized struct {
		pod         *cluster.Pod
		constrained bool
		share       float64
	}
	all := make([]sized, len(pods))
	for i, p := range pods {
		all[i] = sized{pod: p, constrained: p.Affinity != nil || len(p.NodeSelector)+len(p.Disks)+len(p.Ports) > 0}
		for name, requested := range p.Requests.All {
			if name != corev1.ResourcePods && requested > 0 {
				all[i].share = max(all[i].share, float64(requested)/float64(total.Get(name)))
			}
		}
	}
	slices.SortStableFunc(all, func(a, b sized) int {
		return cmp.Or(
			plan.TrueFirst(plan.OnePerNode(a.pod.Class), plan.OnePerNode(b.pod.Class)),
			plan.TrueFirst(a.constrained, b.constrained),
			cmp.Compare(b.share, a.share))
	})
	ordered := make([]*cluster.Pod, len(all))
	for i := range all {
		ordered[i] = all[i].pod
	}
	return ordered
}
