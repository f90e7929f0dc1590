package e2e

import (
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// player is an autoscaler and its flags.
type player struct {
	name, program string
	args          []string
	// definitions is set for Karpenter, and is the folder of its CustomResourceDefinitions.
	definitions string
}

// BenchmarkBesideClusterAutoscaler plays the same rounds with Bellows and with each peer that is given, one after the
// other and each on a control plane of its own. cluster-autoscaler plays twice: with its default policy, and tuned for
// speed and packing.
func BenchmarkBesideClusterAutoscaler(b *testing.B) {
	if os.Getenv("BELLOWS_COMPARE") == "" {
		b.Skip("it takes hours; make compare runs it") //nolint:forbidigo // a benchmark, which CI does not run
	}
	run := []string{"run", "--web-address="}
	bellows := player{name: "bellows-default", program: rig.Binary(b), args: run}
	consolidating := player{name: "bellows-consolidate", program: bellows.program, args: append(run, "--consolidate")}
	var plain, tuned, karpenter player
	if path := os.Getenv("BELLOWS_PEER"); path != "" {
		// Its default of 5 requests a second would decide every round.
		unthrottled := []string{"--kube-client-qps=1000", "--kube-client-burst=2000"}
		plain = player{name: "ca-default", program: path, args: unthrottled}
		tuned = player{name: "ca-tuned", program: path, args: slices.Concat(unthrottled, []string{
			"--scan-interval=1s", "--salvo-scale-up", "--balance-similar-node-groups", "--max-drain-parallelism=10",
			"--scale-down-utilization-threshold=0.95", "--scale-down-delay-after-failure=10s",
		})}
	}
	if path := os.Getenv("BELLOWS_KARPENTER"); path != "" {
		requireOnlyLoopback(b)
		karpenter = player{name: "karpenter", program: path, definitions: os.Getenv("BELLOWS_KARPENTER_CRDS")}
	}
	const s = time.Second
	all := []player{bellows, consolidating, plain, tuned, karpenter}
	growers := []player{bellows, plain, tuned, karpenter}
	for _, c := range []struct {
		name    string
		play    func(*testing.B, player)
		players []player
	}{
		{"slow-tides", tides{pace{25 * s, 15 * s, 15 * s}, 1200 * s, 1, unevenShapes}.round, all},
		{"fast-tides", tides{pace{5 * s, 3 * s, 3 * s}, 240 * s, 2, evenShapes}.round, all},
		{"burst", pace{20 * s, 0, s}.burstRound, growers},
		{"staggered", pace{10 * s, 10 * s, 8 * s}.burstRound, growers},
		// The default threshold would keep most of the fleet.
		{"shrink", shrinkRound, []player{consolidating, tuned, karpenter}},
	} {
		for _, p := range c.players {
			if p.program != "" {
				b.Run(c.name+"/"+p.name, func(b *testing.B) { c.play(b, p) })
			}
		}
	}
}

// burstRound creates some 600 pods of 40 applications at once, with a small node in each zone to start from.
func (c pace) burstRound(b *testing.B, p player) {
	shapes := slices.Clone(evenShapes)
	shapes[0].nodes = 1
	r := newRound(b, p, c, shapes...)
	r.start(0)
	time.Sleep(15 * time.Second) // for its caches
	r.draw(40, 30)
	began := time.Now()
	r.deploy()
	var mostly, placed time.Duration
	var booting float64 // machine-seconds
	// Machines that are added after the last pod is bound count too.
	r.sample(func(span time.Duration) bool {
		booting += float64(len(r.fleet())-r.usableNodes()) * span.Seconds()
		bound, wanted, now := r.bound(), r.wanted(), time.Since(began)
		if mostly == 0 && 100*bound >= 95*wanted {
			mostly = now
		}
		if placed == 0 && bound == wanted {
			placed = now
		}
		return placed > 0 && now > placed+10*time.Second && r.usableNodes() == len(r.fleet())
	})
	b.ReportMetric(r.cost()/r.floor(), "cost/floor")
	b.ReportMetric(mostly.Seconds(), "95%-bound-s")
	b.ReportMetric(placed.Seconds(), "all-bound-s")
	b.ReportMetric(booting/float64(len(r.fleet())-len(zones)), "boot-s")
	r.finish()
}

// shrinkRound starts from 42 large nodes that are far from full, with every application under a PDB.
func shrinkRound(b *testing.B, p player) {
	const calm = 45 * time.Second // how long nothing may change before the fleet counts as settled
	r := newRound(b, p, pace{5 * time.Second, 0, time.Second},
		shape{cores: 4, gib: 16}, shape{cores: 16, gib: 32}, shape{cores: 16, gib: 64, nodes: 14})
	r.draw(30, 16)
	r.deploy()
	r.protect()
	r.awaitBound()
	r.start(10 * time.Second)
	began, changed := time.Now(), time.Now()
	was, refused, first, dearest := r.members(), sets.New[string](), r.cost(), 0.0
	r.sample(func(time.Duration) bool {
		if now := r.members(); !now.Equal(was) {
			was, changed = now, time.Now()
		}
		for _, p := range r.workload() {
			if slices.ContainsFunc(p.Status.Conditions, unschedulable) {
				refused.Insert(p.Name)
			}
		}
		dearest = max(dearest, r.cost())
		return time.Since(changed) > calm
	})
	b.ReportMetric(r.cost()/r.floor(), "cost/floor")
	b.ReportMetric(dearest/first, "dearest/first")
	b.ReportMetric(changed.Sub(began).Seconds(), "settled-s")
	b.ReportMetric(float64(r.evictions())/float64(r.wanted()), "evictions/pod")
	b.ReportMetric(float64(refused.Len()), "unschedulable")
	r.finish()
}

func unschedulable(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }
