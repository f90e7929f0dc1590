package planner_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/capacity"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

// A scale-up decision among 5,000 nodes, with one pending pod and 500 buffers and 500 requests of four pods each. Half of
// the buffers follow a workload, and the requests alternate between the classes. All are tried in this one decision.
// In "short", a tenth of the requests need new nodes, and another tenth fit no node at all.
func BenchmarkBuffersAndRequests(b *testing.B) {
	for _, c := range []struct {
		name  string
		each  int
		short bool
	}{{"none", 0, false}, {"fitting", 500, false}, {"short", 500, true}} {
		b.Run(c.name, func(b *testing.B) {
			w, store := newWorld(b, strings.Fields(requestsOn+" "+buffersOn)...), ct.Large{Nodes: 5000}.Store()
			w.app("new", "14", "1Gi", pending(1))
			for i := range c.each {
				name, cpu := fmt.Sprint("job-", i), fmt.Sprint(500+i%20*100, "m")
				if c.short && i%10 == 0 {
					cpu = "14"
				} else if c.short && i%10 == 2 {
					cpu = "20"
				}
				w.template(name, cpu)
				r := w.ask(name, []string{capacity.AtomicScaleUp, capacity.CheckCapacity}[i%2], podSet(name, 4))
				r.Status.Conditions = []metav1.Condition{{Type: "Accepted", Status: metav1.ConditionTrue}}
				name = fmt.Sprint("spare-", i)
				if i%2 == 0 {
					w.template(name, fmt.Sprint(500+i%20*100, "m"))
					w.buffer(name, "replicas: 4, podTemplateRef: {name: "+name+"}")
				} else {
					w.buffer(name, fmt.Sprintf("percentage: 20, scalableRef: {apiGroup: apps, kind: ReplicaSet, name: app-%d}", i)).
						Namespace = fmt.Sprint("team-", i%100)
				}
			}
			for _, o := range w.objects {
				store.Apply(cluster.Put{Object: o})
			}
			in := state.Input{Snapshot: store.Snapshot(), Memory: &w.memory, Options: w.options, Now: w.now, WritesStatus: true}
			var made plan.ScaleUpPlan
			for b.Loop() {
				made = planner.Default().ScaleUp(in)
			}
			states := map[plan.DemandState]int{}
			for _, v := range made.Demands {
				states[v.State]++
			}
			if len(made.Statuses) != 2*c.each || states[plan.DemandIdle] > 0 {
				b.Fatalf("%d statuses, and the verdicts %v", len(made.Statuses), states)
			}
			b.ReportMetric(float64(states[plan.DemandMet]), "met")
			b.ReportMetric(float64(states[plan.DemandShort]), "short")
		})
	}
}
