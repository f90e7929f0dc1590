package planner_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

func TestScaleDownKeepsTheSpreadThatAPolicyEnforces(t *testing.T) {
	w := newWorld(t)
	w.group("a", "4", "16Gi", 1, inZone("a"))
	w.group("b", "4", "16Gi", 1, inZone("b"))
	w.app("web", "500m", "", on("a-1", "a-1", "b-1", "b-1"), ratherZones)
	p := w.run(policyOf(anySpread))
	for _, node := range []string{"a-1", "b-1"} {
		wantFinding(t, verdictOn(t, p, node).Finding, plan.ReasonWouldViolate, corev1.LabelTopologyZone)
	}
	predictive := policyOf(anySpread)
	predictive.Predictive = true
	for _, lax := range []*policy.Policy{policyOf(hardSpread), predictive, nil} {
		p = w.run(lax)
		if len(removed(p)) != 1 || len(p.Descheduling.Moves) > 0 {
			t.Errorf("removes %v and moves %v, want one removal", removed(p), p.Descheduling.Moves)
		}
	}
}

func TestRemoveDuplicatesKeepsNoNode(t *testing.T) {
	for _, flag := range []string{"--consolidate=false", "--consolidate"} {
		w := newWorld(t, flag, "--max-bulk-soft-taint-count=0") // or a taint would part the two afterwards
		w.group("a", "4", "16Gi", 1, inZone("a"))
		w.bare("near", inZone("a"))
		w.bare("far", inZone("b"))
		w.app("web", "200m", "", on("a-1", "near"), prefersZone("a")) // so the replacement joins its sibling
		p := w.run(policyOf(policy.Duplicates{}))
		if got := removed(p); len(got) != 1 || len(p.Descheduling.Moves) > 0 {
			t.Errorf("with %s, removes %v and moves %v", flag, got, p.Descheduling.Moves)
		}
	}
}

func TestAnUnneededNodeIsNoHostToSpreadOver(t *testing.T) {
	for name, tc := range map[string]struct {
		action     corev1.UnsatisfiableConstraintAction
		minDomains *int32
		removals   int
	}{
		"hard":            {corev1.DoNotSchedule, nil, 2},
		"soft":            {corev1.ScheduleAnyway, nil, 2},
		"with minDomains": {corev1.DoNotSchedule, new(int32(4)), 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.group("a", "4", "16Gi", 4)
			hosts := on("a-1", "a-1", "a-1", "a-2", "a-2", "a-2")
			w.app("web", "1", "", hosts, spreadOver(corev1.LabelHostname, 1), func(p *corev1.Pod) {
				p.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = tc.action
				p.Spec.TopologySpreadConstraints[0].MinDomains = tc.minDomains
			})
			p := w.run(policyOf(anySpread))
			moves := p.Descheduling.Moves
			if len(removed(p)) != tc.removals || len(p.ScaleUps) > 0 || (len(moves) > 0) != (tc.removals == 0) {
				t.Errorf("removes %v, adds %v and moves %v", removed(p), p.ScaleUps, moves)
			}
		})
	}
}

func TestADuplicateWaitsForTheDrainOfItsSibling(t *testing.T) {
	w := newWorld(t)
	w.group("a", "4", "16Gi", 3)
	w.app("db", "2500m", "", on("a-1", "a-2"))
	w.app("web", "100m", "", on("a-1", "a-1", "a-1", "a-3"))
	w.memory.Removals = map[string]*state.Removal{"a-3": {Phase: state.Queued}}
	p := w.run(policyOf(policy.Duplicates{}))
	wantMoves(t, p)
	wantLeft(t, p, plan.ReasonLeftToDrain, "a-3")
}

// underMeasuredTarget has a LowNodeUtilization that goes by metrics-server, where each pod uses what it requests.
func (w *world) underMeasuredTarget(name corev1.ResourceName, target float64) state.Input {
	args := between(name, 20, target)
	args.Source = policy.FromMetricsServer
	in := w.under(policyOf(args))
	in.Usage = &policy.Usage{Nodes: map[string]cluster.Resources{}}
	for _, n := range in.Snapshot.Nodes {
		var used cluster.Resources
		for _, p := range n.Pods {
			used.CPU += p.Requests.CPU
			used.Memory += p.Requests.Memory
		}
		in.Usage.Nodes[n.Name] = used
	}
	return in
}

