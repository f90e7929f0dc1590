package control

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// newDescheduler has a cycle a minute, an empty node, and one whose taint no pod tolerates.
func newDescheduler(t *testing.T) *world {
	t.Helper()
	w := newFleet(t, "old")
	w.editNode("old", func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "old", Effect: corev1.TaintEffectNoSchedule}}
	})
	w.opts.Plan.MovesOnly, w.opts.CycleInterval = true, time.Minute
	w.opts.Policy = &policy.Policy{Profiles: []policy.Profile{{Name: "p", Strategies: []policy.Strategy{{Args: policy.NodeTaints{}}}}}}
	return w
}

func TestAMoveRestsOnALiveReadAndUsesThePolicysGracePeriod(t *testing.T) {
	w := newDescheduler(t)
	w.opts.Policy.GracePeriod = new(7 * time.Second)
	w.pod("db-1", "old", "1")
	w.pod("web-1", "old", "1")
	w.hook = on("pods old", 1, func() error {
		w.pods["db-1"] = w.pods["db-1"].DeepCopy()
		protected(w.pods["db-1"])
		return nil
	})
	w.run(30 * time.Second)
	w.want(writes+" pods", "pods old", "pods old", "evict web-1")
	if e := w.evictions[0]; *e.DeleteOptions.GracePeriodSeconds != 7 || e.Annotations["requested-by"] != "sigs.k8s.io/descheduler" {
		t.Errorf("evicted with %v", e)
	}
}

func TestBesideScalingLimitsAreForFiveMinutesUnlessAnIntervalIsGiven(t *testing.T) {
	for interval, want := range map[time.Duration]time.Duration{0: 5 * time.Minute, time.Minute: time.Minute} {
		w := newDescheduler(t)
		w.opts.Plan.MovesOnly, w.opts.Plan.ScaleDown.Enabled, w.opts.CycleInterval, w.opts.Policy.Limits.Total = false, false, interval, new(1)
		w.run(55 * time.Second) // cycles that evict nothing hold up none
		w.pod("db-1", "old", "1")
		w.pod("web-1", "old", "1")
		w.run(10 * time.Minute)
		first, second := w.at["evict db-1"], w.at["evict web-1"]
		if first.Round(10*time.Second) != time.Minute || (second-first).Round(10*time.Second) != want {
			t.Errorf("with an interval of %s, the evictions are at %s and %s", interval, first, second)
		}
	}
}

func TestTheFirstCycleWaitsForThePDBsThatPodsWithoutPDBNeeds(t *testing.T) {
	w := newDescheduler(t)
	w.opts.CycleInterval = 0
	w.opts.Policy.Profiles[0].Evictor.ProtectWithoutBudget = true
	w.pod("db-1", "old", "1")
	w.pod("web-1", "old", "1")
	w.restart()
	w.observe(cluster.Unreadable{Kind: cluster.PDBs, Access: cluster.Loading})
	w.run(10 * time.Second)
	w.budget(1)
	w.observe(cluster.Listed{Kind: cluster.PDBs})
	w.run(10 * time.Second)
	w.want("evict", "evict web-1")
}

func TestAnUnschedulableReplacementStopsItsOwnersMoves(t *testing.T) {
	w := newDescheduler(t)
	w.pod("web-1", "old", "1")
	w.pod("web-2", "old", "1")
	w.after = on("evict", 1, func() error {
		w.pod("web-3", "", "1")
		return nil
	})
	w.run(10 * time.Minute)
	w.want("evict", "evict web-1")
	w.wantRecords(1, "schedule-replacement warned")
}

func TestAnEvictionInTheBackgroundIsAskedForOnceAndCountsAgainstTheLimits(t *testing.T) {
	w := newDescheduler(t)
	w.opts.Plan.BackgroundEvictions, w.opts.Policy.Limits.Total = true, new(1)
	w.pod("db-1", "old", "1", func(p *corev1.Pod) {
		p.Annotations = map[string]string{"descheduler.alpha.kubernetes.io/request-evict-only": ""}
	})
	w.pod("web-1", "old", "1")
	w.hook = failing("evict db-1", 100, apierrors.NewTooManyRequests("Eviction triggered evacuation of a machine", 0))
	w.run(9 * time.Minute)
	w.want("evict", "evict db-1")
	w.wantRecords(1, "evict started")
}

func TestAClusterAtRestIsPlannedOnceAMinuteAndAChangeAtOnce(t *testing.T) {
	w := newDescheduler(t)
	w.opts.Plan.MovesOnly, w.opts.Plan.ScaleDown.Enabled, w.opts.CycleInterval = false, false, 0
	w.run(10*time.Minute + 15*time.Second)
	if plans := len(w.views); plans < 10 || plans > 25 {
		t.Errorf("%d plans in ten minutes", plans)
	}
	w.pod("web-1", "old", "1")
	w.run(time.Second)
	w.want("evict", "evict web-1")
}

func TestNothingIsMovedWhileAPauseCouldNotBeSeen(t *testing.T) {
	w := newDescheduler(t)
	w.pod("web-1", "old", "1")
	w.restart()
	w.observe(cluster.Unreadable{Kind: cluster.Namespaces, Access: cluster.Forbidden})
	w.run(5 * time.Minute)
	w.want("evict")
	w.observe(cluster.Listed{Kind: cluster.Namespaces})
	w.run(90 * time.Second)
	w.want("evict", "evict web-1")
}
