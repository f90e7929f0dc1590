package fit_test

import (
	"math"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// twin judges a pod by walking every node and pod, with no index and nothing remembered. It knows the filters that
// the engine keeps in sieves and tallies, and neither volumes, devices nor nominated pods.
type twin struct{ *cluster.Snapshot }

// feasible returns the names of the nodes that the pod fits.
func (w twin) feasible(p *cluster.Pod) []string {
	nodes := slices.DeleteFunc(slices.Clone(w.Nodes), func(n *cluster.Node) bool {
		cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
		return n.Unschedulable && !toleratesAll(p, cordon) || !toleratesAll(p, n.Taints...) || !wants(p, n) || !roomFor(p, n)
	})
	for _, c := range p.Spread {
		if c.WhenUnsatisfiable == corev1.DoNotSchedule {
			nodes = slices.DeleteFunc(nodes, w.skews(p, c))
		}
	}
	var names []string
	for _, n := range slices.DeleteFunc(slices.DeleteFunc(nodes, w.lacksFriends(p)), w.hasEnemies(p)) {
		names = append(names, n.Name)
	}
	return names
}

func toleratesAll(p *cluster.Pod, taints ...corev1.Taint) bool {
	_, found := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), taints, p.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, false)
	return !found
}

func wants(p *cluster.Pod, n *cluster.Node) bool {
	ok, _ := nodeaffinity.NewRequiredNodeAffinity(p.NodeSelector, p.Affinity).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}})
	return ok
}

func roomFor(p *cluster.Pod, n *cluster.Node) bool {
	wild := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	for _, other := range n.Pods {
		for _, a := range other.Ports {
			for _, b := range p.Ports {
				if a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || wild(a.HostIP) || wild(b.HostIP)) {
					return false
				}
			}
		}
	}
	return n.Allocatable.Plus(n.Requested, -1).Holds(p.Requests, 1) == 1
}

func compile(s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		panic(err)
	}
	return selector
}

func (w twin) skews(p *cluster.Pod, c corev1.TopologySpreadConstraint) func(*cluster.Node) bool {
	selector, counts := compile(c.LabelSelector), map[string]int32{}
	for _, n := range w.Nodes {
		if slices.ContainsFunc(p.Spread, func(c corev1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable == corev1.DoNotSchedule && !n.Labels.Has(c.TopologyKey)
		}) || (c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor) && !wants(p, n) ||
			c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor && !toleratesAll(p, n.Taints...) {
			continue
		}
		counts[n.Labels[c.TopologyKey]] += 0
		for _, other := range n.Pods {
			if other.Namespace == p.Namespace && !other.Terminating() && !selector.Empty() && selector.Matches(other.Labels) {
				counts[n.Labels[c.TopologyKey]]++
			}
		}
	}
	least := int32(math.MaxInt32)
	for _, count := range counts {
		least = min(least, count)
	}
	if c.MinDomains != nil && len(counts) < int(*c.MinDomains) {
		least = 0
	}
	if selector.Matches(p.Labels) {
		least--
	}
	return func(n *cluster.Node) bool {
		return !n.Labels.Has(c.TopologyKey) || counts[n.Labels[c.TopologyKey]]-least > c.MaxSkew
	}
}

// covers reports whether a term of the owner picks the other pod.
func (w twin) covers(t corev1.PodAffinityTerm, owner, other *cluster.Pod) bool {
	if t.NamespaceSelector == nil && len(t.Namespaces) == 0 {
		t.Namespaces = []string{owner.Namespace}
	}
	return (slices.Contains(t.Namespaces, other.Namespace) || compile(t.NamespaceSelector).Matches(w.Namespaces[other.Namespace])) &&
		compile(t.LabelSelector).Matches(other.Labels)
}

// places is a set of topology domains, by key and value.
type places map[[2]string]bool

func (d places) add(key string, n *cluster.Node) {
	if n.Labels.Has(key) {
		d[[2]string{key, n.Labels[key]}] = true
	}
}

func (d places) has(key string, n *cluster.Node) bool {
	return n.Labels.Has(key) && d[[2]string{key, n.Labels[key]}]
}

func (w twin) lacksFriends(p *cluster.Pod) func(*cluster.Node) bool {
	var terms []corev1.PodAffinityTerm
	if p.Affinity != nil && p.Affinity.PodAffinity != nil {
		terms = p.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	friend := func(other *cluster.Pod) bool {
		return !slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return !w.covers(t, p, other) })
	}
	found := places{}
	for _, n := range w.Nodes {
		for _, t := range terms {
			if slices.ContainsFunc(n.Pods, friend) {
				found.add(t.TopologyKey, n)
			}
		}
	}
	return func(n *cluster.Node) bool {
		return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool {
			return !n.Labels.Has(t.TopologyKey) || !found.has(t.TopologyKey, n) && (len(found) > 0 || !friend(p))
		})
	}
}

func (w twin) hasEnemies(p *cluster.Pod) func(*cluster.Node) bool {
	barred := places{}
	bar := func(owner, other *cluster.Pod, n *cluster.Node) {
		if owner.Affinity == nil || owner.Affinity.PodAntiAffinity == nil {
			return
		}
		for _, t := range owner.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			if w.covers(t, owner, other) {
				barred.add(t.TopologyKey, n)
			}
		}
	}
	for _, n := range w.Nodes {
		for _, other := range n.Pods {
			bar(p, other, n)
			bar(other, p, n)
		}
	}
	return func(n *cluster.Node) bool {
		for key := range n.Labels {
			if barred.has(key, n) {
				return true
			}
		}
		return false
	}
}
