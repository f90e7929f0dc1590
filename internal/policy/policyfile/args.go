package policyfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// arguments are a strategy's args as v1alpha2 has them. Both methods check what they return.
type arguments interface {
	// scope gives the pods that the strategy looks at, and build its own arguments.
	scope(l *loader, path string) policy.Strategy
	build(l *loader, path string) policy.Args
}

var strategies = map[policy.Name]func() arguments{
	policy.ReasonNodeTaints:      func() arguments { return new(taintsArgs) },
	policy.ReasonNodeAffinity:    func() arguments { return new(nodeAffinityArgs) },
	policy.ReasonAntiAffinity:    func() arguments { return new(antiAffinityArgs) },
	policy.ReasonRestarts:        func() arguments { return new(restartsArgs) },
	policy.ReasonFailedPods:      func() arguments { return new(failedArgs) },
	policy.ReasonLifeTime:        func() arguments { return new(lifeTimeArgs) },
	policy.ReasonDuplicates:      func() arguments { return new(duplicatesArgs) },
	policy.ReasonTopologySpread:  func() arguments { return new(spreadArgs) },
	policy.ReasonLowUtilization:  func() arguments { return new(lowArgs) },
	policy.ReasonHighUtilization: func() arguments { return new(highArgs) },
}

func strategyNames() []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(strategies)) {
		names = append(names, string(name))
	}
	return names
}

func extensionPoint(name string) string {
	balance := []policy.Name{policy.ReasonDuplicates, policy.ReasonTopologySpread, policy.ReasonLowUtilization,
		policy.ReasonHighUtilization}
	if slices.Contains(balance, policy.Name(name)) {
		return "balance"
	}
	return "deschedule"
}

// typeMeta is allowed in any args, and means nothing.
type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// filter is a list of namespaces or owner kinds.
type filter struct {
	Include []string `json:"include"`
	Exclude []string `json:"exclude"`
}

func (f filter) check(l *loader, path string) {
	l.require(len(f.Include) == 0 || len(f.Exclude) == 0, path, "give include or exclude, not both")
}

// namespaces reads an exclusion that ends in * as a prefix, which may narrow an inclusion.
func (f filter) namespaces(l *loader, path string) policy.Namespaces {
	n := policy.Namespaces{Include: f.Include}
	for _, name := range f.Exclude {
		if prefix, ok := strings.CutSuffix(name, "*"); ok {
			n.ExcludePrefixes = append(n.ExcludePrefixes, prefix)
		} else {
			n.Exclude = append(n.Exclude, name)
		}
	}
	filter{n.Include, n.Exclude}.check(l, path)
	for _, name := range slices.Concat(n.Include, n.Exclude) {
		if len(validation.IsDNS1123Label(name)) > 0 {
			l.warn(path, "no namespace can be called %.60q", name)
		}
	}
	return n
}

// byNamespace is the scope of a strategy that takes only namespaces.
type byNamespace struct {
	Namespaces filter `json:"namespaces"`
}

func (a *byNamespace) scope(l *loader, path string) policy.Strategy {
	return policy.Strategy{Namespaces: a.Namespaces.namespaces(l, path+".namespaces")}
}

// byLabel is the scope of a strategy that takes a label selector too.
type byLabel struct {
	Namespaces filter                `json:"namespaces"`
	Labels     *metav1.LabelSelector `json:"labelSelector"`
}

func (a *byLabel) scope(l *loader, path string) policy.Strategy {
	s := policy.Strategy{Namespaces: a.Namespaces.namespaces(l, path+".namespaces")}
	s.Labels = l.selector(path+".labelSelector", a.Labels)
	return s
}

type taintsArgs struct {
	typeMeta
	byLabel

	PreferNoSchedule bool     `json:"includePreferNoSchedule"`
	Excluded         []string `json:"excludedTaints"`
	Included         []string `json:"includedTaints"`
}

func (a *taintsArgs) build(l *loader, path string) policy.Args {
	l.require(len(a.Included) == 0 || len(a.Excluded) == 0, path+".includedTaints", "cannot go with excludedTaints")
	if a.Included != nil && len(a.Included) == 0 {
		l.warn(path+".includedTaints", "is empty, so it matches no taint; leave it out to match all")
	}
	return policy.NodeTaints{PreferNoSchedule: a.PreferNoSchedule, Excluded: a.Excluded, Included: a.Included}
}

type nodeAffinityArgs struct {
	typeMeta
	byLabel

	Types []string `json:"nodeAffinityType"`
}

func (a *nodeAffinityArgs) build(l *loader, path string) policy.Args {
	const required, preferred = "requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution"
	path += ".nodeAffinityType"
	l.require(len(a.Types) > 0, path, "needs %s, %s or both", required, preferred)
	for i, t := range a.Types {
		if t != required && t != preferred {
			l.warn(item(path, i), "%.60q has no effect; use %s or %s", t, required, preferred)
		}
	}
	return policy.NodeAffinity{
		Required: slices.Contains(a.Types, required), Preferred: slices.Contains(a.Types, preferred),
	}
}

type antiAffinityArgs struct {
	typeMeta
	byLabel

	Preferred bool `json:"includePreferred"`
}

