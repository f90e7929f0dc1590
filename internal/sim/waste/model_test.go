package waste

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// This file is the judge's model of scheduling: kube-scheduler's filters, for the fields that the generator uses.

const gpuResource corev1.ResourceName = "nvidia.com/gpu"

// amounts are millicores, bytes, GPUs and pods.
type amounts [4]int64

const (
	cpu = iota
	memory
	gpus
	podCount
)

func amountsOf(a *scenario.Amounts, pods int64) amounts {
	gpu := a.Resources[gpuResource]
	return amounts{a.CPU.MilliValue(), a.Memory.Value(), gpu.Value(), pods}
}

func (a amounts) plus(b amounts, times int64) amounts {
	for i := range a {
		a[i] += b[i] * times
	}
	return a
}

func (a amounts) within(limit amounts) bool {
	for i := range a {
		if a[i] > limit[i] {
			return false
		}
	}
	return true
}

// app is a workload, whose pods are all alike.
type app struct {
	*scenario.Workload

	requests amounts
	replicas int
}

// beside returns the workload that must have a pod in the zone, or "".
func (a *app) beside() string {
	if a.Spec.Affinity == nil || a.Spec.Affinity.PodAffinity == nil {
		return ""
	}
	for _, term := range a.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		return term.LabelSelector.MatchLabels["app"]
	}
	return ""
}

// disruptions is how many pods its PDB lets go at once, when so many are ready.
func (a *app) disruptions(ready int) int {
	switch {
	case a.PDB == nil:
		return ready
	case a.PDB.MaxUnavailable != nil:
		spare, _ := intstr.GetScaledValueFromIntOrPercent(a.PDB.MaxUnavailable, a.replicas, true)
		return ready - max(0, a.replicas-spare)
	}
	needed, _ := intstr.GetScaledValueFromIntOrPercent(a.PDB.MinAvailable, a.replicas, true)
	return ready - needed
}

// host is a node with the pods that are bound to it.
type host struct {
	name     string
	group    *scenario.Group
	price    float64
	capacity amounts
	daemons  amounts
	used     amounts // with the daemons
	pods     map[*app]int
	closed   bool // it takes no pod, but is still a domain of every spread
}

func (h *host) add(a *app, n int) {
	h.used = h.used.plus(a.requests, int64(n))
	h.pods[a] += n
	if h.pods[a] == 0 {
		delete(h.pods, a)
	}
}

func (h *host) label(key string) string {
	switch key {
	case corev1.LabelTopologyZone:
		return h.group.Zone
	case corev1.LabelHostname:
		return h.name
	case corev1.LabelInstanceTypeStable:
		return h.group.Name
	}
	return h.group.Labels[key]
}

func (h *host) selectedBy(a *app) bool {
	for key, value := range a.NodeSelector {
		if h.label(key) != value {
			return false
		}
	}
	return true
}

// admits holds the rules that depend on no other pod.
func (h *host) admits(a *app) bool {
	for _, t := range h.group.Taints {
		tolerated := slices.Contains(a.Tolerates, t.Key) || slices.Contains(a.Tolerates, "*")
		if !tolerated && t.Effect != corev1.TaintEffectPreferNoSchedule {
			return false
		}
	}
	if a.Volume != nil && a.Volume.NodeAffinity != nil {
		for _, rule := range a.Volume.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions {
			if rule.Operator != corev1.NodeSelectorOpIn || !slices.Contains(rule.Values, h.label(rule.Key)) {
				return false
			}
		}
	}
	return h.selectedBy(a)
}

// utilization is what the scale-down thresholds are held against.
func (h *host) utilization() float64 {
	share := func(i int) float64 { return float64(h.used[i]) / float64(h.capacity[i]) }
	if h.capacity[gpus] > 0 {
		return share(gpus)
	}
	return max(share(cpu), share(memory))
}

// newHost returns an empty node of a group, with the pods of its DaemonSets.
func newHost(name string, g *scenario.Group, price float64, apps []*app) *host {
	h := &host{name: name, group: g, price: price, capacity: amountsOf(&g.Amounts, 110), pods: map[*app]int{}}
	for _, a := range apps {
		if a.Kind == scenario.DaemonSet && h.admits(a) {
			h.daemons = h.daemons.plus(a.requests, 1)
		}
	}
	h.used = h.daemons
	return h
}

// fleet is a set of nodes.
type fleet []*host

func (f fleet) clone() fleet {
	copied := make(fleet, len(f))
	for i, h := range f {
		copied[i] = new(*h)
		copied[i].pods = maps.Clone(h.pods)
	}
	return copied
}

func (f fleet) cost() (hourly float64) {
	for _, h := range f {
		hourly += h.price
	}
	return hourly
}

func (f fleet) size(group string) (n int) {
	for _, h := range f {
		if h.group.Name == group {
			n++
		}
	}
	return n
}

func (f fleet) running(a *app) (n int) {
	for _, h := range f {
		n += h.pods[a]
	}
	return n
}

// fits reports whether one more pod may be bound to a node, which need not be in the fleet yet.
func (f fleet) fits(a *app, h *host) bool {
	if h.closed || !h.used.plus(a.requests, 1).within(h.capacity) || !h.admits(a) || a.OnePerNode && h.pods[a] > 0 {
		return false
	}
	return f.keepsSpread(a, h) && f.hasCompany(a, h)
}

// keepsSpread holds a skew of one. Every selected node is a domain, whatever its taints.
func (f fleet) keepsSpread(a *app, h *host) bool {
	if a.Spread == "" {
		return true
	}
	key := corev1.LabelHostname
	if a.Spread == "zone" {
		key = corev1.LabelTopologyZone
	}
	counts := map[string]int{}
	for _, other := range f {
		if other.selectedBy(a) && other.label(key) != "" {
			counts[other.label(key)] += other.pods[a]
		}
	}
	for _, n := range counts {
		if n < counts[h.label(key)] {
			return false
		}
	}
	return h.label(key) != ""
}

func (f fleet) hasCompany(a *app, h *host) bool {
	wanted := a.beside()
	if wanted == "" {
		return true
	}
	for _, other := range f {
		for b := range other.pods {
			if b.Name == wanted && other.group.Zone == h.group.Zone {
				return true
			}
		}
	}
	return false
}

// firstFit binds a pod to the first node that takes it.
func (f fleet) firstFit(a *app) bool {
	i := slices.IndexFunc(f, func(h *host) bool { return f.fits(a, h) })
	if i >= 0 {
		f[i].add(a, 1)
	}
	return i >= 0
}
