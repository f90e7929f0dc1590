package disrupt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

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
func (in *Rules) utilization(n *state.Node, devices map[devicePool]int) Utilization {
	o := &in.State.Options.Shrink
	var own cluster.GroupOptions
	if n.Group != nil {
		own = n.Group.Options
	}
	ignoreDaemons := plan.Override(own.IgnoreDaemonSets, plan.Override(o.IgnoreDaemonSets, false))
	requested, room := n.Requested, n.Allocatable
	for _, p := range n.Pods {
		switch {
		case (p.Daemon && ignoreDaemons) || (p.Mirror && o.IgnoreMirrorPods):
			requested, room = requested.Plus(*p.Holds, -1), room.Plus(*p.Holds, -1)
		case in.State.Expendable(p.Class) || in.State.LongTerminating(p):
			requested = requested.Plus(*p.Holds, -1)
		}
	}
	general := Utilization{Threshold: plan.Override(own.Threshold, o.Threshold), flag: "--scale-down-utilization-threshold"}
	gpu := Utilization{Threshold: plan.Override(own.GPUThreshold, o.GPUThreshold), flag: "--scale-down-gpu-utilization-threshold"}
	var accelerators, others []Utilization
	measure := func(name, label string, used, size int64) {
		if cluster.IsAccelerator(name) {
			accelerators = append(accelerators, gpu.measuring(label, "", used, size))
		} else {
			others = append(others, general.measuring(label, "", used, size))
		}
	}
	for _, s := range n.Allocatable.Scalars {
		if cluster.IsExtended(s.Name) {
			measure(string(s.Name), resourceLabel(s.Name), requested.Get(s.Name), room.Get(s.Name))
		}
	}
	isGPUNode := n.GPUType != "" || n.Allocatable.GPUs() > 0
	for _, pool := range poolsOf(n.Node) {
		measure(pool.driver, pool.driver+" devices", int64(devices[pool.devicePool]), pool.size)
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
	u.ratio, u.label, u.unit, u.used, u.size = plan.Share(used, size), label, unit, used, size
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
	return fmt.Sprintf("%.0f%% of its %s (%s of %s)", 100*u.ratio, u.label, cluster.Amount(u.unit, u.used), cluster.Amount(u.unit, u.size))
}

type devicePool struct{ driver, name string }

// devicesInUse counts the allocated devices of each pool.
func devicesInUse(s *cluster.Snapshot) map[devicePool]int {
	used := map[devicePool]int{}
	for _, claim := range s.Devices.Claims {
		if claim.Status.Allocation == nil {
			continue
		}
		for _, r := range claim.Status.Allocation.Devices.Results {
			if r.AdminAccess == nil || !*r.AdminAccess {
				used[devicePool{r.Driver, r.Pool}]++
			}
		}
	}
	return used
}

type sizedPool struct {
	devicePool
	size int64
}

// poolsOf lists the pools of a node's own devices.
func poolsOf(n *cluster.Node) (pools []sizedPool) {
	for _, s := range n.Slices {
		pool := devicePool{s.Spec.Driver, s.Spec.Pool.Name}
		i := slices.IndexFunc(pools, func(p sizedPool) bool { return p.devicePool == pool })
		if i < 0 {
			i = len(pools)
			pools = append(pools, sizedPool{devicePool: pool})
		}
		pools[i].size += int64(len(s.Spec.Devices))
	}
	return pools
}
