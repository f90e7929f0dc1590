package machines

import (
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// holds reports whether a text has a part, or is empty if the part is.
func holds(text, part string) bool { return strings.Contains(text, part) && (part != "" || text == "") }

func TestClusterAPISaysOnAMachineWhoLooksAfterIt(t *testing.T) {
	const stale = "{type: UpToDate, status: 'False', message: '* Version v1.36.0, v1.37.0 required'}"
	for name, c := range map[string]struct{ strategy, conditions, outdated, updatedBy, repairedBy string }{
		"current":  {"OnDelete", "{type: UpToDate, status: 'True'}", "", "", ""},
		"unknown":  {"OnDelete", "{type: UpToDate, status: Unknown}", "", "", ""},
		"OnDelete": {"OnDelete", stale, "(Version v1.36.0, v1.37.0 required)", "", ""},
		"rolling":  {"RollingUpdate", stale, "not up to date", "its MachineDeployment", ""},
		"in place": {"OnDelete", stale + ", {type: Updating, status: 'True'}", "not up to date", "in place", ""},
		"checked":  {"OnDelete", "{type: HealthCheckSucceeded, status: 'True'}", "", "", "MachineHealthCheck"},
	} {
		d := sized(capi, kindDeployment, "d", 1).with("spec.rollout.strategy.type", c.strategy)
		s := d.set("s", 1, 1)
		in := onlyGroup(t, d, s, s.machine("m").with("status.conditions", "["+c.conditions+"]")).Instances[0]
		if !holds(in.Outdated, c.outdated) || !holds(in.UpdatedBy, c.updatedBy) || !holds(in.RepairedBy, c.repairedBy) {
			t.Errorf("%s: got %+v", name, in)
		}
	}
}

func TestOnlyWhatAMachineSetAsksForOutdatesAMachine(t *testing.T) {
	for name, c := range map[string]struct{ set, machine, field string }{
		"the same":     {"{instanceType: m5}", "{instanceType: m5}", ""},
		"another type": {"{instanceType: m6}", "{instanceType: m5}", "providerSpec.instanceType"},
		"a new field":  {"{placement: {tenancy: host}}", "{}", "providerSpec.placement.tenancy"},
		"a default":    {"{a: '', b: 0, c: null, d: {}}", "{a: x, b: 1, c: y, e: z}", ""},
		"a boot image": {"{ami: {id: b}, disks: [{image: b, size: 9}]}", "{ami: {id: a}, disks: [{image: a, size: 9}]}", ""},
		"a disk":       {"{disks: [{size: 10}]}", "{disks: [{size: 9}]}", "providerSpec.disks"},
		"reordered":    {"{tags: [a, b]}", "{tags: [b, a, c]}", ""},
		"other shapes": {"{a: x}", "{a: {b: [c]}}", "providerSpec.a"},
		"none":         {"{instanceType: m5}", "null", ""},
	} {
		s := sized(mapi, kindSet, "s", 1).with("spec.template.spec.providerSpec.value", c.set)
		in := onlyGroup(t, s, s.machine("m").with("spec.providerSpec.value", c.machine)).Instances[0]
		if !holds(in.Outdated, c.field) || in.UpdatedBy != "" {
			t.Errorf("%s: got %+v", name, in)
		}
	}
}

func TestAHealthCheckOfTheMachineAPICoversWhatItSelects(t *testing.T) {
	for name, c := range map[string]struct{ selector, condition, want string }{
		"selected":         {"{matchLabels: {pool: a}}", "Ready", "MachineHealthCheck h"},
		"all":              {"{}", "Ready", "MachineHealthCheck h"},
		"another pool":     {"{matchLabels: {pool: b}}", "Ready", ""},
		"only termination": {"{}", "Terminating", ""},
	} {
		s := sized(mapi, kindSet, "s", 1)
		check := newObj(mapi, kindHealthCheck, "h").with("spec.selector", c.selector).
			with("spec.unhealthyConditions", "[{type: "+c.condition+"}]")
		in := onlyGroup(t, s, check, s.machine("m").with("metadata.labels", "{pool: a}")).Instances[0]
		if in.RepairedBy != c.want {
			t.Errorf("%s: it is repaired by %q, want %q", name, in.RepairedBy, c.want)
		}
	}
}

func TestOnDeleteLetsOnlyTheOneOlderSetShrink(t *testing.T) {
	d := sized(capi, kindDeployment, "d", 2).with("spec.rollout.strategy.type", "OnDelete")
	old, current := d.set("old", 2, 1), d.set("new", 3, 1)
	objects := []obj{d, old, current, old.machine("a"), current.machine("b")}
	g := onlyGroup(t, objects...)
	wantFinding(t, g.NoShrink, cluster.Reason(""))
	wantFinding(t, g.Instances[0].Keep, cluster.Reason(""))
	wantFinding(t, g.Instances[1].Keep, ReasonRollout, "OnDelete", "MachineSet old")

	d.with("spec.paused", "true")
	wantFinding(t, onlyGroup(t, objects...).NoShrink, ReasonRollout)

	d.with("spec.paused", "false").with("spec.replicas", "3")
	oldest := d.set("oldest", 1, 1)
	wantFinding(t, onlyGroup(t, append(objects, oldest, oldest.machine("c"))...).NoShrink, ReasonRollout)
}
