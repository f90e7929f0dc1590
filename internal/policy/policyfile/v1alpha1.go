package policyfile

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/policy"
)

type policyV1 struct {
	header
	switches

	Strategies map[string]struct {
		Enabled bool   `json:"enabled"`
		Weight  int    `json:"weight"`
		Params  params `json:"params"`
	} `json:"strategies"`
}

// params are the arguments of all strategies in one.
type params struct {
	NodeFit       bool                  `json:"nodeFit"`
	Priority      *int32                `json:"thresholdPriority"`
	PriorityClass string                `json:"thresholdPriorityClassName"`
	Namespaces    filter                `json:"namespaces"`
	Labels        *metav1.LabelSelector `json:"labelSelector"`

	Bounds           bounds         `json:"nodeResourceUtilizationThresholds"`
	AffinityTypes    []string       `json:"nodeAffinityType"`
	PreferNoSchedule bool           `json:"includePreferNoSchedule"`
	ExcludedTaints   []string       `json:"excludedTaints"`
	IncludedTaints   []string       `json:"includedTaints"`
	Soft             bool           `json:"includeSoftConstraints"`
	Failed           failedCriteria `json:"failedPods"`
	Restarts         struct {
		Threshold      int32 `json:"podRestartThreshold"`
		InitContainers bool  `json:"includingInitContainers"`
	} `json:"podsHavingTooManyRestarts"`
	LifeTime struct {
		Max    *uint64  `json:"maxPodLifeTimeSeconds"`
		States []string `json:"states"`
		Phases []string `json:"podStatusPhases"`
	} `json:"podLifeTime"`
	Duplicates struct {
		ExcludeOwnerKinds []string `json:"excludeOwnerKinds"`
	} `json:"removeDuplicates"`
}

// readers lists, for each of the params that not all strategies read, those that do.
var readers = map[string][]policy.Name{
	"labelSelector": {
		policy.ReasonNodeTaints, policy.ReasonNodeAffinity, policy.ReasonAntiAffinity, policy.ReasonRestarts,
		policy.ReasonFailedPods, policy.ReasonLifeTime, policy.ReasonTopologySpread,
	},
	"nodeResourceUtilizationThresholds": {policy.ReasonLowUtilization,
		policy.ReasonHighUtilization},
	"nodeResourceUtilizationThresholds.targetThresholds":       {policy.ReasonLowUtilization},
	"nodeResourceUtilizationThresholds.useDeviationThresholds": {policy.ReasonLowUtilization},

	"nodeAffinityType":          {policy.ReasonNodeAffinity},
	"includePreferNoSchedule":   {policy.ReasonNodeTaints},
	"excludedTaints":            {policy.ReasonNodeTaints},
	"includedTaints":            nil,
	"includeSoftConstraints":    {policy.ReasonTopologySpread},
	"failedPods":                {policy.ReasonFailedPods},
	"podsHavingTooManyRestarts": {policy.ReasonRestarts},
	"podLifeTime":               {policy.ReasonLifeTime},
	"removeDuplicates":          {policy.ReasonDuplicates},
}

// v1alpha1 gives each enabled strategy a profile of its own, in the order of their names.
func (l *loader) v1alpha1() *policy.Policy {
	var in policyV1
	l.decode(l.root, &in, "")
	p := in.build(l)
	for _, name := range slices.Sorted(maps.Keys(in.Strategies)) {
		path, given := ".strategies."+name, in.Strategies[name]
		l.oneOf(path, name, strategyNames()...)
		if l.err != nil {
			break
		}
		if !given.Enabled {
			if !l.Has(path + ".enabled") {
				l.warn(path, "has no effect without \"enabled: true\"")
			}
			continue
		}
		path += ".params"
		evictor := in.evictor()
		// The descheduler reads nodeFit for every strategy but this one.
		evictor.NodeFit = given.Params.NodeFit && policy.Name(name) != policy.ReasonLifeTime
		threshold{given.Params.Priority, given.Params.PriorityClass}.apply(l, path+".thresholdPriority", &evictor)
		p.Profiles = append(p.Profiles, policy.Profile{
			Name: "strategy-" + name + "-profile", Evictor: evictor,
			Strategies: []policy.Strategy{given.Params.build(l, path, policy.Name(name))},
		})
	}
	return p
}

func (p *params) build(l *loader, path string, name policy.Name) policy.Strategy {
	for _, key := range slices.Sorted(maps.Keys(readers)) {
		if l.Has(path+"."+key) && !slices.Contains(readers[key], name) {
			l.warn(path+"."+key, "has no effect on %s in %s", name, v1alpha1)
		}
	}
	scope := byLabel{Namespaces: p.Namespaces}
	if slices.Contains(readers["labelSelector"], name) {
		scope.Labels = p.Labels
	}
	s := scope.scope(l, path)
	if name == policy.ReasonLowUtilization || name == policy.ReasonHighUtilization {
		s = excluding(l, path+".namespaces", p.Namespaces)
	}
	args, block := p.convert(name)
	l.among(path+block+".podStatusPhases", p.LifeTime.Phases, lifeTimeStates...)
	s.Args = args.build(l, path+block)
	return s
}

// convert returns a strategy's own arguments, and the block of params that holds them.
func (p *params) convert(name policy.Name) (_ arguments, block string) {
	switch name {
	case policy.ReasonNodeTaints:
		return &taintsArgs{PreferNoSchedule: p.PreferNoSchedule, Excluded: p.ExcludedTaints}, ""
	case policy.ReasonNodeAffinity:
		return &nodeAffinityArgs{Types: p.AffinityTypes}, ""
	case policy.ReasonRestarts:
		return &restartsArgs{Threshold: p.Restarts.Threshold,
			InitContainers: p.Restarts.InitContainers}, ".podsHavingTooManyRestarts"
	case policy.ReasonFailedPods:
		return &failedArgs{failedCriteria: p.Failed}, ".failedPods"
	case policy.ReasonLifeTime:
		return &lifeTimeArgs{Max: p.LifeTime.Max,
			States: slices.Concat(p.LifeTime.States, p.LifeTime.Phases)}, ".podLifeTime"
	case policy.ReasonDuplicates:
		return &duplicatesArgs{ExcludeOwnerKinds: p.Duplicates.ExcludeOwnerKinds}, ".removeDuplicates"
	case policy.ReasonLowUtilization:
		return &lowArgs{bounds: p.Bounds}, ".nodeResourceUtilizationThresholds"
	case policy.ReasonHighUtilization:
		return &highArgs{Thresholds: p.Bounds.Thresholds,
			NumberOfNodes: p.Bounds.NumberOfNodes}, ".nodeResourceUtilizationThresholds"
	case policy.ReasonTopologySpread:
		if p.Soft {
			return &spreadArgs{Constraints: []string{hardSpread, softSpread}}, ""
		}
	}
	return strategies[name](), ""
}
