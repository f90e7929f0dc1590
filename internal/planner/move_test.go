package planner_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

func TestSpreadIsFixedWithTheFewestMovesAndThenLeftAlone(t *testing.T) {
	w := zones(t, "a", "b", "c")
	w.app("web", "100m", "", append(times(2, "b"), times(4, "a")...), overZones)
	p := w.deschedule(policyOf(hardSpread))
	wantMoves(t, p, "web-3 to c", "web-4 to c")
	w.makeMoves(p)
	p = w.deschedule(policyOf(hardSpread))
	if len(p.Descheduling.Moves)+len(p.Descheduling.Violations) > 0 {
		t.Errorf("a second cycle has %+v", p.Descheduling)
	}
}

func TestOneMoveServesAntiAffinityAndSpreadAtOnce(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "100m", "", on("a", "a"), overZones)
	w.app("cache", "100m", "", on("a"))
	shuns := func(p *corev1.Pod, app string) {
		onePerNode(p)
		term := &p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
		term.LabelSelector = &metav1.LabelSelector{MatchLabels: labels.Set{"role": app}}
	}
	w.pod("cache-1").Labels["role"], w.pod("web-2").Labels["role"] = "cache", "web"
	for _, name := range []string{"web-1", "web-2"} {
		w.pod(name).Spec.TopologySpreadConstraints[0].LabelSelector = &metav1.LabelSelector{MatchLabels: labels.Set{"app": "web"}}
	}
	shuns(w.pod("cache-1"), "web")
	shuns(w.pod("web-2"), "cache")
	wantMoves(t, w.deschedule(policyOf(policy.AntiAffinity{}, hardSpread)), "web-2 to b")
}

func TestAClashWithAPodThatIsEndingMovesNothing(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("db", "100m", "", on("a", "a"), onePerNode)
	terminatingFor(time.Minute)(w.pod("db-1"))
	wantMoves(t, w.deschedule(policyOf(policy.AntiAffinity{})))
}

func TestAPodThatWouldComeBackIsNotEvicted(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "1", "", times(3, "a"), prefersZone("a"))
	p := w.deschedule(policyOf(between("cpu", 20, 50)))
	wantMoves(t, p)
	wantLeft(t, p, plan.ReasonWouldNotHelp, "back on a")
}

func TestAMoveMustHelpHoweverTheSchedulerBreaksATie(t *testing.T) {
	w := zones(t, "a", "b", "c")
	w.node("a").Spec.Taints = []corev1.Taint{{Key: "old", Effect: corev1.TaintEffectNoSchedule}}
	w.app("web", "1", "", on("a"))
	for _, only := range []string{"b", "c"} {
		p := policyOf(policy.NodeTaints{})
		p.Profiles[0].Evictor.Destinations = labels.SelectorFromSet(labels.Set{corev1.LabelTopologyZone: only})
		wantLeft(t, w.deschedule(p), plan.ReasonWouldNotHelp)
	}
}

// While the evicted pod lingers its node scores worst, and the others are no longer so far apart.
func TestAMoveMustHelpWhileTheEvictedPodIsStillEnding(t *testing.T) {
	w := zones(t, "a", "b")
	w.bare("empty", func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "odd", Effect: corev1.TaintEffectPreferNoSchedule}}
	})
	w.app("web", "100m", "", on("a", "a", "b"), ratherApart)
	wantLeft(t, w.deschedule(policyOf(policy.Duplicates{})), plan.ReasonWouldNotHelp, "on b")
}

func TestALargePodIsNotEvictedInCircles(t *testing.T) {
	rule := policyOf(between("memory", 25, 70))
	w := zones(t, "a", "b")
	w.app("big", "", "12Gi", on("a"))
	p := w.deschedule(rule)
	wantMoves(t, p)
	wantLeft(t, p, plan.ReasonNoBetterPlace, "75% of its memory", "within the target")

	w = zones(t, "a", "b")
	w.app("small", "", "4Gi", times(3, "a"))
	p = w.deschedule(rule)
	wantMoves(t, p, "small-1 to b")
	w.makeMoves(p)
	wantMoves(t, w.deschedule(rule))
}

func TestLowUtilizationTriesAnotherPodWhenAntiAffinityBarsTheFirst(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("solo", "500m", "", on("a", "b"), onePerNode)
	w.app("web", "400m", "", times(4, "a"))
	wantMoves(t, w.deschedule(policyOf(between("cpu", 20, 50))), "web-1 to b")
}

