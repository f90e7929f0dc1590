package planner_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/capacity"
)

const (
	provisioning = "!Provisioned:CapacityIsProvisioning"
	notFound     = "!Provisioned:CapacityIsNotFound"
	found        = "Provisioned:CapacityIsFound"
)

// workers is a world with the group std, and the template worker, of which one pod fills a node.
func workers(t *testing.T, size int, flags ...string) (*world, *cluster.Group) {
	t.Helper()
	w := newWorld(t, append(flags, requestsOn)...)
	w.template("worker", "3")
	return w, w.group("std", "4", "16Gi", size)
}

func TestARequestIsProvisionedAndBookedOnlyOnceItsNodesAreReady(t *testing.T) {
	w, std := workers(t, 0, "--scale-down-unneeded-time=0s", "--scale-down-delay-after-add=0s")
	r := w.ask("job", capacity.AtomicScaleUp, podSet("worker", 2))
	wantScaleUps(t, w.answer(0), nil) // until it is known that the status can be written
	wantScaleUps(t, w.answer(0), nil) // until the status says whose nodes they will be
	wantScaleUps(t, w.answer(0), nodesAdded{"std": 2})
	w.boot(std, "std-1")
	wantScaleUps(t, w.answer(time.Minute), nil)
	wantConditions(t, r.Status.Conditions, provisioning, "room for 1 of its 2 pods")

	w.boot(std, "std-2")
	w.answer(12 * time.Minute)
	wantConditions(t, r.Status.Conditions, "Provisioned:CapacityIsProvisioned")
	p := w.answer(10*time.Minute - time.Second)
	if len(p.Statuses) > 0 || len(removed(p)) > 0 || !p.NextScaleUp.Equal(w.now.Add(time.Second)) {
		t.Errorf("during the booking: writes %v, removes %v, and wakes at %v", p.Statuses, removed(p), p.NextScaleUp)
	}
	p = w.answer(time.Second)
	wantConditions(t, r.Status.Conditions, "Provisioned:CapacityIsProvisioned BookingExpired:CapacityReservationTimeExpired")
	if len(removed(p)) != 2 {
		t.Errorf("after the booking, %v are removed", removed(p))
	}
}

func TestARequestIsMetFromAnyMixOfGroups(t *testing.T) {
	w, _ := workers(t, 0)
	w.group("gpu", "2", "16Gi", 0, withFourGPUs)
	w.template("trainer", "1", limitedToFourGPUs)
	w.ask("job", capacity.AtomicScaleUp, podSet("worker", 1), podSet("trainer", 4))
	wantScaleUps(t, w.accept(), nodesAdded{"std": 1, "gpu": 4})
}

func TestARequestThatCannotBeFinishedGivesBackOnlyItsOwnEmptyNodes(t *testing.T) {
	w, std := workers(t, 1)
	r := w.ask("job", capacity.AtomicScaleUp, podSet("worker", 5))
	wantScaleUps(t, w.accept(), nodesAdded{"std": 4})
	w.boot(std, "std-2", "std-3")
	w.app("web", "100m", "1Gi", on("std-3"))
	std.Target, std.Max = 3, 3
	due := func(p *plan.Plan) (names []string) {
		for _, v := range p.Nodes {
			if v.Remove && v.Reason == capacity.ReasonRolledBack {
				names = append(names, v.Node.Name)
			}
		}
		return names
	}
	w.answer(time.Minute)
	wantConditions(t, r.Status.Conditions, "!Provisioned:CapacityIsInDoubt")
	if got := due(w.answer(30 * time.Second)); got != nil {
		t.Errorf("%v go while the request is in doubt", got)
	}
	wantConditions(t, r.Status.Conditions, notFound, "fix: raise the maximum of std")
	if got := due(w.answer(time.Second)); !slices.Equal(got, []string{"std-2"}) {
		t.Errorf("%v are rolled back", got)
	}
	w.ask("next", capacity.CheckCapacity, podSet("worker", 3))
	if got := due(w.accept()); got != nil {
		t.Errorf("%v are rolled back from under another request", got)
	}
}

