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
			pair, effect, _ := strings.Cut(item, ":")
			key, value, hasValue := strings.Cut(pair, "=")
			if flag[1] != "node-labels" {
				s.AddTaint(key, value, effect)
			} else if hasValue {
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
	s.AddAll(r.Reader, r.name, r.allTags(d), nil)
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

func least(types []instancetype.Type, of func(instancetype.Type) int64) int64 {
	return of(slices.MinFunc(types, func(a, b instancetype.Type) int { return cmp.Compare(of(a), of(b)) }))
}

// template has the least of each resource over the group's types, so that a pod which fits it fits whichever AWS picks.
// It is nil if neither a type nor the tags give the CPU and the memory.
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
	size := func(t instancetype.Type) (_, _ cluster.Resources) { return r.size(t, d, s, spec.OS == "windows") }
	if !kit.SizeToLeast(n, types, size) {
		return nil
	}
	if r.kOps() { // elsewhere it is a DaemonSet's
		kit.AddKubeProxy(n)
	}
	return n
}

// size is that of a node of one type. An amount in a tag is the user's word on what pods can have.
func (r *reading) size(
	t instancetype.Type, d *definition, s *nodeSettings, windows bool,
) (capacity, allocatable cluster.Resources) {
	const mebibyte = 1 << 20
	if d.spec.Cores > 0 {
		t.CPUs = min(t.CPUs, d.spec.Cores*max(1, d.spec.Threads))
	}
	memory := t.MemoryMiB
	if t.Arch == "arm64" { // Karpenter's figure
		memory -= 64
	}
	capacity = cluster.Resources{CPU: t.CPUs * 1000, Memory: kit.VisibleMemory(memory), Pods: 110}
	disk := diskGiB(d, s) << 30
	capacity = capacity.With(corev1.ResourceEphemeralStorage, disk)
	if t.Accelerators > 0 {
		capacity = capacity.With(corev1.ResourceName(t.Accelerator), t.Accelerators)
	}
	var reservedCPU, reservedMiB int64
	switch {
	case r.kOps(), t.Interfaces == 0:
	case windows:
		capacity.Pods = t.Addresses - 1
		capacity = capacity.With("vpc.amazonaws.com/PrivateIPv4Address", capacity.Pods)
	default:
		capacity.Pods = t.Pods()
		if r.managed() && d.nodegroup.AmiType != "CUSTOM" {
			capacity.Pods = t.ManagedPods()
		}
		reservedCPU, reservedMiB = t.Reserved()
	}
	reserved := min(reservedMiB+kit.EvictionMiB, memory/2) * mebibyte
	return s.Override(capacity), s.Override(kit.Allocatable(capacity, reservedCPU, reserved))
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
