package api

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Profile is a named set of strategies.
type Profile string

const (
	affinityAndTaints Profile = "AffinityAndTaints"
	topology          Profile = "TopologyAndDuplicates"
	softTopology      Profile = "SoftTopologyAndDuplicates"
	lifecycle         Profile = "LifecycleAndUtilization"
	longLifecycle     Profile = "LongLifecycle"
	devLongLifecycle  Profile = "DevPreviewLongLifecycle"
	compact           Profile = "CompactAndScale"
	withClaims        Profile = "EvictPodsWithPVC"
	withLocalStorage  Profile = "EvictPodsWithLocalStorage"
	kubeVirt          Profile = "KubeVirtRelieveAndMigrate"
	devKubeVirt       Profile = "DevKubeVirtRelieveAndMigrate"
)

var allProfiles = []Profile{affinityAndTaints, topology, softTopology, lifecycle, longLifecycle,
	devLongLifecycle, compact,
	withClaims, withLocalStorage, kubeVirt, devKubeVirt}

// conflict is two profiles that would undo each other's moves.
type conflict [2]Profile

var conflicts = []conflict{
	{devLongLifecycle, lifecycle}, {longLifecycle, lifecycle}, {softTopology, topology}, {kubeVirt, devKubeVirt},
	{devLongLifecycle, devKubeVirt}, {longLifecycle, devKubeVirt}, {lifecycle, devKubeVirt},
	{devLongLifecycle, kubeVirt}, {longLifecycle, kubeVirt}, {lifecycle, kubeVirt},
	{compact, lifecycle}, {compact, longLifecycle}, {compact, devLongLifecycle}, {compact, devKubeVirt},
	{compact, kubeVirt}, {compact, topology},
}

func (c conflict) message() string {
	return fmt.Sprintf("cannot declare %s and %s profiles simultaneously", c[0], c[1])
}

const duplicateProfiles = "duplicate profiles are not allowed"

// protectedNamespaces ends in a prefix, so it also covers namespaces that do not exist yet.
var protectedNamespaces = []string{"kube-system", "hypershift", "openshift", "openshift-*"}

func (s *KubeDeschedulerSpec) has(profiles ...Profile) bool {
	return slices.ContainsFunc(s.Profiles, func(p Profile) bool { return slices.Contains(profiles, p) })
}

func (s *KubeDeschedulerSpec) checkProfiles() error {
	for i, p := range s.Profiles {
		if !slices.Contains(allProfiles, p) {
			return fmt.Errorf("there is no profile %.60q", p)
		} else if slices.Contains(s.Profiles[:i], p) {
			return errors.New(duplicateProfiles)
		}
	}
	for _, c := range conflicts {
		if s.has(c[0]) && s.has(c[1]) {
			return errors.New(c.message())
		}
	}
	if len(s.Profiles) == 0 {
		return fmt.Errorf("list at least one of spec.profiles, or name a policy with the annotation %s", PolicyAnnotation)
	}
	return s.Customizations.check()
}

func (c *Customizations) check() error {
	for _, name := range c.Namespaces.Included {
		if slices.Contains(protectedNamespaces, name) || strings.HasPrefix(name, "openshift-") {
			return fmt.Errorf("namespaces.included has %.80q, which is protected", name)
		}
	}
	_, low := lowThresholds[c.LowThresholds]
	_, high := highThresholds[c.HighThresholds]
	_, deviation := deviationThresholds[c.DeviationThresholds]
	switch {
	case len(c.Namespaces.Included) > 0 && len(c.Namespaces.Excluded) > 0:
		return errors.New("give namespaces.included or namespaces.excluded, not both")
	case c.Priority != nil && c.PriorityClass != "":
		return errors.New("give thresholdPriority or thresholdPriorityClassName, not both")
	case !low:
		return fmt.Errorf("devLowNodeUtilizationThresholds is %.60q: want Low, Medium or High", c.LowThresholds)
	case !high:
		return fmt.Errorf("devHighNodeUtilizationThresholds is %.60q: want Minimal, Modest or Moderate", c.HighThresholds)
	case !deviation:
		return fmt.Errorf("devDeviationThresholds is %.60q: want Low, Medium or High, or one of them after Asymmetric",
			c.DeviationThresholds)
	}
	return nil
}

