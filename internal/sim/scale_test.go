package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// crowded is 500 full nodes in 30 groups, and 3,000 pending pods of 30 Deployments, a third of them one to a node.
func crowded() string {
	var groups, workloads strings.Builder
	for i := range 30 {
		size, cpu := 16, 4<<(i%3)
		if i < 20 {
			size++
		}
		fmt.Fprintf(&groups, "  - {name: g%02d, size: %d, max: 60, cpu: %d, memory: %dGi}\n", i, size, cpu, 4*cpu)
		fmt.Fprintf(&workloads, "  - {name: full%02d, replicas: %d, cpu: %d, spec: {priority: 1}, nodeSelector: {node.kubernetes.io/instance-type: g%02d}}\n",
			i, size, cpu, i)
		fmt.Fprintf(&workloads, "  - {name: web%02d, replicas: 100, cpu: %dm, memory: %dMi, onePerNode: %t}\n",
			i, 250*(1+i%4), 512*(1+i%5), i%3 == 0)
	}
	return "version: 1\nduration: 5m\ngroups:\n" + groups.String() + "workloads:\n" + workloads.String()
}

func TestOneDecisionCoversThousandsOfPods(t *testing.T) {
	r := begin(t, mustParse(t, crowded()), 1)
	if nodes, pending := len(r.machines), r.waiting(); nodes != 500 || pending != 3000 {
		t.Fatalf("the scenario opens with %d nodes and %d pending pods", nodes, pending)
	}
	r.until(45 * time.Second) // several loops later, and before the first new node
	covered, decisions := 0, r.summarize().Decisions
	for _, d := range decisions {
		if d.Action != report.ScaleUp || d.Outcome != report.Done {
			continue
		}
		covered += len(d.Pods)
		if d.Time.Sub(decisions[0].Time) > 100*time.Millisecond || d.Time.Sub(Epoch) > 10*time.Second {
			t.Errorf("at %s a further decision added %d to %s for %d pods", d.Time.Sub(Epoch), d.To-d.From, d.Group, len(d.Pods))
		}
	}
	if result := r.finish(); covered != 3000 || result.Totals.Pending != 0 {
		t.Errorf("scale-ups covered %d pods and %d are still pending, want 3000 and 0", covered, result.Totals.Pending)
	}
}

func BenchmarkDay(b *testing.B) {
	sc, err := scenario.Day()
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		begin(b, sc, 1).finish()
	}
}
