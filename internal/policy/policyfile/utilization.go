package policyfile

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// byEvictable is the scope of the two strategies that go by utilization.
type byEvictable struct {
	Evictable filter `json:"evictableNamespaces"`
}

func (a *byEvictable) scope(l *loader, path string) policy.Strategy {
	return excluding(l, path+".evictableNamespaces", a.Evictable)
}

func excluding(l *loader, path string, namespaces filter) policy.Strategy {
	l.require(len(namespaces.Include) == 0, path+".include", "is not allowed for this strategy; use exclude")
	return policy.Strategy{Namespaces: namespaces.namespaces(l, path)}
}

// bounds are the arguments that v1alpha1 has too.
type bounds struct {
	Thresholds    policy.Thresholds `json:"thresholds"`
	Target        policy.Thresholds `json:"targetThresholds"`
	Deviation     bool              `json:"useDeviationThresholds"`
	NumberOfNodes int               `json:"numberOfNodes"`
}

type lowArgs struct {
	typeMeta
	byEvictable
	bounds

	Limits struct {
		Node *uint64 `json:"node"`
	} `json:"evictionLimits"`
	Metrics *metricsUtilization `json:"metricsUtilization"`

	NodeSelector string `json:"nodeSelector"`
	SoftTaints   bool   `json:"softTaints"`
}

func (a *lowArgs) build(l *loader, path string) policy.Args {
	out := policy.LowUtilization{
		Thresholds: a.Thresholds, Target: a.Target, Deviation: a.Deviation, NumberOfNodes: a.NumberOfNodes,
		PerNode: count(a.Limits.Node), Nodes: l.selectorText(path+".nodeSelector", a.NodeSelector),
		SoftTaints: a.SoftTaints,
	}
	if a.Metrics != nil {
		out.Source, out.Query = a.Metrics.build(l, path+".metricsUtilization")
	}
	names := checkThresholds(l, path+".thresholds", a.Thresholds, out.Source)
	targets := checkThresholds(l, path+".targetThresholds", a.Target, out.Source)
	l.require(slices.Equal(names, targets), path+".targetThresholds",
		"must name the same resources as thresholds: %v", names)
	for _, name := range names {
		l.require(a.Deviation || a.Thresholds[name] <= a.Target[name], path+".targetThresholds."+string(name),
			"%v is below its threshold of %v", a.Target[name], a.Thresholds[name])
	}
	return out
}

type metricsUtilization struct {
	MetricsServer bool   `json:"metricsServer"`
	Source        string `json:"source"`
	Prometheus    *struct {
		Query string `json:"query"`
	} `json:"prometheus"`
}

func (m *metricsUtilization) build(l *loader, path string) (_ policy.Source, query string) {
	if m.MetricsServer {
		l.require(m.Source == "", path+".metricsServer", "cannot go with source")
		return policy.FromMetricsServer, ""
	}
	l.oneOf(path+".source", m.Source, string(policy.FromMetricsServer), string(policy.FromPrometheus))
	if m.Prometheus != nil {
		query = m.Prometheus.Query
	}
	source := policy.Source(m.Source)
	l.require(source != policy.FromPrometheus || query != "", path+".prometheus.query",
		"is needed for the source Prometheus")
	l.require(source == policy.FromPrometheus || m.Prometheus == nil, path+".prometheus",
		"goes only with the source Prometheus")
	return source, query
}

// checkThresholds returns the resources, sorted.
func checkThresholds(l *loader, path string, t policy.Thresholds, source policy.Source) []corev1.ResourceName {
	l.require(len(t) > 0, path, "needs a percentage for at least one resource, such as cpu: 20")
	names := slices.Sorted(maps.Keys(t))
	for _, name := range names {
		at, basic := path+"."+string(name), []string{"cpu", "memory", "pods"}
		l.require(0 <= t[name] && t[name] <= 100, at, "want a percentage from 0 to 100, not %v", t[name])
		switch {
		case source == policy.FromPrometheus:
			l.oneOf(at, string(name), string(policy.MetricResource))
		case source == policy.FromMetricsServer:
			l.oneOf(at, string(name), basic...)
		case !slices.Contains(basic, string(name)) && name != corev1.ResourceEphemeralStorage &&
			!strings.Contains(string(name), "/") && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
			l.warn(at, "no pod can request such a resource; the usual ones are cpu, memory and pods")
		}
	}
	return names
}

type highArgs struct {
	typeMeta
	byEvictable

	Thresholds    policy.Thresholds `json:"thresholds"`
	NumberOfNodes int               `json:"numberOfNodes"`
	Modes         []string          `json:"evictionModes"`
}

func (a *highArgs) build(l *loader, path string) policy.Args {
	checkThresholds(l, path+".thresholds", a.Thresholds, policy.FromRequests)
	l.among(path+".evictionModes", a.Modes, "OnlyThresholdingResources")
	return policy.HighUtilization{
		Thresholds: a.Thresholds, NumberOfNodes: a.NumberOfNodes, OnlyThresholding: len(a.Modes) > 0,
	}
}
