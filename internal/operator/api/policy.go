package api

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/policy/policyfile"
)

// fields is a part of a policy's file on its way to YAML. The result is read back by package policyfile, which checks it.
type fields = map[string]any

type plugin struct {
	Name string `json:"name"`
	Args fields `json:"args"`

	point string
}

func (d *Descheduling) fromProfiles(in Surroundings) *Refusal {
	s := &d.spec
	if err := s.checkProfiles(); err != nil {
		return Invalid(KubeDeschedulers, err)
	}
	if unused := s.unused(s.Profiles); len(unused) > 0 {
		d.Notes = append(d.Notes, ignored("without effect on these profiles: %s", strings.Join(unused, ", ")))
	}
	running := *s
	running.Profiles = slices.DeleteFunc(slices.Clone(s.Profiles), func(name Profile) bool {
		why := s.cannotRun(name, in)
		if why != nil {
			why = Refuse(why.Reason, "the profile %s is left out: %s", name, why.Message)
			d.Degraded = append(d.Degraded, why)
			d.Notes = append(d.Notes, Note{Reason: why.Reason, Message: why.Message, Warning: true})
		}
		return why != nil
	})
	if query := running.query(); strings.Contains(query, "descheduler:") {
		d.Notes = append(d.Notes, Note{Reason: "RecordingRuleNeeded", Warning: true,
			Message: "Bellows does not record the series of " + query +
				": keep the PrometheusRule descheduler-rules of OpenShift's operator"})
	}
	var err error
	if d.Text, err = running.file(in); err != nil {
		return Refuse("InvalidPolicy", "%v", err)
	}
	return nil
}

// cannotRun says what is wrong with one profile, and with no other.
func (s *KubeDeschedulerSpec) cannotRun(name Profile, in Surroundings) *Refusal {
	alone := *s
	alone.Profiles = []Profile{name}
	c := &s.Customizations
	virtual := alone.VirtualMachines()
	spreads := virtual || alone.has(lifecycle, longLifecycle, devLongLifecycle)
	switch {
	case in.SchedulerProfile == "HighNodeUtilization" && spreads && !virtual:
		return Refuse("SchedulerConflict",
			"it spreads pods, which the scheduler's profile HighNodeUtilization would pack again")
	case in.SchedulerProfile == "LowNodeUtilization" && name == compact:
		return Refuse("SchedulerConflict",
			"it packs pods, which the scheduler's profile LowNodeUtilization would spread again")
	case spreads && c.ActualUtilization != "" && alone.query() == "":
		return Refuse("InvalidPolicy",
			"devActualUtilizationProfile is %.60q: want a name such as PrometheusCPUUsage, or query: and then PromQL",
			c.ActualUtilization)
	case virtual && c.LowThresholds != "" && c.DeviationThresholds != "":
		return Refuse("InvalidPolicy", "give devLowNodeUtilizationThresholds or devDeviationThresholds, not both")
	case virtual && in.NoKubeVirt:
		return Refuse("NoKubeVirt", "no node has the label %s=true", KubeVirtLabel)
	case alone.query() != "" && in.PrometheusURL == "":
		return Refuse("NoPrometheus", "it needs the Route openshift-monitoring/prometheus-k8s; "+
			"for another Prometheus, name a policy with the annotation %s", PolicyAnnotation)
	}
	text, err := alone.file(in)
	if err == nil {
		_, _, err = policyfile.Parse("its policy", strings.NewReader(text))
	}
	if err != nil {
		return Refuse("InvalidPolicy", "%v", err)
	}
	return nil
}

func (s *KubeDeschedulerSpec) file(in Surroundings) (string, error) {
	file := fields{"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": s.profiles()}
	limits := s.limits()
	if limits.Total != nil {
		file["maxNoOfPodsToEvictTotal"] = limits.Total
	}
	if limits.Node != nil {
		file["maxNoOfPodsToEvictPerNode"] = limits.Node
	}
	if s.query() != "" {
		file["metricsProviders"] = []fields{{"source": "Prometheus", "prometheus": fields{"url": in.PrometheusURL}}}
	}
	text, err := yaml.Marshal(file)
	return string(text), err
}

func (s *KubeDeschedulerSpec) profiles() []fields {
	all := []fields{}
	for _, name := range s.Profiles {
		if name == devLongLifecycle {
			name = longLifecycle
			if s.has(longLifecycle) {
				continue
			}
		}
		plugins := s.strategies(name)
		if plugins == nil {
			continue
		}
		plugins = append(plugins, s.evictor(name))
		points := map[string]map[string][]string{}
		for _, p := range plugins {
			points[p.point] = map[string][]string{"enabled": append(points[p.point]["enabled"], p.Name)}
		}
		all = append(all, fields{"name": name, "pluginConfig": plugins, "plugins": points})
	}
	return all
}

