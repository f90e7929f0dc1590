package plan

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// usage is how full a node is in the resource that decides.
type usage struct {
	ratio     float64
	threshold float64
	flag      string
	of        string // the resource, with figures
}

// usage measures a node as cluster-autoscaler does.
func (in *inspector) usage(n *node, devices map[devicePool]int) usage {
	o := &in.Options.Shrink
	var own cluster.GroupOptions
	if n.group != nil {
		own = n.group.Options
	}
	ignoreDaemons := override(own.IgnoreDaemonSets, override(o.IgnoreDaemonSets, false))
	requested, room := n.Requested, n.Allocatable
	for _, p := range n.Pods {
		switch {
		case (p.Daemon && ignoreDaemons) || (p.Mirror && o.IgnoreMirrorPods):
			requested, room = requested.Plus(*p.Holds, -1), room.Plus(*p.Holds, -1)
		case in.expendable(p.Class) || in.longTerminating(p):
			requested = requested.Plus(*p.Holds, -1)
		}
	}
	u := usage{threshold: override(own.Threshold, o.Threshold), flag: "--scale-down-utilization-threshold"}
	if n.GPUType != "" {
		u.threshold, u.flag = override(own.GPUThreshold, o.GPUThreshold), "--scale-down-gpu-utilization-threshold"
	}
	switch {
	case len(n.Slices) > 0:
		u.ratio, u.of = fullestPool(n.Node, devices)
	case n.GPUType != "":
		u.ratio, u.of = share(requested.GPUs(), room.GPUs()), fmt.Sprintf("GPUs (%d of %d)", requested.GPUs(), room.GPUs())
	default:
		name := corev1.ResourceCPU
		if share(requested.Memory, room.Memory) > share(requested.CPU, room.CPU) {
			name = corev1.ResourceMemory
		}
		u.ratio = share(requested.Get(name), room.Get(name))
		u.of = fmt.Sprintf("%s (%s of %s)", name, cluster.Amount(name, requested.Get(name)), cluster.Amount(name, room.Get(name)))
	}
	return u
}

func (u usage) String() string { return fmt.Sprintf("%.0f%% of its %s", 100*u.ratio, u.of) }

func share(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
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

func fullestPool(n *cluster.Node, used map[devicePool]int) (ratio float64, of string) {
	size := map[devicePool]int{}
	for _, s := range n.Slices {
		size[devicePool{s.Spec.Driver, s.Spec.Pool.Name}] += len(s.Spec.Devices)
	}
	for _, s := range n.Slices {
		pool := devicePool{s.Spec.Driver, s.Spec.Pool.Name}
		if r := share(int64(used[pool]), int64(size[pool])); of == "" || r > ratio {
			ratio, of = r, fmt.Sprintf("%s devices (%d of %d)", pool.driver, used[pool], size[pool])
		}
	}
	return ratio, of
}