// unused names the settings that none of the profiles in force reads.
func (s *KubeDeschedulerSpec) unused(inForce []Profile) (names []string) {
	c, using := s.Customizations, KubeDeschedulerSpec{Profiles: inForce}
	some := len(inForce) > 0
	virtual := using.VirtualMachines()
	spreads := virtual || using.has(lifecycle, longLifecycle, devLongLifecycle)
	for _, setting := range []struct {
		name        string
		given, read bool
	}{
		{"profiles", len(s.Profiles) > 0, some},
		{"evictionLimits", s.EvictionLimits != EvictionLimits{}, some},
		{"namespaces", len(c.Namespaces.Included)+len(c.Namespaces.Excluded) > 0, some},
		{"thresholdPriority", c.Priority != nil, some},
		{"thresholdPriorityClassName", c.PriorityClass != "", some},
		{"podLifetime", c.PodLifetime != nil, using.has(lifecycle)},
		{"devLowNodeUtilizationThresholds", c.LowThresholds != "", spreads},
		{"devActualUtilizationProfile", c.ActualUtilization != "", spreads},
		{"devHighNodeUtilizationThresholds", c.HighThresholds != "", using.has(compact)},
		{"devDeviationThresholds", c.DeviationThresholds != "", virtual},
		{"devEnableSoftTainter", c.SoftTainter, virtual},
		{"devMigrationCooldown", c.MigrationCooldown != nil, virtual},
		{"devMaxMigrationCooldown", c.MaxMigrationCooldown != nil, virtual},
		{"devMigrationHistoryWindow", c.MigrationHistoryWindow != nil, virtual},
	} {
		if setting.given && !setting.read {
			names = append(names, setting.name)
		}
	}
	return names
}

type thresholds struct{ under, over int }

// Percentages, by the names that the customisations give them.
var (
	lowThresholds = map[string]thresholds{"Low": {10, 30}, "": {20, 50}, "Medium": {20, 50},
		"High": {40, 70}}
	highThresholds = map[string]int{"Minimal": 10, "": 20, "Modest": 20, "Moderate": 30}
)

var queries = map[string]string{
	"PrometheusCPUUsage":          "instance:node_cpu:rate:sum",
	"PrometheusCPUPSIPressure":    "rate(node_pressure_cpu_waiting_seconds_total[1m])",
	"PrometheusMemoryPSIPressure": "rate(node_pressure_memory_waiting_seconds_total[1m])",
	"PrometheusIOPSIPressure":     "rate(node_pressure_io_waiting_seconds_total[1m])",
	"PrometheusCPUPSIPressureByUtilization": `avg by (instance) ( rate(node_pressure_cpu_waiting_seconds_total[1m])) and ` +
		`(1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[1m]))) > 0.7 or ` +
		`avg by (instance) ( rate(node_pressure_cpu_waiting_seconds_total[1m])) * 0`,
	"PrometheusCPUCombined":              "bellows:node_cpu_load_or_pressure:avg1m",
	"PrometheusCPUMemoryCombinedProfile": "bellows:node_excess_load:avg1m",
}

// query is empty unless a profile goes by measured utilization.
func (s *KubeDeschedulerSpec) query() string {
	name := s.Customizations.ActualUtilization
	if s.VirtualMachines() {
		name = cmp.Or(name, "PrometheusCPUMemoryCombinedProfile")
	} else if !s.has(lifecycle, longLifecycle, devLongLifecycle) {
		return ""
	}
	if own, ok := strings.CutPrefix(name, "query:"); ok {
		return own
	}
	return queries[name]
}

// RecordsLoad reports whether the policy reads a series of the operator's recording rules.
func (d *Descheduling) RecordsLoad() bool {
	_, asked := d.Policy.Measures()
	return slices.ContainsFunc(asked, func(query string) bool { return strings.Contains(query, "bellows:") })
}
