// Package vmsize knows what Azure's VM sizes have, what they cost, and what of them AKS leaves to pods.
//
// The way in is [Lookup], which reads a dated table. [Of] decodes a size from Azure's own listing, and hack/azuresizes
// renews the table.
package vmsize

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	corev1 "k8s.io/api/core/v1"
)

// Size is one row of the table.
type Size struct {
	Name, Arch      string // Arch is as Go names it
	CPUs, MemoryMiB int64
	Accelerators    int64
	Disks           int64   // how many data disks it takes, or zero if that is unknown
	Hourly          float64 // on-demand Linux in eastus, or zero
}

//go:embed sizes.txt
var table string

var sizes = sync.OnceValue(func() map[string]Size {
	all := map[string]Size{}
	for line := range strings.Lines(table) {
		var s Size
		if _, err := fmt.Sscan(line, &s.Name, &s.Arch, &s.CPUs, &s.MemoryMiB, &s.Accelerators, &s.Disks, &s.Hourly); err == nil {
			all[strings.ToLower(s.Name)] = s
		}
	}
	return all
})

// Lookup takes a name in any letter case, and reports false for a size that the table lacks.
func Lookup(name string) (Size, bool) {
	name = strings.ToLower(name)
	s := cmp.Or(sizes()[name], sizes()[strings.TrimSuffix(name, "_promo")])
	return s, s.Name != ""
}

// Row is the size's line in the table.
func (s Size) Row() string {
	return fmt.Sprintln(s.Name, s.Arch, s.CPUs, s.MemoryMiB, s.Accelerators, s.Disks, s.Hourly)
}

// constrained matches a size such as Standard_E8-2s_v5, which has 2 of its parent's 8 vCPUs.
var constrained = regexp.MustCompile(`^Standard_[A-Z]+\d+-(\d+)`)

// Of reports false for an item of the listing that is no VM size. It has no price.
func Of(sku *armcompute.ResourceSKU) (Size, bool) {
	if sku == nil || sku.Name == nil || sku.ResourceType == nil || *sku.ResourceType != "virtualMachines" {
		return Size{}, false
	}
	has := map[string]string{}
	if m := constrained.FindStringSubmatch(*sku.Name); m != nil {
		has["vCPUsAvailable"] = m[1]
	}
	for _, c := range sku.Capabilities {
		if c != nil && c.Name != nil && c.Value != nil {
			has[*c.Name] = *c.Value
		}
	}
	number := func(name string, unit float64) int64 {
		if n, err := strconv.ParseFloat(has[name], 64); err == nil && n > 0 && n < 1e6 {
			return int64(n * unit)
		}
		return 0
	}
	s := Size{
		Name: *sku.Name, Arch: "amd64", CPUs: cmp.Or(number("vCPUsAvailable", 1), number("vCPUs", 1)),
		MemoryMiB: number("MemoryGB", 1024), Accelerators: number("GPUs", 1), Disks: number("MaxDataDiskCount", 1),
	}
	if strings.EqualFold(has["CpuArchitectureType"], "Arm64") {
		s.Arch = "arm64"
	}
	return s, s.CPUs > 0 && s.MemoryMiB > 0
}

// Nvidia is the resource of most sizes with GPUs.
const Nvidia corev1.ResourceName = "nvidia.com/gpu"

var amd = regexp.MustCompile(`(?i)^Standard_NV\d+as_v4$|_(V620|V710|MI\d+X)_`)

// Accelerator is the resource of which the size has so many Accelerators.
func (s Size) Accelerator() corev1.ResourceName {
	switch {
	case amd.MatchString(s.Name):
		return "amd.com/gpu"
	case strings.HasPrefix(strings.ToLower(s.Name), "standard_np"):
		return "xilinx.com/fpga-xilinx_u250_gen3x16_xdma_shell_2_1-0"
	}
	return Nvidia
}

// Reserved is what AKS has kept from pods since Kubernetes 1.29, on a node with this limit of pods.
func (s Size) Reserved(pods int64, windows bool) (milliCPU, memoryMiB int64) {
	milliCPU = []int64{0, 60, 100, 120, 140}[min(s.CPUs, 4)] + 10*max(0, s.CPUs-4)
	memoryMiB = min(20*pods+50, s.MemoryMiB/4)
	if windows {
		memoryMiB += 2048
	}
	return milliCPU, memoryMiB
}
