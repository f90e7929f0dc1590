package fit_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

const tainted = "needs devices of the class gpu, and those that are free and that DeviceTaintRule repair leaves it do not suffice"

func taintRule(selector *resourcev1.DeviceTaintSelector, effect resourcev1.DeviceTaintEffect) *resourcev1.DeviceTaintRule {
	return &resourcev1.DeviceTaintRule{ObjectMeta: clustertest.Meta("repair"), Spec: resourcev1.DeviceTaintRuleSpec{
		DeviceSelector: selector, Taint: resourcev1.DeviceTaint{Key: "example.com/repair", Effect: effect},
	}}
}

func TestTaintRulesKeepPodsOffDevices(t *testing.T) {
	type selector = resourcev1.DeviceTaintSelector
	const noSchedule = resourcev1.DeviceTaintEffectNoSchedule
	for name, c := range map[string]struct {
		selector        *selector
		effect          resourcev1.DeviceTaintEffect
		tolerated       bool
		onA, onB, onNew string // the new node is a copy of a
	}{
		"pool":           {selector: &selector{Pool: new("a")}, effect: noSchedule, onA: tainted},
		"driver":         {selector: &selector{Driver: new("example.com")}, effect: "NoExecute", onA: tainted, onB: tainted, onNew: tainted},
		"device":         {selector: &selector{Device: new("gpu-0")}, effect: noSchedule, onA: tainted, onNew: tainted},
		"empty selector": {selector: &selector{}, effect: noSchedule, onA: tainted, onB: tainted, onNew: tainted},
		"no selector":    {effect: noSchedule},
		"another driver": {selector: &selector{Driver: new("example.org"), Pool: new("a")}, effect: noSchedule},
		"no effect":      {selector: &selector{}, effect: "None"},
		"tolerated":      {selector: &selector{}, effect: noSchedule, tolerated: true},
	} {
		t.Run(name, func(t *testing.T) {
			p := web("a", "")
			claim := claimFor(p, 1)
			if c.tolerated {
				claim.Spec.Devices.Requests[0].Exactly.Tolerations = []resourcev1.DeviceToleration{{Key: "example.com/repair", Operator: "Exists"}}
			}
			e, s := start(node("a"), node("b"), gpuClass(), gpus("a", 1), gpus("b", 2), p, claim, taintRule(c.selector, c.effect))
			expect(t, e, s.Pending[0], 0, c.onA)
			expect(t, e, s.Pending[0], 1, c.onB)
			expect(t, e, s.Pending[0], e.Add(s.Nodes[0]), c.onNew)
			if taints := s.Nodes[0].Slices[0].Spec.Devices[0].Taints; len(taints) > 0 {
				t.Errorf("the Snapshot's device was given the taints %v", taints)
			}
		})
	}
}

func TestTaintRulesReachSharedDevicesUntilTheyAreDeletedOrGatedOff(t *testing.T) {
	p, shared := web("a", ""), gpus("rack", 1)
	shared.Spec.NodeName, shared.Spec.AllNodes = nil, new(true)
	store := clustertest.Store(nil, node("a"), gpuClass(), shared, p, claimFor(p, 1),
		taintRule(&resourcev1.DeviceTaintSelector{Pool: new("rack")}, resourcev1.DeviceTaintEffectNoSchedule))
	s := store.Snapshot()
	expect(t, fit.New(s, fit.Config{}), s.Pending[0], 0, tainted)

	var off fit.Config
	off.SetGate("DRADeviceTaintRules", false)
	expect(t, fit.New(s, off), s.Pending[0], 0, "")

	store.Apply(cluster.Gone{Kind: cluster.DeviceTaintRules, Key: "repair"})
	expect(t, fit.New(store.Snapshot(), fit.Config{}), s.Pending[0], 0, "")
}

func TestUnseenTaintRulesHoldBackOnlyMovesOfPodsWithDevices(t *testing.T) {
	claiming := web("claiming", "a")
	extended := web("extended", "a")
	plain := web("plain", "a")
	pending := web("pending", "")
	extended.Spec.Containers[0].Resources.Requests[corev1.ResourceName("example.com/gpu")] = resource.MustParse("1")
	store := clustertest.Store(nil, node("a"), gpuClass(), claiming, extended, plain, pending, claimFor(claiming, 1), claimFor(pending, 1))
	for access, want := range map[cluster.Access]string{
		cluster.Forbidden: "claiming extended", cluster.Loading: "claiming extended", cluster.Unserved: "", cluster.Absent: "",
	} {
		store.Apply(cluster.Unreadable{Kind: cluster.DeviceTaintRules, Access: access})
		s := store.Snapshot()
		e := fit.New(s, fit.Config{})
		var held []string
		for _, p := range append(s.Pending[:1:1], s.Nodes[0].Pods...) {
			if why := e.Unmodelled(p); why != nil && strings.Contains(why.Message, "devicetaintrules") {
				held = append(held, p.Name())
			}
		}
		if got := strings.Join(held, " "); got != want {
			t.Errorf("with access %d, [%s] are held back, want [%s]", access, got, want)
		}
	}
}
