package planner_test

import (
	"slices"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

func addMachine(g *cluster.Group, m cluster.Instance) {
	g.Target++
	g.Instances = append(slices.Clip(g.Instances), m)
}

// provide has the groups reported as they are, by a provider that puts this owner, or none, on new machines.
func (w *world) provide(owner string) {
	w.deltas = append(w.deltas, cluster.FleetSeen{Fleet: &cluster.Fleet{Owner: owner, Groups: w.groups}})
}

// deletedWithin returns the machines that are given up on in so much time.
func (w *world) deletedWithin(d time.Duration) (ids []string) {
	for range d / time.Minute {
		for _, r := range w.decide(time.Minute).Rollbacks {
			ids = append(ids, r.Instances...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func TestAMachineWithoutANodeIsDeletedOnlyOnProof(t *testing.T) {
	failure := &cluster.Failure{Kind: cluster.StockOut, Message: "sold out"}
	for name, c := range map[string]struct {
		marks, node, machine string // the owners
		deleted              bool
	}{
		"it has the owner that we put on machines": {"ours", "", "ours", true},
		"it has the owner of one of our nodes":     {"", "ours", "ours", true},
		"it has an earlier owner of our nodes":     {"ours", "before", "before", true},
		"it has another owner":                     {"ours", "", "theirs", false},
		"it has another owner than our nodes":      {"", "ours", "theirs", false},
		"it has none where ours have one":          {"ours", "", "", false},
		"no machine has one":                       {"", "", "", false},
		"no node shows that its owner is ours":     {"", "", "perhaps", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			g := w.group("std", "4", "16Gi", 1)
			g.Instances[0].Owner = c.node
			addMachine(g, cluster.Instance{ID: "old", Owner: c.machine, Created: w.now.Add(-62 * 24 * time.Hour)})
			addMachine(g, cluster.Instance{ID: "undated", Owner: c.machine})
			addMachine(g, cluster.Instance{ID: "young", Owner: c.machine, State: cluster.Creating, Created: w.now})
			addMachine(g, cluster.Instance{ID: "failed", Owner: c.machine, State: cluster.Failed, Failure: failure})
			w.provide(c.marks)
			deleted := w.deletedWithin(time.Hour)
			if c.deleted && len(deleted) != 4 || !c.deleted && len(deleted) > 0 {
				t.Fatalf("deletes %v", deleted)
			}
			if v := w.decide(0).Groups[0]; !c.deleted {
				wantFinding(t, v.Finding, plan.ReasonHealthy)
				wantFinding(t, v.Warnings[0], plan.ReasonForeignMachines, "4 machines", "failed, old, undated", "sold out")
			}
		})
	}
}

func TestForeignMachinesAreNoPartOfAGroupsSize(t *testing.T) {
	shared := func(marks string, ownNodes int) (*world, *cluster.Group) {
		w := newWorld(t)
		g := w.group("std", "4", "16Gi", ownNodes)
		g.Min, g.Max = 1, 4
		for _, id := range []string{"a", "b", "c"} {
			addMachine(g, cluster.Instance{ID: id, Created: w.now.Add(-time.Hour)})
		}
		w.provide(marks)
		return w, g
	}
	t.Run("they make up no minimum", func(t *testing.T) {
		w, _ := shared("ours", 1)
		wantFinding(t, verdictOn(t, w.plan(), "std-1").Finding, plan.ReasonAtMinimum)
	})
	t.Run("they take no pod and none of the maximum", func(t *testing.T) {
		w, _ := shared("ours", 0)
		w.app("web", "3", "1Gi", pending(9))
		p := w.plan()
		wantScaleUps(t, p, nodesAdded{"std": 4})
		if from, foreign := p.ScaleUps[0].From, w.memory.Foreign("std"); from != 0 || foreign != 3 {
			t.Errorf("grows from %d, beside %d foreign machines", from, foreign)
		}
	})
	t.Run("a cloud that keeps the size itself counts them against the maximum", func(t *testing.T) {
		w, _ := shared("", 1)
		w.app("web", "3", "1Gi", on("std-1", ""))
		p := w.plan()
		wantScaleUps(t, p, nil)
		wantFinding(t, p.Pods[0].Finding, plan.ReasonAtMaximum, "maximum of 4, with 3 foreign machines")
	})
	t.Run("under a wrong kube context nothing grows", func(t *testing.T) {
		w, _ := shared("", 0)
		w.app("web", "3", "1Gi", pending(1))
		p := w.plan()
		wantScaleUps(t, p, nil)
		wantFinding(t, p.Groups[0].Finding, plan.ReasonOtherCluster, "kube context")
	})
}

func TestAnEarlierAutoscalersYoungMachineIsAwaitedAndALaterStrangerIsNot(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 0)
	addMachine(g, cluster.Instance{ID: "inherited", State: cluster.Creating, Created: w.now})
	w.provide("ours")
	w.app("web", "3", "1Gi", pending(1))
	wantScaleUps(t, w.decide(0), nil)
	addMachine(g, cluster.Instance{ID: "stranger", State: cluster.Creating, Created: w.now})
	w.app("api", "3", "1Gi", pending(1))
	wantScaleUps(t, w.decide(time.Second), nodesAdded{"std": 1})
	wantScaleUps(t, w.decide(6*time.Minute), nodesAdded{"std": 2})
}

func TestHistoryProvesAMachineWhereNoOwnerDoes(t *testing.T) {
	creating := func(id string) cluster.Instance { return cluster.Instance{ID: id, State: cluster.Creating} }
	order := func(w *world, g *cluster.Group) { w.memory.Ordered(new(*g), 1) }
	for name, c := range map[string]struct {
		happen  func(w *world, g *cluster.Group)
		deleted []string
	}{
		"it answers our scale-up": {func(w *world, g *cluster.Group) {
			order(w, g)
			addMachine(g, creating("new"))
		}, []string{"new"}},
		"it shows before the reply does": {func(w *world, g *cluster.Group) {
			before := *g
			addMachine(g, creating("new"))
			w.decide(0)
			w.memory.Ordered(&before, 1)
		}, []string{"new"}},
		"it takes a placeholder's place": {func(w *world, g *cluster.Group) {
			order(w, g)
			addMachine(g, creating("placeholder"))
			w.decide(0)
			g.Instances = []cluster.Instance{g.Instances[0], creating("real")}
		}, []string{"real"}},
		"more came than we asked for": {func(w *world, g *cluster.Group) {
			order(w, g)
			addMachine(g, creating("one"))
			addMachine(g, creating("other"))
		}, nil},
		"it came after ours": {func(w *world, g *cluster.Group) {
			order(w, g)
			addMachine(g, creating("new"))
			w.decide(0)
			addMachine(g, creating("theirs"))
		}, []string{"new"}},
		"it answers our scale-up, and joins another cluster": {func(w *world, g *cluster.Group) {
			order(w, g)
			addMachine(g, cluster.Instance{ID: "new", NodeName: "theirs", Created: w.now})
		}, nil},
		"it was our node": {func(w *world, _ *cluster.Group) { w.objects = nil }, []string{"std-1"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			g := w.group("std", "4", "16Gi", 1)
			w.provide("")
			w.decide(0)
			c.happen(w, g)
			w.decide(time.Second)
			saved := w.memory.Save()
			w.memory = state.Memory{}
			if err := w.memory.Restore(saved); err != nil {
				t.Fatal(err)
			}
			if got := w.deletedWithin(time.Hour); !slices.Equal(got, c.deleted) {
				t.Errorf("after a restart it deletes %v, want %v", got, c.deleted)
			}
		})
	}
}

func TestAnotherClustersEmptyGroupIsNotGrown(t *testing.T) {
	for name, c := range map[string]struct {
		ourNodes int
		theirs   []cluster.Instance
		want     nodesAdded
	}{
		"our nodes show which cluster this is": {1, nil, nodesAdded{"ours": 1}},
		"their nodes are elsewhere":            {0, []cluster.Instance{{ID: "m", Owner: "b", NodeName: "n"}}, nodesAdded{"ours": 1}},
		"nothing shows":                        {0, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			ours := w.group("ours", "8", "32Gi", c.ourNodes)
			ours.Owner = "a"
			for i := range ours.Instances {
				ours.Instances[i].Owner = "a"
				w.app("base", "7", "1Gi", on("ours-1"))
			}
			w.group("cheaper", "4", "16Gi", 0).Owner = "b"
			busy := w.group("theirs", "4", "16Gi", 0)
			busy.Owner = "b"
			busy.Target = len(c.theirs)
			busy.Instances = c.theirs
			w.provide("")
			w.app("web", "3", "1Gi", pending(1))
			wantScaleUps(t, w.plan(), c.want)
		})
	}
}

func TestAFailedMachineIsLeftToARollout(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 1)
	addMachine(g, cluster.Instance{ID: "surge", State: cluster.Failed, Failure: &cluster.Failure{Message: "no such image"}})
	g.NoShrink = &cluster.Finding{Reason: "Rollout"}
	if got := w.deletedWithin(time.Hour); got != nil {
		t.Errorf("deletes %v", got)
	}
}

func TestADeletionIsReportedOnceItIsSlow(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 1)
	g.Instances = append(g.Instances, cluster.Instance{ID: "m", State: cluster.Deleting, Held: &cluster.Finding{Message: "a hook holds it"}})
	if got := w.decide(0).Groups[0].Warnings; got != nil {
		t.Errorf("warns at once: %v", got)
	}
	wantFinding(t, w.decide(state.SlowDeletion).Groups[0].Warnings[0], plan.ReasonDeletionStuck, "1 machine being deleted: m", "a hook holds it")
}

