package fit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// configure applies a plugin's arguments. Those of other plugins do not bear on the engine's answers.
func (p *profile) configure(plugin string, args json.RawMessage) error {
	if len(args) == 0 {
		return nil
	}
	switch scorer(slices.IndexFunc(scorerNames[:], named(plugin))) {
	case byResources:
		return p.configureResources(args)
	case byBalance:
		return p.configureBalance(args)
	case bySpread:
		return p.configureSpread(args)
	case byNodeAffinity:
		return p.configureNodeAffinity(args)
	case byPodAffinity:
		return p.configurePodAffinity(args)
	default:
		return nil
	}
}

// oneOf finds a value among those allowed, in any letter case. The first is the default.
func oneOf[T ~string](field string, value T, allowed ...T) (T, error) {
	for _, a := range allowed {
		if value == "" || strings.EqualFold(string(a), string(value)) {
			return a, nil
		}
	}
	return "", fmt.Errorf("%s is %q, not one of %v", field, value, allowed)
}

func (p *profile) configureResources(raw json.RawMessage) (err error) {
	var args struct {
		metav1.TypeMeta
		IgnoredResources, IgnoredResourceGroups []string
		ScoringStrategy                         *struct {
			Type                     strategy
			Resources                []resourceWeight
			RequestedToCapacityRatio struct{ Shape []shapePoint }
		}
	}
	if err := decodeStrictly(raw, &args); err != nil {
		return err
	}
	p.ignored = args.IgnoredResources
	p.ignoredGroups = args.IgnoredResourceGroups
	s := args.ScoringStrategy
	if s == nil {
		return nil
	}
	if s.Type == "" {
		return errors.New("scoringStrategy needs a type; kube-scheduler does not start without one")
	}
	p.shape = s.RequestedToCapacityRatio.Shape
	if p.strategy, err = oneOf("scoringStrategy.type", s.Type, leastAllocated, mostAllocated,
		requestedToCapacityRatio); err != nil {
		return err
	}
	if p.strategy == requestedToCapacityRatio && len(p.shape) == 0 {
		return errors.New("scoringStrategy.requestedToCapacityRatio.shape needs at least one point")
	}
	for i, point := range p.shape {
		if point.Score < 0 || point.Score > 10 || point.Utilization < 0 || point.Utilization > 100 ||
			i > 0 && point.Utilization <= p.shape[i-1].Utilization {
			return fmt.Errorf(
				"shape[%d] needs a score of 0 to 10, and a utilization of 0 to 100 that is above the one before", i)
		}
	}
	p.scored, err = resourceWeights(s.Resources)
	return err
}

func (p *profile) configureBalance(raw json.RawMessage) (err error) {
	var args struct {
		metav1.TypeMeta
		Resources []resourceWeight
	}
	if err := decodeStrictly(raw, &args); err != nil {
		return err
	}
	p.balanced, err = resourceWeights(args.Resources)
	return err
}

func resourceWeights(list []resourceWeight) ([]resourceWeight, error) {
	if len(list) == 0 {
		return cpuAndMemory, nil
	}
	for i, r := range list {
		if r.Name == "" || r.Weight < 0 || r.Weight > 100 {
			return nil, fmt.Errorf("resources[%d] needs a name and a weight of 1 to 100", i)
		}
		list[i].Weight = max(r.Weight, 1)
		if name, err := oneOf("", r.Name, corev1.ResourceCPU, corev1.ResourceMemory,
			corev1.ResourceEphemeralStorage); err == nil {
			list[i].Name = name
		}
	}
	return list, nil
}

func (p *profile) configureSpread(raw json.RawMessage) error {
	var args struct {
		metav1.TypeMeta
		DefaultingType     string
		DefaultConstraints []corev1.TopologySpreadConstraint
	}
	if err := decodeStrictly(raw, &args); err != nil {
		return err
	}
	defaulting, err := oneOf("defaultingType", args.DefaultingType, "System", "List")
	if err != nil {
		return err
	}
	p.ownSpread, p.spread = defaulting == "List", args.DefaultConstraints
	if !p.ownSpread && len(p.spread) > 0 {
		return errors.New("defaultConstraints need defaultingType: List")
	}
	for i := range p.spread {
		c := &p.spread[i]
		if c.MaxSkew < 1 || c.TopologyKey == "" || c.WhenUnsatisfiable == "" || c.LabelSelector != nil {
			return fmt.Errorf(
				"defaultConstraints[%d] needs maxSkew above 0, topologyKey and whenUnsatisfiable, "+
					"and no labelSelector", i)
		}
		if c.WhenUnsatisfiable, err = oneOf("whenUnsatisfiable", c.WhenUnsatisfiable, corev1.DoNotSchedule,
			corev1.ScheduleAnyway); err != nil {
			return fmt.Errorf("defaultConstraints[%d]: %w", i, err)
		}
	}
	return nil
}

func (p *profile) configureNodeAffinity(raw json.RawMessage) error {
	var args struct {
		metav1.TypeMeta
		AddedAffinity corev1.NodeAffinity
	}
	if err := decodeStrictly(raw, &args); err != nil {
		return err
	}
	p.addedAffinity = args.AddedAffinity
	_, err := nodeaffinity.NewPreferredSchedulingTerms(p.addedAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if required := p.addedAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil && err == nil {
		_, err = nodeaffinity.NewNodeSelector(required)
	}
	if err != nil {
		return fmt.Errorf("addedAffinity: %w", err)
	}
	return nil
}

func (p *profile) configurePodAffinity(raw json.RawMessage) error {
	args := struct {
		metav1.TypeMeta
		HardPodAffinityWeight              int64
		IgnorePreferredTermsOfExistingPods bool
	}{HardPodAffinityWeight: p.hardAffinityWeight}
	if err := decodeStrictly(raw, &args); err != nil {
		return err
	}
	if args.HardPodAffinityWeight < 0 || args.HardPodAffinityWeight > 100 {
		return fmt.Errorf("hardPodAffinityWeight is %d, not 0 to 100", args.HardPodAffinityWeight)
	}
	p.hardAffinityWeight = args.HardPodAffinityWeight
	p.ownPreferencesOnly = args.IgnorePreferredTermsOfExistingPods
	return nil
}
