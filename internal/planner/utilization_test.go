package planner_test

import (
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func TestANodeIsJudgedByTheAcceleratorsThatItHas(t *testing.T) {
	for _, c := range []struct {
		resource  corev1.ResourceName
		label     string
		cpu       string
		used      int64
		want      cluster.Reason
		mentioned string
	}{
		{"nvidia.com/gpu", "", "1", 3, plan.ReasonBusy, "75% of its GPUs (3 of 4)"},
		{"nvidia.com/gpu", "", "7", 1, plan.ReasonUnderutilized, "25% of its GPUs"},
		{"nvidia.com/mig-1g.5gb", "a100", "1", 3, plan.ReasonBusy, "nvidia.com/mig-1g.5gb (3 of 4)"},
		{"nvidia.com/gpu.shared", "", "1", 4, plan.ReasonBusy, "100%"},
		{"google.com/tpu", "", "1", 4, plan.ReasonBusy, "google.com/tpu"},
		{"example.com/widget", "", "1", 3, plan.ReasonBusy, "example.com/widget"},
		{"example.com/widget", "widget", "1", 3, plan.ReasonBusy, "example.com/widget"},
		{"example.com/widget", "", "1", 1, plan.ReasonUnderutilized, "25%"},
		// Every node of some fleets has these, so they must not hide its CPU.
		{"gpu.intel.com/i915", "", "7", 1, plan.ReasonBusy, "cpu"},
		{"devices.kubevirt.io/kvm", "", "7", 1, plan.ReasonBusy, "cpu"},
	} {
		t.Run(string(c.resource), func(t *testing.T) {
			w := newWorld(t)
			w.group("std", "8", "32Gi", 2, having(c.resource, 4), labelled("cluster-api/accelerator", c.label))
			w.app("base", "1m", "1Mi", on("std-1"), annotated("safe-to-evict", "false"))
			w.app("train", c.cpu, "1Gi", on("std-2"), requesting(c.resource, c.used))
			wantFinding(t, verdictOn(t, w.plan(), "std-2").Finding, c.want, c.mentioned)
		})
	}
}

func TestTheGPULimitCountsNodesByTheProvidersOwnLabel(t *testing.T) {
	const gpu = "nvidia.com/gpu"
	for _, label := range []string{"example.com/gpu", ""} {
		w := newWorld(t, "--gpu-total=l4:0:2")
		g := w.group("gpu", "8", "32Gi", 1, having(gpu, 1), labelled("example.com/gpu", "l4"))
		g.Template.GPUType = "l4"
		if label != "" {
			g.Template = nil
		}
		w.deltas = append(w.deltas, cluster.FleetSeen{Fleet: &cluster.Fleet{Groups: w.groups, GPULabel: label}})
		w.app("train", "1", "1Gi", on("gpu-1", "", "", ""), requesting(gpu, 1))
		wantScaleUps(t, w.plan(), nodesAdded{"gpu": 1})
	}
}

func TestWithNoPriceKnownTheSmallerGPUIsChosen(t *testing.T) {
	const gpu, label = "nvidia.com/gpu", "cloud.google.com/gke-accelerator"
	w := newWorld(t)
	w.group("v100", "4", "15Gi", 0, having(gpu, 1), labelled(label, "nvidia-tesla-v100"))
	w.group("l4", "8", "32Gi", 0, having(gpu, 1), labelled(label, "nvidia-l4"))
	w.group("h100", "4", "15Gi", 0, having(gpu, 1), labelled("nvidia.com/gpu.product", "NVIDIA-H100-80GB-HBM3"))
	for _, model := range []string{"B300-SXM6-AC", "GH200-480GB", "RTX-PRO-6000-Blackwell", "A40"} {
		w.group(model, "4", "15Gi", 0, having(gpu, 1), labelled("nvidia.com/gpu.product", "NVIDIA-"+model))
	}
	w.app("train", "1", "1Gi", pending(1), requesting(gpu, 1))
	wantScaleUps(t, w.plan(), nodesAdded{"l4": 1})
}

func TestAVirtualNodeCostsNothing(t *testing.T) {
	for _, mark := range []func(*corev1.Node){labelled("type", "virtual-kubelet"), tainted("virtual-kubelet.io/provider")} {
		w := newWorld(t)
		w.group("std", "4", "16Gi", 2)
		virtual := ct.Node("virtual", "100000", "100000Gi")
		mark(virtual)
		w.objects = append(w.objects, virtual)
		hourly := 0.0
		for _, n := range w.plan().Nodes {
			hourly += n.Price.Hourly
		}
		if math.Abs(hourly-0.384) > 1e-9 {
			t.Errorf("the nodes cost %v an hour", hourly)
		}
	}
}

func TestADeviceThatADaemonHoldsKeepsNoNode(t *testing.T) {
	for name, want := range map[corev1.ResourceName]cluster.Reason{
		"example.com/fuse":              plan.ReasonUnderutilized,
		"gpu.intel.com/i915_monitoring": plan.ReasonUnderutilized,
		"nvidia.com/gpu":                plan.ReasonBusy,
	} {
		w := newWorld(t)
		w.group("std", "8", "32Gi", 2, having(name, 1))
		w.app("base", "1m", "1Mi", on("std-1"), annotated("safe-to-evict", "false"))
		w.app("agent", "1m", "1Mi", on("std-1", "std-2"), annotated("daemonset-pod", "true"), requesting(name, 1))
		w.app("web", "1", "1Gi", on("std-2"))
		wantFinding(t, verdictOn(t, w.plan(), "std-2").Finding, want)
	}
}

func TestGPUsStayInUseWhileTheirPluginIsDown(t *testing.T) {
	const gpu = "nvidia.com/gpu"
	w := newWorld(t)
	w.group("std", "8", "32Gi", 2, having(gpu, 4))
	down := w.node("std-2")
	down.Status.Allocatable = ct.Node("", "8", "32Gi").Status.Allocatable
	w.app("base", "1m", "1Mi", on("std-1"), annotated("safe-to-evict", "false"))
	w.app("train", "1", "1Gi", on("std-2"), requesting(gpu, 4))
	wantFinding(t, verdictOn(t, w.plan(), "std-2").Finding, plan.ReasonBusy, "4 of 4")
}
