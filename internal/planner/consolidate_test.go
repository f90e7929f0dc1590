package planner_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// scatteredWorld has a few groups, and a few pods that run wherever chance has put them.
func scatteredWorld(t *testing.T, seed uint64, args ...string) (*world, []toyMachine, []toyPod) {
	t.Helper()
	w, rng := newWorld(t, args...), rand.New(rand.NewPCG(seed, 0))
	machines := make([]toyMachine, 2+rng.IntN(4))
	for i := range machines {
		cores, gibPerCore := 2<<rng.IntN(4), 2<<rng.IntN(3)
		if i == 0 { // takes any pod
			cores = max(cores, 4)
			gibPerCore = 8
		}
		gib := cores * gibPerCore
		price := (0.032*float64(cores) + 0.004*float64(gib)) * (0.7 + 0.6*rng.Float64())
		machines[i] = toyMachine{1000 * cores, 1024 * gib, price}
	}
	pods := make([]toyPod, 4+rng.IntN(8))
	rooms := make([][]toyMachine, len(machines))
	for i := range pods {
		milliCPU := []int{250, 500, 1000, 1500, 2000, 3000}[rng.IntN(6)]
		pods[i] = toyPod{milliCPU: milliCPU, mib: milliCPU << rng.IntN(4)}
		for {
			g := rng.IntN(len(machines))
			n, room := rng.IntN(len(rooms[g])+1), machines[g]
			if n < len(rooms[g]) {
				room = rooms[g][n]
			}
			room.milliCPU, room.mib = room.milliCPU-milliCPU, room.mib-pods[i].mib
			if room.milliCPU < 0 || room.mib < 0 {
				continue
			}
			if n == len(rooms[g]) {
				rooms[g] = append(rooms[g], room)
			}
			rooms[g][n] = room
			w.app(fmt.Sprint("app", i), fmt.Sprint(milliCPU, "m"), fmt.Sprint(pods[i].mib, "Mi"),
				on(fmt.Sprintf("g%d-%d", g, n+1)))
			break
		}
	}
	for i, m := range machines {
		g := w.group(fmt.Sprint("g", i), fmt.Sprint(m.milliCPU, "m"), fmt.Sprint(m.mib, "Mi"), len(rooms[i]))
		g.Price.Hourly = m.price
	}
	return w, machines, pods
}

func finalCost(t testing.TB, p *plan.Plan) float64 {
	t.Helper()
	cost := costOf(t, p)
	for _, v := range p.Nodes {
		if !v.Remove {
			cost += v.Price.Hourly
		}
	}
	return cost
}

func TestSmallConsolidationsAreNearTheCheapestPossible(t *testing.T) {
	const cases = 200
	var mean, worst float64
	for seed := range uint64(cases) {
		w, machines, pods := scatteredWorld(t, seed, "--consolidate", "--consolidate-min-saving=0")
		ratio := finalCost(t, w.plan()) / cheapestPacking(machines, pods)
		if ratio < 1-1e-9 {
			t.Errorf("seed %d: the fleet costs %.3f times the least that can hold its pods", seed, ratio)
		}
		mean += ratio / cases
		worst = max(worst, ratio)
	}
	t.Logf("fleets cost %.3f times the cheapest packing, and at worst %.3f times", mean, worst)
	if mean > 1.05 {
		t.Error("want at most 1.05")
	}
}

func TestTheSavingIsTheDifferenceBetweenTheTwoPlans(t *testing.T) {
	for seed := range uint64(200) {
		var costs, savings [2]float64
		for i, flag := range []string{"--consolidate=false", "--consolidate"} {
			w, _, _ := scatteredWorld(t, seed, flag)
			in := w.input()
			in.Eventually = true
			p := planner.Default().Make(in)
			costs[i] = finalCost(t, p)
			savings[i] = planner.Default().Weigh(in, p).Hourly
		}
		if want := costs[0] - costs[1]; math.Abs(savings[0]-want) > 1e-6 || math.Abs(savings[1]-want) > 1e-6 {
			t.Errorf("seed %d: the plans cost %.3f, and the savings are %.3f", seed, costs, savings)
		}
	}
}

