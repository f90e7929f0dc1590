package fit_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
)

const noneFree = "needs devices of the class gpu, and of the node's 1 devices the 0 that are free do not suffice"

func gpuClass() *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{ObjectMeta: clustertest.Meta("gpu"), Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("example.com/gpu")}}
}

func gpus(node string, count int) *resourcev1.ResourceSlice {
	s := &resourcev1.ResourceSlice{ObjectMeta: clustertest.Meta(node), Spec: resourcev1.ResourceSliceSpec{
		Driver: "example.com", NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1},
	}}
	for i := range count {
		s.Spec.Devices = append(s.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", i)})
	}
	return s
}

// claimFor gives the pod a claim of its own for so many devices.
func claimFor(p *corev1.Pod, count int64) *resourcev1.ResourceClaim {
	p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &p.Name}}
	c := &resourcev1.ResourceClaim{ObjectMeta: clustertest.Meta("shop/" + p.Name)}
	c.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(p, corev1.SchemeGroupVersion.WithKind("Pod"))}
	c.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: "gpu", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count,
	}}}
	return c
}

func TestAddedNodesHaveDevicesOfTheirOwn(t *testing.T) {
	a, b := web("a", ""), web("b", "")
	e, s := start(node("a"), node("b"), gpuClass(), gpus("a", 1), a, b, claimFor(a, 1), claimFor(b, 1))
	expect(t, e, s.Pending[0], 1, "needs devices of the class gpu and the node has no devices")
	first, second := e.Add(s.Nodes[0]), e.Add(s.Nodes[0])
	e.Place(s.Pending[0], first)
	expect(t, e, s.Pending[1], first, noneFree)
	expect(t, e, s.Pending[1], second, "")
	expect(t, e, s.Pending[1], 0, "")
}

func TestAMovedPodGivesUpItsDevicesAndTakesOthers(t *testing.T) {
	running, waiting := web("running", "a"), web("waiting", "")
	held := claimFor(running, 1)
	held.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: running.Name, UID: running.UID}}
	held.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
		Results: []resourcev1.DeviceRequestAllocationResult{{Request: "gpu", Driver: "example.com", Pool: "a", Device: "gpu-0"}},
	}}
	e, s := start(node("a"), node("b"), gpuClass(), gpus("a", 1), gpus("b", 1), running, waiting, held, claimFor(waiting, 1))
	expect(t, e, s.Pending[0], 0, noneFree)
	moved := e.Evict(s.Nodes[0].Pods[0], 0)
	e.Place(moved, 1)
	expect(t, e, s.Pending[0], 0, "")
	expect(t, e, s.Pending[0], 1, noneFree)
	e.Evict(moved, 1)
	expect(t, e, s.Pending[0], 1, "")
}

func TestDevicesStandInForAnExtendedResourceFrom136(t *testing.T) {
	p, plugin := web("a", ""), node("b")
	p.Spec.Containers[0].Resources.Requests["example.com/gpu"] = resource.MustParse("1")
	plugin.Status.Allocatable["example.com/gpu"] = resource.MustParse("1")
	e, s := startAt(36, node("a"), plugin, gpuClass(), gpus("a", 1), p)
	for id := range firstNodes(2).All {
		expect(t, e, s.Pending[0], id, "")
		e.Place(s.Pending[0], id)
	}
	expect(t, e, s.Pending[0], 0, noneFree)
	expect(t, e, s.Pending[0], 1, "needs 1 example.com/gpu and 0 is free")

	e, s = startAt(35, node("a"), gpuClass(), gpus("a", 1), p)
	expect(t, e, s.Pending[0], 0, "needs 1 example.com/gpu and the node has none")
}

func TestEarlierAlternativesScoreHigherFrom135(t *testing.T) {
	p := web("a", "")
	c := claimFor(p, 1)
	c.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", FirstAvailable: []resourcev1.DeviceSubRequest{
		{Name: "two", DeviceClassName: "gpu", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 2},
		{Name: "one", DeviceClassName: "gpu", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1},
	}}}
	e, s := startAt(35, node("a"), node("b"), gpuClass(), gpus("a", 1), gpus("b", 2), p, c)
	if scores := e.Scores(s.Pending[0], firstNodes(2)); scores[1]-scores[0] != 2*(100-100*7/8) {
		t.Errorf("the scores are %v", scores)
	}
}

func TestAHopelessSearchForDevicesIsCutShort(t *testing.T) {
	p := web("a", "")
	c := claimFor(p, 16)
	second := *c.Spec.Devices.Requests[0].DeepCopy()
	second.Name = "more"
	c.Spec.Devices.Requests = append(c.Spec.Devices.Requests, second)
	e, s := start(node("a"), gpuClass(), gpus("a", 31), p, c)
	expect(t, e, s.Pending[0], 0, "needs devices of the class gpu, and the search for them failed: timed out trying to allocate devices")
}
