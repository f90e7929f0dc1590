package cluster

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

// customTables holds the objects of the package custom, by their Type's ID.
type customTables map[string]*table[string, custom.Object]

func newCustomTables() customTables {
	tables := customTables{}
	for _, t := range custom.Types {
		tables[t.ID] = new(table[string, custom.Object])
	}
	return tables
}

// put ignores an object that is older than the one held, so that a status which we wrote outlasts a lagging watch.
func (tables customTables) put(t *custom.Type, o custom.Object) Change {
	objects, key := tables[t.ID], t.Key(o)
	if held := objects.rows[key]; held != nil && held.GetUID() == o.GetUID() {
		have, _ := strconv.ParseUint(held.GetResourceVersion(), 10, 64)
		if given, err := strconv.ParseUint(o.GetResourceVersion(), 10, 64); err == nil && given < have {
			return Unchanged
		}
	}
	return objects.put(key, t.Trim(o))
}

func (tables customTables) share() (all custom.Objects) {
	for id, t := range tables {
		if len(t.rows) == 0 {
			continue
		}
		if all == nil {
			all = custom.Objects{}
		}
		all[id] = t.share()
	}
	return all
}

// ResourceQuota is what a namespace's quota has left for further pods.
type ResourceQuota struct {
	Name string
	// Left is by the name of the requested resource, for those that the quota limits. CPU is in millicores.
	Left   map[corev1.ResourceName]int64
	Scopes []corev1.ScopedResourceSelectorRequirement
}

func newResourceQuota(o *corev1.ResourceQuota) *ResourceQuota {
	q := &ResourceQuota{Name: o.Name, Left: map[corev1.ResourceName]int64{}}
	for name, hard := range o.Spec.Hard {
		bare, prefixed := strings.CutPrefix(string(name), corev1.DefaultResourceRequestsPrefix)
		requested := corev1.ResourceName(bare)
		if !prefixed && name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage {
			continue
		}
		left := max(0, AmountOf(requested, hard)-AmountOf(requested, o.Status.Used[name]))
		if other, twice := q.Left[requested]; !twice || left < other {
			q.Left[requested] = left
		}
	}
	for _, scope := range o.Spec.Scopes {
		q.Scopes = append(q.Scopes,
			corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := o.Spec.ScopeSelector; selector != nil {
		q.Scopes = append(q.Scopes, podspec.CloneEach(selector.MatchExpressions)...)
	}
	return q
}
