package gce

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// The labels and figures of this file are those of GKE's own autoscaler.
const (
	gpuResource corev1.ResourceName = "nvidia.com/gpu"
	tpuResource corev1.ResourceName = "google.com/tpu"

	gpuLabel       = "cloud.google.com/gke-accelerator"
	partitionLabel = "cloud.google.com/gke-gpu-partition-size"
	clientsLabel   = "cloud.google.com/gke-max-shared-clients-per-gpu"
	gpuDRALabel    = "cloud.google.com/gke-nvidia-gpu-dra-driver"
	// upstreamGPUDRALabel is cluster-autoscaler's spelling of gpuDRALabel.
	upstreamGPUDRALabel = "cloud.google.com/gke-gpu-dra-driver"

	tpuLabel      = "cloud.google.com/gke-tpu-accelerator"
	topologyLabel = "cloud.google.com/gke-tpu-topology"
	tpuDRALabel   = "cloud.google.com/gke-tpu-dra-driver"
)

// gpus are the physical GPUs of a machine, which are all of one model.
type gpus struct {
	model string
	count int64
}

func (g *gpus) add(acceleratorType string, count int64) {
	if model := lastSegment(acceleratorType); strings.HasPrefix(model, "nvidia-") {
		g.model = model
		g.count += count
	}
}

// gpusOf is the template's GPUs or, if it lists none, those that come with the machine type.
func (t *template) gpusOf(machine *compute.MachineType) gpus {
	var builtIn gpus
	for _, a := range machine.Accelerators {
		builtIn.add(a.GuestAcceleratorType, a.GuestAcceleratorCount)
	}
	return cmp.Or(t.gpus, builtIn)
}

// gpuModels has each model's memory in GiB and, where known, what NVIDIA's DRA driver calls it.
var gpuModels = map[string]struct {
	memory                int64
	product, architecture string
}{
	"nvidia-tesla-k80":      {11, "Tesla K80", "Kepler"},
	"nvidia-tesla-p4":       {8, "Tesla P4", "Pascal"},
	"nvidia-tesla-p100":     {15, "Tesla P100", "Pascal"},
	"nvidia-tesla-v100":     {15, "Tesla V100", "Volta"},
	"nvidia-tesla-t4":       {15, "Tesla T4", "Turing"},
	"nvidia-tesla-a100":     {38, "A100 40GB", "Ampere"},
	"nvidia-a100-80gb":      {75, "A100 80GB", "Ampere"},
	"nvidia-l4":             {23, "L4", "Ada Lovelace"},
	"nvidia-h100-80gb":      {75, "H100 80GB", "Hopper"},
	"nvidia-h100-mega-80gb": {memory: 75},
	"nvidia-rtx-pro-6000":   {memory: 89},
	"nvidia-h200-141gb":     {memory: 131},
	"nvidia-b200":           {memory: 167},
	"nvidia-gb200":          {memory: 173},
}

// partitionsByProfile has the multi-instance profiles that fit a GPU fewer times than its seven compute slices allow.
// A profile's name means the same on every model that GKE offers it for.
var partitionsByProfile = map[string]int64{
	"1g.20gb": 4, "1g.35gb": 4, "1g.45gb": 4, "1g.47gb": 4,
	"1g.24gb": 4, "1g.24gb.gfx": 4, "1g.24gb-me": 4, "1g.24gb.me": 1, "1g.24gb.me.all": 1,
	"2g.48gb": 2, "2g.48gb.gfx": 2, "2g.48gb-me": 2, "2g.48gb.me.all": 1,
}

var profileName = regexp.MustCompile(`^([1-7])g\.[0-9]+gb`)

// readGPUSharing works out how many nvidia.com/gpu one GPU is advertised as: one for each client, under time-sharing
// or MPS, of each of its partitions.
func (e *kubeEnv) readGPUSharing() {
	partitions := int64(1)
	profile := e.labels[partitionLabel]
	if m := profileName.FindStringSubmatch(profile); m != nil {
		partitions = cmp.Or(partitionsByProfile[profile], 7/int64(m[1][0]-'0'))
	} else if profile != "" {
		e.ignore(partitionLabel, profile)
	}
	e.gpuShares = partitions * max(1, e.count(clientsLabel, e.labels[clientsLabel]))
}

var tpuMachine = regexp.MustCompile(`^(?:ct|tpu)[0-9][a-z]*-[a-z]+-([0-9]{1,2})t(?:-|$)`)

// tpuChips reads a machine's chips from the name of its type, such as ct5lp-hightpu-4t.
func tpuChips(machineType string) int64 {
	m := tpuMachine.FindStringSubmatch(machineType)
	if m == nil {
		return 0
	}
	chips, _ := strconv.ParseInt(m[1], 10, 64) // the pattern has checked it
	return chips
}

// tpuGenerations has the values of tpuLabel that the DRA driver spells otherwise.
var tpuGenerations = map[string]string{
	"tpu-v3-device": "v3", "tpu-v3-slice": "v3", "tpu-v4-podslice": "v4", "tpu-v4-lite-device": "v4lite",
	"tpu-v5-lite-device": "v5lite", "tpu-v5-lite-podslice": "v5litepod", "tpu-v5p-slice": "v5p", "tpu-v6e-slice": "v6e",
}

// addAccelerators gives a node its GPUs and TPUs: as devices where a DRA driver is on, else as extended resources.
func (t *template) addAccelerators(n *cluster.Node, machine *compute.MachineType) {
	switch g := t.gpusOf(machine); {
	case g.count == 0:
	case t.labels[gpuDRALabel] == "true" || t.labels[upstreamGPUDRALabel] == "true":
		n.Slices = append(n.Slices, gpuDevices(n.Name, g))
	default:
		n.Capacity = n.Capacity.With(gpuResource, g.count*t.gpuShares)
	}
	switch chips := tpuChips(t.machineType); {
	case chips == 0:
	case t.labels[tpuDRALabel] == "true":
		kind := t.labels[tpuLabel]
		n.Slices = append(n.Slices, tpuDevices(n.Name, cmp.Or(tpuGenerations[kind], kind), chips))
	default:
		n.Capacity = n.Capacity.With(tpuResource, chips)
	}
}

type attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute

func gpuDevices(node string, g gpus) *resourcev1.ResourceSlice {
	slice := cluster.GPUSlice(node, "gpu.nvidia.com", int(g.count))
	model := gpuModels[g.model]
	for i := range slice.Spec.Devices {
		d := &slice.Spec.Devices[i]
		index := resourcev1.DeviceAttribute{IntValue: new(int64(i))}
		d.Attributes["index"], d.Attributes["minor"] = index, index
		d.Attributes["brand"] = resourcev1.DeviceAttribute{StringValue: new("Nvidia")}
		if model.product != "" {
			d.Attributes["productName"] = resourcev1.DeviceAttribute{StringValue: &model.product}
			d.Attributes["architecture"] = resourcev1.DeviceAttribute{StringValue: &model.architecture}
		}
		if model.memory > 0 {
			memory := resource.NewQuantity(model.memory*gib, resource.BinarySI)
			d.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: *memory}}
		}
	}
	return slice
}

func tpuDevices(node, generation string, chips int64) *resourcev1.ResourceSlice {
	slice := cluster.GPUSlice(node, "tpu.google.com", 0)
	for i := range chips {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{
			Name:       "tpu-" + strconv.FormatInt(i, 10),
			Attributes: attributes{"index": {IntValue: new(i)}, "tpuGen": {StringValue: &generation}},
		})
	}
	return slice
}
