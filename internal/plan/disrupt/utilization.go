package disrupt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// Utilization is how full a node is in the resource that decides.
type Utilization struct {
	ratio     float64
	Threshold float64
	flag      string

	label      string
	unit       corev1.ResourceName
	used, size int64
}

// utilization measures a node by the resource that is furthest above its threshold, or else by the fullest.
//
// As in cluster-autoscaler, only its accelerators count if a node has a GPU label, a well-known make of GPU, or GPUs
// from a DRA driver. Any other node is measured by CPU, memory, and every device and extended resource that it has.
// What daemons hold of an extended resource other than whole GPUs is left out, or one such daemon would keep every node.
func (r *Rules) utilization(n *state.Node, allocated sets.Set[deviceID]) Utilization {
	o := &r.State.Options.ScaleDown
	var own cluster.GroupOptions
	if n.Group != nil {
		own = n.Group.Options
	}
	ignoreDaemons := plan.Override(own.IgnoreDaemonSets, plan.Override(o.IgnoreDaemonSets, false))
	requested, room := n.Requested, n.Allocatable
	var ofDaemons cluster.Resources
	for _, p := range n.Pods {
		switch {
		case (p.Daemon && ignoreDaemons) || (p.Mirror && o.IgnoreMirrorPods):
			requested = requested.Plus(*p.Holds, -1)
			room = room.Plus(*p.Holds, -1)
		case r.State.Expendable(p.Class) || r.State.LongTerminating(p):
			requested = requested.Plus(*p.Holds, -1)
		case !plan.IsWorkload(p) && len(p.Holds.Scalars) > 0:
			ofDaemons = ofDaemons.Plus(*p.Holds, 1)
		}
	}
	general := Utilization{Threshold: plan.Override(own.Threshold, o.Threshold), flag: "--scale-down-utilization-threshold"}
	gpu := Utilization{Threshold: plan.Override(own.GPUThreshold, o.GPUThreshold),
		flag: "--scale-down-gpu-utilization-threshold"}
	if own.Threshold != nil { // which outranks the flag
		general.flag = "the scaledownutilizationthreshold option of " + n.Group.ID
	}
	if own.GPUThreshold != nil {
		gpu.flag = "the scaledowngpuutilizationthreshold option of " + n.Group.ID
	}
	// A device plugin that is down advertises nothing, while pods go on using its devices.
	advertised := n.Allocatable
	for _, s := range requested.Scalars {
		if advertised.Get(s.Name) == 0 && n.Capacity.Get(s.Name) > 0 {
			advertised = advertised.With(s.Name, n.Capacity.Get(s.Name))
			room = room.With(s.Name, n.Capacity.Get(s.Name))
		}
	}
	var accelerators, others []Utilization
	measure := func(name, label string, unit corev1.ResourceName, used, size int64) {
		if cluster.IsAccelerator(name) {
			accelerators = append(accelerators, gpu.measuring(label, unit, used, size))
		} else {
			others = append(others, general.measuring(label, unit, used, size))
		}
	}
	for _, s := range advertised.Scalars {
		if !cluster.IsExtended(s.Name) {
			continue
		}
		var aside int64
		if !cluster.IsWholeGPU(s.Name) {
			aside = ofDaemons.Get(s.Name)
		}
		measure(string(s.Name), resourceLabel(s.Name), "", requested.Get(s.Name)-aside, room.Get(s.Name)-aside)
	}
	isGPUNode := n.GPUType != "" || advertised.GPUs() > 0
	for _, pool := range poolsOf(n.Node) {
		used, size := pool.measure(allocated)
		measure(pool.driver, pool.driver+" devices", corev1.ResourceCPU, used, size) // in thousandths, as CPU is
		isGPUNode = isGPUNode || cluster.IsAccelerator(pool.driver)
	}
	switch {
	case isGPUNode && len(accelerators) > 0:
		return fullest(accelerators)
	case isGPUNode && len(others) == 0: // it has yet to advertise them, or has lost them
		return gpu.measuring("GPUs", "", requested.GPUs(), 0)
	}
	cpu := general.measuring(string(corev1.ResourceCPU), corev1.ResourceCPU, requested.CPU, room.CPU)
	memory := general.measuring(string(corev1.ResourceMemory), corev1.ResourceMemory, requested.Memory, room.Memory)
	return fullest(slices.Concat([]Utilization{cpu, memory}, others, accelerators))
}

// measuring returns u with the figures of one resource. The unit is empty for what is counted in whole numbers.
func (u Utilization) measuring(label string, unit corev1.ResourceName, used, size int64) Utilization {
	u.ratio = plan.Share(used, size)
	u.label = label
	u.unit = unit
	u.used = used
	u.size = size
	return u
}

func resourceLabel(name corev1.ResourceName) string {
	if strings.HasSuffix(string(name), "/gpu") {
		return "GPUs"
	}
	return string(name)
}

func fullest(all []Utilization) Utilization {
	return slices.MinFunc(all, func(a, b Utilization) int {
		return cmp.Or(plan.TrueFirst(a.ratio > a.Threshold, b.ratio > b.Threshold), cmp.Compare(b.ratio, a.ratio))
	})
}

func (u Utilization) String() string {
	return fmt.Sprintf("%.0f%% of its %s (%s of %s)",
		100*u.ratio, u.label, cluster.Amount(u.unit, u.used), cluster.Amount(u.unit, u.size))
}
