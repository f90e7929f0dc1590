package cluster

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// gpuLabels are the well-known labels for the type of a node's accelerators. They stay here because a dump is read
// with no provider. A new provider needs no entry: it has Fleet.GPULabel.
var gpuLabels = []string{
	"cluster-api/accelerator", "cloud.google.com/gke-accelerator", "hcloud/gpu-node",
	"k8s.amazonaws.com/accelerator", "kubernetes.azure.com/accelerator",
}

func gpuTypeOf(labels map[string]string) string {
	for _, key := range gpuLabels {
		if labels[key] != "" {
			return labels[key]
		}
	}
	return ""
}

// IsExtended reports whether a resource is one that a device plugin or an operator advertises.
func IsExtended(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }

var acceleratorName = regexp.MustCompile(
	`(?i)gpu|^nvidia\.com/mig-|habana|directx|neuron|ascend|accelerator|(^|[^a-z])v?(tpu|npu|xpu|ipu|mlu|dcu|gcu|fpga)([^a-z]|$)`)

// IsAccelerator reports whether an extended resource or a DRA driver is named as an accelerator, or as a share of one.
func IsAccelerator(name string) bool { return acceleratorName.MatchString(name) }

// IsWholeGPU reports whether a resource counts whole accelerators of a known make, not partitions or shares of memory.
func IsWholeGPU(name corev1.ResourceName) bool {
	switch name {
	case "nvidia.com/gpu", "amd.com/gpu", "gpu.intel.com/xe", "habana.ai/gaudi", "microsoft.com/directx",
		"google.com/tpu", "aws.amazon.com/neuron":
		return true
	}
	return false
}

// GPUs counts the whole accelerators of every known make.
func (r Resources) GPUs() (n int64) {
	for _, s := range r.Scalars {
		if IsWholeGPU(s.Name) {
			n += s.Value
		}
	}
	return n
}
