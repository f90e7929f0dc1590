package fit

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Config is the part of the scheduler's configuration that bears on its answers. The zero value is the default
// profile alone.
type Config struct {
	// Unfollowed names the settings that bear on scheduling and that the engine does not follow.
	Unfollowed []string
	// Preset is a profile of OpenShift's Scheduler, or empty. A file's own default-scheduler outranks it.
	Preset string

	profiles []*profile
	gates    [len(gates)]*bool // nil leaves the default
}

// Schedules reports whether a pod with this schedulerName belongs to one of the profiles.
func (c Config) Schedules(schedulerName string) bool {
	return c.profile(schedulerName).name == schedulerName ||
		schedulerName == "" && c.Schedules(corev1.DefaultSchedulerName)
}

// profile returns the named profile. A pod for another scheduler is judged by the default one.
func (c Config) profile(name string) *profile {
	for _, want := range [...]string{name, corev1.DefaultSchedulerName} {
		for _, p := range c.profiles {
			if p.name == want {
				return p
			}
		}
	}
	return cmp.Or(presets[c.Preset], &defaultProfile)
}

// Packs reports whether the scheduler of this name prefers the fuller of two nodes.
func (c Config) Packs(schedulerName string) bool {
	p := c.profile(schedulerName)
	rising := len(p.shape) > 0 && p.shape[0].Score < p.shape[len(p.shape)-1].Score
	return p.weights[byResources] > 0 && (p.strategy == mostAllocated || p.strategy == requestedToCapacityRatio && rising)
}

type profile struct {
	name       string
	percentage int // of the nodes to score; zero adapts to the cluster's size
	weights    [scorers]int64

	strategy         strategy
	shape            []shapePoint // of requestedToCapacityRatio
	scored, balanced []resourceWeight
	ignored          []string // extended resources
	ignoredGroups    []string

	addedAffinity corev1.NodeAffinity

	ownSpread bool // spread takes the place of the system's default constraints
	spread    []corev1.TopologySpreadConstraint

	hardAffinityWeight int64
	ownPreferencesOnly bool // ignorePreferredTermsOfExistingPods
}

type strategy string

const (
	leastAllocated           strategy = "LeastAllocated"
	mostAllocated            strategy = "MostAllocated"
	requestedToCapacityRatio strategy = "RequestedToCapacityRatio"
)

type shapePoint struct {
	Utilization int64 `json:"utilization"`
	Score       int64 `json:"score"`
}

type resourceWeight struct {
	Name   corev1.ResourceName `json:"name"`
	Weight int64               `json:"weight"`
}

var cpuAndMemory = []resourceWeight{{corev1.ResourceCPU, 1}, {corev1.ResourceMemory, 1}}

var defaultProfile = profile{
	name: corev1.DefaultSchedulerName,
	weights: [scorers]int64{
		byTaints: 3, byNodeAffinity: 2, bySpread: 2, byPodAffinity: 2, byDevices: 2, byResources: 1,
		byBalance: 1, byImages: 1,
	},
	strategy:           leastAllocated,
	scored:             cpuAndMemory,
	balanced:           cpuAndMemory,
	hardAffinityWeight: 1,
}

// counted drops the extended resources that the profile ignores.
func (p *profile) counted(r cluster.Resources) cluster.Resources {
	if len(p.ignored)+len(p.ignoredGroups) > 0 {
		r.Scalars = slices.DeleteFunc(slices.Clone(r.Scalars), func(s cluster.Scalar) bool {
			group, _, _ := strings.Cut(string(s.Name), "/")
			return extended(s.Name) &&
				(slices.Contains(p.ignored, string(s.Name)) || slices.Contains(p.ignoredGroups, group))
		})
	}
	return r
}

func extended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}
