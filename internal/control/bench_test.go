//go:build unix

package control

import (
	"fmt"
	"syscall"
	"testing"
	"time"
)

// processorTime is what the process has used so far, which other work on the machine hardly changes.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkDrainsUnderPDBs removes every node that can go. Its loop-ms is processor time, without the fake
// cluster and the scale-down plans that are made beside the loop.
func BenchmarkDrainsUnderPDBs(b *testing.B) {
	for _, h := range []shrinking{
		{100, 50, 3, 15}, {100, 50, 30, 15}, {100, 50, 30, 150}, {1000, 50, 3, 15}, {1000, 500, 3, 150},
		{1000, 500, 30, 1500},
	} {
		name := fmt.Sprintf("nodes=%d,going=%d,pods=%d,pdbs=%d", h.nodes, h.going, h.nodes*h.podsPerNode, h.pdbs)
		b.Run(name, func(b *testing.B) {
			var loop time.Duration
			for b.Loop() {
				w := h.build(b)
				w.stopwatch = processorTime
				for w.groups[0].Target > 0 {
					if w.now.Sub(epoch) > 24*time.Hour {
						b.Fatalf("%d nodes are left", w.groups[0].Target)
					}
					w.run(time.Second)
					w.views = nil
				}
				loop += w.allSteps
			}
			b.ReportMetric(loop.Seconds()*1000/float64(b.N), "loop-ms")
		})
	}
}
