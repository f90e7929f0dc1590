package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Placeholder is a pod that does not exist yet.
func Placeholder(class *cluster.Class) *cluster.Pod {
	return &cluster.Pod{Class: class, Key: class.Namespace + "/" + class.Owner.Name, Holds: &class.Requests}
}

// LargestFirst orders pods by the estimated cost of their requests.
func LargestFirst(a, b *cluster.Pod) int {
	return cmp.Compare(EstimatedCost(b.Requests), EstimatedCost(a.Requests))
}

// DrainFirst orders nodes by their movable pods, so that the last to be drained have only pods that fit into gaps.
func DrainFirst(a, b []*cluster.Pod) int { return slices.CompareFunc(a, b, LargestFirst) }

// Equivalence is equal for pods that fit the same nodes.
type Equivalence struct {
	Class *cluster.Class
	pod   string // set where a pod has claims of its own that its class does not name
}

// EquivalenceOf returns what a pod shares with the pods that are scheduled just as it is.
func EquivalenceOf(p *cluster.Pod) Equivalence {
	if slices.ContainsFunc(p.Disks, func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
		return Equivalence{p.Class, p.Key}
	}
	return Equivalence{Class: p.Class}
}

// DependsOnOthers reports whether placing one pod can make room for a pod of this class.
func DependsOnOthers(c *cluster.Class) bool {
	hard := func(s corev1.TopologySpreadConstraint) bool { return s.WhenUnsatisfiable == corev1.DoNotSchedule }
	return slices.ContainsFunc(c.Spread, hard) ||
		(c.Affinity != nil && c.Affinity.PodAffinity != nil &&
			len(c.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0)
}

// OnePerNode reports whether a node can be expected to take only one pod of the class.
func OnePerNode(c *cluster.Class) bool {
	return len(c.Ports) > 0 ||
		(c.Affinity != nil && c.Affinity.PodAntiAffinity != nil &&
			len(c.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0)
}

// SpreadKey is the first topology key, other than the hostname, that the pods must be spread over. It is empty if there
// is none.
func SpreadKey(c *cluster.Class) string {
	for _, s := range c.Spread {
		if s.WhenUnsatisfiable == corev1.DoNotSchedule && s.TopologyKey != corev1.LabelHostname {
			return s.TopologyKey
		}
	}
	return ""
}

// CostOfPods is the estimated cost of all their requests.
func CostOfPods(pods []*cluster.Pod) (sum float64) {
	for _, p := range pods {
		sum += EstimatedCost(p.Requests)
	}
	return sum
}

// IsWorkload tells the pods that were scheduled to a node from those that come with it.
func IsWorkload(p *cluster.Pod) bool { return !p.Daemon && !p.Mirror }

// Serves reports whether a pod is a workload, and ready.
func Serves(p *cluster.Pod) bool { return IsWorkload(p) && p.Ready }

// InUse reports whether a node runs any workload.
func InUse(n *cluster.Node) bool { return slices.ContainsFunc(n.Pods, IsWorkload) }

// HardestFirst orders pods by how few places they have: those that need a node to themselves, then by size.
func HardestFirst(a, b *cluster.Pod) int {
	if a.Class == b.Class {
		return 0
	}
	return cmp.Or(TrueFirst(OnePerNode(a.Class), OnePerNode(b.Class)), LargestFirst(a, b))
}

// TrueFirst orders true before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Share is part as a fraction of whole.
func Share(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// IsPlaceholder reports whether a pod takes room in a plan without existing. It gets no verdict.
func IsPlaceholder(p *cluster.Pod) bool { return p.Phase == "" }