// strategies is nil for a profile that only changes the others.
func (s *KubeDeschedulerSpec) strategies(name Profile) []plugin {
	c := &s.Customizations
	scoped := func(point, name string, args fields) plugin {
		args["namespaces"] = c.exclusion()
		if len(c.Namespaces.Included) > 0 {
			args["namespaces"] = fields{"include": c.Namespaces.Included}
		}
		return plugin{name, args, point}
	}
	spread := func(constraints ...string) []plugin {
		return []plugin{
			scoped("balance", "RemovePodsViolatingTopologySpreadConstraint", fields{"constraints": constraints}),
			scoped("balance", "RemoveDuplicates", fields{}),
		}
	}
	restarts := scoped("deschedule", "RemovePodsHavingTooManyRestarts",
		fields{"podRestartThreshold": 100, "includingInitContainers": true})
	switch name {
	case affinityAndTaints:
		return []plugin{
			scoped("deschedule", "RemovePodsViolatingInterPodAntiAffinity", fields{}),
			scoped("deschedule", "RemovePodsViolatingNodeTaints", fields{}),
			scoped("deschedule", "RemovePodsViolatingNodeAffinity",
				fields{"nodeAffinityType": []string{"requiredDuringSchedulingIgnoredDuringExecution"}}),
		}
	case topology:
		return spread("DoNotSchedule")
	case softTopology:
		return spread("DoNotSchedule", "ScheduleAnyway")
	case lifecycle:
		lifetime := 24 * time.Hour
		if c.PodLifetime != nil {
			lifetime = c.PodLifetime.Duration
		}
		return []plugin{scoped("deschedule", "PodLifeTime", fields{"maxPodLifeTimeSeconds": int64(lifetime.Seconds())}),
			restarts, s.lowUtilization()}
	case longLifecycle:
		return []plugin{restarts, s.lowUtilization()}
	case kubeVirt, devKubeVirt:
		return []plugin{s.lowUtilization(), c.migrationAware()}
	case compact:
		return []plugin{{"HighNodeUtilization", fields{"evictableNamespaces": c.exclusion(),
			"thresholds": ofRequests(highThresholds[c.HighThresholds])}, "balance"}}
	}
	return nil
}

func (c *Customizations) exclusion() fields {
	return fields{"exclude": slices.Concat(protectedNamespaces, c.Namespaces.Excluded)}
}

func ofRequests(percent int) fields {
	return fields{"cpu": percent, "memory": percent, "pods": percent}
}

func (s *KubeDeschedulerSpec) lowUtilization() plugin {
	c := &s.Customizations
	t, virtual := lowThresholds[c.LowThresholds], s.VirtualMachines()
	deviates := virtual && c.LowThresholds == ""
	if deviates {
		t = deviationThresholds[c.DeviationThresholds]
	}
	args := fields{"evictableNamespaces": c.exclusion(), "thresholds": ofRequests(t.under),
		"targetThresholds": ofRequests(t.over)}
	if virtual {
		args["useDeviationThresholds"], args["nodeSelector"], args["softTaints"] = deviates, KubeVirtLabel+"=true", true
	}
	if query := s.query(); query != "" {
		args["thresholds"], args["targetThresholds"] = fields{"MetricResource": t.under}, fields{"MetricResource": t.over}
		args["metricsUtilization"] = fields{"source": "Prometheus", "prometheus": fields{"query": query}}
	}
	if limit := s.limits().Node; limit != nil {
		args["evictionLimits"] = fields{"node": limit}
	}
	return plugin{"LowNodeUtilization", args, "balance"}
}

func (s *KubeDeschedulerSpec) evictor(name Profile) plugin {
	c := &s.Customizations
	args := fields{"ignorePvcPods": !s.has(withClaims), "evictLocalStoragePods": s.has(withLocalStorage)}
	virtual := name == kubeVirt || name == devKubeVirt
	if virtual { // every virtual machine has claims and local storage
		args = fields{"evictLocalStoragePods": true, "noEvictionPolicy": "Mandatory"}
	}
	if c.Priority != nil {
		args["priorityThreshold"] = fields{"value": c.Priority}
	} else if c.PriorityClass != "" {
		args["priorityThreshold"] = fields{"name": c.PriorityClass}
	}
	// The utilization strategies can only exclude namespaces, so the evictor holds them to those that are included.
	if len(c.Namespaces.Included) > 0 && (virtual || name == lifecycle || name == longLifecycle || name == compact) {
		args["namespaceLabelSelector"] = fields{"matchExpressions": []fields{{"key": corev1.LabelMetadataName,
			"operator": "In", "values": c.Namespaces.Included}}}
	}
	return plugin{"DefaultEvictor", args, "filter"}
}