func TestAStoredScaleUpOfTheFirstVersionIsRolledBack(t *testing.T) {
	for version, want := range map[string]cluster.Reason{"1": capacity.ReasonRolledBack, "2": plan.ReasonNotUnneededLongEnough} {
		w, std := workers(t, 0)
		w.boot(std, "std-1")
		std.Target = 1
		now := w.now.Format(time.RFC3339)
		w.ask("job", "other", podSet("worker", 5)).Status.Details = map[string]string{
			"bellows.io/scale-up": `{"version":` + version + `,"groups":["std"],"since":"` + now + `","abandoned":"` + now + `"}`,
		}
		wantFinding(t, verdictOn(t, w.answer(time.Minute), "std-1").Finding, want)
	}
}

func TestABookingLeavesOutThePodsThatHaveNodes(t *testing.T) {
	w, _ := workers(t, 3)
	first := w.ask("first", capacity.CheckCapacity, podSet("worker", 2))
	w.accept()
	w.app("one", "3", "1Gi", on("std-1"), consuming("first"))
	w.now = w.now.Add(time.Second)
	second := w.ask("second", capacity.CheckCapacity, podSet("worker", 1))
	third := w.ask("third", capacity.CheckCapacity, podSet("worker", 1))
	wantDemand(t, w.accept(), "shop/first", plan.DemandMet, 1, 0)
	wantConditions(t, second.Status.Conditions, found)
	wantConditions(t, third.Status.Conditions, notFound)

	w.app("two", "3", "1Gi", on("std-2"), consuming("first"))
	w.answer(time.Second)
	wantConditions(t, first.Status.Conditions, found+" BookingExpired:CapacityBookingConsumed")
}

func TestBookingExpiredNeverComesInTheSameWriteAsProvisioned(t *testing.T) {
	w, _ := workers(t, 1)
	w.app("early", "3", "1Gi", on("std-1"), consuming("job"))
	r := w.ask("job", capacity.AtomicScaleUp, podSet("worker", 1))
	w.answer(0)
	wantConditions(t, r.Status.Conditions, found)
}

func TestAConsumerIsAnOrdinaryPodOnceItsRequestIsOver(t *testing.T) {
	w, _ := workers(t, 0)
	w.app("orphan", "3", "1Gi", pending(1), consuming("gone"))
	wantScaleUps(t, w.answer(0), nodesAdded{"std": 1})

	w, _ = workers(t, 0)
	w.ask("job", capacity.CheckCapacity, podSet("worker", 1)).Spec.Parameters.ValidUntilSeconds = "30"
	w.app("job", "3", "1Gi", pending(1), annotated("consume-provisioning-request", "job"))
	wantScaleUps(t, w.accept(), nil)
	wantScaleUps(t, w.answer(30*time.Second), nodesAdded{"std": 1})
}

func TestACheckCountsNoNodeOnItsWayAndHoldsUpNoScaleDown(t *testing.T) {
	w, std := workers(t, 2, "--scale-down-unneeded-time=0s")
	std.Target = 3
	large := w.ask("large", capacity.CheckCapacity, podSet("worker", 3))
	large.Spec.Parameters.NoRetry = "True"
	wantScaleUps(t, w.accept(), nil)
	wantConditions(t, large.Status.Conditions, "Failed:CapacityIsNotFound", "only ready nodes count")

	w, _ = workers(t, 2, "--scale-down-unneeded-time=0s")
	small := w.ask("small", capacity.CheckCapacity, podSet("worker", 1))
	w.accept()
	wantConditions(t, small.Status.Conditions, found)
	if got := removed(w.answer(time.Second)); len(got) != 1 {
		t.Errorf("%v are removed, want the node that is not booked", got)
	}
}

func TestAPodTemplateMayComeLate(t *testing.T) {
	w, _ := workers(t, 1)
	late := w.ask("late", capacity.AtomicScaleUp, podSet("late", 1))
	never := w.ask("never", capacity.AtomicScaleUp, podSet("never", 1))
	w.accept()
	w.template("late", "1")
	w.answer(59 * time.Second)
	wantConditions(t, late.Status.Conditions, found)
	wantConditions(t, never.Status.Conditions, "Accepted:Accepted")
	w.answer(time.Second)
	wantConditions(t, never.Status.Conditions, "Failed:FailedToCreatePods", "shop/never does not exist")
}

