package planner_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// The tests' time is noon UTC on Monday 2 March 2026.

const atNight = "--disrupt-only-during=Mon-Fri 22:00-06:00 Europe/Berlin"

func set(g *cluster.Group, key, value string) {
	g.Settings, _ = kit.ReadSettings(g.ID, map[string]string{key: value})
}

// pairWith is a busy node std-1, and std-2 with shop/web-1, which would fit on it.
func pairWith(t *testing.T, args ...string) (*scene, *cluster.Group) {
	s := &scene{world: newWorld(t, args...)}
	return s, s.pair()
}

func TestADrainWaitsForItsWindowWhileItsTimerRuns(t *testing.T) {
	s, _ := pairWith(t, atNight)
	s.decide(0)
	p := s.decide(time.Hour)
	wantFinding(t, verdictOn(t, p, "std-2").Finding, plan.ReasonOutsideWindow, "Mon 2 Mar 22:00 CET")
	if opens := s.now.Add(8 * time.Hour); !p.NextScaleDown.Equal(opens) {
		t.Errorf("the next plan is at %v, want %v", p.NextScaleDown, opens)
	}
	wantFinding(t, verdictOn(t, s.decide(8*time.Hour), "std-2").Finding, plan.ReasonUnderutilized)
}

func TestGrowthAndEmptyNodesIgnoreWindows(t *testing.T) {
	w := newWorld(t, atNight)
	w.group("idle", "1", "4Gi", 1)
	w.group("std", "4", "16Gi", 0)
	w.app("web", "3", "1Gi", pending(1))
	p := w.plan()
	wantScaleUps(t, p, nodesAdded{"std": 1})
	wantFinding(t, verdictOn(t, p, "idle-1").Finding, plan.ReasonEmpty)
}

func TestAGroupsWindowsTakeThePlaceOfTheFlags(t *testing.T) {
	for _, c := range []struct {
		flag, key, value string
		want             cluster.Reason
		mentions         string
	}{
		{atNight, kit.OnlyDuringKey, "Mon", plan.ReasonUnderutilized, ""},
		{atNight, kit.OnlyDuringKey, "none", plan.ReasonUnderutilized, ""},
		{"--never-disrupt-during=Mon", kit.OnlyDuringKey, "Mon-Tue", plan.ReasonOutsideWindow, "Tue 3 Mar 00:00 UTC"},
		{"--never-disrupt-during=Mon", kit.OnlyDuringKey, "Mon", plan.ReasonOutsideWindow, "none ever opens"},
		{"--v=0", kit.NeverDuringKey, "11:00-13:00", plan.ReasonOutsideWindow, "the settings of std"},
		{"--v=0", kit.NeverDuringKey, "at noon", plan.ReasonOutsideWindow, `"at" is not a day`},
	} {
		s, g := pairWith(t, c.flag)
		set(g, c.key, c.value)
		wantFinding(t, verdictOn(t, s.plan(), "std-2").Finding, c.want, c.mentions)
	}
}

func TestNoDrainBeginsJustBeforeItsWindowCloses(t *testing.T) {
	s, _ := pairWith(t, "--disrupt-only-during=11:00-12:01")
	wantFinding(t, verdictOn(t, s.plan(), "std-2").Finding, plan.ReasonOutsideWindow, "too little is left")
	s, _ = pairWith(t, "--disrupt-only-during=12:00-12:01")
	wantFinding(t, verdictOn(t, s.plan(), "std-2").Finding, plan.ReasonUnderutilized)
}

func TestADrainDoesNotOutlastItsWindow(t *testing.T) {
	s, _ := pairWith(t, "--disrupt-only-during=11:00-12:01")
	s.memory.Removals = map[string]*state.Removal{"std-2": {Phase: state.Draining, Committed: true}}
	pods := s.input().Snapshot.Node("std-2").Pods
	if why := planner.Default().Recheck(s.input(), "std-2", pods).Blocked; why != nil {
		t.Errorf("it stops a minute early: %v", why)
	}
	s.now = s.now.Add(55 * time.Second)
	if why := planner.Default().Recheck(s.input(), "std-2", pods).Blocked; why == nil {
		t.Error("it goes on, though an eviction could arrive late")
	}
	if why := planner.Default().Recheck(s.input(), "std-2", nil).Blocked; why != nil {
		t.Errorf("the node is kept though it is empty: %v", why)
	}
}

