package aws

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/instancetype"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	nodegroupLabel   = "eks.amazonaws.com/nodegroup"
	eksctlGroupLabel = "alpha.eksctl.io/nodegroup-name"
	kOpsGroupLabel   = "kops.k8s.io/instancegroup"
	zoneIDLabel      = "topology.k8s.aws/zone-id"
)

// nodeSettings is what user data, tags and EKS say of a new node. Each of those outranks the one before.
type nodeSettings struct {
	kit.NodeTags

	// bottlerocket keeps the kubelet's files on its second volume.
	bottlerocket bool
	// unreadTaints says that the user data may set taints beyond those that were read from it.
	unreadTaints bool
}

func (r *reading) nodeSettings(d *definition) *nodeSettings {
	s := &nodeSettings{NodeTags: kit.NewNodeTags()}
	s.readUserData(d.spec.UserData)
	fromUserData := slices.Clone(s.Taints)
	s.AddAll(r.Reader, r.allTags(d), nil)
	if r.managed() {
		s.Labels[nodegroupLabel] = r.tags["eks:nodegroup-name"]
	}
	if d.nodegroup.CapacityType != "" {
		s.Labels["eks.amazonaws.com/capacityType"] = d.nodegroup.CapacityType
	}
	maps.Copy(s.Labels, d.nodegroup.Labels)
	for _, t := range d.nodegroup.Taints {
		s.AddTaint(t.Key, t.Value, t.Effect)
	}
	// A group that always has a node learns its taints from that.
	if s.unreadTaints && slices.Equal(s.Taints, fromUserData) && (r.Group.Min == 0 || len(r.live) == 0) {
		r.Warn(kit.Finding(kit.ReasonSettingIgnored, "give it the tag "+kit.TemplateTag+"taint/KEY=VALUE:EFFECT for each",
			"the user data of %s may set taints that cannot be read, so it may grow for pods that do not tolerate them", r.name))
	}
	return s
}

// template is nil if neither a type nor the tags give the CPU and the memory.
func (r *reading) template(d *definition, s *nodeSettings) *cluster.Node {
	types := d.types
	if len(types) == 0 {
		types = []instancetype.Type{{}}
	}
	first := types[0]
	spec := kit.NodeSpec{
		InstanceType: first.Name, Arch: first.Arch, Region: r.p.api.config.Region, Zone: r.nextZone(),
		Labels: maps.Clone(s.Labels), Taints: s.Taints,
	}
	if d.image.Platform == "windows" || strings.HasPrefix(d.nodegroup.AmiType, "WINDOWS_") {
		spec.OS = "windows"
	}
	spec.OS = cmp.Or(s.Labels[corev1.LabelOSStable], spec.OS)
	if id := r.zoneIDs[spec.Zone]; id != "" {
		spec.Labels[zoneIDLabel] = id
	}
	if first.Accelerator == "nvidia.com/gpu" && strings.HasPrefix(d.nodegroup.AmiType, "AL2023_") {
		spec.Labels["nvidia.com/gpu.present"] = "true" // nodeadm's
	}
	n := spec.Node(r.name + "-template")
	size := func(t instancetype.Type) kit.Size { return r.size(t, d, s, spec.OS == "windows") }
	if !kit.SizeToLeast(n, &s.NodeTags, types, size) {
		return nil
	}
	if r.kOps() { // elsewhere it is a DaemonSet's
		kit.AddKubeProxy(n)
	}
	return n
}

func (r *reading) size(t instancetype.Type, d *definition, s *nodeSettings, windows bool) kit.Size {
	if d.spec.Cores > 0 {
		t.CPUs = min(t.CPUs, d.spec.Cores*max(1, d.spec.Threads))
	}
	size := kit.Size{
		CPUs: t.CPUs, MemoryMiB: t.MemoryMiB, DiskGiB: diskGiB(d, s), Pods: 110,
		Extended: map[corev1.ResourceName]int64{corev1.ResourceName(t.Accelerator): t.Accelerators},
	}
	if t.Arch == "arm64" { // Karpenter's figure
		size.MemoryMiB -= 64
	}
	switch {
	case r.kOps(), t.Interfaces == 0:
	case windows:
		size.Pods = t.Addresses - 1
		size.Extended["vpc.amazonaws.com/PrivateIPv4Address"] = size.Pods
	default:
		size.Pods = t.Pods()
		if r.managed() && d.nodegroup.AmiType != "CUSTOM" {
			size.Pods = t.ManagedPods()
		}
		size.ReservedMilliCPU, size.ReservedMiB = t.Reserved()
	}
	size.ReservedMiB = min(size.ReservedMiB+kit.EvictionMiB, size.MemoryMiB/2)
	return size
}

// diskGiB is the size of the kubelet's volume, or zero if that is unknown.
func diskGiB(d *definition, s *nodeSettings) int64 {
	device := cmp.Or(d.image.RootDevice, "/dev/xvda")
	if s.bottlerocket || strings.HasPrefix(d.nodegroup.AmiType, "BOTTLEROCKET_") {
		device = "/dev/xvdb"
	}
	for _, b := range slices.Concat(d.spec.Devices, []blockDevice{{device, d.nodegroup.DiskSize}}, d.image.Devices) {
		if b.Name == device && b.GiB > 0 {
			return b.GiB
		}
	}
	return 0
}
