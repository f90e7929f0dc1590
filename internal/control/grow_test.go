package control

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/debounce"
)

func TestFirstDecisionWaitsForTheLists(t *testing.T) {
	w := newWorld(t)
	w.pod("web-1", "", "3")
	w.restart()
	w.observe(cluster.Unreadable{Kind: cluster.Services, Access: cluster.Loading})
	w.run(loadTime - time.Second)
	w.want(writes)
	w.run(2 * time.Second)
	w.want(writes, "resize cheap 0 1")

	w = newWorld(t)
	w.pod("web-1", "", "3")
	w.restart()
	w.observe(cluster.Unreadable{Kind: cluster.Nodes, Access: cluster.Forbidden})
	w.run(time.Hour)
	w.want(writes)
}

func TestOnePodGetsAScaleUpAtOnce(t *testing.T) {
	w := newWorld(t)
	w.run(time.Second)
	w.pod("web-1", "", "3")
	w.run(debounce.LeastQuiet)
	w.want(writes, "resize cheap 0 1")
	w.run(time.Minute)
	w.want(writes, "resize cheap 0 1")
	w.wantRecords(1, "scale-up done")
}

func TestABurstIsOneScaleUp(t *testing.T) {
	w := newWorld(t)
	w.run(time.Second)
	for i := range 20 {
		w.pod(fmt.Sprint("web-", i), "", "3")
		w.run(time.Duration(i+1) * 20 * time.Millisecond)
	}
	w.run(time.Second)
	w.want(writes, "resize cheap 0 20")
}

func TestEndlessDemandIsStillServed(t *testing.T) {
	w := newWorld(t)
	w.run(time.Second)
	for i := range 130 {
		w.pod(fmt.Sprint("web-", i), "", "10m")
		w.run(40 * time.Millisecond)
	}
	w.want("resize", "resize cheap 0 2")
}

func TestGrowthWaitsWhileTheSchedulerBinds(t *testing.T) {
	const pods, pace = 130, 100 * time.Millisecond
	w := newFleet(t)
	for i := range pods {
		w.pod(fmt.Sprint("web-", i), "", "10m")
	}
	w.run(5 * time.Second)
	start := w.now
	var decisions []time.Duration
	for i := range pods + 10 {
		if i < pods {
			w.pod(fmt.Sprint("web-", i), "base", "10m")
		}
		before := w.c.scaleUp.at
		w.run(pace)
		if w.c.scaleUp.at != before {
			decisions = append(decisions, w.c.scaleUp.at.Sub(start))
		}
	}
	if want := []time.Duration{debounce.LongestBinding, (pods-1)*pace + debounce.BindingQuiet}; !slices.Equal(decisions, want) {
		t.Errorf("decided after %v, want %v", decisions, want)
	}
}

func TestAFleetReadBeforeTheWriteDoesNotUndoIt(t *testing.T) {
	w := newWorld(t)
	w.run(time.Second)
	w.slow = taking("fleet", 5*time.Second)
	w.fleetChanged()
	w.pod("web-1", "", "3")
	w.run(7 * time.Second)
	w.pod("web-2", "", "500m") // has growth decided again, with only the old read in
	w.run(time.Minute)
	w.want(writes, "resize cheap 0 1")
}

func TestAGroupTakesOneWriteAtATime(t *testing.T) {
	w := newWorld(t)
	w.slow = taking("resize", 5*time.Second)
	w.pod("web-1", "", "3")
	w.run(time.Second)
	w.pod("web-2", "", "3")
	w.run(4 * time.Second)
	w.want(writes, "resize cheap 0 1")
	if target := w.views[len(w.views)-1].Snapshot.Group("cheap").Target; target != 1 {
		t.Errorf("the planner saw a target of %d during the write", target)
	}
	w.run(100 * time.Millisecond)
	w.want(writes, "resize cheap 0 1", "resize cheap 1 2")
}

func TestScaleUpFailures(t *testing.T) {
	soldOut := &cluster.Failure{Kind: cluster.StockOut, Message: "sold out"}
	for name, tc := range map[string]struct {
		stage func(*world)
		want  []string
	}{
		"a refusal falls back at once": {
			func(w *world) { w.hook = failing("resize cheap", -1, soldOut) },
			[]string{"resize cheap 0 3", "resize dear 0 3"},
		},
		"a partial delivery counts": {
			func(w *world) {
				w.after = on("resize cheap", 1, func() error {
					w.groups[0].Target, w.groups[0].Instances = 1, w.groups[0].Instances[:1]
					return soldOut
				})
			},
			[]string{"resize cheap 0 3", "resize dear 0 2"},
		},
		"a conflict causes no back-off": {
			func(w *world) { w.hook = failing("resize", 1, &cluster.Failure{Kind: cluster.Retry}) },
			[]string{"resize cheap 0 3", "resize cheap 0 3"},
		},
		"a lost reply buys nothing more": {
			func(w *world) { w.after = failing("resize", 1, errors.New("timeout")) },
			[]string{"resize cheap 0 3"},
		},
		"a lost request is made again": {
			func(w *world) { w.hook = failing("resize", 1, errors.New("timeout")) },
			[]string{"resize cheap 0 3", "resize cheap 0 3"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			tc.stage(w)
			for i := range 3 {
				w.pod(fmt.Sprint("web-", i), "", "3")
			}
			w.run(200 * time.Millisecond)
			w.want(writes, tc.want...)
			w.run(time.Minute)
			w.want(writes, tc.want...)
		})
	}
}

