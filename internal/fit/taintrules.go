package fit

import (
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// taintRules are the DeviceTaintRules that can keep a device from being allocated, by name.
//
// A node that is yet to come has pools of its own. So a rule that names a pool leaves it alone, and one that names only a
// driver or a device taints it too.
type taintRules []*resourcev1.DeviceTaintRule

func (e *Engine) followsTaintRules() bool {
	return e.enabled(deviceTaints) && e.enabled(deviceTaintRules)
}

func (e *Engine) taintRules() (rules taintRules) {
	if !e.followsTaintRules() {
		return nil
	}
	all := e.snap.Devices.TaintRules
	for _, name := range slices.Sorted(maps.Keys(all)) {
		spec := &all[name].Spec
		bars := spec.Taint.Effect == resourcev1.DeviceTaintEffectNoSchedule ||
			spec.Taint.Effect == resourcev1.DeviceTaintEffectNoExecute
		if bars && spec.DeviceSelector != nil { // no selector matches nothing, and an empty one everything
			rules = append(rules, all[name])
		}
	}
	return rules
}

// mayMissTaintRules reports whether the pod takes devices, and rules may exist that we cannot see.
func (e *Engine) mayMissTaintRules(p *cluster.Pod) bool {
	if !e.snap.Access[cluster.DeviceTaintRules].Blind() || !e.followsTaintRules() {
		return false
	}
	_, backed := e.splitBacked(p.Requests)
	return len(p.Claims)+len(backed) > 0
}

// taintedBy returns the index of each of the slice's devices that the rule taints.
func taintedBy(rule *resourcev1.DeviceTaintRule, s *resourcev1.ResourceSlice) (devices []int) {
	is := func(want *string, name string) bool { return want == nil || *want == name }
	selector := rule.Spec.DeviceSelector
	if !is(selector.Driver, s.Spec.Driver) || !is(selector.Pool, s.Spec.Pool.Name) {
		return nil
	}
	for i := range s.Spec.Devices {
		if is(selector.Device, s.Spec.Devices[i].Name) {
			devices = append(devices, i)
		}
	}
	return devices
}

// apply returns the slice with the rules' taints on its devices, as the scheduler sees it. It changes only a copy.
func (rules taintRules) apply(s *resourcev1.ResourceSlice) *resourcev1.ResourceSlice {
	tainted := s
	for _, rule := range rules {
		for _, i := range taintedBy(rule, s) {
			if tainted == s {
				tainted = new(*s)
				tainted.Spec.Devices = slices.Clone(s.Spec.Devices)
			}
			d := &tainted.Spec.Devices[i]
			d.Taints = append(slices.Clip(d.Taints), rule.Spec.Taint)
		}
	}
	return tainted
}

// barring names the rules that taint some device of these slices.
func (rules taintRules) barring(published []*resourcev1.ResourceSlice) (names []string) {
	for _, rule := range rules {
		if slices.ContainsFunc(published, func(s *resourcev1.ResourceSlice) bool { return len(taintedBy(rule, s)) > 0 }) {
			names = append(names, rule.Name)
		}
	}
	return names
}
