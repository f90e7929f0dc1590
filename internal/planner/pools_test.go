package planner_test

import (
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func TestAPoolIsMeasuredByItsHardware(t *testing.T) {
	const driver, node = "gpu.example.com", "std-2"
	memory := func(amount string) map[string]resourcev1.Counter {
		return map[string]resourcev1.Counter{"memory": {Value: resource.MustParse(amount)}}
	}
	partition := func(name, amount string) resourcev1.Device {
		return resourcev1.Device{Name: name, ConsumesCounters: []resourcev1.DeviceCounterConsumption{
			{CounterSet: "gpu", Counters: memory(amount)},
		}}
	}
	type specs = []resourcev1.ResourceSliceSpec
	partitioned := specs{
		{SharedCounters: []resourcev1.CounterSet{{Name: "gpu", Counters: memory("80Gi")}}},
		{Devices: []resourcev1.Device{partition("whole", "80Gi"), partition("a", "10Gi"), partition("b", "10Gi"), partition("c", "40Gi")}},
	}
	plain := []resourcev1.Device{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}}
	republished := specs{{Devices: plain}, {Devices: plain[:1], Pool: resourcev1.ResourcePool{Generation: 1}}}
	for name, c := range map[string]struct {
		published specs
		allocated []string
		want      cluster.Reason
		mentioned string
	}{
		"the whole of a partitionable GPU": {partitioned, []string{"whole"}, plan.ReasonBusy, "100%"},
		"most of its partitions":           {partitioned, []string{"a", "c"}, plan.ReasonBusy, "(625m of 1)"},
		"two small partitions":             {partitioned, []string{"a", "b"}, plan.ReasonUnderutilized, "25%"},
		"an outdated slice":                {republished, []string{"a"}, plan.ReasonBusy, "(1 of 1)"},
		"three shares of one device":       {specs{{Devices: plain}}, []string{"a", "a", "a"}, plan.ReasonUnderutilized, "(1 of 4)"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.group("std", "8", "32Gi", 2)
			w.app("base", "1m", "1Mi", on("std-1"), annotated("safe-to-evict", "false"))
			w.app("train", "1", "1Gi", on(node))
			for i, spec := range c.published {
				spec.Driver, spec.NodeName, spec.Pool.Name = driver, new(node), node
				w.objects = append(w.objects, &resourcev1.ResourceSlice{ObjectMeta: ct.Meta([]string{"one", "two"}[i]), Spec: spec})
			}
			allocation := &resourcev1.AllocationResult{}
			for _, device := range c.allocated {
				allocation.Devices.Results = append(allocation.Devices.Results,
					resourcev1.DeviceRequestAllocationResult{Driver: driver, Pool: node, Device: device})
			}
			w.objects = append(w.objects, &resourcev1.ResourceClaim{
				ObjectMeta: ct.Meta("shop/train"), Status: resourcev1.ResourceClaimStatus{Allocation: allocation},
			})
			wantFinding(t, verdictOn(t, w.plan(), node).Finding, c.want, c.mentioned)
		})
	}
}
