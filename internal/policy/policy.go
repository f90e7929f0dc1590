// Package policy holds descheduling policies, and says which pods each strategy names and which may be evicted.
// Where a pod would go is the planner's business. The package does no I/O and reads no clock.
package policy

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Policy is a DeschedulerPolicy of either version, validated and with its defaults filled in. It never changes once
// it is in use. Throughout, a nil selector matches everything.
type Policy struct {
	Profiles     []Profile
	NodeSelector labels.Selector
	Limits       Limits
	// GracePeriod, unless nil, replaces the pods' own.
	GracePeriod *time.Duration
	// FailureEvents is evictionFailureEventNotification.
	FailureEvents bool
	// Prometheus is where Utilization.Query is asked. It is nil if the policy names no such provider.
	Prometheus *Prometheus
	// Predictive has the moves worked out and recorded as in a dry run, while scaling goes on as if there were no
	// policy. No file sets it.
	Predictive bool
}

// Limits cap the evictions of one cycle, across all profiles. Nil is no limit, and zero forbids all.
type Limits struct{ Total, PerNode, PerNamespace *int }

// Limited reports whether anything caps the evictions of a cycle.
func (p *Policy) Limited() bool {
	capped := func(s Strategy) bool {
		low, _ := s.Args.(LowUtilization)
		return low.PerNode != nil
	}
	return p.Limits != Limits{} || slices.ContainsFunc(p.Profiles, func(p Profile) bool {
		return slices.ContainsFunc(p.Strategies, capped)
	})
}

// Prometheus is a source of measured usage.
type Prometheus struct {
	URL string
	// SecretNamespace and SecretName hold the token. If they are empty the service account's is used.
	SecretNamespace, SecretName string
}

// Profile is some strategies and the evictor that they share.
type Profile struct {
	Name    string
	Evictor Evictor
	// Strategies are the enabled ones, in the order listed.
	Strategies []Strategy
}

// Evictor is the DefaultEvictor. The zero value is its default.
type Evictor struct {
	Labels          labels.Selector
	NamespaceLabels labels.Selector
	// NodeFit protects a pod that no other node can take, even where the eviction itself is the aim.
	NodeFit bool
	// Destinations is nodeSelector, given with nodeFit: a pod moves only if it will be scheduled on such a node.
	Destinations labels.Selector
	// Pods at or above Priority, or the value of PriorityClass, are protected. At most one of the two is set.
	Priority      *int32
	PriorityClass string
	MinReplicas   int
	MinPodAge     time.Duration
	// Mandatory is noEvictionPolicy: Mandatory.
	Mandatory bool
	// Cooldown is nil unless the profile enables KubevirtMigrationAware.
	Cooldown *Cooldown

	// The default protections that are turned off.
	EvictLocalStorage, EvictDaemonSets, EvictSystemCritical, EvictFailedBare bool
	// The extra protections that are turned on.
	ProtectClaims, ProtectWithoutBudget, ProtectResourceClaims bool
	// StorageClasses, unless empty, narrows ProtectClaims to the claims of these classes.
	StorageClasses []string
}

// Name is a strategy's name upstream. It is also the Reason of its moves.
type Name = cluster.Reason

// The strategies.
const (
	ReasonNodeTaints      Name = "RemovePodsViolatingNodeTaints"
	ReasonNodeAffinity    Name = "RemovePodsViolatingNodeAffinity"
	ReasonAntiAffinity    Name = "RemovePodsViolatingInterPodAntiAffinity"
	ReasonRestarts        Name = "RemovePodsHavingTooManyRestarts"
	ReasonFailedPods      Name = "RemoveFailedPods"
	ReasonLifeTime        Name = "PodLifeTime"
	ReasonDuplicates      Name = "RemoveDuplicates"
	ReasonTopologySpread  Name = "RemovePodsViolatingTopologySpreadConstraint"
	ReasonLowUtilization  Name = "LowNodeUtilization"
	ReasonHighUtilization Name = "HighNodeUtilization"
)

// Strategy is one enabled plugin.
type Strategy struct {
	// Namespaces is namespaces, or evictableNamespaces for the two utilisation strategies.
	Namespaces Namespaces
	Labels     labels.Selector
	Args       Args
}

// Args are a strategy's own arguments: one of the ten types below, by value.
type Args interface{ Name() Name }

