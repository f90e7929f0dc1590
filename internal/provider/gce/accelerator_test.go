package gce

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/api/compute/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
)

// podsWith returns small pending pods that each ask for an amount of a resource.
func podsWith(count int, name corev1.ResourceName, amount string) (pods []runtime.Object) {
	for i := range count {
		pod := ct.Pod(fmt.Sprint("shop/job-", i), "", "100m", "100Mi")
		pod.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount)
		pods = append(pods, pod)
	}
	return pods
}

func TestSharedGPUHoldsManyPods(t *testing.T) {
	const strategy = "cloud.google.com/gke-gpu-sharing-strategy="
	for labels, pods := range map[string]int{
		strategy + "time-sharing," + clientsLabel + "=8":   8,
		strategy + "mps," + clientsLabel + "=4":            4,
		partitionLabel + "=1g.5gb":                         7,
		partitionLabel + "=1g.20gb":                        4,
		partitionLabel + "=3g.20gb":                        2,
		partitionLabel + "=2g.10gb," + clientsLabel + "=5": 15,
		partitionLabel + "=half," + clientsLabel + "=many": 1,
	} {
		t.Run(labels, func(t *testing.T) {
			r := newRig(t)
			r.Add(gcetest.Group{Name: "gke-a", MachineType: "a2-highgpu-1g", Labels: labels})
			wantScaleUps(t, r.planner(r.open(), podsWith(pods, gpuResource, "1")...)(0), "gke-a+1")
			wantScaleUps(t, r.planner(r.open(), podsWith(pods+1, gpuResource, "1")...)(0), "gke-a+2")
		})
	}
}

func TestDRADriversPublishDevicesInPlaceOfResources(t *testing.T) {
	n := groupOf(t, gcetest.Group{MachineType: "g2-standard-4", Labels: gpuDRALabel + "=true," + clientsLabel + "=8"}).Template
	gpu := n.Slices[0].Spec.Devices[0]
	memory := gpu.Capacity["memory"].Value
	if len(n.Allocatable.Scalars) != 0 || *gpu.Attributes["productName"].StringValue != "L4" || memory.Value() != 23*gib {
		t.Errorf("%v and the GPU %+v", n.Allocatable, gpu)
	}
	n = groupOf(t, gcetest.Group{MachineType: "ct5lp-hightpu-4t", Labels: tpuDRALabel + "=true," + tpuLabel + "=tpu-v5-lite-podslice"}).Template
	tpus := n.Slices[0].Spec
	if len(n.Allocatable.Scalars) != 0 || tpus.Driver != "tpu.google.com" || len(tpus.Devices) != 4 ||
		*tpus.Devices[3].Attributes["tpuGen"].StringValue != "v5litepod" {
		t.Errorf("%v and the TPUs %+v", n.Allocatable, tpus)
	}
}

func tpuPool(topology string, slice int) gcetest.Group {
	return gcetest.Group{Name: "gke-tpu", MachineType: "ct5lp-hightpu-4t", Labels: topologyLabel + "=" + topology, Slice: slice}
}

func TestSingleHostTPUPoolGrowsByTheNode(t *testing.T) {
	r := newRig(t)
	r.Add(tpuPool("2x2", 0))
	wantScaleUps(t, r.planner(r.open(), podsWith(3, tpuResource, "4")...)(0), "gke-tpu+3")
}

func TestMultiHostTPUSliceComesAndGoesAsAWhole(t *testing.T) {
	r := newRig(t)
	id := r.join(tpuPool("4x4", 4))
	p := r.open()
	wantScaleUps(t, r.planner(p, podsWith(3, tpuResource, "4")...)(0), "gke-tpu+4")

	r.Refuse("resize", gcetest.Refusal{Status: 503})
	unsure := r.open()
	wantFailure(t, unsure.Resize(t.Context(), id, 0, 4), cluster.Unclear, "")
	if g := r.group(unsure, id); g.Target != 4 {
		t.Errorf("target %d after a request that may yet arrive, want it counted", g.Target)
	}
	r.Refuse("resize", gcetest.Refusal{})

	r.must(p.Resize(t.Context(), id, 0, 4))
	all := r.Machines(id)
	wantFailure(t, p.Remove(t.Context(), id, all[1:]), cluster.Other, "")
	if g := r.group(p, id); g.Target != 4 || len(r.Machines(id)) != 4 {
		t.Fatalf("%+v, want all four machines after a request for three", g)
	}
	r.must(p.Remove(t.Context(), id, all))
	if g := r.group(p, id); g.Target != 0 || r.Size(id) != 0 {
		t.Errorf("%+v, want none", g)
	}
}

func TestSliceThatTheLimitsCannotHoldDoesNotGrow(t *testing.T) {
	if why := groupOf(t, tpuPool("8x8", 16)).NoGrow; why == nil || !strings.Contains(why.Message, "16 machines") {
		t.Errorf("under a maximum of 10: %v", why)
	}

	r := newRig(t)
	id := r.AddGroup("bulk", 0)
	r.Edit(id, func(m *manager, _ []*compute.ManagedInstance) {
		m.TargetSizePolicy = &compute.InstanceGroupManagerTargetSizePolicy{Mode: "BULK"}
	})
	if why := r.group(r.open(), id).NoGrow; why == nil || why.Reason != ReasonSliceSize {
		t.Errorf("with its size unknown: %v", why)
	}
	r.config.Nodes = []string{"0:18:" + id}
	if g := r.group(r.open(), id); g.NoGrow != nil || !g.Atomic || g.Max != 18 {
		t.Errorf("with its size in --nodes: %+v", g)
	}
}

func TestSliceWithoutStockFailsAtOnce(t *testing.T) {
	r := newRig(t)
	id := r.Add(tpuPool("2x4", 2))
	p := r.open()
	r.must(p.Resize(t.Context(), id, 0, 2))
	r.Edit(id, func(m *manager, _ []*compute.ManagedInstance) {
		r.must(json.Unmarshal([]byte(`{"inProgress": true, "lastProgressCheck": {"error": {"errors": [
			{"code": "ZONE_RESOURCE_POOL_EXHAUSTED", "message": "No stock"}]}}}`), &m.Status.BulkInstanceOperation))
	})
	in := r.group(p, id).Instances
	if len(in) != 2 || in[1].State != cluster.Failed || in[1].Failure.Kind != cluster.StockOut {
		t.Errorf("%+v, want two machines that failed for want of stock", in)
	}
}
