package e2e

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const (
	// soakWarmUp is how long the journal and most else that is bounded take to reach their bounds. The heap of a shorter
	// soak says nothing.
	soakWarmUp = 15 * time.Minute
	// The heap's slack is about a KiB for each round that lies between the samples of an hour's soak. Most of it goes to
	// the summary of durations, which is bounded but fills slowly.
	heapSlack, goroutineSlack = 192 << 10, 4
)

// TestSoak churns for as long as BELLOWS_SOAK says. Unset, it plays three rounds, which is enough to count goroutines.
func TestSoak(t *testing.T) {
	t.Parallel()
	length, err := time.ParseDuration(cmp.Or(os.Getenv("BELLOWS_SOAK"), "0s"))
	if err != nil {
		t.Fatalf("BELLOWS_SOAK: %v", err)
	}
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Min: 1, Max: 5, Replicas: 1})
	c.Place(rig.Pod("db", "3", "1Gi"), group.Nodes()...)
	bellows := autoscale(t, c, api, slices.Concat(electing, []string{"--leader-elect-retry-period=2s", "--profiling", "--scan-interval=1s",
		"--web-address=" + c.FreeAddress(), writePolicy(t, t.TempDir(), policyOf("RemovePodsViolatingNodeTaints"))})...)

	var heaps, goroutines []int
	for round, began := 1, time.Now(); round <= 3 || time.Since(began) < length; round++ {
		churn(t, c, group, round)
		heap, running := footprint(t, bellows)
		t.Logf("round %d at %s: %d KiB of heap, %d goroutines", round, time.Since(began).Round(time.Second), heap>>10, running)
		if goroutines = append(goroutines, running); time.Since(began) > soakWarmUp {
			heaps = append(heaps, heap)
		}
	}
	flat(t, "goroutines", goroutines, goroutineSlack)
	if length >= 2*soakWarmUp {
		flat(t, "bytes of heap", heaps, heapSlack)
	}
	same(t, "exit code", bellows.Stop(), 0)
}

// churn buys two nodes, has a pod moved off one and drained off the other, and gives both up, while another pod is
// stuck. No name of a pod, workload, budget or node is used twice.
func churn(t *testing.T, c *rig.Cluster, group *rig.MachineGroup, round int) {
	t.Helper()
	big, small, stuck := rig.Pod(fmt.Sprint("big-", round), "3", "1Gi"), rig.Pod(fmt.Sprint("small-", round), "100m", "100Mi"), rig.Pod(fmt.Sprint("stuck-", round), "64", "1Gi")
	big.Spec.Tolerations = []corev1.Toleration{{Key: "repair", Operator: corev1.TolerationOpExists}}
	before, bigs := group.Nodes(), rig.ReplicaSet(big, 2)
	c.Create(bigs, stuck)
	c.WaitRunning(big.Name, 2)
	c.Eventually("the new nodes", settled(c, group, 3))

	bought := slices.DeleteFunc(group.Nodes(), func(name string) bool { return slices.Contains(before, name) })
	smalls, budget := c.Place(small, bought...), c.Protect(small, 1)
	broken := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: bought[0]}}
	c.Update(broken, func() {
		broken.Spec.Taints = append(broken.Spec.Taints, corev1.Taint{Key: "repair", Effect: corev1.TaintEffectNoSchedule})
	})
	c.Eventually("the move", func() error { return rig.Equal(strings.Contains(placement(c, small.Name), broken.Name), false) })
	c.WaitRunning(small.Name, 2)
	c.Update(broken, func() { broken.Spec.Taints = nil })

	c.Scale(bigs, 0)
	c.Eventually("the new nodes to go", settled(c, group, 1))
	c.WaitRunning(small.Name, 2)
	c.Scale(smalls, 0)
	c.WaitRunning(small.Name, 0)
	c.Delete(bigs, smalls, budget, stuck)
}

// footprint returns the live heap and the goroutines. It takes the least of a few looks, since work under way adds
// to both, and since a sync.Pool outlives one collection.
func footprint(t *testing.T, p *rig.Process) (heap, goroutines int) {
	t.Helper()
	read := func(path, name string) int {
		text, err := pageOf(t, "http://"+p.Address+path)
		match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(text)
		if err != nil || match == nil {
			t.Fatalf("%s has no %s: %v", path, name, err)
		}
		value, err := strconv.Atoi(match[1])
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	var heaps, counts []int
	for range 3 {
		heaps = append(heaps, read("/debug/pprof/heap?gc=1&debug=1", "# HeapAlloc ="))
		counts = append(counts, read("/metrics", "go_goroutines"))
		time.Sleep(100 * time.Millisecond)
	}
	return slices.Min(heaps), slices.Min(counts)
}

// flat compares the lower quartiles of the first and the last third of the samples. A leak lifts every sample, whereas
// buffers in flight lift up to half of them.
func flat(t *testing.T, what string, samples []int, slack int) {
	t.Helper()
	third := len(samples) / 3
	low := func(some []int) int { return slices.Sorted(slices.Values(some))[third/4] }
	early, late := low(samples[:third]), low(samples[len(samples)-third:])
	if t.Logf("%s: %d early and %d late", what, early, late); late > early+slack {
		t.Errorf("%s grew by %d, want at most %d", what, late-early, slack)
	}
}
