package plan

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Hourly prices for a machine that has none of its own: about those of the large clouds.
const (
	corePrice = 0.032
	gibPrice  = 0.004
	gpuPrice  = 0.7
)

// EstimatedCost prices an amount of resources, be it a machine's or a pod's.
func EstimatedCost(r cluster.Resources) float64 {
	return corePrice*float64(r.CPU)/1000 + gibPrice*float64(r.Memory)/(1<<30) + gpuPrice*gpusOf(r)
}

// PriceOf is the given price or, without one, an estimate from the node's size.
func PriceOf(given cluster.Price, n *cluster.Node) cluster.Price {
	if given.Hourly > 0 || given.Free || n == nil {
		return given
	}
	if n.Virtual() { // its pods are billed, and its capacity means nothing
		return cluster.Price{Free: true}
	}
	size := CapacityOf(n)
	hourly := EstimatedCost(size)
	if gpus := gpusOf(size); gpus > 0 {
		hourly += gpus * (gpuPriceOf(n) - gpuPrice)
	}
	return cluster.Price{Hourly: hourly, Estimated: true}
}

// gpuModels are rough hourly prices, which serve to put the models in order.
var gpuModels = map[string]float64{
	"t4": 0.35, "t4g": 0.35, "k80": 0.45, "l4": 0.56, "p4": 0.6, "a10": 0.9, "a10g": 0.9, "p100": 1.45, "l40": 1.6,
	"l40s": 1.6,
	"v100": 2.5, "a100": 2.9, "mi300x": 5, "h100": 9, "h200": 9.5, "b200": 13, "gb200": 14,
	"a30": 1, "a40": 1.2, "a6000": 1.2, "6000": 2.5, "a800": 2.9, "h20": 3, "mi325x": 6, "h800": 9, "gh200": 9,
	"mi355x": 10, "b300": 15, "gb300": 16,
}

// gpuPriceOf goes by the model that the node's labels name.
func gpuPriceOf(n *cluster.Node) float64 {
	name := strings.ToLower(n.GPUType + " " + n.Labels["nvidia.com/gpu.product"])
	for word := range strings.FieldsFuncSeq(name,
		func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if price, known := gpuModels[word]; known {
			return price
		}
	}
	return gpuPrice
}

// gpusOf counts whole GPUs, and each MIG partition as so many sevenths of one.
func gpusOf(r cluster.Resources) float64 {
	gpus := float64(r.GPUs())
	for _, s := range r.Scalars {
		if profile, ok := strings.CutPrefix(string(s.Name), "nvidia.com/mig-"); ok {
			sevenths, _, _ := strings.Cut(profile, "g.")
			n, _ := strconv.Atoi(sevenths) // an unknown profile counts for nothing
			gpus += float64(s.Value) * float64(min(max(n, 0), 7)) / 7
		}
	}
	return gpus
}

// CapacityOf is the node's capacity. Trimmed dumps often give only allocatable.
func CapacityOf(n *cluster.Node) cluster.Resources {
	if n.Capacity.CPU == 0 {
		return n.Allocatable
	}
	return n.Capacity
}

// PriceText words an hourly price for a message.
func PriceText(p cluster.Price) string {
	text := strconv.FormatFloat(p.Hourly, 'f', 4, 64)
	text = text[:len(text)-2] + strings.TrimRight(text[len(text)-2:], "0")
	if p.Estimated {
		return "about " + text
	}
	return text
}

// NodesAtPrice words a number of nodes and the price of each.
func NodesAtPrice(nodes int, p cluster.Price) string {
	if nodes == 1 {
		return fmt.Sprintf("1 node at %s an hour", PriceText(p))
	}
	return fmt.Sprintf("%d nodes at %s an hour each", nodes, PriceText(p))
}

// ShareOfNode is a pod's part of a node's price: the largest share that it requests of any resource.
func ShareOfNode(p *cluster.Pod, n *cluster.Node) float64 {
	requests, allocatable := &p.Requests, &n.Allocatable
	return min(1, max(
		Share(requests.CPU, allocatable.CPU),
		Share(requests.Memory, allocatable.Memory),
		Share(requests.GPUs(), allocatable.GPUs())))
}