func TestRoomIsPromisedOnceAcrossStrategies(t *testing.T) {
	w := zones(t, "free")
	w.bare("old", taintedWith("old"))
	w.bare("other")
	w.app("first", "3", "", on("old"))
	w.app("second", "2", "", on("other", "other"), onePerNode)
	p := w.deschedule(policyOf(policy.NodeTaints{}, policy.AntiAffinity{}))
	wantMoves(t, p, "first-1 to free")
	wantLeft(t, p, plan.ReasonNoPlace, "second")
}

func withClaim(p *corev1.Pod) {
	p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
	}}}
}

func TestAZonalVolumeKeepsItsPodWhenTheZoneHasNoRoom(t *testing.T) {
	w := zones(t, "b")
	w.bare("a", inZone("a"), taintedWith("old"))
	w.app("db", "1", "", on("a"), withClaim)
	volume := &corev1.PersistentVolume{ObjectMeta: ct.Meta("disk")}
	volume.Labels = labels.Set{corev1.LabelTopologyZone: "a"}
	w.objects = append(w.objects, volume, &corev1.PersistentVolumeClaim{
		ObjectMeta: ct.Meta("shop/data"), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"},
	})
	wantLeft(t, w.deschedule(policyOf(policy.NodeTaints{})), plan.ReasonNoPlace)
	w.bare("a2", inZone("a"))
	wantMoves(t, w.deschedule(policyOf(policy.NodeTaints{})), "db-1 to a2")
}

func TestAPreferredNodeMustItselfHaveRoom(t *testing.T) {
	w := zones(t, "a", "b", "spot")
	w.app("web", "1", "", on("a"), prefersZone("spot"))
	rule := policyOf(policy.NodeAffinity{Preferred: true})
	wantMoves(t, w.deschedule(rule), "web-1 to spot")
	w.app("filler", "3500m", "", on("spot"))
	wantLeft(t, w.deschedule(rule), plan.ReasonNoBetterPlace, "prefers spot")
}

func TestAWorkloadIsLeftAloneWhileItScales(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "100m", "", times(4, "a"))
	wantMoves(t, w.deschedule(policyOf(policy.Duplicates{})), "web-1 to b", "web-2 to b")
	w.objects = append(w.objects, ct.ReplicaSet("shop/web", 2))
	wantLeft(t, w.deschedule(policyOf(policy.Duplicates{})), plan.ReasonScaling)
}

func TestACordonOrAnAutoscalersTaintDrainsNothing(t *testing.T) {
	for _, key := range []string{corev1.TaintNodeUnschedulable, "karpenter.sh/disrupted", cluster.HardTaint} {
		w := zones(t, "b", "c")
		w.bare("a", taintedWith(key), func(n *corev1.Node) {
			n.Spec.Unschedulable = key == corev1.TaintNodeUnschedulable
		})
		w.app("web", "1", "", on("a"))
		p := w.deschedule(policyOf(policy.NodeTaints{}))
		wantMoves(t, p)
		if key != cluster.HardTaint {
			wantLeft(t, p, plan.ReasonLeftToDrain)
		}
		if key == corev1.TaintNodeUnschedulable {
			wantMoves(t, w.deschedule(policyOf(policy.NodeTaints{Included: []string{key}})), "web-1")
		}
	}
}

func TestDuplicatesCountOnlyNodesThatCanTakeThePod(t *testing.T) {
	w := zones(t, "a", "b", "full")
	w.app("filler", "4", "", on("full"))
	w.app("web", "500m", "", on("a", "a", "b"))
	p := w.deschedule(policyOf(policy.Duplicates{}))
	wantMoves(t, p)
	wantLeft(t, p, plan.ReasonNoBetterPlace, "a runs 2 pods", "its share is 1")

	taintedWith("other")(w.node("full"))
	p = w.deschedule(policyOf(policy.Duplicates{}))
	if len(p.Descheduling.Moves)+len(p.Descheduling.Violations) > 0 {
		t.Errorf("with no third node that they may use: %+v", p.Descheduling)
	}
}

