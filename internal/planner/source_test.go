package planner_test

import (
	"slices"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/disrupt"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

const retired cluster.Reason = "Retired"

// retiring is the default planner with one more source, which wants the node std-1 gone.
func retiring(d plan.Disruption) planner.Planner {
	d.Finding = cluster.Findingf(retired, "it is retired")
	p := planner.Default()
	p.Sources = slices.Insert(p.Sources, 0, func(_ *state.Cluster, c *disrupt.Candidate) *plan.Disruption {
		if c.Node.Name != "std-1" {
			return nil
		}
		return &d
	})
	return p
}

func TestANodeWithADeadlineGoesThenHoweverFullItIs(t *testing.T) {
	for _, flags := range [][]string{nil, {"--consolidate"}} {
		w := newWorld(t, flags...)
		w.group("std", "4", "16Gi", 3)
		w.app("web", "3", "1Gi", on("std-1"))
		p := retiring(plan.Disruption{Deadline: ct.Now.Add(time.Minute)})
		early := p.Make(w.input())
		if got := removed(early); got != nil || !early.NextScaleDown.Equal(ct.Now.Add(time.Minute)) {
			t.Errorf("removes %v early, and decides again at %s", got, early.NextScaleDown)
		}
		w.now = w.now.Add(time.Minute)
		wantFinding(t, verdictOn(t, p.Make(w.input()), "std-1").Finding, retired)

		in := w.input()
		in.Eventually = true
		if got := removed(p.Make(in)); len(got) != 2 || got[0] != "std-1" {
			t.Errorf("with %v it removes %v, want std-1 and the one empty node that its pod does not need", flags, got)
		}
	}
}

func TestCapacityComesFirstWhereASourceAsks(t *testing.T) {
	for name, c := range map[string]struct {
		pods     []string
		min, max int
		want     nodesAdded
	}{
		"its pods have no room":       {on("std-1"), 0, 9, nodesAdded{"std": 1}},
		"its group is at its minimum": {nil, 1, 9, nodesAdded{"std": 1}},
		"its group is at its maximum": {on("std-1"), 0, 1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			g := w.group("std", "4", "16Gi", 1)
			g.Min, g.Max = c.min, c.max
			w.app("web", "3", "1Gi", c.pods)
			p := retiring(plan.Disruption{CapacityFirst: true})
			first := p.Make(w.input())
			wantScaleUps(t, first, c.want)
			if c.want == nil {
				wantFinding(t, verdictOn(t, first, "std-1").Finding, plan.ReasonNoNewNode, "it is retired", "maximum")
				return
			}
			wantFinding(t, verdictOn(t, first, "std-1").Finding, plan.ReasonAwaitingNewNodes, "it is retired")
			w.carryOut(first)
			wantScaleUps(t, p.Make(w.input()), nil)

			w.groups, w.objects = nil, w.objects[1:]
			w.group("std", "4", "16Gi", 2).Min = c.min
			if got := removed(p.Make(w.input())); !slices.Equal(got, []string{"std-1"}) {
				t.Errorf("once the new node is ready it removes %v", got)
			}
		})
	}
}

func TestAGateIsTheReasonWhereItHoldsBackNewCapacity(t *testing.T) {
	for minimum := range 2 {
		w := newWorld(t)
		w.group("std", "4", "16Gi", 1).Min = minimum
		w.app("web", "3", "1Gi", on("std-1"))
		p := retiring(plan.Disruption{CapacityFirst: true})
		p.Gates = append(p.Gates, func(*state.Cluster, cluster.Reason, *state.Node) *cluster.Finding {
			return &cluster.Finding{Reason: "NotNow"}
		})
		made := p.Make(w.input())
		wantScaleUps(t, made, nil)
		if v := verdictOn(t, made, "std-1"); v.Reason != "NotNow" {
			t.Errorf("it stays for %s, want NotNow", v.Reason)
		}
	}
}

func TestAGateHoldsOneCauseInThePlanAndInTheRecheck(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 2)
	p := retiring(plan.Disruption{Deadline: ct.Now})
	p.Gates = append(p.Gates, func(_ *state.Cluster, cause cluster.Reason, _ *state.Node) *cluster.Finding {
		if cause != retired {
			return nil
		}
		return &cluster.Finding{Reason: "NotNow"}
	})
	in := w.input()
	in.Eventually = true
	if got := removed(p.Make(in)); !slices.Equal(got, []string{"std-2"}) {
		t.Errorf("removes %v", got)
	}
	w.memory.Removals = map[string]*state.Removal{"std-1": {Cause: retired}}
	if why := p.Recheck(w.input(), "std-1", nil).Blocked; why == nil || why.Reason != "NotNow" {
		t.Errorf("the recheck says %+v", why)
	}
}

func TestAnyDemandGetsNodesAndKeepsThem(t *testing.T) {
	p := planner.Default()
	p.Demands = append(p.Demands, func(*state.Input) []plan.Demand {
		class := cluster.NewPod(ct.Pod("shop/spare", "", "3", "1Gi"), 0).Class
		return []plan.Demand{{Cause: "Spare", Pods: []*cluster.Pod{plan.Placeholder(class)}}}
	})
	for nodes, want := range map[int]nodesAdded{0: {"std": 1}, 1: nil} {
		w := newWorld(t)
		w.group("std", "4", "16Gi", nodes)
		in := w.input()
		in.Eventually = true
		made := p.Make(in)
		wantScaleUps(t, made, want)
		if len(made.Pods)+len(removed(made)) > 0 {
			t.Errorf("has the verdicts %+v, and removes %v", made.Pods, removed(made))
		}
	}
}