func TestAYoungUnprovenMachineMakesUpNoMinimum(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 1)
	g.Min = 1
	addMachine(g, cluster.Instance{ID: "perhaps", State: cluster.Creating, Created: w.now})
	w.provide("")
	wantFinding(t, verdictOn(t, w.plan(), "std-1").Finding, plan.ReasonAtMinimum, "may be another cluster's")
	if planner.Default().Recheck(w.input(), "std-1", nil).Blocked == nil {
		t.Error("its removal would go on")
	}
}

func TestOurMachineWhoseNodeWentBeforeWeStartedGetsItsProvisionTime(t *testing.T) {
	w := newWorld(t)
	addMachine(w.group("std", "4", "16Gi", 0), cluster.Instance{ID: "m", NodeName: "gone", Created: w.now.Add(-time.Hour)})
	if got := w.deletedWithin(15 * time.Minute); got != nil {
		t.Errorf("deletes %v early", got)
	}
	if got := w.deletedWithin(time.Minute); len(got) != 1 || w.decide(0).Groups[0].Backoff != nil {
		t.Errorf("deletes %v, want m and no back-off", got)
	}
}

func TestASharedGroupThatHasHadANodeHereGrowsFromZero(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 1)
	w.provide("")
	w.decide(0)
	w.objects, g.Instances = nil, []cluster.Instance{{ID: "theirs", Created: w.now.Add(-time.Hour)}}
	w.app("web", "3", "1Gi", pending(1))
	wantScaleUps(t, w.decide(time.Minute), nodesAdded{"std": 1})
}

