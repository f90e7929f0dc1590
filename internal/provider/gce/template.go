package gce

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// template is what we keep of an instance template.
type template struct {
	kubeEnv

	name, definition string
	cluster          identity
	settings         map[string]string // the metadata items for kit.ReadSettings
	err              error             // why it is of no use beyond the fields above

	machineType    string
	threads, cores int64 // zero leaves the machine type's
	bootDisk       int64 // bytes; zero if it is the image's size
	scratchDisks   int64 // local SSDs, whatever they are for
	scratchGiB     int64 // of each; zero if the template does not say
	gpus           gpus
	spot           bool
	confidential   bool
	placed         bool // it has a placement policy
}

func newTemplate(in *compute.InstanceTemplate) *template {
	// A template never changes, but its name may be used again.
	t := &template{name: in.Name, definition: fmt.Sprint(in.Name, "/", in.Id)}
	p := cmp.Or(in.Properties, &compute.InstanceProperties{})
	items := map[string]string{}
	for _, item := range cmp.Or(p.Metadata, &compute.Metadata{}).Items {
		if item.Value != nil {
			items[item.Key] = *item.Value
		}
	}
	t.kubeEnv, t.err = parseKubeEnv(items["kube-env"])
	t.cluster = identity{
		strings.TrimSpace(cmp.Or(t.clusterName, items["cluster-name"])), items["cluster-location"], items["cluster-uid"],
	}
	t.settings = maps.Clone(items)
	maps.DeleteFunc(t.settings, func(key, _ string) bool { return !kit.IsSetting(key) })
	t.machineType = lastSegment(p.MachineType)
	if t.machineType == "" {
		t.err = errors.New("it has no machine type")
	}
	if f := p.AdvancedMachineFeatures; f != nil {
		t.threads, t.cores = f.ThreadsPerCore, f.VisibleCoreCount
	}
	for _, d := range p.Disks {
		if d.Boot && d.InitializeParams != nil {
			t.bootDisk = d.InitializeParams.DiskSizeGb * gib
		}
		if d.Type == "SCRATCH" {
			t.scratchDisks++
			t.scratchGiB = d.DiskSizeGb
			if d.InitializeParams != nil {
				t.scratchGiB = cmp.Or(d.InitializeParams.DiskSizeGb, d.DiskSizeGb)
			}
		}
	}
	for _, a := range p.GuestAccelerators {
		t.gpus.add(a.AcceleratorType, a.AcceleratorCount)
	}
	if c := p.ConfidentialInstanceConfig; c != nil {
		t.confidential = c.EnableConfidentialCompute ||
			slices.Contains([]string{"SEV", "SEV_SNP", "TDX"}, c.ConfidentialInstanceType)
	}
	t.placed = len(p.ResourcePolicies) > 0
	t.spot = t.labels["cloud.google.com/gke-spot"] == "true" || t.labels["cloud.google.com/gke-preemptible"] == "true" ||
		p.Scheduling != nil && (p.Scheduling.Preemptible || p.Scheduling.ProvisioningModel == "SPOT")
	return t
}

var customName = regexp.MustCompile(`^(?:[a-z0-9]+-)?custom-([0-9]{1,4}|micro|small|medium)-([0-9]{1,8})(?:-ext)?$`)

// customType reads a custom machine type from its name, and returns nil for any other.
func customType(name string) *compute.MachineType {
	m := customName.FindStringSubmatch(name)
	if m == nil {
		return nil
	}
	cpus, _ := strconv.ParseInt(m[1], 10, 64)   // zero for the shared-core sizes, which show two
	memory, _ := strconv.ParseInt(m[2], 10, 64) // the pattern has checked it
	return &compute.MachineType{Name: name, GuestCpus: cmp.Or(cpus, 2), MemoryMb: memory}
}

// familyOf returns "n2" for n2-standard-4. The custom types of N1 name no family.
func familyOf(machineType string) string {
	family, _, _ := strings.Cut(machineType, "-")
	if family == "custom" {
		return "n1"
	}
	return family
}

// cpus is what the guest sees. Where a template may set the threads of a core at all, x86 has two.
func (t *template) cpus(machine *compute.MachineType, arm bool) int64 {
	width := int64(2)
	if arm || strings.HasPrefix(machine.Name, "t2d-") || strings.HasPrefix(machine.Name, "h3-") ||
		machine.Name == "ct6e-standard-8t" {
		width = 1
	}
	if t.threads == 0 && t.cores == 0 {
		return machine.GuestCpus
	}
	return cmp.Or(t.cores, max(1, machine.GuestCpus/width)) * cmp.Or(t.threads, width)
}

// node is a new node of this template.
func (t *template) node(zone string, machine *compute.MachineType) *cluster.Node {
	arch := "amd64"
	if t.arch == "arm64" || machine.Architecture == "ARM64" {
		arch = "arm64"
	}
	name, memory := t.name+"-template", machine.MemoryMb*mib
	spec := kit.NodeSpec{InstanceType: t.machineType, Region: regionOf(zone), Zone: zone, Arch: arch, OS: t.os}
	standard := spec.StandardLabels(name)
	standard["topology.gke.io/zone"] = zone
	n := &cluster.Node{
		Name: name, Taints: t.taints, GPUType: t.labels[gpuLabel],
		Labels: labels.Merge(labels.Merge(t.diskLabels(), t.labels), standard),
		Capacity: cluster.Resources{
			CPU: 1000 * t.cpus(machine, arch == "arm64"), Memory: max(0, memory-t.kernelMemory(memory, arch == "arm64")),
			Ephemeral: t.storage(arch == "arm64"), Pods: t.pods,
		},
	}
	t.addAccelerators(n, machine)
	for name, amount := range cluster.ResourcesOf(t.extended).All {
		n.Capacity = n.Capacity.With(name, amount)
	}
	reserved, a := cluster.ResourcesOf(t.reserved), n.Capacity
	a.CPU = max(0, a.CPU-reserved.CPU)
	a.Memory = max(0, a.Memory-reserved.Memory-t.memoryMargin.of(a.Memory))
	for _, s := range a.Scalars {
		if strings.HasPrefix(string(s.Name), corev1.ResourceHugePagesPrefix) {
			a.Memory = max(0, a.Memory-s.Value)
		}
	}
	a.Ephemeral = max(0, a.Ephemeral-reserved.Ephemeral-t.diskMargin.of(a.Ephemeral))
	n.Allocatable = a
	kit.AddKubeProxy(n)
	return n
}
