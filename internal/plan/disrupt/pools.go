package disrupt

import (
	"math"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

type deviceID struct{ driver, pool, name string }

// devicesInUse returns the DRA devices that are allocated.
func devicesInUse(s *cluster.Snapshot) sets.Set[deviceID] {
	used := sets.New[deviceID]()
	for _, claim := range s.Devices.Claims {
		if claim.Status.Allocation == nil {
			continue
		}
		for _, r := range claim.Status.Allocation.Devices.Results {
			if r.AdminAccess == nil || !*r.AdminAccess {
				used.Insert(deviceID{r.Driver, r.Pool, r.Device})
			}
		}
	}
	return used
}

// devicePool is the latest generation of one pool of a node's own devices.
type devicePool struct {
	driver, name string
	generation   int64
	slices       []*resourcev1.ResourceSlice
}

func poolsOf(n *cluster.Node) (pools []devicePool) {
	for _, s := range n.Slices {
		of := devicePool{s.Spec.Driver, s.Spec.Pool.Name, s.Spec.Pool.Generation, []*resourcev1.ResourceSlice{s}}
		i := slices.IndexFunc(pools, func(p devicePool) bool { return p.driver == of.driver && p.name == of.name })
		switch {
		case i < 0:
			pools = append(pools, of)
		case of.generation > pools[i].generation:
			pools[i] = of
		case of.generation == pools[i].generation:
			pools[i].slices = append(pools[i].slices, s)
		}
	}
	return pools
}

// measure gives the pool's use and size in thousandths of a piece of hardware. A partitionable GPU is published as every
// way to divide it, so the piece is its counter set, which is as full as its fullest counter.
func (p devicePool) measure(allocated sets.Set[deviceID]) (used, size int64) {
	const piece = 1000
	type counter struct{ set, name string }
	consumed := map[counter]float64{}
	for _, s := range p.slices {
		for i := range s.Spec.Devices {
			d := &s.Spec.Devices[i]
			whole := len(d.ConsumesCounters) == 0
			if whole {
				size += piece
			}
			if !allocated.Has(deviceID{p.driver, p.name, d.Name}) {
				continue
			}
			if whole {
				used += piece
			}
			for _, from := range d.ConsumesCounters {
				for name, c := range from.Counters {
					consumed[counter{from.CounterSet, name}] += c.Value.AsApproximateFloat64()
				}
			}
		}
	}
	for _, s := range p.slices {
		for _, set := range s.Spec.SharedCounters {
			full := 0.0
			for name, c := range set.Counters {
				if total := c.Value.AsApproximateFloat64(); total > 0 {
					full = max(full, consumed[counter{set.Name, name}]/total)
				}
			}
			used += int64(math.Round(piece * min(full, 1)))
			size += piece
		}
	}
	return used, size
}
