package azure

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/vmsize"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	aksPrefix     = "kubernetes.azure.com/"
	diskZoneLabel = "topology.disk.csi.azure.com/zone"
)

func (s *scaleSet) osDisk() armcompute.VirtualMachineScaleSetOSDisk {
	return of(of(s.profile.StorageProfile).OSDisk)
}

func (s *scaleSet) windows() bool {
	return of(s.profile.OSProfile).WindowsConfiguration != nil || of(s.osDisk().OSType) == armcompute.OperatingSystemTypesWindows
}

// nodeTags is what AKS's habits, the pool and the set's tags say of a new node. Each outranks the one before.
func (r *reading) nodeTags(pool *agentPool) kit.NodeTags {
	s := kit.NewNodeTags()
	label := func(name, value string, prefixes ...string) {
		for _, prefix := range prefixes {
			if value != "" {
				s.AddLabel(prefix+name, value)
			}
		}
	}
	label("agentpool", r.pool(), "", aksPrefix)
	label("mode", strings.ToLower(pool.Mode), aksPrefix)
	label("os-sku", pool.OSSKU, aksPrefix)
	if r.onAKS() && !r.p.config.NoStorageLabels {
		label("storageprofile", text.Either(r.osDisk().DiffDiskSettings != nil, "ephemeral", "managed"), "", aksPrefix)
		label("storagetier", string(of(of(r.osDisk().ManagedDisk).StorageAccountType)), "", aksPrefix)
	}
	if r.onAKS() && r.spot() {
		label("scalesetpriority", "spot", aksPrefix)
		s.AddTaint(aksPrefix+"scalesetpriority", "spot", "NoSchedule")
	}
	for key, value := range pool.NodeLabels {
		s.AddLabel(key, value)
	}
	for _, taint := range pool.NodeTaints {
		s.AddTaintSpec(taint)
	}
	s.AddAll(r.Reader, r.tags, tagSpelling.Replace)
	return s
}

// nextZone is where Azure is likeliest to put a new VM: the zone with the fewest. A set without zones has "0".
func (v *view) nextZone() string {
	if len(v.zones) == 0 {
		return "0"
	}
	sizes := map[string]int{}
	for _, m := range slices.Concat(v.staying, v.stopped) {
		sizes[m.zone]++
	}
	return v.location + "-" + slices.MinFunc(v.zones, func(a, b string) int { return sizes[a] - sizes[b] })
}

// template is nil if neither the sizes nor the tags give the CPU and the memory.
func (r *reading) template(sizes []vmsize.Size, pool *agentPool, tags *kit.NodeTags) *cluster.Node {
	if len(sizes) == 0 {
		sizes = []vmsize.Size{{Name: r.sizes[0]}}
	}
	spec := kit.NodeSpec{
		InstanceType: sizes[0].Name, Arch: sizes[0].Arch, Region: r.location, Zone: r.nextZone(),
		OS: text.Either(r.windows(), "windows", "linux"), Labels: map[string]string{}, Taints: tags.Taints,
	}
	if len(r.zones) > 0 {
		spec.Labels[diskZoneLabel] = spec.Zone
	}
	if r.onAKS() && sizes[0].Accelerators > 0 && sizes[0].Accelerator() == vmsize.Nvidia {
		spec.Labels["accelerator"], spec.Labels[gpuLabel] = "nvidia", "nvidia"
	}
	maps.Copy(spec.Labels, tags.Labels)
	n := spec.Node(r.name + "-template")
	sized := kit.SizeToLeast(n, tags, sizes, func(s vmsize.Size) kit.Size {
		size := kit.Size{
			CPUs: s.CPUs, MemoryMiB: s.MemoryMiB, DiskGiB: int64(of(r.osDisk().DiskSizeGB)), Pods: cmp.Or(pool.MaxPods, 110),
			Extended: map[corev1.ResourceName]int64{s.Accelerator(): s.Accelerators},
		}
		if r.onAKS() {
			size.ReservedMilliCPU, size.ReservedMiB = s.Reserved(size.Pods, r.windows())
		}
		size.ReservedMiB += kit.EvictionMiB
		return size
	})
	if !sized {
		return nil
	}
	if !r.onAKS() { // where it is a DaemonSet's
		kit.AddKubeProxy(n)
	}
	return n
}
