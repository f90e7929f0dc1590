package planner_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func karpenter(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, "karpenter.sh/"+key, value) }
}

func terminatingFor(left time.Duration) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(ct.Now.Add(left))) }
}

func belowCutoff(p *corev1.Pod) { p.Spec.Priority = new(int32(-20)) }

func TestProtectionIsNotLost(t *testing.T) {
	startedAnHourAgo := func(p *corev1.Pod) { p.Status.StartTime = new(metav1.NewTime(ct.Now.Add(-time.Hour))) }
	kruise := func(p *corev1.Pod) {
		p.OwnerReferences[0].APIVersion, p.OwnerReferences[0].Kind = "apps.kruise.io/v1beta1", "StatefulSet"
	}
	bare := func(p *corev1.Pod) { p.OwnerReferences = nil }
	ending := terminatingFor(4 * time.Hour)
	notSafe := annotated("safe-to-evict", "false")
	marked := karpenter("do-not-disrupt", "true")
	type changes = []func(*corev1.Pod)
	for name, c := range map[string]struct {
		changes changes
		want    cluster.Reason
	}{
		"not safe, and ending":              {changes{notSafe, ending}, plan.ReasonNotSafeToEvict},
		"not safe, in capitals":             {changes{annotated("safe-to-evict", "False ")}, plan.ReasonNotSafeToEvict},
		"not safe, and long past its end":   {changes{notSafe, terminatingFor(-time.Hour)}, plan.ReasonEmpty},
		"on completion, and ending":         {changes{annotated("safe-to-evict", "on-completion"), ending}, plan.ReasonAwaitingCompletion},
		"no controller, and ending":         {changes{bare, ending}, plan.ReasonNotReplicated},
		"ordinary, and ending":              {changes{ending}, plan.ReasonEmpty},
		"do-not-disrupt":                    {changes{marked}, plan.ReasonDoNotDisrupt},
		"do-not-disrupt, and ending":        {changes{marked, ending}, plan.ReasonDoNotDisrupt},
		"do-not-disrupt, and safe to evict": {changes{marked, annotated("safe-to-evict", "true")}, plan.ReasonDoNotDisrupt},
		"do-not-disrupt, and expendable":    {changes{marked, belowCutoff}, plan.ReasonDoNotDisrupt},
		"do-not-disrupt on a daemon":        {changes{marked, annotated("daemonset-pod", "true")}, plan.ReasonDoNotDisrupt},
		"do-not-disrupt that is unreadable": {changes{karpenter("do-not-disrupt", "1 day")}, plan.ReasonDoNotDisrupt},
		"do-not-disrupt=false":              {changes{karpenter("do-not-disrupt", "false")}, plan.ReasonUnderutilized},
		"do-not-disrupt for longer":         {changes{karpenter("do-not-disrupt", "61m"), startedAnHourAgo}, plan.ReasonWaitingForJobs},
		"do-not-disrupt for less":           {changes{karpenter("do-not-disrupt", "59m"), startedAnHourAgo}, plan.ReasonUnderutilized},
		"do-not-disrupt, not yet started":   {changes{karpenter("do-not-disrupt", "1s")}, plan.ReasonDoNotDisrupt},
		"do-not-evict":                      {changes{karpenter("do-not-evict", "true")}, plan.ReasonDoNotDisrupt},
		"another API's StatefulSet":         {changes{kruise}, plan.ReasonUnderutilized},
	} {
		t.Run(name, func(t *testing.T) {
			wantFinding(t, verdictOn(t, idlePair(t, nil, c.changes...).plan(), "std-2").Finding, c.want)
		})
	}
}

func TestATimedProtectionHasTheNodeJudgedAgainWhenItEnds(t *testing.T) {
	w := idlePair(t, nil, karpenter("do-not-disrupt", "5m"), func(p *corev1.Pod) { p.Status.StartTime = new(metav1.NewTime(ct.Now)) })
	if got := w.decide(0).NextScaleDown; !got.Equal(ct.Now.Add(5 * time.Minute)) {
		t.Errorf("decides again at %s", got)
	}
}

func TestANodeIsNotTaintedWhileAPodHasLongToEnd(t *testing.T) {
	w := idlePair(t, nil, terminatingFor(time.Hour))
	w.decide(0)
	wantFinding(t, verdictOn(t, w.decide(30*time.Minute), "std-2").Finding, plan.ReasonAwaitingCompletion, "shop/web-1")
	wantFinding(t, verdictOn(t, w.decide(30*time.Minute), "std-2").Finding, plan.ReasonEmpty)
}

func TestExpendablePodsMakeRoomOnlyForAPodThatPreempts(t *testing.T) {
	for policy, want := range map[corev1.PreemptionPolicy]struct {
		node cluster.Reason
		pod  nodesAdded
	}{
		corev1.PreemptLowerPriority: {plan.ReasonUnderutilized, nil},
		corev1.PreemptNever:         {plan.ReasonNoPlace, nodesAdded{"std": 1}},
	} {
		preempting := func(p *corev1.Pod) { p.Spec.PreemptionPolicy = &policy }
		w := idlePair(t, nil, preempting)
		w.app("filler", "1500m", "1Gi", on("std-1"), belowCutoff)
		wantFinding(t, verdictOn(t, w.plan(), "std-2").Finding, want.node)

		w.app("more", "3500m", "1Gi", on("std-2"), belowCutoff)
		w.app("api", "1", "1Gi", pending(1), preempting)
		wantScaleUps(t, w.plan(), want.pod)
	}
}

func TestNoDrainCountsOnPreemptingAPodThatIsMarkedDoNotDisrupt(t *testing.T) {
	for mark, want := range map[string]bool{"true": false, "false": true} {
		w := newWorld(t)
		w.group("std", "4", "16Gi", 2)
		w.app("web", "1", "1Gi", on("std-1"))
		w.app("base", "1", "1Gi", on("std-2"), annotated("safe-to-evict", "false"))
		w.app("filler", "3", "1Gi", on("std-2"), belowCutoff, karpenter("do-not-disrupt", mark))
		if got := verdictOn(t, w.plan(), "std-1"); got.Remove != want {
			t.Errorf("with the mark %s: %v", mark, got.Finding)
		}
	}
}
