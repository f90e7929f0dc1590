package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// These cases turn on the moment between two of the controller's calls, which a scenario's clock cannot name.

func TestPodThatLandsJustBeforeTheTaintKeepsItsNode(t *testing.T) {
	r := begin(t, mustParse(t, `
version: 1
duration: 30m
watchLag: 10s
groups:
  - {name: workers, size: 1, cpu: 4, memory: 16Gi}
workloads:
  - {name: precious, replicas: 0, cpu: 1, safeToEvict: false, nodes: [workers-1]}
`), 1)
	var landed time.Duration
	r.around = func(c call, do func() error) error {
		if landed == 0 && strings.Contains(c.text, cluster.HardTaint) {
			landed = r.elapsed
			r.scale(r.workloads[0], 1)
			r.settle()
		}
		return do()
	}
	r.finish()
	if landed == 0 {
		t.Fatal("the node was never tainted")
	}
	if calls := r.seen("call (remove|evict)", 0, scenario.Never); calls != nil {
		t.Errorf("want no eviction or deletion, got %q", calls)
	}
	if r.seen("record .*default/precious-1", landed, landed+r.scenario.WatchLag-time.Second) == nil {
		t.Error("the pod was not found before the watch showed it")
	}
	if state := r.state(); matching(`node workers-1 keep \[\] NotSafeToEvict`, state) == nil {
		t.Errorf("want the node kept and untainted, got %q", state)
	}
}

func TestPodThatBeatsTheTaintToAnEmptyNodeHoldsUpNoOtherRemoval(t *testing.T) {
	r := begin(t, mustParse(t, `
version: 1
duration: 12m
groups:
  - {name: workers, size: 2, cpu: 4, memory: 16Gi}
workloads:
  - {name: web, replicas: 0, cpu: 3, nodes: [workers-1]}
  - {name: batch, cpu: 3, nodes: [workers-2]}
events:
  - {at: 1m, workload: batch, replicas: 0}
`), 1)
	r.around = func(c call, do func() error) error {
		if strings.Contains(c.text, cluster.HardTaint) {
			r.scale(r.workloads[0], 1)
			r.settle()
		}
		return do()
	}
	r.finish()
	if r.seen("record cancel-scale-down .* PodArrived", 0, scenario.Never) == nil {
		t.Error("the removal of workers-1 was not cancelled")
	}
	if r.seen("call remove workers-2", 0, scenario.Never) == nil {
		t.Error("workers-2 was not removed on time")
	}
}

const interruptedRemoval = `
version: 1
duration: 40m
flags: [--cordon-node-before-terminating]
groups:
  - {name: workers, size: 3, cpu: 4, memory: 16Gi}
workloads:
  - {name: logs, kind: DaemonSet, cpu: 50m}
  - {name: base, replicas: 2, cpu: 2500m, nodes: [workers-1, workers-2]}
  - {name: web, replicas: 2, cpu: 500m, nodes: [workers-3, workers-3]}
events:
  - {at: 0s, node: workers-2, cordon: true}
`

func TestKillAfterEachWriteStrandsNoNode(t *testing.T) {
	sc := mustParse(t, interruptedRemoval)
	whole := begin(t, sc, 1)
	whole.finish()
	writes := whole.seen("call", 0, scenario.Never)
	if len(matching("call (update workers-3 .*cordoned|evict default|remove workers-3)", writes)) < 4 {
		t.Fatalf("want a cordon, two evictions and a deletion, got %q", writes)
	}
	for n := range writes {
		t.Run(fmt.Sprint("write", n+1), func(t *testing.T) { killAfter(begin(t, sc, 1), n+1) })
	}
}

func killAfter(r *run, writes int) {
	const down, twoLoops = 5 * time.Second, 20 * time.Second
	r.around = func(c call, do func() error) error {
		err := do()
		if c.write && err == nil {
			writes--
			if writes == 0 {
				r.restart(down)
			}
		}
		return err
	}
	for writes > 0 {
		if !r.step(r.scenario.Duration) {
			r.t.Fatal("the controller was never killed")
		}
	}
	killed := r.elapsed
	r.until(killed + down + twoLoops)
	if n, err := r.getNode("workers-3"); err == nil && r.machines[n.Name].state != cluster.Deleting {
		closed := strings.Contains(marks(n), cluster.HardTaint) || n.Spec.Unschedulable
		if closed && r.seen("call (evict|remove)", killed+down, scenario.Never) == nil {
			r.t.Errorf("two loops after the restart workers-3 is %s, and its removal has not gone on", marks(n))
		}
	}
	r.finish()
	state := r.state()
	for _, want := range []string{
		"group workers target 2 nodes 2", `node workers-1 keep \[\]`, `node workers-2 keep \[cordoned\]`, "totals pending 0 evictions 2",
	} {
		if matching(want, state) == nil {
			r.t.Errorf("want %q in %q", want, state)
		}
	}
	if calls := r.seen("call (resize|update workers-2)", 0, scenario.Never); calls != nil {
		r.t.Errorf("want nothing bought and the administrator's cordon left alone, got %q", calls)
	}
}