func TestDuplicatesGoAsFarAsTheRoomAllows(t *testing.T) {
	w := zones(t, "a", "b", "full")
	w.app("filler", "4", "", on("full"))
	w.app("web", "500m", "", append(times(5, "a"), "b"))
	p := w.deschedule(policyOf(policy.Duplicates{}))
	wantMoves(t, p, "web-1 to b", "web-2 to b")
	wantLeft(t, p, plan.ReasonNoBetterPlace, "runs 3 pods", "its share is 2")
}

func expendableByNote(p *corev1.Pod) {
	p.OwnerReferences = nil
	note("descheduler.alpha.kubernetes.io/evict")(p)
}

func TestAPodThatNothingReplacesIsNotEndedForBalance(t *testing.T) {
	for _, args := range []policy.Args{
		between("cpu", 20, 50), hardSpread, policy.NodeAffinity{Preferred: true},
		policy.HighUtilization{Thresholds: policy.Thresholds{"cpu": 80}},
	} {
		w := zones(t, "a", "b")
		w.app("solo", "1", "", times(3, "a"), expendableByNote, overZones, prefersZone("b"))
		p := w.deschedule(policyOf(args))
		wantMoves(t, p)
		wantLeft(t, p, plan.ReasonNotReplicated)
	}
}

func TestOfTwoPodsThatClashTheOneThatIsReplacedGoes(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "1", "", on("a", "a"), onePerNode)
	expendableByNote(w.pod("web-1"))
	wantMoves(t, w.deschedule(policyOf(policy.AntiAffinity{})), "web-2 to b")
}

func TestPodsThatNothingReplacesUseUpTheirPDBForGood(t *testing.T) {
	for _, args := range []policy.Args{policy.NodeTaints{}, policy.LifeTime{Max: new(time.Hour)}} {
		w := zones(t, "b")
		w.bare("a", taintedWith("old"))
		w.app("solo", "1", "", times(3, "a"), expendableByNote)
		w.objects = append(w.objects, ct.PDB("shop/solo", 2))
		p := w.deschedule(policyOf(args))
		wantMoves(t, p, "solo-1", "solo-2")
		wantLeft(t, p, plan.ReasonBlockedByPDB, "solo-3", "2 pods that nothing replaces")
	}
}

func TestADaemonIsEvictedOnlyIfNoReplacementWouldBeLeftPending(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("agent", "1", "", on("a", "a"), onePerNode, func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "DaemonSet" })
	rule := policyOf(policy.AntiAffinity{}, policy.NodeTaints{})
	rule.Profiles[0].Evictor.EvictDaemonSets = true
	p := w.deschedule(rule)
	wantMoves(t, p)
	wantLeft(t, p, plan.ReasonDaemonPod)
	taintedWith("old")(w.node("a"))
	wantMoves(t, w.deschedule(rule), "agent-1", "agent-2")
}

func TestEachVerdictSpeaksOfItsOwnPod(t *testing.T) {
	w := newWorld(t)
	w.bare("a", taintedWith("old"))
	w.bare("b", taintedWith("old"))
	w.app("web", "1", "", times(3, "a"))
	p := w.deschedule(policyOf(policy.NodeTaints{}))
	if len(p.Descheduling.Violations) != 3 {
		t.Fatalf("verdicts are %+v", p.Descheduling.Violations)
	}
	for _, v := range p.Descheduling.Violations {
		if strings.Contains(strings.ReplaceAll(v.Message, v.Pod.Key, ""), "shop/web-") {
			t.Errorf("on %s: %s", v.Pod.Key, v.Message)
		}
	}
}

func TestZoneAndHostConstraintsAreMetTogether(t *testing.T) {
	w := zones(t, "a", "b")
	w.bare("a2", inZone("a"))
	w.bare("a3", inZone("a"))
	w.app("web", "100m", "", on("a", "a2", "b", "b"),
		spreading(corev1.DoNotSchedule, corev1.LabelTopologyZone, corev1.LabelHostname))
	p := w.deschedule(policyOf(hardSpread))
	wantMoves(t, p)
	wantLeft(t, p, plan.ReasonNoPlace, corev1.LabelHostname)
}

func TestATaintedDomainIsNoDestination(t *testing.T) {
	for _, constraint := range []func(*corev1.Pod){overZones, ratherZones} {
		w := zones(t, "a", "b")
		w.bare("c", inZone("c"), taintedWith("control-plane"))
		w.app("web", "100m", "", on("a", "a", "b", "b"), constraint)
		p := w.deschedule(policyOf(anySpread))
		wantMoves(t, p)
		if len(p.Descheduling.Violations) != 1 {
			t.Errorf("verdicts are %+v, want one", p.Descheduling.Violations)
		}
	}
}