func TestAGroupsMaximumPromisesNoFurtherRound(t *testing.T) {
	w := newWorld(t, "--consolidate")
	w.group("dear", "4", "16Gi", 3).Price.Hourly = 1
	cheap := w.group("cheap", "4", "16Gi", 0)
	cheap.Price.Hourly, cheap.Max = 0.5, 2
	w.app("web", "3", "1Gi", on("dear-1", "dear-2", "dear-3"))
	p := w.plan()
	wantScaleUps(t, p, nodesAdded{"cheap": 2})
	if p.Partial {
		t.Error("the plan is said to be only a first part")
	}
}

func TestOneNodeIsReplacedByNodesOfTwoGroups(t *testing.T) {
	safe := func(n *corev1.Node) { n.Labels["tier"] = "safe" }
	for name, c := range map[string]struct {
		selector  map[string]string
		mostCheap int
	}{"a pod needs the dearer group": {map[string]string{"tier": "safe"}, 100}, "the cheap group is small": {nil, 3}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "--consolidate")
			w.group("large", "16", "64Gi", 1, safe).Price.Hourly = 1.6
			w.group("small", "4", "16Gi", 0, safe).Price.Hourly = 0.4
			cheap := w.group("cheap", "4", "16Gi", 0)
			cheap.Price.Hourly, cheap.Max = 0.1, c.mostCheap
			w.app("web", "4", "1Gi", on("large-1", "large-1", "large-1"))
			w.app("db", "4", "2Gi", on("large-1"), func(p *corev1.Pod) { p.Spec.NodeSelector = c.selector })
			wantScaleUps(t, w.plan(), nodesAdded{"cheap": 3, "small": 1})
		})
	}
}

func TestAGroupIsBackedOffThoughItsUnusedNodeWasNeverSeenLeaving(t *testing.T) {
	w := newWorld(t)
	g := w.group("cheap", "4", "16Gi", 1)
	node, objects := w.register("cheap-1"), w.objects
	g.Instances[0].Created = w.now
	w.memory.ScaledUp(plan.ScaleUp{For: plan.ForReplacement, Group: g.ID, To: 1}, w.now)
	w.objects = nil
	w.decide(time.Second)
	w.objects, node.CreationTimestamp.Time = objects, w.now
	w.decide(time.Minute)
	if until := w.memory.ForFleet(g.ID).Until; !until.IsZero() {
		t.Fatalf("it is backed off until %s while its node is there", until)
	}
	w.objects, g.Instances, g.Target = nil, nil, 0
	w.decide(time.Minute)
	if !w.memory.ForFleet(g.ID).Until.After(w.now) {
		t.Error("it is not backed off")
	}
}

// The held node is the dearer, and there is room for the pods of only one.
func TestANodeThatWaitsForItsJobTakesNoRoomFromOneThatCanGoNow(t *testing.T) {
	w := newWorld(t, "--consolidate")
	w.bare("host")
	w.group("held", "4", "16Gi", 1).Price.Hourly = 2
	w.group("free", "4", "16Gi", 1).Price.Hourly = 1.9
	w.app("job", "3", "1Gi", on("held-1"), neverRestarted, startedAt(w.now.Add(-3*time.Hour)))
	w.app("web", "3", "1Gi", on("free-1"))
	if got := removed(w.plan()); !slices.Equal(got, []string{"free-1"}) {
		t.Errorf("removes %v", got)
	}
}

func TestAPlanHasTheNodesOfConsolidationBesideThoseForMoves(t *testing.T) {
	var costs, savings [2]float64
	for i, flag := range []string{"--consolidate=false", "--consolidate"} {
		w := newWorld(t, flag)
		w.bare("old", taintedWith("old"))
		w.group("dear", "4", "16Gi", 1).Price.Hourly = 1
		w.group("cheap", "4", "16Gi", 0).Price.Hourly = 0.25
		w.app("web", "3", "1Gi", on("old"))
		w.app("api", "3", "1Gi", on("dear-1"))
		in := w.under(policyOf(policy.NodeTaints{}))
		p := planner.Default().Make(in)
		wantScaleUps(t, p, nodesAdded{"cheap": 1 + i})
		costs[i], savings[i] = finalCost(t, p), planner.Default().Weigh(in, p).Hourly
	}
	if want := costs[0] - costs[1]; math.Abs(savings[0]-want) > 1e-6 || math.Abs(savings[1]-want) > 1e-6 {
		t.Errorf("the plans cost %.3f, and the savings are %.3f", costs, savings)
	}
}