func TestTheProofOutlastsADeletionThatFails(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 1)
	w.provide("")
	w.decide(0)
	// While the reply is awaited the machine is taken to be going, and its node vanishes.
	w.objects, g.Target, g.Instances[0].State = nil, 0, cluster.Deleting
	w.decide(time.Second)
	w.decide(time.Second)
	g.Target, g.Instances[0].State = 1, cluster.Running
	if got := w.deletedWithin(time.Hour); !slices.Equal(got, []string{"std-1"}) {
		t.Errorf("it deletes %v, want std-1", got)
	}
}

func TestAMachineThatMayBeANodeWithoutAProviderIDIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		registered time.Duration // after the machine was asked for
		hostname   string
		kept       bool
	}{
		"the node came after it":          {time.Minute, "", true},
		"the node was there before":       {-time.Hour, "", false},
		"the machine has some other name": {time.Minute, "new", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			g := w.group("std", "4", "16Gi", 1)
			w.provide("")
			w.decide(0)
			w.memory.Ordered(new(*g), 1)
			addMachine(g, cluster.Instance{ID: "new", ProviderID: "cloud://new", Hostname: c.hostname})
			w.decide(0)
			n := clustertest.Node("ip-10-0-0-1", "4", "16Gi")
			n.Spec.ProviderID = ""
			n.CreationTimestamp.Time = w.now.Add(c.registered)
			w.objects = append(w.objects, n)
			if got := w.deletedWithin(time.Hour); (len(got) == 0) != c.kept {
				t.Errorf("it deletes %v", got)
			}
		})
	}
}

func TestAGroupOfFixedSizeSaysThatItKeepsAMachineWithoutANode(t *testing.T) {
	w := newWorld(t)
	g := w.group("std", "4", "16Gi", 1)
	g.Min, g.Max = 2, 2
	addMachine(g, cluster.Instance{ID: "dead", Owner: "ours", Created: w.now})
	w.provide("ours")
	if got := w.deletedWithin(time.Hour); len(got) > 0 {
		t.Errorf("it deletes %v, below the minimum", got)
	}
	if v := w.decide(0).Groups[0]; v.Reason != plan.ReasonNotReplaceable || v.Fix != "raise the maximum of std by 1" {
		t.Errorf("the verdict is %+v", v.Finding)
	}
}
