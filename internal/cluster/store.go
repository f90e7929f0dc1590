package cluster

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/cluster/layered"
	"github.com/bellows-autoscaler/bellows/internal/cluster/match"
	"github.com/bellows-autoscaler/bellows/internal/cluster/selectors"
	"github.com/bellows-autoscaler/bellows/internal/cluster/trim"
)

// Store keeps the model up to date. It belongs to one goroutine.
//
// It copies on write: whatever a Snapshot has been given is copied before its first change and then changed in place
// until the next Snapshot. So a pointer that is the same in two Snapshots stands for the same content.
type Store struct {
	namespace string
	version   Version
	last      Snapshot // the latest one; its parts are reused until they are stale
	current   *Snapshot

	eviction EvictionChecked

	nodes   nodeTable
	pods    map[string]podEntry
	classes classTable
	pending queue

	finished        table[string, *Pod]
	priorityClasses table[string, int32]

	attachments map[string]string // the node of each VolumeAttachment
	localSlices map[string]string // the node of each ResourceSlice that has one
	rejoin      bool              // Node.Attached may be out of date

	fleet      *Fleet
	fleetFault *Finding
	matcher    match.Matcher
	rematch    bool // the fleet has changed since the nodes were last tied to its machines
	matches    int  // how often they have been

	access     table[Kind, Access]
	namespaces table[string, labels.Set]
	pauses     table[string, Pause]  // of our own namespace only
	priorities table[string, string] // likewise
	services   table[string, labels.Set]
	pdbs       table[string, *PDB]
	ownPDBs    sets.Set[string] // the namespaces whose lists in last.PDBs no Snapshot holds
	workloads  layered.Builder[Owner, Workload]
	daemonSets table[string, daemonTemplate]
	templates  table[TemplateKey, Template]
	quotas     table[string, *ResourceQuota]
	custom     customTables

	volumeClaims   table[string, *corev1.PersistentVolumeClaim]
	volumes        table[string, *corev1.PersistentVolume]
	storageClasses table[string, *storagev1.StorageClass]
	drivers        table[string, *storagev1.CSIDriver]
	capacities     table[string, *storagev1.CSIStorageCapacity]
	deviceClaims   table[string, *resourcev1.ResourceClaim]
	deviceClasses  table[string, *resourcev1.DeviceClass]
	taintRules     table[string, *resourcev1.DeviceTaintRule]
	sharedSlices   table[string, *resourcev1.ResourceSlice]
}

// NewStore returns an empty Store. The namespace is Bellows' own: it holds the priority ConfigMap and the pause.
func NewStore(namespace string) *Store {
	return &Store{
		namespace:   namespace,
		nodes:       newNodeTable(),
		pods:        map[string]podEntry{},
		classes:     newClassTable(),
		pending:     newQueue(),
		attachments: map[string]string{},
		localSlices: map[string]string{},
		custom:      newCustomTables(),
		rematch:     true,
		ownPDBs:     sets.New[string](),
	}
}

// Rehome makes another namespace Bellows' own. Its Namespace and ConfigMaps have to be put again.
func (s *Store) Rehome(namespace string) { s.namespace, s.current = namespace, nil }

// Apply takes one change.
func (s *Store) Apply(d Delta) Change {
	change := d.apply(s)
	if change != Unchanged {
		s.current = nil
	}
	return change
}