func TestOnlyATargetForMeasuredUsageKeepsANode(t *testing.T) {
	w := newWorld(t)
	w.group("a", "4", "16Gi", 2)
	w.app("web", "1200m", "", on("a-1", "a-2"))
	p := planner.Default().Make(w.underMeasuredTarget("cpu", 50))
	wantFinding(t, verdictOn(t, p, "a-1").Finding, plan.ReasonWouldViolate, "LowNodeUtilization")
	if got := removed(planner.Default().Make(w.underMeasuredTarget("cpu", 70))); len(got) != 1 {
		t.Errorf("within the target, removes %v, want one", got)
	}
	if got := removed(w.run(policyOf(between("cpu", 20, 50)))); len(got) != 1 {
		t.Errorf("with a target for requests, removes %v, want one", got)
	}
}

func TestADrainIsCheckedAgainstThePolicyOnceMore(t *testing.T) {
	w := newWorld(t)
	w.group("a", "4", "16Gi", 2)
	w.app("web", "800m", "", on("a-1", "a-2"))
	w.memory.Removals = map[string]*state.Removal{"a-1": {Phase: state.Draining, Committed: true}}
	recheck := func(predictive bool) *cluster.Finding {
		in := w.underMeasuredTarget("cpu", 50)
		in.Policy.Predictive = predictive
		return planner.Default().Recheck(in, "a-1", in.Snapshot.Node("a-1").Pods).Blocked
	}
	if why := recheck(false); why != nil {
		t.Fatalf("got %+v", why)
	}
	w.app("newcomer", "800m", "", on("a-2"))
	if why := recheck(false); why == nil || why.Reason != plan.ReasonWouldViolate {
		t.Errorf("with a-2 about to pass the target, got %+v", why)
	}
	if recheck(true) != nil {
		t.Error("a policy that is only logged stops the drain")
	}
}

func TestASoftSpreadOverHostsStopsNoRemovalThatHasBegun(t *testing.T) {
	for phase, begun := range map[state.Phase]bool{state.Chosen: false, state.Draining: true} {
		w := newWorld(t)
		w.group("a", "4", "16Gi", 3)
		w.app("db", "4", "", on("a-3"))
		w.app("web", "500m", "", on("a-1", "a-2"), spreading(corev1.ScheduleAnyway, corev1.LabelHostname))
		w.memory.Removals = map[string]*state.Removal{"a-1": {Phase: phase}}
		in := w.under(policyOf(anySpread))
		if why := planner.Default().Recheck(in, "a-1", in.Snapshot.Node("a-1").Pods).Blocked; (why == nil) != begun {
			t.Errorf("with the removal begun: %t, got %+v", begun, why)
		}
	}
}

func TestADestinationIsKeptFromScaleDownInTheSameDecision(t *testing.T) {
	w := zones(t, "a")
	w.group("spot", "4", "16Gi", 2, inZone("spot"))
	w.app("web", "1", "", on("a"), prefersZone("spot"))
	p := w.run(policyOf(policy.NodeAffinity{Preferred: true}))
	wantMoves(t, p, "web-1 to spot-2")
	wantFinding(t, verdictOn(t, p, "spot-2").Finding, plan.ReasonRoomForMove, "web-1")
	if got := removed(p); !slices.Equal(got, []string{"spot-1"}) {
		t.Errorf("removes %v", got)
	}
}

func TestADrainDoesNotTakeTheRoomThatIsKeptForAMove(t *testing.T) {
	w := newWorld(t)
	w.bare("old", taintedWith("old"))
	w.group("g", "4", "16Gi", 2)
	w.app("web", "3500m", "", on("old"))
	w.app("small", "1", "", on("g-1"))
	p := w.run(policyOf(policy.NodeTaints{}))
	wantMoves(t, p, "web-1 to g-2")
	if len(removed(p))+len(p.ScaleUps) > 0 {
		t.Errorf("removes %v and adds %+v", removed(p), p.ScaleUps)
	}
}

func TestNothingIsSpreadOnToANodeThatIsDueToGo(t *testing.T) {
	w := zones(t, "a", "b")
	w.group("idle", "4", "16Gi", 1)
	w.app("web", "1", "", on("a", "a", "a", "b", "b", "b"))
	p := w.run(policyOf(between("cpu", 20, 50), policy.Duplicates{}))
	wantMoves(t, p)
	if len(removed(p)) != 1 {
		t.Errorf("removes %v", removed(p))
	}
}

