package planner_test

import (
	"fmt"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// 3,000 pods that all differ, and that none of 200 groups can take.
func BenchmarkStuckPodsAndManyGroups(b *testing.B) {
	w := newWorld(b)
	for i := range 200 {
		w.group(fmt.Sprint("g", i), fmt.Sprint(4+i%8), "16Gi", 1)
	}
	for i := range 3000 {
		w.app(fmt.Sprint("app", i), fmt.Sprint(20_000+i, "m"), "1Gi", pending(1))
	}
	in := w.input()
	for b.Loop() {
		if v := planner.Default().ScaleUp(in).Pods[0]; v.Outcome != plan.Stuck {
			b.Fatalf("%s: %+v", v.Pod.Key, v.Finding)
		}
	}
}
