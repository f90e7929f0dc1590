package scaleup

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan/place"
)

// This file reads what pods prefer but do not require. That decides only between scale-ups that cost the same.

// preference scores a group's new node by a set's preferred node affinity. It is negative if the pods do not fit there.
func preference(sim *place.Simulation, set *PodSet, o *Option) int {
	if !set.FitsOption(o) {
		return -1
	}
	if len(set.Disks)+len(set.Claims) == 0 && (set.Affinity == nil || set.Affinity.NodeAffinity == nil) {
		return 0
	}
	defer sim.Undo(sim.Mark())
	id := sim.Add(o.Group.NewNode)
	if !set.dependsOnOthers && !sim.Fits(set.Pods[0], id) {
		set.fits[o.Index] = fitsNot
		return -1
	}
	return sim.Liking(set.Class, id)
}

// spreadKeys returns the topology keys, other than the hostname, that the pods must or would rather be spread over.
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
	keys.Delete(corev1.LabelHostname)
	return sets.List(keys)
}

// spreadDomains counts the topology domains of the nodes on their way and the counted ones, for each of spreadKeys.
func (s *search) spreadDomains(counts []int) (domains int) {
	for _, key := range s.spreadKeys {
		var values []string
		for _, o := range s.catalog.Options {
			value, ok := o.Group.NewNode.Labels[key]
			if ok && o.Group.OnTime+counts[o.Index] > 0 && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		domains += len(values)
	}
	return domains
}