func TestTheShortZoneIsScaledUpOnceBeforeAnythingIsEvicted(t *testing.T) {
	w := newWorld(t)
	w.group("a", "4", "16Gi", 1, inZone("a"))
	short := w.group("b", "4", "16Gi", 1, inZone("b"))
	w.app("filler", "4", "", on("b-1"))
	w.app("web", "1", "", times(4, "a-1"), overZones)
	wantLeft(t, w.deschedule(policyOf(hardSpread)), plan.ReasonNoPlace)
	for _, want := range []nodesAdded{{"b": 1}, {}} {
		p := w.run(policyOf(hardSpread))
		wantScaleUps(t, p, want)
		wantMoves(t, p, "web-1 to b", "web-2 to b")
		if slices.ContainsFunc(p.Descheduling.Moves, func(m plan.Move) bool { return !m.Waits }) {
			t.Errorf("a move does not wait for its node: %+v", p.Descheduling.Moves)
		}
		w.carryOut(p)
	}
	short.Target, short.Max = 1, 1
	wantLeft(t, w.run(policyOf(hardSpread)), plan.ReasonNoPlace, "a new node of b would do", "maximum")
}

func TestTooFewDomainsGetOneMore(t *testing.T) {
	w := zones(t, "a", "b")
	w.group("more-a", "4", "16Gi", 0, inZone("a"))
	w.group("c", "4", "16Gi", 0, inZone("c"))
	w.app("web", "1", "", on("a", "a", "b", "b"), spreadOver(corev1.LabelTopologyZone, 3))
	p := w.run(policyOf(hardSpread))
	wantScaleUps(t, p, nodesAdded{"c": 1})
	wantMoves(t, p, "web-1 to c")
}

func TestALoneNodeRestartsNothingButMayGetCompany(t *testing.T) {
	w := newWorld(t)
	w.group("a", "4", "16Gi", 1)
	w.app("web", "1", "", on("a-1", "a-1"), onePerNode)
	w.app("old", "1", "", on("a-1"))
	rule := policyOf(policy.LifeTime{Max: new(time.Hour)}, policy.AntiAffinity{})
	wantMoves(t, w.deschedule(rule))
	p := w.run(rule)
	wantMoves(t, p, "web-1 to a")
	wantScaleUps(t, p, nodesAdded{"a": 1})
}

func TestNoNodeIsAddedForAPreference(t *testing.T) {
	w := zones(t, "a")
	w.group("spot", "4", "16Gi", 1, inZone("spot"))
	w.app("filler", "4", "", on("spot-1"))
	w.app("web", "1", "", on("a", "a"), prefersZone("spot"))
	wantScaleUps(t, w.run(policyOf(policy.NodeAffinity{Preferred: true}, policy.Duplicates{})), nodesAdded{})
}

func TestHighUtilizationEmptiesWholeNodesEvenWhenAllAreUnderused(t *testing.T) {
	w := newWorld(t, "--scale-down-utilization-threshold=0.1")
	w.group("a", "4", "16Gi", 3)
	w.app("web", "300m", "", on("a-1", "a-1", "a-2", "a-2", "a-3", "a-3"))
	rule := policyOf(policy.HighUtilization{Thresholds: policy.Thresholds{"cpu": 20}})
	if with, without := removed(w.run(rule)), removed(w.run(nil)); len(with) != 2 || len(without) != 0 {
		t.Errorf("removes %v with the policy and %v without", with, without)
	}
	p := w.deschedule(rule)
	wantMoves(t, p)
	wantLeft(t, p, plan.ReasonWouldNotHelp, "bellows run")

	evictor := &rule.Profiles[0].Evictor
	evictor.NodeFit = true
	evictor.Destinations = labels.SelectorFromSet(labels.Set{"pool": "absent"})
	if gone := removed(w.run(rule)); len(gone) != 0 {
		t.Errorf("removes %v, though nodeFit allows their pods no other node", gone)
	}
}

