package planner_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func neverRestarted(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever }

func startedAt(at time.Time) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Status.StartTime = new(metav1.NewTime(at)) }
}

func closedNodes(p *plan.Plan) (names []string) {
	for _, d := range p.Disruptions {
		if d.Closed {
			names = append(names, d.Node)
		}
	}
	return names
}

func TestANodeIsClosedOnlyForPodsThatWillEnd(t *testing.T) {
	type changes = []func(*corev1.Pod)
	deadline := func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(86400)) }
	timed := func(d string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, "karpenter.sh/do-not-disrupt", d) }
	}
	for name, c := range map[string]struct {
		wait     string
		pod      changes
		want     cluster.Reason
		mentions string
	}{
		"never restarted":      {"24h", changes{neverRestarted}, plan.ReasonWaitingForJobs, "Mon 2 Mar 15:00 UTC"},
		"the cap":              {"1h", changes{neverRestarted}, plan.ReasonWaitingForJobs, "Mon 2 Mar 13:00 UTC"},
		"no wait":              {"0", changes{neverRestarted}, plan.ReasonUnderutilized, ""},
		"a deadline":           {"24h", changes{deadline}, plan.ReasonWaitingForJobs, ""},
		"a server":             {"24h", nil, plan.ReasonUnderutilized, ""},
		"safe to evict":        {"24h", changes{neverRestarted, annotated("safe-to-evict", "true")}, plan.ReasonUnderutilized, ""},
		"on completion":        {"24h", changes{annotated("safe-to-evict", "on-completion")}, plan.ReasonWaitingForJobs, ""},
		"a protected job":      {"24h", changes{neverRestarted, annotated("safe-to-evict", "false")}, plan.ReasonWaitingForJobs, ""},
		"a protected idler":    {"2h", changes{neverRestarted, annotated("safe-to-evict", "false")}, plan.ReasonNotSafeToEvict, ""},
		"a protected server":   {"24h", changes{annotated("safe-to-evict", "false")}, plan.ReasonNotSafeToEvict, ""},
		"a timed protection":   {"24h", changes{timed("4h")}, plan.ReasonWaitingForJobs, ""},
		"a far-off protection": {"24h", changes{timed("100h")}, plan.ReasonDoNotDisrupt, ""},
		"a lasting protection": {"24h", changes{timed("true")}, plan.ReasonDoNotDisrupt, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scene{world: newWorld(t, "--max-job-wait="+c.wait)}
			s.pair(append(c.pod, startedAt(s.now.Add(-3*time.Hour)))...)
			p := s.plan()
			wantFinding(t, verdictOn(t, p, "std-2").Finding, c.want, c.mentions)
			if closed := slices.Contains(closedNodes(p), "std-2"); closed != (c.want == plan.ReasonWaitingForJobs) {
				t.Errorf("closed: %t", closed)
			}
		})
	}
}

func TestProtectedJobsCloseAtMostHalfOfTheNodes(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 6)
	w.app("ci", "100m", "100Mi", on("std-1", "std-2", "std-3", "std-4", "std-5", "std-6"),
		neverRestarted, startedAt(w.now.Add(-time.Hour)), annotated("safe-to-evict", "false"))
	if got := closedNodes(w.plan()); len(got) != 3 {
		t.Errorf("%v are closed, want three", got)
	}
}

func TestAJobThatArrivesOnAClosedNodeDoesNotProlongTheWait(t *testing.T) {
	for ran, want := range map[time.Duration]cluster.Reason{
		3 * time.Hour: plan.ReasonWaitingForJobs, 30 * time.Minute: plan.ReasonUnderutilized,
	} {
		w := newWorld(t)
		w.group("main", "4", "16Gi", 1).Min = 1
		w.group("std", "4", "16Gi", 1, func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{
				Key: cluster.SoftTaint, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.NewTime(w.now.Add(-time.Hour))),
			}}
		})
		w.app("job", "500m", "1Gi", on("std-1"), neverRestarted, startedAt(w.now.Add(-ran)))
		wantFinding(t, verdictOn(t, w.plan(), "std-1").Finding, want)
	}
}
