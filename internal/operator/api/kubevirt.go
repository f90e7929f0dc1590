package api

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KubeVirtLabel is true on the nodes that can run virtual machines.
const KubeVirtLabel = "kubevirt.io/schedulable"

// deviationThresholds are points below and above the mean.
var deviationThresholds = map[string]thresholds{
	"Low": {10, 10}, "Medium": {20, 20}, "High": {30, 30},
	"": {0, 10}, "AsymmetricLow": {0, 10}, "AsymmetricMedium": {0, 20}, "AsymmetricHigh": {0, 30},
}

// VirtualMachines reports whether a KubeVirt profile is listed.
func (s *KubeDeschedulerSpec) VirtualMachines() bool { return s.has(kubeVirt, devKubeVirt) }

// limits default, with a KubeVirt profile, to the migrations that KubeVirt runs at once.
func (s *KubeDeschedulerSpec) limits() EvictionLimits {
	l := s.EvictionLimits
	if s.VirtualMachines() {
		l.Total, l.Node = cmp.Or(l.Total, new(int32(5))), cmp.Or(l.Node, new(int32(2)))
	}
	return l
}

func (c *Customizations) migrationAware() plugin {
	args := fields{}
	for name, given := range map[string]*metav1.Duration{
		"migrationCooldown": c.MigrationCooldown, "maxMigrationCooldown": c.MaxMigrationCooldown,
		"migrationHistoryWindow": c.MigrationHistoryWindow,
	} {
		if given != nil {
			args[name] = given
		}
	}
	return plugin{"KubevirtMigrationAware", args, "filter"}
}

// TaintsNodes reports whether the operand keeps soft taints by load.
func (d *Descheduling) TaintsNodes() bool { return !d.Predictive() && d.Policy.TaintsByLoad() }

func (d *Descheduling) evictsInBackground() bool {
	return d.spec.Customizations.EvictionsInBackground || d.spec.VirtualMachines() || d.Policy.MigrationWindow() > 0
}
