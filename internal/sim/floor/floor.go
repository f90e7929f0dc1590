// Package floor gives the cost that no packing beats, against which tests and benchmarks measure a fleet.
package floor

import "math"

// Machine is a machine type's price, and the room that it has for workloads.
type Machine struct{ Price, MilliCPU, MiB float64 }

// Cost is the price of the cheapest fractional fleet that holds so much CPU and memory. With two resources, that fleet
// has one type or two.
func Cost(types []Machine, milliCPU, mib float64) float64 {
	least := math.Inf(1)
	for _, a := range types {
		least = min(least, a.Price*max(milliCPU/a.MilliCPU, mib/a.MiB))
		for _, b := range types {
			det := a.MilliCPU*b.MiB - b.MilliCPU*a.MiB
			x, y := (milliCPU*b.MiB-b.MilliCPU*mib)/det, (a.MilliCPU*mib-milliCPU*a.MiB)/det
			if det != 0 && x >= 0 && y >= 0 {
				least = min(least, x*a.Price+y*b.Price)
			}
		}
	}
	return least
}
