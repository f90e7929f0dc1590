package capacity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

// quotaShares holds what buffers have taken of each ResourceQuota, so that a namespace reserves no room that its pods
// could not use.
type quotaShares map[*cluster.ResourceQuota]cluster.Resources

// allow returns how many of some pods the quotas have room for, and the quota that cuts them, if one does.
func (taken quotaShares) allow(
	quotas []*cluster.ResourceQuota, class *cluster.Class, units int,
) (_ int, by *cluster.ResourceQuota) {
	for _, q := range quotas {
		if !covers(q, class) {
			continue
		}
		for name, each := range class.Requests.All {
			left, limited := q.Left[name]
			if fitting := int((left - taken[q].Get(name)) / each); limited && fitting < units {
				units = fitting
				by = q
			}
		}
	}
	return units, by
}

func (taken quotaShares) take(quotas []*cluster.ResourceQuota, class *cluster.Class, units int) {
	for _, q := range quotas {
		if covers(q, class) {
			taken[q] = taken[q].Plus(class.Requests, int64(units))
		}
	}
}

// covers reports whether pods of a class are in all of a quota's scopes. They are taken to have no deadline.
func covers(q *cluster.ResourceQuota, class *cluster.Class) bool {
	return !slices.ContainsFunc(q.Scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool {
		return !inScope(scope, class)
	})
}

func inScope(scope corev1.ScopedResourceSelectorRequirement, class *cluster.Class) bool {
	bestEffort := class.Requests.CPU == 0 && class.Requests.Memory == 0
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeNotTerminating:
		return true
	case corev1.ResourceQuotaScopeBestEffort:
		return bestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !bestEffort
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(podspec.AffinityTerms(class.Affinity), func(t *corev1.PodAffinityTerm) bool {
			return len(t.Namespaces) > 0 || t.NamespaceSelector != nil
		})
	case corev1.ResourceQuotaScopePriorityClass:
		switch scope.Operator {
		case corev1.ScopeSelectorOpIn:
			return slices.Contains(scope.Values, class.PriorityClass)
		case corev1.ScopeSelectorOpNotIn:
			return !slices.Contains(scope.Values, class.PriorityClass)
		default:
			return (class.PriorityClass != "") == (scope.Operator == corev1.ScopeSelectorOpExists)
		}
	default:
		return false
	}
}
