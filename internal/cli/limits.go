package cli

import (
	"fmt"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// maxMachines bounds the machines that the groups ask for, which docs/reference/dumps.md states. The planner makes room
// for each one that is on its way, so a single number in a file would otherwise take any amount of memory.
const maxMachines = 100_000

// checkSizes refuses groups that together ask for more machines than any cluster has, and names the largest.
func checkSizes(fleet *cluster.Fleet) error {
	total, largest, name := 0, 0, ""
	for _, g := range fleet.Groups {
		size := max(g.Target, g.Min)
		if g.Atomic { // it grows to its maximum in one step
			size = max(size, g.Max)
		}
		total += min(size, maxMachines+1) // which cannot overflow
		if size > largest {
			largest, name = size, g.ID
		}
	}
	if total > maxMachines {
		return fmt.Errorf("%s asks for %d machines by its replicas or its size limits, "+
			"and the limit for all node groups is %d",
			name, largest, maxMachines)
	}
	return nil
}
