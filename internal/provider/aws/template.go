package aws

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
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
}

var (
	commentLine = regexp.MustCompile(`(?m)^\s*#.*$`)
	kubeletList = regexp.MustCompile(`--(node-labels|register-with-taints)[= ]["']?([^\s"']+)`)
	maxPods     = regexp.MustCompile(`(?:--max-pods[= ]|\bmaxPods"?: *|(?m:^)\s*"?max-pods"? *= *)(\d{1,4})\b`)
)

// readUserData finds the kubelet's flags in a script or a NodeConfig. What is not valid, such as a shell variable, is
// passed over in silence, since the text may hold secrets.
func (s *nodeSettings) readUserData(encoded string) {
	decoded, _ := base64.StdEncoding.DecodeString(encoded) // what it could decode will do
	script := commentLine.ReplaceAllString(string(decoded), "")
	s.bottlerocket = strings.Contains(script, "[settings.kubernetes")
	for _, flag := range kubeletList.FindAllStringSubmatch(script, -1) {
		for item := range strings.SplitSeq(flag[2], ",") {
			if flag[1] != "node-labels" {
				s.AddTaintSpec(item)
			} else if key, value, ok := strings.Cut(item, "="); ok {
				s.AddLabel(key, value)
			}
		}
	}
	for _, m := range maxPods.FindAllStringSubmatch(script, -1) {
		s.Amounts[string(corev1.ResourcePods)] = m[1]
	}
}

func (r *reading) nodeSettings(d *definition) *nodeSettings {
	s := &nodeSettings{NodeTags: kit.NewNodeTags()}
	s.readUserData(d.spec.UserData)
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