func TestAnImpossibleRequestSaysWhyBacksOffAndExpires(t *testing.T) {
	w, std := workers(t, 0)
	std.Max = 1
	r := w.ask("job", capacity.AtomicScaleUp, podSet("worker", 2))
	r.Spec.Parameters.ValidUntilSeconds = "2400"
	wantScaleUps(t, w.accept(), nil)
	wantConditions(t, r.Status.Conditions, notFound, "short by 3 cpu", "fix: raise the maximum of std")
	var tries []int
	for minute := 1; minute < 40; minute++ {
		if len(w.answer(time.Minute).Statuses) > 0 {
			tries = append(tries, minute)
		}
	}
	if want := []int{1, 2, 4, 8, 16, 26, 36}; !slices.Equal(tries, want) {
		t.Errorf("it is tried in minutes %v, want %v", tries, want)
	}
	w.answer(time.Minute)
	wantConditions(t, r.Status.Conditions, notFound+" Failed:Expired", "not provisioned within 40m")
}

func TestRequestsThatAreRefusedAtOnce(t *testing.T) {
	w, _ := workers(t, 1)
	huge := w.ask("huge", capacity.AtomicScaleUp, podSet("worker", 2_000_000_000), podSet("worker", 2_000_000_000))
	typo := w.ask("typo", capacity.AtomicScaleUp, podSet("worker", 1))
	typo.Spec.Parameters.ValidUntilSeconds = "1h"
	w.answer(0)
	wantConditions(t, huge.Status.Conditions, "Failed:FailedToCreatePods", "4000000000 pods, and the limit is 10000")
	wantConditions(t, typo.Status.Conditions, "Failed:InvalidParameter", "whole number of seconds")
}

func TestOnlyRequestsOfTheServedClassesAreAnsweredOrDeleted(t *testing.T) {
	for instance, want := range map[string]string{"": "atomic check", "mine": "named prefixed"} {
		w, _ := workers(t, 4, "--check-capacity-processor-instance="+instance)
		one := podSet("worker", 1)
		w.ask("atomic", capacity.AtomicScaleUp, one)
		w.ask("check", capacity.CheckCapacity, one)
		w.ask("named", capacity.CheckCapacity, one).Spec.Parameters.ProcessorInstance = "mine"
		w.ask("prefixed", "mine"+capacity.CheckCapacity, one)
		foreign := w.ask("foreign", "queued-provisioning.gke.io", one)
		ended := w.ask("ended", capacity.CheckCapacity)
		ended.Spec.Parameters.ProcessorInstance = instance
		w.answer(0)
		foreign.Status = ended.Status
		w.objects = slices.DeleteFunc(w.objects, func(o runtime.Object) bool { return o == ended })
		w.answer(0)
		w.answer(10 * time.Minute)
		if early := w.answer(7*24*time.Hour - time.Second).Statuses; len(early) > 0 {
			t.Errorf("within 7 days it writes %+v", early)
		}
		var deleted []string
		for _, write := range w.answer(time.Second).Statuses {
			if write.Delete {
				deleted = append(deleted, write.Object.GetName())
			}
		}
		if got := strings.Join(deleted, " "); got != want {
			t.Errorf("the instance %q deletes %q, want %q", instance, got, want)
		}
	}
}

func TestAKindThatIsMissingOrOffIsNamedAndHoldsBackNothingElse(t *testing.T) {
	w, _ := workers(t, 0)
	w.deltas = []cluster.Delta{cluster.Unreadable{Kind: custom.ProvisioningRequests, Access: cluster.Unserved}}
	w.quota("none", "limits: {resources: {nodes: 0}}")
	w.app("web", "3", "1Gi", pending(1))
	p := w.plan()
	wantScaleUps(t, p, nodesAdded{"std": 1})
	for _, want := range []string{"provisioningrequests.autoscaling.x-k8s.io", "ignored without --capacity-quotas-enabled"} {
		if !strings.Contains(strings.Join(p.Warnings, "\n"), want) {
			t.Errorf("%q do not mention %s", p.Warnings, want)
		}
	}
}
