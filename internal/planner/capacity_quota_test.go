package planner_test

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"

	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/capacity"
)

func TestAQuotaBindsFromItsSpecOnAnyResource(t *testing.T) {
	for resource, amounts := range map[corev1.ResourceName][2]custom.Amount{
		"nodes": {"3", "1"}, "cpu": {"15", "4"}, "memory": {"48Gi", "16Gi"}, "nvidia.com/gpu": {"12", "4"}, "a100": {"12", "4"},
	} {
		w := newWorld(t, quotasOn)
		w.group("gpu", "4", "16Gi", 1, withFourGPUs)
		w.app("train", "3", "1Gi", pending(5), limitedToFourGPUs)
		q := w.quota("team", "limits: {resources: {"+string(resource)+": "+string(amounts[0])+"}}")
		p := w.answer(0)
		wantScaleUps(t, p, nodesAdded{"gpu": 2})
		wantFinding(t, p.Quotas[0].Finding, plan.ReasonWithinQuota)
		wantConditions(t, q.Status.Conditions,
			"cluster-autoscaler.kubernetes.io/valid:ValidationSucceeded Reconciled:ReconciliationSucceeded")

		p = w.answer(0) // nodes on their way count, but not in the status
		wantScaleUps(t, p, nil)
		wantFinding(t, p.Quotas[0].Finding, plan.ReasonCapacityQuota, "gpu cannot grow")
		if want := (custom.Amounts{resource: amounts[1]}); len(p.Statuses) > 0 || !maps.Equal(q.Status.Used.Resources, want) {
			t.Errorf("the status has %v, want %v, and it writes %+v", q.Status.Used.Resources, want, p.Statuses)
		}
		want := `exceeded quota: "CapacityQuota/team", resources: ` + string(resource)
		if last := p.Pods[len(p.Pods)-1]; len(last.Rejections) != 1 || last.Rejections[0].Summary != want {
			t.Errorf("got %+v, want %s", last, want)
		}
	}
}

func TestAQuotaNamesAResourceThatNothingHas(t *testing.T) {
	w := newWorld(t, quotasOn)
	w.group("std", "4", "16Gi", 1)
	w.group("gpu", "4", "16Gi", 0, withFourGPUs)
	w.quota("team", "limits: {resources: {nodes: 5, nvidia.com/gpu: 8, requests.cpu: 1}}")
	wantFinding(t, w.plan().Quotas[0].Finding, plan.ReasonWithinQuota, "a resource called requests.cpu, so")
}

func TestAQuotaCoversWhatItSelectsAndRemovesNothing(t *testing.T) {
	w := newWorld(t, quotasOn)
	w.group("a", "4", "16Gi", 2, inZone("a")).Price.Hourly = 1
	w.group("b", "4", "16Gi", 0, inZone("b")).Price.Hourly = 2
	w.app("web", "3", "1Gi", on("a-1", "a-2", ""))
	w.quota("a", "selector: {matchLabels: {topology.kubernetes.io/zone: a}}, limits: {resources: {nodes: 1}}")
	p := w.plan()
	wantScaleUps(t, p, nodesAdded{"b": 1})
	if got := removed(p); got != nil {
		t.Errorf("%v are removed", got)
	}
}

func TestAQuotaCountsUnmanagedNodesByWhatTheyHave(t *testing.T) {
	w := newWorld(t, quotasOn)
	w.group("gpu", "4", "16Gi", 0, withFourGPUs)
	own, labelled, virtual := ct.Node("real", "1", "1Gi"), ct.Node("labelled", "1", "1Gi"), ct.Node("virtual", "1", "1Gi")
	withFourGPUs(own)
	withFourGPUs(virtual)
	labelled.Labels["cluster-api/accelerator"] = "a100"
	virtual.Labels["type"] = "virtual-kubelet"
	w.objects = append(w.objects, own, labelled, virtual)
	w.app("train", "3", "1Gi", pending(5), limitedToFourGPUs)
	w.quota("team", "limits: {resources: {a100: 12}}")
	wantScaleUps(t, w.plan(), nodesAdded{"gpu": 2})
}

func TestAQuotaThatCutsARequestCancelsIt(t *testing.T) {
	w, _ := workers(t, 0, quotasOn)
	w.quota("team", "limits: {resources: {nodes: 3}}")
	w.ask("first", capacity.AtomicScaleUp, podSet("worker", 2))
	second := w.ask("second", capacity.AtomicScaleUp, podSet("worker", 2))
	wantScaleUps(t, w.accept(), nodesAdded{"std": 2})
	wantConditions(t, second.Status.Conditions, notFound, "CapacityQuota team")
}

func TestAnInvalidQuotaLimitsNothingAndSaysSoInItsOwnVersion(t *testing.T) {
	w := newWorld(t, quotasOn)
	w.group("std", "4", "16Gi", 0)
	w.app("web", "3", "1Gi", pending(1))
	q := w.quota("team", "selector: {matchExpressions: [{key: a, operator: Near}]}, limits: {resources: {nodes: 0}}")
	q.APIVersion = custom.Autoscaling + "/v1alpha1"
	p := w.answer(0)
	wantScaleUps(t, p, nodesAdded{"std": 1})
	wantFinding(t, p.Quotas[0].Finding, capacity.ReasonInvalid, "Near")
	wantConditions(t, q.Status.Conditions, "!Valid:ValidationFailed !Reconciled:ReconciliationFailed", "Near")
}
