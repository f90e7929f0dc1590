package rbac

import "github.com/bellows-autoscaler/bellows/internal/cluster/custom"

// Gangs is the feature that reads PodGroups.
const Gangs Feature = "gangs"

// podGroups is the rows for the three kinds of PodGroup. cluster-autoscaler's role has none of them.
func podGroups() (needs []Permission) {
	for _, id := range []string{custom.PodGroups, custom.CoschedulingPodGroups, custom.VolcanoPodGroups} {
		p := watchCustom(id, Gangs, "a PodGroup is taken to need all its pods at once")
		p.Optional = true
		needs = append(needs, p)
	}
	return needs
}
