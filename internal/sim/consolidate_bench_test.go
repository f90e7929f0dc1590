package sim

import (
	"fmt"
	"strings"
	"testing"
)

// mixedFleet has nodes of 8, 16 and 32 cores in three zones, 60% full of small pods. Half of those are spread over the
// zones or keep one to a node.
func mixedFleet(nodesPerGroup int) string {
	var s strings.Builder
	s.WriteString("version: 1\nduration: 1h\nflags: [--consolidate]\ngroups:\n")
	for i := range 9 {
		cores := 8 << (i / 3)
		fmt.Fprintf(&s, "  - {name: g%d, size: %d, max: 500, cpu: %d, memory: %dGi, price: %g, "+
			"labels: {topology.kubernetes.io/zone: z%d}}\n", i, nodesPerGroup, cores, 4*cores, 0.05*float64(cores), i%3)
	}
	s.WriteString("workloads:\n")
	for i, left := 0, nodesPerGroup*3*(8+16+32)*600; left > 0; i++ {
		milli, replicas := []int{50, 100, 100, 200, 250, 500, 500}[i%7], []int{3, 3, 6, 12, 18}[i%5]
		fmt.Fprintf(&s, "  - {name: app%d, replicas: %d, cpu: %dm, memory: %dMi%s}\n",
			i, replicas, milli, 3*milli, []string{"", "", ", spread: zone", ", onePerNode: true"}[i%4])
		left -= milli * replicas
	}
	return s.String()
}

func BenchmarkConsolidateAMixedFleet(b *testing.B) {
	for b.Loop() {
		totals := begin(b, mustParse(b, mixedFleet(7)), 1).finish().Totals
		b.ReportMetric(totals.Cost, "cost")
		b.ReportMetric(float64(totals.Evictions), "evictions")
		b.ReportMetric(float64(totals.Waited), "waited")
	}
}