func TestAPolicysMovesWaitForTheWindow(t *testing.T) {
	s := &scene{world: newWorld(t)}
	s.tainted("")
	wantFinding(t, s.findings()[web], moves)
	set(s.groups[0], kit.OnlyDuringKey, "Sun")
	wantFinding(t, s.findings()[web], plan.ReasonOutsideWindow, "Sun 8 Mar 00:00 UTC")
}

// dearAndSpot is two busy on-demand nodes, and an empty group of cheaper spot ones.
func dearAndSpot(t *testing.T, args ...string) (w *world, dear *cluster.Group) {
	w = newWorld(t, args...)
	dear = w.group("dear", "4", "16Gi", 2)
	dear.Price.Hourly = 1
	spot := w.group("spot", "4", "16Gi", 0)
	spot.Price.Hourly, spot.Spot = 0.3, true
	return w, dear
}

func TestNoNodeIsAddedThatWouldMissTheWindow(t *testing.T) {
	for closes, want := range map[string]nodesAdded{"12:03": {}, "13:00": {"spot": 2}} {
		w, _ := dearAndSpot(t, "--consolidate", "--disrupt-only-during=11:00-"+closes)
		w.app("web", "3", "1Gi", on("dear-1", "dear-2"))
		wantScaleUps(t, w.plan(), want)
	}
}

func TestAGroupSaysWhetherItIsConsolidated(t *testing.T) {
	for _, c := range []struct {
		flag, setting, cpu string
		want               nodesAdded
	}{
		{"false", "true", "3", nodesAdded{"spot": 2}},
		{"true", "false", "3", nodesAdded{}},
		{"true", "false", "1", nodesAdded{}}, // nor is it replaced for being under the threshold
	} {
		w, dear := dearAndSpot(t, "--consolidate="+c.flag)
		set(dear, kit.ConsolidateKey, c.setting)
		w.group("other", "4", "16Gi", 1).Price.Hourly = 2
		set(w.groups[2], kit.ConsolidateKey, map[string]string{"true": "false"}[c.flag])
		w.app("web", c.cpu, "1Gi", on("dear-1", "dear-2"))
		w.app("db", "3500m", "1Gi", on("other-1"), func(p *corev1.Pod) { p.Spec.RestartPolicy = "Never" })
		p := w.plan()
		wantScaleUps(t, p, c.want)
		wantFinding(t, verdictOn(t, p, "other-1").Finding, plan.ReasonBusy)
	}
}

func TestConsolidationKeepsLoneReplicasAndBellowsOffSpot(t *testing.T) {
	bellows := func(p *corev1.Pod) { p.Labels["app.kubernetes.io/name"] = "bellows" }
	for name, add := range map[string]func(*world){
		"a lone replica": func(w *world) { w.app("lone", "100m", "1Gi", on("dear-1")) },
		"Bellows":        func(w *world) { w.app("scaler", "100m", "1Gi", on("dear-1", "dear-1"), bellows) },
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := dearAndSpot(t, "--consolidate")
			w.app("web", "3", "1Gi", on("dear-1", "dear-2"))
			add(w)
			p := w.plan()
			wantScaleUps(t, p, nodesAdded{"spot": 1})
			if got := removed(p); !slices.Equal(got, []string{"dear-2"}) {
				t.Errorf("%v go, want only the node without it", got)
			}
		})
	}
}

func TestADrainStopsWhenASpotNodeGetsRoomForALoneReplica(t *testing.T) {
	s, _ := pairWith(t, "--consolidate")
	s.memory.Removals = map[string]*state.Removal{"std-2": {Cause: plan.ReasonConsolidation}}
	s.group("spot", "4", "16Gi", 1, func(n *corev1.Node) { n.Labels["karpenter.sh/capacity-type"] = "spot" })
	why := planner.Default().Recheck(s.input(), "std-2", s.input().Snapshot.Node("std-2").Pods).Blocked
	if why == nil {
		t.Fatal("the drain goes on")
	}
	wantFinding(t, *why, plan.ReasonKeptOffSpot, "shop/web-1 has no other replica")
}