// Namespaces is a filter. The zero value passes all. An exclusion outranks an inclusion.
type Namespaces struct {
	Include, Exclude []string
	// ExcludePrefixes also covers namespaces that are made later.
	ExcludePrefixes []string
}

// Has reports whether the namespace passes.
func (n *Namespaces) Has(namespace string) bool {
	return (len(n.Include) == 0 || slices.Contains(n.Include, namespace)) && !slices.Contains(n.Exclude, namespace) &&
		!slices.ContainsFunc(n.ExcludePrefixes, func(prefix string) bool { return strings.HasPrefix(namespace, prefix) })
}

// NodeTaints names pods that do not tolerate a taint of their node. Entries are "key" or "key=value".
type NodeTaints struct {
	PreferNoSchedule bool
	Excluded         []string
	// Included is nil for all taints. Empty, it matches none.
	Included []string
}

// NodeAffinity names pods whose node fails their required affinity, or is not the one that they prefer.
type NodeAffinity struct{ Required, Preferred bool }

// AntiAffinity names pods that share a domain with a pod that they must keep away from.
type AntiAffinity struct {
	// Preferred adds the preferred terms. Upstream has no such argument.
	Preferred bool
}

// Restarts names pods whose containers have restarted at least Threshold times.
type Restarts struct {
	Threshold      int32
	InitContainers bool
	States         []string
}

// FailedPods names pods in the phase Failed.
type FailedPods struct {
	MinLifetime       time.Duration
	Reasons           []string
	ExitCodes         []int32
	ExcludeOwnerKinds []string
	InitContainers    bool
}

// LifeTime names pods that meet every criterion that is set.
type LifeTime struct {
	Max                                  *time.Duration
	States                               []string
	Conditions                           []Condition
	ExitCodes                            []int32
	IncludeOwnerKinds, ExcludeOwnerKinds []string
	InitContainers, EphemeralContainers  bool
}

// Condition matches a pod condition on every field that is set.
type Condition struct {
	Type, Status, Reason string
	MinAge               *time.Duration // since its last transition
}

// Duplicates names the pods of one owner that crowd a node.
type Duplicates struct{ ExcludeOwnerKinds []string }

// TopologySpread names pods whose spread constraints are not met. Hard is DoNotSchedule, and Soft ScheduleAnyway.
type TopologySpread struct{ Hard, Soft bool }

// Thresholds are percentages of a node, from 0 to 100.
type Thresholds map[corev1.ResourceName]float64

// MetricResource is the only key of Thresholds that go with a Prometheus query.
const MetricResource corev1.ResourceName = "MetricResource"

// LowUtilization moves pods from nodes above Target to nodes at or below Thresholds. Both have the same keys.
type LowUtilization struct {
	Thresholds, Target Thresholds
	Deviation          bool
	NumberOfNodes      int
	PerNode            *int // evictionLimits.node
	Source             Source
	Query              string // for FromPrometheus
	// Nodes narrows the policy's nodeSelector, and SoftTaints taints nodes by their Load. Upstream has neither.
	Nodes      labels.Selector
	SoftTaints bool
}

// Source is where utilisation comes from.
type Source string

// The sources.
const (
	FromRequests      Source = ""
	FromMetricsServer Source = "KubernetesMetrics"
	FromPrometheus    Source = "Prometheus"
)

// HighUtilization empties nodes at or below Thresholds.
type HighUtilization struct {
	Thresholds    Thresholds
	NumberOfNodes int
	// OnlyThresholding is the eviction mode OnlyThresholdingResources.
	OnlyThresholding bool
}

// Name implements Args.
func (NodeTaints) Name() Name { return ReasonNodeTaints }

// Name implements Args.
func (NodeAffinity) Name() Name { return ReasonNodeAffinity }

// Name implements Args.
func (AntiAffinity) Name() Name { return ReasonAntiAffinity }

// Name implements Args.
func (Restarts) Name() Name { return ReasonRestarts }

// Name implements Args.
func (FailedPods) Name() Name { return ReasonFailedPods }

// Name implements Args.
func (LifeTime) Name() Name { return ReasonLifeTime }

// Name implements Args.
func (Duplicates) Name() Name { return ReasonDuplicates }

// Name implements Args.
func (TopologySpread) Name() Name { return ReasonTopologySpread }

// Name implements Args.
func (LowUtilization) Name() Name { return ReasonLowUtilization }

// Name implements Args.
func (HighUtilization) Name() Name { return ReasonHighUtilization }