func TestThrottledScaleUpsArePaced(t *testing.T) {
	w := newWorld(t)
	w.hook = failing("resize", -1, &cluster.Failure{Kind: cluster.Retry, Message: "slow down"})
	w.pod("web-1", "", "3")
	w.run(time.Minute)
	if n := len(w.called("resize")); n < 5 || n > 15 {
		t.Errorf("%d tries in a minute", n)
	}
	w.wantRecords(1, "scale-up")
}

func failMachine(w *world, id string) {
	i := w.instance(id)
	i.State = cluster.Failed
	i.Failure = &cluster.Failure{Kind: cluster.StockOut, Message: "sold out"}
	w.fleetChanged()
}

func TestAFailedMachineIsReplacedAtOnceAndRolledBackWithPacedRetries(t *testing.T) {
	w := newWorld(t)
	w.pod("web-1", "", "3")
	w.run(300 * time.Millisecond)
	w.hook = failing("remove", 3, &cluster.Failure{Kind: cluster.Other, Message: "no"})
	failMachine(w, "cheap-0")
	w.run(10 * time.Millisecond)
	w.want(writes, "resize cheap 0 1", "resize dear 0 1", "remove cheap-0")
	w.run(2 * time.Second)
	w.want("remove", "remove cheap-0", "remove cheap-0")
	w.run(10 * time.Second)
	w.wantRecords(1, "roll-back failed")
	w.wantRecords(1, "roll-back done")
}

func TestGrowthGoesOnInAPause(t *testing.T) {
	w := newWorld(t)
	w.pause()
	w.pod("web-1", "", "3")
	w.run(time.Second)
	w.want(writes, "resize cheap 0 1")
}

func TestDryRunWritesNothingAndSaysEachThingOnce(t *testing.T) {
	w := newFleet(t, "n1", "n2")
	w.opts.DryRun, w.opts.SoftTaints = true, 10
	w.editNode("n2", taintedByUpstream)
	w.groups[1].Template.Labels["size"] = "dear"
	w.pod("web-1", "", "3", func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"size": "dear"} })
	for i := range 5 {
		w.pod(fmt.Sprint("db-", i), "base", "1")
		w.run(20 * time.Second)
	}
	w.want(writes)
	w.wantRecords(1, "scale-up dry-run")
	w.wantRecords(1, "remove dry-run n1")
}

func TestAnIdleClusterIsLeftAlone(t *testing.T) {
	w := newFleet(t, "n1")
	w.pod("web-1", "n1", "3")
	w.run(2 * time.Minute)
	views, calls := len(w.views), len(w.calls)
	for i := range 100 {
		w.pod("web-1", "n1", "3", func(p *corev1.Pod) {
			p.CreationTimestamp.Time = epoch
			p.Status.Message = fmt.Sprint(i)
		})
		w.run(time.Second)
	}
	if views == 0 || len(w.views) != views || len(w.calls) != calls {
		t.Errorf("views went from %d to %d, and calls from %d to %d", views, len(w.views), calls, len(w.calls))
	}
	for i := range 100 {
		w.pod(fmt.Sprint("db-", i), "base", "10m")
		w.run(300 * time.Millisecond)
	}
	if made := len(w.views) - views; made < 3 || made > 8 {
		t.Errorf("%d views in three scans", made)
	}
}

func TestFleetReadsAreLimited(t *testing.T) {
	w := newWorld(t)
	for range 100 {
		w.run(10 * time.Millisecond)
		w.fleetChanged()
	}
	if n := len(w.called("fleet")); n != 11 {
		t.Errorf("%d reads in a second", n)
	}
}

func BenchmarkStatusChurn(b *testing.B) {
	w := newFleet(b, "n1")
	w.pod("web-1", "n1", "3")
	w.run(time.Minute)
	events := []Event{Observed{cluster.Put{Object: w.pods["web-1"]}}}
	for b.Loop() {
		w.c.Step(w.now, events)
	}
}

func TestOnlyAnAcceptedScaleUpProvesThatAMachineIsOurs(t *testing.T) {
	for name, c := range map[string]struct {
		reply error
		want  []string
	}{
		"accepted": {nil, []string{"remove cheap-0"}},
		"unclear":  {errors.New("timeout"), nil}, // the request may have been lost, and the machine be another cluster's
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.anonymous = true
			w.restart()
			w.after = failing("resize", 1, c.reply)
			w.pod("web-1", "", "3")
			w.run(time.Second)
			failMachine(w, "cheap-0")
			w.run(time.Second)
			w.want("remove", c.want...)
		})
	}
}