func (a *antiAffinityArgs) build(*loader, string) policy.Args {
	return policy.AntiAffinity{Preferred: a.Preferred}
}

type restartsArgs struct {
	typeMeta
	byLabel

	Threshold      int32    `json:"podRestartThreshold"`
	InitContainers bool     `json:"includingInitContainers"`
	States         []string `json:"states"`
}

func (a *restartsArgs) build(l *loader, path string) policy.Args {
	l.require(a.Threshold >= 1, path+".podRestartThreshold", "must be given, and at least 1")
	l.among(path+".states", a.States, "Running", "CrashLoopBackOff")
	return policy.Restarts{Threshold: a.Threshold, InitContainers: a.InitContainers, States: a.States}
}

type failedCriteria struct {
	MinLifetime       *uint64  `json:"minPodLifetimeSeconds"`
	Reasons           []string `json:"reasons"`
	ExcludeOwnerKinds []string `json:"excludeOwnerKinds"`
	InitContainers    bool     `json:"includingInitContainers"`
}

type failedArgs struct {
	typeMeta
	byLabel
	failedCriteria

	ExitCodes []int32 `json:"exitCodes"`
}

func (a *failedArgs) build(*loader, string) policy.Args {
	return policy.FailedPods{
		MinLifetime: *cmp.Or(seconds(a.MinLifetime), new(time.Hour)),
		Reasons:     a.Reasons, ExitCodes: a.ExitCodes, ExcludeOwnerKinds: a.ExcludeOwnerKinds,
		InitContainers: a.InitContainers,
	}
}

type lifeTimeArgs struct {
	typeMeta
	byLabel

	Max        *uint64  `json:"maxPodLifeTimeSeconds"`
	States     []string `json:"states"`
	Conditions []struct {
		Type   string  `json:"type"`
		Status string  `json:"status"`
		Reason string  `json:"reason"`
		MinAge *uint64 `json:"minTimeSinceLastTransitionSeconds"`
	} `json:"conditions"`
	ExitCodes           []int32 `json:"exitCodes"`
	OwnerKinds          filter  `json:"ownerKinds"`
	InitContainers      bool    `json:"includingInitContainers"`
	EphemeralContainers bool    `json:"includingEphemeralContainers"`
}

var lifeTimeStates = []string{
	"Running", "Pending", "Succeeded", "Failed", "Unknown", "NodeAffinity", "NodeLost", "Shutdown",
	"UnexpectedAdmissionError",
	"PodInitializing", "ContainerCreating", "ImagePullBackOff", "CrashLoopBackOff",
	"CreateContainerConfigError", "ErrImagePull",
	"CreateContainerError", "InvalidImageName", "OOMKilled", "Error", "Completed", "DeadlineExceeded", "Evicted",
	"ContainerCannotRun", "StartError",
}

func (a *lifeTimeArgs) build(l *loader, path string) policy.Args {
	l.require(a.Max != nil || len(a.States)+len(a.Conditions)+len(a.ExitCodes) > 0, path,
		"needs maxPodLifeTimeSeconds, states, conditions or exitCodes")
	l.among(path+".states", a.States, lifeTimeStates...)
	a.OwnerKinds.check(l, path+".ownerKinds")
	out := policy.LifeTime{
		Max: seconds(a.Max), States: a.States, ExitCodes: a.ExitCodes,
		IncludeOwnerKinds: a.OwnerKinds.Include, ExcludeOwnerKinds: a.OwnerKinds.Exclude,
		InitContainers: a.InitContainers, EphemeralContainers: a.EphemeralContainers,
	}
	for i, c := range a.Conditions {
		condition := policy.Condition{Type: c.Type, Status: c.Status, Reason: c.Reason, MinAge: seconds(c.MinAge)}
		l.require(condition != policy.Condition{}, item(path+".conditions", i),
			"needs type, status, reason or minTimeSinceLastTransitionSeconds")
		out.Conditions = append(out.Conditions, condition)
	}
	return out
}

type duplicatesArgs struct {
	typeMeta
	byNamespace

	ExcludeOwnerKinds []string `json:"excludeOwnerKinds"`
}

func (a *duplicatesArgs) build(*loader, string) policy.Args {
	return policy.Duplicates{ExcludeOwnerKinds: a.ExcludeOwnerKinds}
}

const hardSpread, softSpread = "DoNotSchedule", "ScheduleAnyway"

type spreadArgs struct {
	typeMeta
	byLabel

	Constraints []string `json:"constraints"`
	NodeFit     *bool    `json:"topologyBalanceNodeFit"`
}

func (a *spreadArgs) build(l *loader, path string) policy.Args {
	l.among(path+".constraints", a.Constraints, hardSpread, softSpread)
	if a.NodeFit != nil && !*a.NodeFit {
		l.warn(path+".topologyBalanceNodeFit", "false has no effect, since every move has a destination")
	}
	return policy.TopologySpread{
		Hard: len(a.Constraints) == 0 || slices.Contains(a.Constraints, hardSpread),
		Soft: slices.Contains(a.Constraints, softSpread),
	}
}
