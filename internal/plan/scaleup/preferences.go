package scaleup

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// This file reads what pods would like but do not need. It decides only between purchases that cost the same.

// preference is how much a need prefers a group's nodes. It is negative if they will not do.
func (k *packer) preference(n *PodSet, o *Option) int {
	if !n.FitsOption(o, len(k.request.catalog.Options)) {
		return -1
	}
	if len(n.Disks)+len(n.Claims) == 0 && (n.Affinity == nil || n.Affinity.NodeAffinity == nil) {
		return 0
	}
	defer k.sim.Undo(k.sim.Mark())
	id := k.sim.Add(o.Group.NewNode)
	if !n.dependsOnOthers && !k.sim.Fits(n.Pods[0], id) {
		n.fits[o.Index] = -1
		return -1
	}
	return k.sim.Liking(n.Class, id)
}

// spreadKeys returns the keys, other than the host, that the pods must or would rather be apart on.
func spreadKeys(pods []*cluster.Pod) []string {
	keys := sets.New[string]()
	for _, p := range pods {
		for _, c := range p.Spread {
			keys.Insert(c.TopologyKey)
		}
		if p.Affinity != nil && p.Affinity.PodAntiAffinity != nil {
			for _, term := range p.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
				keys.Insert(term.PodAffinityTerm.TopologyKey)
			}
		}
	}
	return sets.List(keys.Delete(corev1.LabelHostname))
}

// spreadDomains counts the domains that the pods can spread over on the nodes on their way and the counted ones.
func (s *search) spreadDomains(counts []int) (domains int) {
	for _, key := range s.spreadKeys {
		var values []string
		for _, o := range s.catalog.Options {
			if value, ok := o.Group.NewNode.Labels[key]; ok && o.Group.OnTime+counts[o.Index] > 0 && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		domains += len(values)
	}
	return domains
}
