package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const (
	// heapWarmUp is how long the bounded caches take to fill: recent events, and the summary of durations. Until then a
	// sound heap rises by up to 7 KiB a round.
	heapWarmUp = 15 * time.Minute
	// The fewest rounds that can be judged. Goroutines need no warm-up, and are counted exactly.
	heapRounds, goroutineRounds = 40, 10
)

// leakLimit is how much a series may rise: in all, or for each round if that comes to more.
type leakLimit struct{ total, perRound float64 }

// In the shortest soak each limit is at most half of the leak that must be caught, which is 10 KiB or one goroutine
// a round. A longer soak finds smaller leaks.
var (
	heapLimit      = leakLimit{total: 200 << 10, perRound: 2 << 10}
	goroutineLimit = leakLimit{total: 4}
)

// judgeLeak returns the slope of a series with a sample for each round, and the most that it may be. A leak lifts every
// sample, and work under way only some, so it takes the least of each five rounds. The slope is the median of those
// between all pairs of these (Theil-Sen), which one that is still too high does not move.
func judgeLeak(samples []int, limit leakLimit) (slope, allowed float64) {
	const block = 5
	var lows, slopes []float64
	for end := block; end <= len(samples); end += block {
		low := float64(slices.Min(samples[end-block : end]))
		for i, earlier := range lows {
			slopes = append(slopes, (low-earlier)/float64(block*(len(lows)-i)))
		}
		lows = append(lows, low)
	}
	slices.Sort(slopes)
	return slopes[len(slopes)/2], max(limit.perRound, limit.total/float64(block*len(lows)))
}

func TestSoakJudgeTellsALeakFromWarmUpAndNoise(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name  string
		limit leakLimit
		// warmUp is what is left of it when the judged rounds begin.
		// Each sample is off by up to noise, and one in four, as in real runs, is higher by spike.
		warmUp, noise, spike, perRound int
		leaks                          bool
	}{
		{"a level heap", heapLimit, 100 << 10, 60 << 10, 1 << 20, 0, false},
		{"a heap whose bounded caches fill", heapLimit, 100 << 10, 60 << 10, 1 << 20, 1 << 10, false},
		{"10 KiB a round", heapLimit, 100 << 10, 60 << 10, 1 << 20, 10 << 10, true},
		{"level goroutines", goroutineLimit, 20, 1, 10, 0, false},
		{"a goroutine a round", goroutineLimit, 20, 1, 10, 1, true},
	} {
		for seed := range uint64(500) {
			random := rand.New(rand.NewPCG(seed, 0))
			samples := make([]int, heapRounds)
			for round := range samples {
				samples[round] = c.warmUp - c.warmUp>>(2*round) + c.perRound*round + random.IntN(2*c.noise+1)
				if random.IntN(4) == 0 {
					samples[round] += c.spike
				}
			}
			slope, allowed := judgeLeak(samples, c.limit)
			if (slope > allowed) != c.leaks {
				t.Fatalf("%s, seed %d: the slope is %.2f, and %.2f is allowed", c.name, seed, slope, allowed)
			}
		}
	}
}

