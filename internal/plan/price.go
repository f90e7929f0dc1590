package plan

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Hourly prices for a machine that has none of its own: about those of the large clouds.
const (
	corePrice = 0.032
	gibPrice  = 0.004
	gpuPrice  = 0.7
)

// worth prices an amount of resources, be it a machine's or a pod's.
func worth(r cluster.Resources) float64 {
	return corePrice*float64(r.CPU)/1000 + gibPrice*float64(r.Memory)/(1<<30) + gpuPrice*float64(r.GPUs())
}

// PriceOf is the given price or, without one, an estimate from the node's size.
func PriceOf(given cluster.Price, n *cluster.Node) cluster.Price {
	if given.Hourly > 0 || given.Free || n == nil {
		return given
	}
	return cluster.Price{Hourly: worth(capacityOf(n)), Estimated: true}
}

// capacityOf is the node's capacity. Trimmed dumps often give only allocatable.
func capacityOf(n *cluster.Node) cluster.Resources {
	if n.Capacity.CPU == 0 {
		return n.Allocatable
	}
	return n.Capacity
}

func (n *node) price() cluster.Price {
	if n.group == nil {
		return PriceOf(cluster.Price{}, n.Node)
	}
	return PriceOf(n.group.Price, n.Node)
}

func priceText(p cluster.Price) string {
	text := strconv.FormatFloat(p.Hourly, 'f', 4, 64)
	text = text[:len(text)-2] + strings.TrimRight(text[len(text)-2:], "0")
	if p.Estimated {
		return "about " + text
	}
	return text
}

func priced(nodes int, p cluster.Price) string {
	if nodes == 1 {
		return fmt.Sprintf("1 node at %s an hour", priceText(p))
	}
	return fmt.Sprintf("%d nodes at %s an hour each", nodes, priceText(p))
}
