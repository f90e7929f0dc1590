package report

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Sample is the cluster at one moment. Demand is what all pods request, and capacity what ready nodes can give.
type Sample struct {
	Time           time.Time `json:"time"`
	DemandCPU      float64   `json:"demandCPU"`
	CapacityCPU    float64   `json:"capacityCPU"`
	DemandMemory   int64     `json:"demandMemory"`
	CapacityMemory int64     `json:"capacityMemory"`
	Nodes          int       `json:"nodes"`
	// Pending counts the pods that are unschedulable. In a series it is the peak before the next sample.
	Pending    int     `json:"pending"`
	HourlyCost float64 `json:"hourlyCost"`
}

// Measure takes a Sample, but for its cost, which a Snapshot does not hold.
func Measure(s *cluster.Snapshot, now time.Time) Sample {
	var demand, capacity cluster.Resources
	for _, n := range s.Nodes {
		demand = demand.Plus(n.Requested, 1)
		if n.Unready == "" {
			capacity = capacity.Plus(n.Allocatable, 1)
		}
	}
	waiting := 0
	for _, p := range s.Pending {
		demand = demand.Plus(p.Requests, 1)
		if p.Unschedulable && !p.Daemon {
			waiting++
		}
	}
	return Sample{
		Time: now, Nodes: len(s.Nodes), Pending: waiting,
		DemandCPU: float64(demand.CPU) / 1000, CapacityCPU: float64(capacity.CPU) / 1000,
		DemandMemory: demand.Memory, CapacityMemory: capacity.Memory,
	}
}

// Sample measures the cluster that a View is of.
func (v *View) Sample() Sample {
	s := Measure(v.Snapshot, v.Time)
	s.HourlyCost = CostOf(v.Plan).Now
	return s
}
