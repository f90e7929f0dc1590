package cluster

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster/selectors"
)

// controllers are the built-in kinds that own pods.
var controllers = []struct {
	listed      Kind
	group, kind string
}{
	{ReplicaSets, "apps", "ReplicaSet"},
	{DaemonSets, "apps", "DaemonSet"},
	{StatefulSets, "apps", "StatefulSet"},
	{Jobs, "batch", "Job"},
	{ReplicationControllers, "", "ReplicationController"},
}

// builtinOwner names the built-in controller with this key.
func builtinOwner(listed Kind, key string) Owner {
	o := Owner{Listed: listed}
	o.Namespace, o.Name, _ = strings.Cut(key, "/")
	for _, c := range controllers {
		if c.listed == listed {
			o.Kind = c.kind
		}
	}
	return o
}

func ownerOf(m *metav1.ObjectMeta) Owner {
	ref := metav1.GetControllerOfNoCopy(m)
	if ref == nil {
		return Owner{}
	}
	o := Owner{Kind: ref.Kind, Namespace: namespaceOf(m), Name: ref.Name}
	group, _, named := strings.Cut(ref.APIVersion, "/")
	for _, c := range controllers {
		// Long-lived pods may still name the group that once served ReplicaSets and DaemonSets.
		if c.kind == ref.Kind && (!named || group == c.group || group == "extensions") {
			o.Listed = c.listed
		}
	}
	return o
}

func (s *Store) putWorkload(kind Kind, m *metav1.ObjectMeta, w Workload) Change {
	if ref := metav1.GetControllerOfNoCopy(m); ref != nil {
		w.Controller = ref.Kind + "/" + ref.Name
	}
	return s.setWorkload(builtinOwner(kind, keyOf(m)), w)
}

func (s *Store) setWorkload(o Owner, w Workload) Change {
	if old, ok := s.workloads.Lookup(o); ok && reflect.DeepEqual(old, w) {
		return Unchanged
	}
	s.workloads.Put(o, w)
	return Changed
}

func newWorkload(replicas *int32, selector *metav1.LabelSelector) Workload {
	w := Workload{Replicas: int(ptr.Deref(replicas, 1))}
	if selector != nil {
		w.Selector = selectors.Parse(selector)
	}
	return w
}

func (s *Store) workloadShelf(kind Kind) shelf {
	return shelf{
		keys: func() (keys []string) {
			for o := range s.workloads.Share().All() {
				if o.Listed == kind {
					keys = append(keys, o.Namespace+"/"+o.Name)
				}
			}
			return keys
		},
		remove: func(key string) Change {
			if kind == DaemonSets {
				s.daemonSets.remove(key)
			}
			o := builtinOwner(kind, key)
			if _, ok := s.workloads.Lookup(o); !ok {
				return Unchanged
			}
			s.workloads.Delete(o)
			return Changed
		},
	}
}

func newPDB(o *policyv1.PodDisruptionBudget) *PDB {
	b := &PDB{
		Key:           keyOf(&o.ObjectMeta),
		Selector:      selectors.Parse(o.Spec.Selector),
		Allowed:       int(max(0, o.Status.DisruptionsAllowed)),
		Healthy:       int(o.Status.CurrentHealthy),
		Desired:       int(o.Status.DesiredHealthy),
		EvictsUnready: ptr.Deref(o.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
	}
	for _, at := range o.Status.DisruptedPods {
		if at.After(b.ChargedAt) {
			b.ChargedAt = at.Time
		}
	}
	// The Eviction API refuses while the status belongs to an older spec.
	if seen := o.Status.ObservedGeneration; seen != 0 && seen < o.Generation {
		b.Allowed = 0
	}
	return b
}

// putPDB lays a change of status, which comes with every eviction, over the last Snapshot's PDBs. Their index holds.
func (s *Store) putPDB(b *PDB) Change {
	old, rebuild := s.pdbs.rows[b.Key], s.pdbs.dirty
	change := s.pdbs.put(b.Key, b)
	if change == Unchanged || rebuild || old == nil || !reflect.DeepEqual(old.Selector, b.Selector) {
		return change
	}
	namespace, _, _ := strings.Cut(b.Key, "/")
	if len(s.ownPDBs) == 0 {
		s.last.PDBs = maps.Clone(s.last.PDBs)
	}
	if !s.ownPDBs.Has(namespace) {
		s.last.PDBs[namespace] = slices.Clone(s.last.PDBs[namespace])
		s.ownPDBs.Insert(namespace)
	}
	list := s.last.PDBs[namespace]
	i, _ := slices.BinarySearchFunc(list, b.Key, func(o *PDB, key string) int { return strings.Compare(o.Key, key) })
	list[i] = b
	s.pdbs.dirty = false
	return change
}

func (s *Store) putNamespace(o *corev1.Namespace) Change {
	change := s.namespaces.put(o.Name, labels.Merge(o.Labels, labels.Set{corev1.LabelMetadataName: o.Name}))
	if o.Name != s.namespace {
		return change
	}
	return max(change, s.pauses.put(o.Name, PauseOf(o)))
}
