// Package instancetype knows what EC2's instance types have, what they cost, and what of them EKS leaves to pods.
//
// The way in is [Lookup], which reads a dated table. A type that is newer than the table is decoded from EC2's own
// [Description]. hack/awstypes renews the table.
package instancetype

import (
	_ "embed"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Type is one row of the table.
type Type struct {
	Name, Arch      string // Arch is as Go names it
	CPUs, MemoryMiB int64
	// Interfaces are those of the default network card, and Addresses the IPv4 addresses of each.
	Interfaces, Addresses int64
	// Volumes is how many EBS volumes are sure to be left for pods, or zero if that is unknown.
	Volumes int64
	// Accelerator is the extended resource of which it has so many Accelerators, or "-".
	Accelerator  string
	Accelerators int64
	// Hourly is the on-demand price of Linux in us-east-1, or zero.
	Hourly float64
}

//go:embed types.txt
var table string

var types = sync.OnceValue(func() map[string]Type {
	all := map[string]Type{}
	for line := range strings.Lines(table) {
		var t Type
		_, err := fmt.Sscan(line, &t.Name, &t.Arch, &t.CPUs, &t.MemoryMiB, &t.Interfaces, &t.Addresses, &t.Volumes,
			&t.Accelerator, &t.Accelerators, &t.Hourly)
		if err == nil && t.Name != "#" {
			all[t.Name] = t
		}
	}
	return all
})

// Lookup reports false for a type that the table lacks.
func Lookup(name string) (Type, bool) {
	t, ok := types()[name]
	return t, ok
}

// All yields the table's types, in no order.
func All() iter.Seq[Type] { return maps.Values(types()) }

// Row is the type's line in the table.
func (t Type) Row() string {
	return fmt.Sprintln(t.Name, t.Arch, t.CPUs, t.MemoryMiB, t.Interfaces, t.Addresses, t.Volumes,
		t.Accelerator, t.Accelerators, t.Hourly)
}

// Pods is the limit under the VPC CNI without prefix delegation: one for each secondary address, and two that use the
// host's network.
func (t Type) Pods() int64 { return t.Interfaces*(t.Addresses-1) + 2 }

// ManagedPods is the limit in a managed node group that has one of EKS's own images.
func (t Type) ManagedPods() int64 {
	if t.CPUs < 30 {
		return min(t.Pods(), 110)
	}
	return min(t.Pods(), 250)
}

// Reserved is what nodeadm keeps from pods for the kubelet and the runtime.
func (t Type) Reserved() (milliCPU, memoryMiB int64) {
	tenths := int64(0) // of a thousandth of a core
	for core := range t.CPUs {
		tenths += []int64{600, 100, 50, 50, 25}[min(core, 4)]
	}
	return tenths / 10, 255 + 11*t.Pods()
}

// Description is an item of EC2's DescribeInstanceTypes, as XML from the API or as JSON from the aws command.
type Description struct {
	InstanceType  string `xml:"instanceType"`
	ProcessorInfo struct {
		SupportedArchitectures []string `xml:"supportedArchitectures>item"`
	} `xml:"processorInfo"`
	VCpuInfo struct {
		DefaultVCpus int64 `xml:"defaultVCpus"`
	} `xml:"vCpuInfo"`
	MemoryInfo struct {
		SizeInMiB int64 `xml:"sizeInMiB"`
	} `xml:"memoryInfo"`
	NetworkInfo struct {
		DefaultNetworkCardIndex   int   `xml:"defaultNetworkCardIndex"`
		Ipv4AddressesPerInterface int64 `xml:"ipv4AddressesPerInterface"`
		NetworkCards              []struct {
			NetworkCardIndex         int   `xml:"networkCardIndex"`
			MaximumNetworkInterfaces int64 `xml:"maximumNetworkInterfaces"`
		} `xml:"networkCards>item"`
	} `xml:"networkInfo"`
	EbsInfo struct {
		MaximumEbsAttachments int64  `xml:"maximumEbsAttachments"`
		AttachmentLimitType   string `xml:"attachmentLimitType"`
	} `xml:"ebsInfo"`
	GpuInfo struct {
		Gpus []device `xml:"gpus>item"`
	} `xml:"gpuInfo"`
	NeuronInfo struct {
		NeuronDevices []device `xml:"neuronDevices>item"`
	} `xml:"neuronInfo"`
}

type device struct {
	Manufacturer    string `xml:"manufacturer"`
	Count           int64  `xml:"count"`
	LogicalGpuCount int64  `xml:"logicalGpuCount"` // one for a part of a GPU, whose Count is zero
}

// Type has no price.
func (d *Description) Type() Type {
	t := Type{
		Name: d.InstanceType, Arch: "amd64", CPUs: d.VCpuInfo.DefaultVCpus, MemoryMiB: d.MemoryInfo.SizeInMiB,
		Addresses: d.NetworkInfo.Ipv4AddressesPerInterface, Accelerator: "-",
	}
	if slices.Contains(d.ProcessorInfo.SupportedArchitectures, "arm64") {
		t.Arch = "arm64"
	}
	for _, card := range d.NetworkInfo.NetworkCards {
		if card.NetworkCardIndex == d.NetworkInfo.DefaultNetworkCardIndex {
			t.Interfaces = card.MaximumNetworkInterfaces
		}
	}
	taken := int64(1) // by the root volume, and where the limit is shared, by each interface after the first
	if d.EbsInfo.AttachmentLimitType == "shared" {
		taken = t.Interfaces
	}
	t.Volumes = max(0, d.EbsInfo.MaximumEbsAttachments-taken)
	resources := map[string]string{"NVIDIA": "nvidia.com/gpu", "AMD": "amd.com/gpu", "Habana": "habana.ai/gaudi"}
	for _, gpu := range d.GpuInfo.Gpus {
		if name := resources[gpu.Manufacturer]; name != "" {
			t.Accelerator = name
			t.Accelerators += max(gpu.Count, gpu.LogicalGpuCount)
		}
	}
	for _, neuron := range d.NeuronInfo.NeuronDevices {
		t.Accelerator = "aws.amazon.com/neuron"
		t.Accelerators += neuron.Count
	}
	return t
}
