package dump

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// modelled is a kind that a plan rests on, with its API group.
type modelled struct{ group, kind string }

var modelledKinds = func() []modelled {
	all := []modelled{
		{"autoscaling.openshift.io", "MachineAutoscaler"}, {"autoscaling.openshift.io", "ClusterAutoscaler"},
		{"cluster.x-k8s.io", "Machine"}, {"cluster.x-k8s.io", "MachineSet"}, {"cluster.x-k8s.io", "MachineDeployment"},
		{"cluster.x-k8s.io", "MachinePool"},
		{"machine.openshift.io", "Machine"}, {"machine.openshift.io", "MachineSet"},
		{"machine.openshift.io", "MachineHealthCheck"},
	}
	for _, name := range slices.Sorted(maps.Keys(builtins)) {
		all = append(all, modelled{builtins[name].group, builtins[name].goType.Name()})
	}
	for _, t := range custom.Types {
		all = append(all, modelled{t.Group, t.Kind})
	}
	return all
}()

// misspelt objects to a type that no server has and that is a slip away from one that a plan rests on, since to skip
// it like any other unknown type would bend the answer without a word.
func (t objectType) misspelt() error {
	group, _ := t.groupVersion()
	kind := strings.ToLower(t.kind)
	if len(kind) > longestType || len(group) > longestType {
		return nil
	}
	slips := 2
	if t.apiVersion == "" { // without a group, Role is as near to Node as Ndoe is
		slips = 1
	}
	var guess error
	for _, m := range modelledKinds {
		distance := text.Distance(kind, strings.ToLower(m.kind))
		machine := slices.Contains(machineGroups, m.group)
		inGroup := group == m.group && t.apiVersion != "" ||
			!machine && (t.apiVersion == "" || group == "extensions" && m.group == appsv1.GroupName)
		switch {
		case distance > slips, guess != nil && !inGroup:
		case distance == 0 && inGroup:
			return nil
		case inGroup:
			guess = fmt.Errorf("there is no kind %s: did you mean %s?", t.kind, m.kind)
		// The group of a custom resource has a dot, so one without can only be Kubernetes' own.
		case distance == 0 && (!strings.Contains(group, ".") || text.Distance(group, m.group) == 1):
			guess = fmt.Errorf("apiVersion %q has no kind %s: it is in %s", t.apiVersion, m.kind, describeGroup(m.group))
		}
	}
	return guess
}

// longestType is the most that the name of a kind or a group can have.
const longestType = 253

func describeGroup(group string) string {
	if group == "" {
		return "v1"
	}
	return "the API group " + group
}

// canonicalKind gives a kind that was written in another letter case its own.
func canonicalKind(kind string) string {
	if i := slices.IndexFunc(modelledKinds, func(m modelled) bool { return strings.EqualFold(m.kind, kind) }); i >= 0 {
		return modelledKinds[i].kind
	}
	return kind
}

// checkType is misspelt, worked out once for each of a dump's few types.
func (r *reader) checkType(t objectType) error {
	const most = 10_000
	err, known := r.types[t]
	if !known {
		if err = t.misspelt(); len(r.types) < most {
			r.types[t] = err
		}
	}
	return err
}