// Snapshot returns the present state. It is cheap, and free if nothing has changed.
func (s *Store) Snapshot() *Snapshot {
	if s.current != nil {
		return s.current
	}
	next := s.last
	if s.rejoin {
		s.joinAttachments()
	}
	next.Nodes, next.Sketches, next.Orphans = s.nodes.share()
	next.Pending = s.pending.share()
	if s.rematch || s.nodes.rematch {
		s.tie(&next)
		s.matches++
	}
	if s.fleet != nil {
		next.FleetWarnings, next.GPULabel, next.MarksOwner = s.fleet.Warnings, s.fleet.GPULabel, s.fleet.Owner != ""
	}
	clear(s.ownPDBs)
	if s.pdbs.dirty {
		next.PDBs = byNamespace(s.pdbs.read())
		next.pdbIndex = selectors.ByNamespace(next.PDBs, func(b *PDB) labels.Selector { return b.Selector })
	}
	if s.services.dirty {
		next.Services = byNamespace(s.services.read())
		next.serviceIndex = selectors.ByNamespace(next.Services, labels.SelectorFromValidatedSet)
	}
	if s.quotas.dirty {
		next.ResourceQuotas = byNamespace(s.quotas.read())
	}
	if s.daemonSets.dirty || s.classes.daemonsChanged {
		next.DaemonSets = s.buildDaemonSets(next.DaemonSets)
	}
	s.rejoin, s.rematch, s.nodes.rematch, s.classes.daemonsChanged = false, false, false, false

	next.Version, next.FleetFault, next.Access = s.version, s.fleetFault, s.access.share()
	next.NoEviction, next.NoRelease = s.eviction.Refusal, s.eviction.NoRelease
	next.NoTaints = s.eviction.NoTaints
	next.Templates, next.Custom = s.templates.share(), s.custom.share()
	next.Workloads, next.Namespaces = s.workloads.Share(), s.namespaces.share()
	next.Finished, next.PriorityClasses = s.finished.share(), s.priorityClasses.share()
	if len(next.Finished) == 0 {
		next.Finished = nil
	}
	next.Pause, next.Priorities = s.pauses.rows[s.namespace], s.priorities.rows[s.priorityKey()]
	next.Storage = Storage{
		Claims: s.volumeClaims.share(), Volumes: s.volumes.share(), Classes: s.storageClasses.share(),
		Drivers: s.drivers.share(), Capacities: s.capacities.share(),
	}
	next.Devices = Devices{
		Claims: s.deviceClaims.share(), Classes: s.deviceClasses.share(), Slices: s.sharedSlices.share(),
		TaintRules: s.taintRules.share(),
	}
	s.last, s.current = next, &next
	return s.current
}

func (s *Store) priorityKey() string { return s.namespace + "/" + PriorityConfigMap }

func namespaceOf(m *metav1.ObjectMeta) string {
	if m.Namespace == "" {
		return metav1.NamespaceDefault
	}
	return m.Namespace
}

func keyOf(m *metav1.ObjectMeta) string { return namespaceOf(m) + "/" + m.Name }

func (d Put) apply(s *Store) Change { return max(s.put(d.Object), s.putTemplate(d.Object)) }

func (s *Store) put(object runtime.Object) Change {
	switch o := object.(type) {
	case *corev1.Pod:
		return s.putPod(o)
	case *corev1.Node:
		return s.putNode(o)
	case *corev1.Namespace:
		return s.putNamespace(o)
	case *corev1.Service:
		if len(o.Spec.Selector) == 0 {
			return s.services.remove(keyOf(&o.ObjectMeta))
		}
		return s.services.put(keyOf(&o.ObjectMeta), maps.Clone(o.Spec.Selector))
	case *corev1.ConfigMap:
		if key := keyOf(&o.ObjectMeta); key == s.priorityKey() {
			return s.priorities.put(key, o.Data["priorities"])
		}
	case *corev1.ReplicationController:
		return s.putWorkload(ReplicationControllers, &o.ObjectMeta,
			newWorkload(o.Spec.Replicas, &metav1.LabelSelector{MatchLabels: o.Spec.Selector}))
	case *appsv1.ReplicaSet:
		w := newWorkload(o.Spec.Replicas, o.Spec.Selector)
		w.Rollout = rolloutOf(o)
		return s.putWorkload(ReplicaSets, &o.ObjectMeta, w)
	case *appsv1.StatefulSet:
		return s.putWorkload(StatefulSets, &o.ObjectMeta, newWorkload(o.Spec.Replicas, o.Spec.Selector))
	case *batchv1.Job:
		return s.putWorkload(Jobs, &o.ObjectMeta, newWorkload(o.Spec.Parallelism, nil))
	case *appsv1.DaemonSet:
		return s.putDaemonSet(o)
	case *policyv1.PodDisruptionBudget:
		return s.putPDB(newPDB(o))
	case *schedulingv1.PriorityClass:
		return s.priorityClasses.put(o.Name, o.Value)
	case *corev1.PersistentVolumeClaim:
		return s.volumeClaims.put(keyOf(&o.ObjectMeta), trim.VolumeClaim(o))
	case *corev1.PersistentVolume:
		return s.rejoinAfter(s.volumes.put(o.Name, trim.Volume(o)))
	case *storagev1.StorageClass:
		return s.storageClasses.put(o.Name, trim.StorageClass(o))
	case *storagev1.CSIDriver:
		return s.drivers.put(o.Name,
			&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: o.Name}, Spec: *o.Spec.DeepCopy()})
	case *storagev1.CSIStorageCapacity:
		return s.capacities.put(keyOf(&o.ObjectMeta), trim.Capacity(o))
	case *storagev1.CSINode:
		return s.setCSINode(o.Name, newCSINode(o))
	case *storagev1.VolumeAttachment:
		return s.putAttachment(o)
	case *resourcev1.ResourceClaim:
		return s.deviceClaims.put(keyOf(&o.ObjectMeta), trim.DeviceClaim(o))
	case *resourcev1.DeviceClass:
		return s.deviceClasses.put(o.Name, trim.DeviceClass(o))
	case *resourcev1.DeviceTaintRule:
		return s.taintRules.put(o.Name, trim.TaintRule(o))
	case *resourcev1.ResourceSlice:
		return s.putSlice(o)
	case *corev1.ResourceQuota:
		return s.quotas.put(keyOf(&o.ObjectMeta), newResourceQuota(o))
	case custom.Object:
		if t := custom.TypeOf(o); t != nil {
			return s.custom.put(t, o)
		}
	}
	return Unchanged
}

