package api

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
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
	if err := s.checkProfiles(in.SchedulerProfile); err != nil {
		return Invalid(KubeDeschedulers, err)
	}
	if s.has(kubeVirt, devKubeVirt) {
		return Refuse("UnsupportedProfile",
			"the profile %s is not supported yet: Bellows does not follow the migrations of virtual machines", kubeVirt)
	}
	if unused := s.unused(s.Profiles); len(unused) > 0 {
		d.Notes = append(d.Notes, ignored("without effect on these profiles: %s", strings.Join(unused, ", ")))
	}
	file := fields{"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": s.profiles()}
	if s.EvictionLimits.Total != nil {
		file["maxNoOfPodsToEvictTotal"] = s.EvictionLimits.Total
	}
	if s.EvictionLimits.Node != nil {
		file["maxNoOfPodsToEvictPerNode"] = s.EvictionLimits.Node
	}
	if query := s.Customizations.query(); query != "" && s.has(lifecycle, longLifecycle, devLongLifecycle) {
		if in.PrometheusURL == "" {
			return Refuse("NoPrometheus",
				"devActualUtilizationProfile needs the Route openshift-monitoring/prometheus-k8s; "+
					"for another Prometheus, name a policy with the annotation %s", PolicyAnnotation)
		}
		file["metricsProviders"] = []fields{{"source": "Prometheus", "prometheus": fields{"url": in.PrometheusURL}}}
		if strings.HasPrefix(query, "descheduler:") {
			d.Notes = append(d.Notes, Note{Reason: "RecordingRuleNeeded", Warning: true,
				Message: "Bellows does not record the series " + query +
					": keep the PrometheusRule descheduler-rules of OpenShift's operator"})
		}
	}
	text, err := yaml.Marshal(file)
	if err != nil {
		return Refuse("InvalidPolicy", "%v", err)
	}
	d.Text = string(text)
	return nil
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
	t := lowThresholds[c.LowThresholds]
	args := fields{"evictableNamespaces": c.exclusion(), "thresholds": ofRequests(t.under),
		"targetThresholds": ofRequests(t.over)}
	if query := c.query(); query != "" {
		args["thresholds"], args["targetThresholds"] = fields{"MetricResource": t.under}, fields{"MetricResource": t.over}
		args["metricsUtilization"] = fields{"source": "Prometheus", "prometheus": fields{"query": query}}
	}
	if s.EvictionLimits.Node != nil {
		args["evictionLimits"] = fields{"node": s.EvictionLimits.Node}
	}
	return plugin{"LowNodeUtilization", args, "balance"}
}

func (s *KubeDeschedulerSpec) evictor(name Profile) plugin {
	c := &s.Customizations
	args := fields{"ignorePvcPods": !s.has(withClaims), "evictLocalStoragePods": s.has(withLocalStorage)}
	if c.Priority != nil {
		args["priorityThreshold"] = fields{"value": c.Priority}
	} else if c.PriorityClass != "" {
		args["priorityThreshold"] = fields{"name": c.PriorityClass}
	}
	// The utilization strategies can only exclude namespaces, so the evictor holds them to those that are included.
	if len(c.Namespaces.Included) > 0 && (name == lifecycle || name == longLifecycle || name == compact) {
		args["namespaceLabelSelector"] = fields{"matchExpressions": []fields{{"key": corev1.LabelMetadataName,
			"operator": "In", "values": c.Namespaces.Included}}}
	}
	return plugin{"DefaultEvictor", args, "filter"}
}