// TestSoak judges goroutines. With BELLOWS_SOAK it judges the heap too, and plays for that long or as long as that takes.
func TestSoak(t *testing.T) {
	t.Parallel()
	length, err := time.ParseDuration(cmp.Or(os.Getenv("BELLOWS_SOAK"), "0s"))
	if err != nil {
		t.Fatalf("BELLOWS_SOAK: %v", err)
	}
	c := rig.New(t)
	cloud := grpctest.Start(t, grpctest.Options{Booted: c.MachineBooted, Deleted: c.MachineDeleted})
	err = cloud.Add(grpctest.Group{ID: "std", Min: 1, Max: 5, Template: rig.Node("", "4", "16Gi")}, 1)
	if err != nil {
		t.Fatal(err)
	}
	c.WaitNodes(1)
	home := c.Nodes()[0].Name
	c.Place(tolerant(rig.Pod("db", "3", "1Gi")), home)
	c.Create(statusWithAFullJournal())
	bellows := c.Autoscale(upstreamIdentity(t, c, rig.WorkloadRole()),
		"--cloud-provider=externalgrpc", "--cloud-config="+cloud.Config, "--profiling", "--web-address="+c.FreeAddress(),
		"--leader-elect", "--leader-elect-lease-duration=10m", "--leader-elect-renew-deadline=1m",
		"--scale-down-unneeded-time=250ms", "--scale-down-delay-after-add=0s",
		writePolicy(t, t.TempDir(), policyOf("RemovePodsViolatingNodeTaints")))

	var heaps, goroutines []int
	began := time.Now()
	for round := 1; round <= goroutineRounds || time.Since(began) < length || length > 0 && len(heaps) < heapRounds; round++ {
		churn(t, c, cloud, home, round)
		heap, running := footprint(t, bellows)
		t.Logf("round %d at %s: %d KiB of heap, %d goroutines", round, time.Since(began).Round(time.Second), heap>>10, running)
		goroutines = append(goroutines, running)
		if time.Since(began) > heapWarmUp {
			heaps = append(heaps, heap)
		}
	}
	wantLevel := func(what string, samples []int, limit leakLimit) {
		slope, allowed := judgeLeak(samples, limit)
		t.Logf("%s: %+.2f a round, and %.2f is allowed", what, slope, allowed)
		if slope > allowed {
			t.Errorf("%s leak", what)
		}
	}
	if length > 0 {
		wantLevel("bytes of heap", heaps, heapLimit)
	}
	wantLevel("goroutines", goroutines, goroutineLimit)
	same(t, "exit code", bellows.Stop(), 0)
}

// statusWithAFullJournal starts the journal at its bound. Filling it may outlast the warm-up, and would look like
// a leak. The entries are about as large as those that replace them.
func statusWithAFullJournal() *corev1.ConfigMap {
	journal := slices.Repeat(journal.Journal{{
		Time: time.Now().UTC().Truncate(time.Second), Action: report.Remove, Outcome: report.Done, Group: "std", Node: "std-0",
		Finding: cluster.Finding{Reason: "Underutilized", Message: "its pods request 2% of its cpu, and there is room elsewhere"},
	}}, 500)
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "cluster-autoscaler-status"},
		Data:       map[string]string{"journal": journal.Encode()},
	}
}

func tolerant(p *corev1.Pod) *corev1.Pod {
	p.Spec.Tolerations = []corev1.Toleration{{Key: "repair", Operator: corev1.TolerationOpExists}}
	return p
}

// churn adds two nodes, has a pod moved to one and drained off it, and removes both, while another pod is stuck. No name of a
// pod, workload, PodDisruptionBudget or added node is used twice. The move is always from the home node, since the
// metrics keep a series for each node that a pod was moved from for ten minutes.
func churn(t *testing.T, c *rig.Cluster, cloud *grpctest.Server, home string, round int) {
	t.Helper()
	size := func(n int) func() error {
		return func() error { return errors.Join(rig.Equal(cloud.Size("std"), n), rig.Equal(len(c.Nodes()), n)) }
	}
	big := tolerant(rig.Pod(fmt.Sprint("big-", round), "3", "1Gi"))
	small := rig.Pod(fmt.Sprint("small-", round), "100m", "100Mi")
	stuck := rig.Pod(fmt.Sprint("stuck-", round), "64", "1Gi")
	bigs := rig.ReplicaSet(big, 2)
	c.Create(bigs, stuck)
	c.WaitRunning(big.Name, 2)
	c.Eventually("the new nodes", size(3))

	smalls, budget := c.Place(small, home), c.Protect(small, 0)
	broken := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: home}}
	c.Update(broken, func() {
		broken.Spec.Taints = append(broken.Spec.Taints, corev1.Taint{Key: "repair", Effect: corev1.TaintEffectNoSchedule})
	})
	c.Eventually("the move", func() error {
		pods := c.Pods(small.Name)
		return rig.Equal(len(pods) == 1 && pods[0].Spec.NodeName != home, true)
	})
	c.WaitRunning(small.Name, 1)
	c.Update(broken, func() { broken.Spec.Taints = nil })

	c.Scale(bigs, 0)
	c.Eventually("the new nodes to go", size(1))
	c.WaitRunning(small.Name, 1)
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