// shelf is how the objects of one kind are enumerated and removed.
type shelf struct {
	keys   func() []string
	remove func(key string) Change
}

func tableShelf[V any](t *table[string, V]) shelf { return shelf{keysOf(t.rows), t.remove} }

func keysOf[V any](m map[string]V) func() []string {
	return func() []string { return slices.Collect(maps.Keys(m)) }
}

func (s *Store) shelf(kind Kind) shelf {
	switch kind {
	case Nodes:
		return shelf{keysOf(s.nodes.entries), s.removeNode}
	case Pods:
		return s.podShelf()
	case PriorityClasses:
		return tableShelf(&s.priorityClasses)
	case Namespaces:
		return shelf{keysOf(s.namespaces.rows),
			func(key string) Change { return max(s.namespaces.remove(key), s.pauses.remove(key)) }}
	case Services:
		return tableShelf(&s.services)
	case ConfigMaps:
		return tableShelf(&s.priorities)
	case ReplicationControllers, ReplicaSets, StatefulSets, Jobs, DaemonSets, Deployments, PodTemplates:
		return s.withTemplates(kind, s.workloadShelf(kind))
	case ResourceQuotas:
		return tableShelf(&s.quotas)
	case PDBs:
		return tableShelf(&s.pdbs)
	case Volumes:
		return shelf{keysOf(s.volumes.rows), func(key string) Change { return s.rejoinAfter(s.volumes.remove(key)) }}
	case VolumeClaims:
		return tableShelf(&s.volumeClaims)
	case StorageClasses:
		return tableShelf(&s.storageClasses)
	case CSINodes:
		return shelf{keysOf(s.nodes.entries), func(key string) Change { return s.setCSINode(key, nil) }}
	case CSIDrivers:
		return tableShelf(&s.drivers)
	case StorageCapacities:
		return tableShelf(&s.capacities)
	case VolumeAttachments:
		return shelf{keysOf(s.attachments), s.removeAttachment}
	case ResourceClaims:
		return tableShelf(&s.deviceClaims)
	case ResourceSlices:
		return shelf{func() []string { return append(keysOf(s.localSlices)(), keysOf(s.sharedSlices.rows)()...) },
			s.removeSlice}
	case DeviceTaintRules:
		return tableShelf(&s.taintRules)
	case DeviceClasses:
		return tableShelf(&s.deviceClasses)
	}
	if objects := s.custom[string(kind)]; objects != nil {
		return tableShelf(objects)
	}
	return shelf{func() []string { return nil }, func(string) Change { return Unchanged }}
}

func (d Gone) apply(s *Store) Change { return s.shelf(d.Kind).remove(d.Key) }

func (d Listed) apply(s *Store) Change {
	change := Unreadable{d.Kind, Known}.apply(s)
	if d.Keys == nil {
		return change
	}
	shelf := s.shelf(d.Kind)
	for _, key := range shelf.keys() {
		if !d.Keys.Has(key) {
			change = max(change, shelf.remove(key))
		}
	}
	return change
}

func (d Unreadable) apply(s *Store) Change {
	change := s.access.put(d.Kind, d.Access)
	if d.Kind == VolumeAttachments {
		return s.rejoinAfter(change)
	}
	return change
}

func (d EvictionChecked) apply(s *Store) Change {
	if s.eviction == d {
		return Unchanged
	}
	s.eviction = d
	return Changed
}