func TestSpreadCountsEveryMatchingPodAndMovesTheLowestOfThoseThatItBinds(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "100m", "", times(4, "a"), overZones)
	w.pod("web-1").Spec.TopologySpreadConstraints, w.pod("web-1").Spec.Priority = nil, new(int32(-5))
	annotated("safe-to-evict", "false")(w.pod("web-2"))
	w.pod("web-3").Spec.Priority = new(int32(100))
	wantMoves(t, w.deschedule(policyOf(hardSpread)), "web-4 to b", "web-3 to b")
}

func TestPreferredAntiAffinityIsRestoredOnRequest(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "100m", "", on("a", "a"), ratherApart)
	wantMoves(t, w.deschedule(policyOf(policy.AntiAffinity{})))
	wantMoves(t, w.deschedule(policyOf(policy.AntiAffinity{Preferred: true})), "web-1 to b")
}

func TestAMoveBreaksNothingElseThatThePolicyEnforces(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "1", "", on("a", "b"), prefersZone("b"), ratherZones)
	w.app("ballast", "2", "", on("a"))
	wantMoves(t, w.deschedule(policyOf(policy.NodeAffinity{Preferred: true})), "web-1 to b")
	wantLeft(t, w.deschedule(policyOf(policy.NodeAffinity{Preferred: true}, anySpread)),
		plan.ReasonWouldViolate, corev1.LabelTopologyZone)

	taintedWith("old")(w.node("a"))
	wantMoves(t, w.deschedule(policyOf(policy.NodeTaints{}, anySpread)), "ballast-1 to b", "web-1 to b")
}

func TestLimitsHoldAcrossStrategies(t *testing.T) {
	for reason, limits := range map[cluster.Reason]policy.Limits{
		plan.ReasonTotalLimit: {Total: new(1)}, plan.ReasonNodeLimit: {PerNode: new(1)},
		plan.ReasonNamespaceLimit: {PerNamespace: new(1)},
	} {
		w := zones(t, "a", "b")
		w.app("solo", "100m", "", on("a", "a"), onePerNode)
		w.app("web", "100m", "", on("a", "a"), overZones)
		rule := policyOf(hardSpread, policy.AntiAffinity{})
		rule.Limits = limits
		p := w.deschedule(rule)
		wantMoves(t, p, "solo-1")
		wantLeft(t, p, reason)
	}
}

func TestWhatCannotBeReadHoldsBackOnlyThePodsThatDependOnIt(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "100m", "", on("a", "a"), overZones)
	w.app("db", "100m", "", on("a", "a"), overZones, withClaim)
	w.forbid(cluster.ReplicaSets, cluster.PDBs, cluster.Volumes, cluster.VolumeClaims)
	p := w.deschedule(policyOf(hardSpread))
	wantMoves(t, p, "web-1 to b")
	wantLeft(t, p, fit.ReasonClaimsUnknown)

	w.forbid(cluster.Namespaces) // so there may be a pause
	p = w.deschedule(policyOf(hardSpread))
	wantMoves(t, p)
	wantLeft(t, p, plan.ReasonUnreadable, "namespaces")
	wantMoves(t, w.run(policyOf(hardSpread)))
}

func TestDefaultSpreadingIsPredictedWithoutReadingReplicaSets(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "100m", "", on("a", "a"))
	w.app("ballast", "1", "", on("b"))
	w.forbid(cluster.ReplicaSets)
	wantMoves(t, w.deschedule(policyOf(policy.Duplicates{})), "web-1 to b")
}

func TestAUsedUpPDBHoldsAMoveBack(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "100m", "", on("a", "a"), overZones)
	w.objects = append(w.objects, ct.PDB("shop/web", 0))
	wantLeft(t, w.deschedule(policyOf(hardSpread)), plan.ReasonBlockedByPDB)
}

func TestARestartNeedsOnlySomewhereToRunAndAFinishedPodNothing(t *testing.T) {
	w := zones(t, "a")
	w.bare("b", taintedWith("closed"))
	w.app("web", "3", "", on("a"))
	w.app("stranded", "3", "", on("b"))
	w.app("job", "3", "", on("b"), func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed })
	p := w.deschedule(policyOf(policy.FailedPods{}, policy.LifeTime{Max: new(time.Hour)}))
	wantMoves(t, p, "job-1 to ", "web-1 to a")
	wantLeft(t, p, plan.ReasonNoPlace, "stranded")
}

