package headroom

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// A share is kept in the sizes of the running pods, on the nodes where more of those could run. Pods that may run on
// the same nodes form a pool. Each size gets the whole pods of its share, and passes the rest on to smaller sizes.
//
// Say that a pool has 10 pods of 4 cores, 4 of 2 cores and 10 of 1 core, so that 15% is 8.7 cores. The largest are due
// 1.5 pods: they get 1, and pass 2 cores on. With those, the next size's 0.6 is rounded up to 1, and 1.2 cores are left.
// The smallest then get 2 for their 1.5. That leaves 0.7 cores, which one more of them covers. So 9 cores are kept.

// pool is the running pods that have the same constraints on their nodes.
type pool struct {
	key    string
	like   *cluster.Class
	within []corev1.NodeSelectorRequirement // the flag's selector, and the topology domains that the pods are spread to
	sizes  map[string]*size
}

type size struct {
	key      string
	requests cluster.Resources
	cost     float64
	running  int
	kept     int
}

// shareOfRunning returns the placeholders for a Percent, the hardest to place first.
func shareOfRunning(in *state.Input, h *plan.Headroom) (pods []*cluster.Pod) {
	pools := poolsOf(in, h)
	for _, p := range pools {
		sizes := slices.SortedFunc(maps.Values(p.sizes), func(a, b *size) int {
			return cmp.Or(cmp.Compare(b.cost, a.cost), cmp.Compare(a.key, b.key))
		})
		apportion(sizes, h.Percent/100)
		affinity := requiring(requiredOf(p.like), p.within)
		for _, s := range sizes {
			if s.kept == 0 {
				continue
			}
			class := newClass(h, s.requests)
			class.Scheduler, class.Affinity = p.like.Scheduler, affinity
			class.NodeSelector, class.Tolerations = p.like.NodeSelector, p.like.Tolerations
			pods = append(pods, plan.Placeholders(class, s.kept, in.Now)...)
		}
	}
	tied := func(p *cluster.Pod) bool { return p.Affinity != nil || len(p.NodeSelector) > 0 }
	slices.SortStableFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(plan.TrueFirst(tied(a), tied(b)), plan.LargestFirst(a, b))
	})
	return pods
}

// apportion sets how many pods of each size are kept, given the sizes from the largest down. What is left at the end
// is rounded up to a pod, unless that would more than double the room: one huge pod must not have a node kept for it.
func apportion(sizes []*size, share float64) {
	const noise = 1e-9
	var carried, kept float64
	for _, s := range sizes {
		whole, part := math.Modf(share*float64(s.running) + noise)
		s.kept = int(whole)
		if part > 2*noise {
			carried += (part - noise) * s.cost
			if carried >= s.cost-noise {
				carried -= s.cost
				s.kept++
			}
		}
		kept += float64(s.kept) * s.cost
	}
	for _, s := range slices.Backward(sizes) {
		if carried > noise && s.cost >= carried-noise && (kept == 0 || s.cost <= kept+noise) {
			s.kept++
			return
		}
	}
}

// poolsOf counts the pods that run on the selected nodes of the groups, in an order that depends on no map.
func poolsOf(in *state.Input, h *plan.Headroom) []*pool {
	type placed struct {
		class   *cluster.Class
		domains string
	}
	selected := &cluster.Class{
		Affinity: requiring(nil, h.Selector), Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
	}
	pools := map[string]*pool{}
	known := map[placed]*size{} // nil for a class that is not counted
	for i, n := range in.Snapshot.Nodes {
		if g, _ := in.Snapshot.GroupAt(i); g == nil || len(h.Selector) > 0 && !fit.Admits(selected, n) {
			continue
		}
		for _, p := range n.Pods {
			if !plan.IsWorkload(p) || p.Terminating() {
				continue
			}
			domains := domainsOf(p.Class, n)
			at := placed{class: p.Class}
			if len(domains) > 0 {
				at.domains = fmt.Sprint(domains)
			}
			s, seen := known[at]
			if !seen && counts(in, p.Class) {
				s = sizeIn(pools, p.Class, slices.Concat(h.Selector, domains))
			}
			if !seen {
				known[at] = s
			}
			if s != nil {
				s.running++
			}
		}
	}
	return slices.SortedFunc(maps.Values(pools), func(a, b *pool) int { return cmp.Compare(a.key, b.key) })
}

// counts reports whether room is worth keeping for more pods of a class. No new node helps one that is tied to a host.
func counts(in *state.Input, class *cluster.Class) bool {
	toHost := func(r corev1.NodeSelectorRequirement) bool {
		return r.Key == corev1.LabelHostname && r.Operator == corev1.NodeSelectorOpIn
	}
	if required := requiredOf(class); required != nil {
		for _, term := range required.NodeSelectorTerms {
			if len(term.MatchFields) > 0 || slices.ContainsFunc(term.MatchExpressions, toHost) {
				return false
			}
		}
	}
	return !in.Expendable(class) && !class.Oversized && plan.EstimatedCost(class.Requests) > 0 &&
		class.NodeSelector[corev1.LabelHostname] == ""
}

// domainsOf ties a pod's room to its node's zone, or the like, if the pod must be spread over those.
func domainsOf(class *cluster.Class, n *cluster.Node) (within []corev1.NodeSelectorRequirement) {
	for i := range class.Spread {
		s := &class.Spread[i]
		if s.WhenUnsatisfiable == corev1.DoNotSchedule && s.TopologyKey != corev1.LabelHostname && n.Labels.Has(s.TopologyKey) {
			within = append(within, corev1.NodeSelectorRequirement{
				Key: s.TopologyKey, Operator: corev1.NodeSelectorOpIn, Values: []string{n.Labels[s.TopologyKey]},
			})
		}
	}
	return within
}

// sizeIn finds a class's size in its pool, and adds either if it is new.
func sizeIn(pools map[string]*pool, class *cluster.Class, within []corev1.NodeSelectorRequirement) *size {
	var key strings.Builder
	fmt.Fprint(&key, class.Scheduler, class.NodeSelector, requiredOf(class), within)
	for _, t := range class.Tolerations {
		fmt.Fprintf(&key, "|%s %s %s %s", t.Key, t.Operator, t.Value, t.Effect)
	}
	for _, s := range class.Requests.Scalars {
		key.WriteString("|" + string(s.Name))
	}
	p := pools[key.String()]
	if p == nil {
		p = &pool{key: key.String(), like: class, within: within, sizes: map[string]*size{}}
		pools[p.key] = p
	}
	amounts := fmt.Sprint(class.Requests)
	if p.sizes[amounts] == nil {
		p.sizes[amounts] = &size{key: amounts, requests: class.Requests, cost: plan.EstimatedCost(class.Requests)}
	}
	return p.sizes[amounts]
}

func requiredOf(class *cluster.Class) *corev1.NodeSelector {
	if class.Affinity == nil || class.Affinity.NodeAffinity == nil {
		return nil
	}
	return class.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}
