package dump

import (
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func TestAPDBWithoutAStatusIsWorkedOut(t *testing.T) {
	pod := func(name string) string {
		return "---\n{kind: Pod, metadata: {name: " + name + "}, spec: {nodeName: a}}\n"
	}
	pods := nodeYAML + pod("p") + pod("q") + pod("r")
	for rest, allowed := range map[string]int{
		"minAvailable: 1}": 2, "minAvailable: 50%}": 1, "minAvailable: 3}": 0, "maxUnavailable: 1}": 1, "maxUnavailable: 0}": 0,
		"maxUnavailable: some}": 0, "minAvailable: 1}, status: {disruptionsAllowed: 0}": 0,
	} {
		s := mustRead(t, pods+"---\n{kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {}, "+rest+"}").Store.Snapshot()
		check(t, rest, s.PDBs["default"][0].Allowed, allowed)
	}
}

func TestAPodManifestWantsANode(t *testing.T) {
	for status, refused := range map[string]bool{"{}": true, "{phase: Pending}": false} {
		s := mustRead(t, "kind: Pod\nmetadata: {name: p}\nstatus: "+status).Store.Snapshot()
		check(t, status, s.Pending[0].Unschedulable, refused)
	}
}

func TestClaimsAndClassesWithoutSlicesMeanNoDevices(t *testing.T) {
	d := mustRead(t, nodeYAML+"---\n{kind: DeviceClass, metadata: {name: gpu}}\n---\n{kind: ResourceClaim, metadata: {name: c}}")
	check(t, "slices", d.Store.Snapshot().Access[cluster.ResourceSlices], cluster.Known)
}

func TestSetsWithoutMachinesAreWarnedOf(t *testing.T) {
	d := mustRead(t, nodeYAML+"---\n{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, metadata: {name: s}, spec: {replicas: 1}}")
	check(t, "warned", strings.Contains(strings.Join(d.Warnings, ""), "no Machines"), true)
}

func TestTaintRulesAreReadAndSaved(t *testing.T) {
	for _, version := range []string{"v1", "v1beta2"} {
		_, saved := save(t, nodeYAML+"---\n{apiVersion: resource.k8s.io/"+version+
			", kind: DeviceTaintRule, metadata: {name: r}, spec: {deviceSelector: {}, taint: {key: k, effect: NoSchedule}}}", &cluster.Fleet{})
		// An empty selector taints every device and a missing one none, so the difference must survive.
		rule := mustRead(t, saved).Store.Snapshot().Devices.TaintRules["r"]
		if rule == nil || rule.Spec.DeviceSelector == nil || rule.Spec.Taint.Effect != "NoSchedule" {
			t.Errorf("%s: read back %+v", version, rule)
		}
	}
}