func TestMeasuredUsageMovesPodsThatRequestLittle(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "100m", "", times(3, "a"))
	server := between("cpu", 20, 60)
	query := between(policy.MetricResource, 20, 40)
	server.Source = policy.FromMetricsServer
	query.Source = policy.FromPrometheus
	query.Query = "load"
	usage := &policy.Usage{
		Nodes:   map[string]cluster.Resources{"a": {CPU: 3600}, "b": {CPU: 100}},
		Pods:    map[string]cluster.Resources{"shop/web-1": {CPU: 100}, "shop/web-2": {CPU: 1900}, "shop/web-3": {CPU: 1500}},
		Queries: map[string]map[string]float64{"load": {"a": 0.9, "b": 0}},
	}
	for want, args := range map[string]policy.Args{"web-2 to b": server, "web-1 to b": query} {
		in := w.under(policyOf(args))
		in.Memory = &state.Memory{}
		if p := planner.Default().Make(in); len(p.Descheduling.Skipped) != 1 || len(p.Descheduling.Moves) > 0 {
			t.Errorf("with no usage: %+v", p.Descheduling)
		}
		in.Usage = usage
		wantMoves(t, planner.Default().Make(in), want)
		in.Memory.Moved("a", in.Now)
		wantLeft(t, planner.Default().Make(in), plan.ReasonSettling)
	}
}

func TestABackOffOutlivesARestartAndOlderSavedStateStillLoads(t *testing.T) {
	w := zones(t, "a", "b")
	w.app("web", "100m", "", on("a", "a"), overZones)
	var earlier state.Memory
	earlier.MoveMissed(w.input().Snapshot.Node("a").Pods[0].Owner, "web-0 came back", w.now)
	const stored = `{"version":1,"owners":{"ReplicaSet shop/web":{"misses":1,"why":"web-0 came back","until":"2026-03-02T12:10:00Z"}}}`
	if got := unsealed(earlier.Save()); got != stored {
		t.Errorf("hints are %s", got)
	}
	for _, savedState := range []string{`{"version":1,"groups":{"g":{"bootSeconds":40}}}`, stored} {
		if err := w.memory.Restore([]byte(savedState)); err != nil {
			t.Fatal(err)
		}
	}
	wantLeft(t, w.run(policyOf(hardSpread)), plan.ReasonMoveBackoff, "web-0 came back", "12:10")
	w.now = w.now.Add(10 * time.Minute)
	wantMoves(t, w.run(policyOf(hardSpread)), "web-1 to b")
}

func TestAMoveIsJudgedAgainByTheLivePodAndTheRoomOfPendingMoves(t *testing.T) {
	w := zones(t, "b")
	w.bare("a", taintedWith("old"))
	w.app("web", "2", "", on("a"))
	w.app("other", "3", "", on("a"), annotated("safe-to-evict", "false"))
	rule := policyOf(policy.NodeTaints{})
	move, in := w.run(rule).Descheduling.Moves[0], w.under(rule)
	if likely, blocked := planner.Default().RecheckMove(in, move, move.Pod, nil); blocked != nil ||
		!slices.Equal(likely, []string{"b"}) {
		t.Fatalf("got %v, %+v", likely, blocked)
	}
	_, blocked := planner.Default().RecheckMove(in, move, move.Pod,
		[]plan.Move{{Pod: in.Snapshot.Node("a").Pods[0], To: "b"}})
	wantFinding(t, *blocked, plan.ReasonNoPlace)
	note("karpenter.sh/do-not-disrupt")(w.pod("web-1"))
	_, blocked = planner.Default().RecheckMove(in, move, cluster.NewPod(w.pod("web-1"), 0), nil)
	wantFinding(t, *blocked, plan.ReasonPodChanged)

	starting := ct.Owned(ct.Pod("shop/web-2", "b", "1", ""), "ReplicaSet", "web")
	starting.CreationTimestamp.Time = w.now
	starting.Status.Conditions[0].Status = corev1.ConditionFalse
	w.objects = append(w.objects, starting)
	_, blocked = planner.Default().RecheckMove(w.under(rule), move, move.Pod, nil)
	wantFinding(t, *blocked, plan.ReasonAwaitingReplacement, "web-2")
}