// One node in fifty has a new taint, one in twenty is empty, and one pod in a hundred keeps restarting or is too old.
func BenchmarkOneCycleOfAllStrategies(b *testing.B) {
	tenthAndWhole(b, 5000, func(b *testing.B, nodes int) {
		large := ct.Large{Nodes: nodes}
		store := large.Store()
		for o := range large.Objects {
			if n, ok := o.(*corev1.Node); ok && n.Name[len(n.Name)-2:] <= "01" {
				taintedWith("old")(n)
				store.Apply(cluster.Put{Object: n})
			}
		}
		for i := range nodes * 27 {
			switch p := large.Pod(i); {
			case i%nodes%20 == 7: // on to its neighbour, which crowds that node and breaks anti-affinity and spread
				p.Spec.NodeName = fmt.Sprintf("node-%05d", i%nodes+1)
				store.Apply(cluster.Put{Object: p})
			case i%200 == 3:
				p.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 200}}
				store.Apply(cluster.Put{Object: p})
			case i%200 == 4:
				p.CreationTimestamp.Time = ct.Now.Add(-100 * time.Hour)
				store.Apply(cluster.Put{Object: p})
			}
		}
		for _, alone := range []bool{true, false} {
			b.Run(map[bool]string{true: "deschedule", false: "run"}[alone], func(b *testing.B) {
				w := newWorld(b)
				w.options.MovesOnly = alone
				fleet := &cluster.Fleet{}
				if !alone {
					fleet.Groups = large.Groups()
				}
				store.Apply(cluster.FleetSeen{Fleet: fleet})
				in := state.Input{Snapshot: store.Snapshot(), Memory: &w.memory, Options: w.options, Now: w.now, Policy: policyOf(
					policy.NodeTaints{PreferNoSchedule: true}, policy.NodeAffinity{Required: true, Preferred: true}, policy.AntiAffinity{Preferred: true},
					policy.Restarts{Threshold: 100}, policy.FailedPods{}, policy.LifeTime{Max: new(48 * time.Hour)}, policy.Duplicates{}, anySpread,
					between("cpu", 20, 70), policy.HighUtilization{Thresholds: policy.Thresholds{"cpu": 20}})}
				var s plan.ScaleDownPlan
				for b.Loop() {
					s = planner.Default().ScaleDown(in)
				}
				b.ReportMetric(float64(len(s.Descheduling.Moves)), "moves")
				b.ReportMetric(float64(len(s.Disruptions)), "removals")
				b.ReportMetric(float64(len(slices.DeleteFunc(s.Descheduling.Violations, func(v plan.Violation) bool {
					return v.Reason != plan.ReasonDeferred
				}))), "deferred")
			})
		}
	})
}

func TestADrainIsCheckedWithAStatefulSetsReplacementComingLast(t *testing.T) {
	for kind, want := range map[string]bool{"ReplicaSet": false, "StatefulSet": true} {
		w := newWorld(t, "--skip-nodes-with-custom-controller-pods=false")
		w.group("a", "4", "16Gi", 2, inZone("a"))
		w.group("b", "1", "16Gi", 1, inZone("b"))
		// The replacement of db would fill a-2, and so keep web's from joining its sibling there.
		w.app("db", "3900m", "", on("a-1"), func(p *corev1.Pod) { p.OwnerReferences[0].Kind = kind })
		w.app("web", "100m", "6Gi", on("a-1", "a-2"), prefersZone("a"))
		in := w.underMeasuredTarget("memory", 50)
		why := planner.Default().Recheck(in, "a-1", in.Snapshot.Node("a-1").Pods).Blocked
		if (why != nil) != want || want && why.Reason != plan.ReasonWouldViolate {
			t.Errorf("with db under a %s, got %+v", kind, why)
		}
	}
}

func TestADrainIsJudgedAlikeInWhateverOrderItsPodsAreListed(t *testing.T) {
	w := newWorld(t)
	w.group("a", "4", "16Gi", 2)
	for _, name := range []string{"one", "two", "three"} {
		w.app(name, "400m", "", on("a-1"))
	}
	in := w.input()
	pods := slices.Clone(in.Snapshot.Node("a-1").Pods)
	want := planner.Default().Recheck(in, "a-1", pods).Moves
	slices.Reverse(pods)
	if got := planner.Default().Recheck(in, "a-1", pods).Moves; len(got) != 3 || !slices.EqualFunc(got, want, samePod) {
		t.Errorf("got %v, and before %v", got, want)
	}
}

func samePod(a, b plan.Move) bool { return a.Pod == b.Pod }
