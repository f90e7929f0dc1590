package recording

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/dump"
)

// Kinds are those whose changes are recorded.
var Kinds = []cluster.Kind{
	cluster.Pods, cluster.Nodes, cluster.ReplicaSets, cluster.StatefulSets, cluster.DaemonSets, cluster.PDBs,
	cluster.Namespaces, cluster.Services, cluster.Volumes, cluster.VolumeClaims, cluster.StorageClasses,
}

const (
	// tickEvery bounds how much quiet time a kill can lose.
	tickEvery = time.Minute
	// frozenAfter is a silence between calls that means that the process stood still, as on a laptop with its lid shut.
	frozenAfter = 30 * time.Second
)

// Recorder turns the changes of a cluster into entries. It keeps a few words of each pod, and no object whole.
// It belongs to one goroutine.
type Recorder struct {
	out          *Writer // nil while the snapshot is being taken
	start        time.Time
	now, written time.Duration

	pods               map[string]*pod
	classes            map[uint64]*class // those that have a pod
	lastPod, lastClass int

	nodes  map[string]*node
	fleet  *cluster.Store // of nodes and groups alone
	limits map[string][2]int
	// inferred is set where the groups are worked out from the nodes, so that their limits mean nothing.
	inferred bool

	objects map[cluster.Kind]map[string]uint64 // the hash of each, as last written
	seed    maphash.Seed

	// listing holds the keys seen so far of each kind that is being listed again.
	listing map[cluster.Kind]sets.Set[string]
	watched sets.Set[cluster.Kind] // listed at least once since Begin
	blind   sets.Set[cluster.Kind] // of pods and nodes, those whose watch is broken
	err     error
}

// NewRecorder returns a Recorder that is to be shown the snapshot's objects with Take, and then to Begin.
func NewRecorder() *Recorder {
	r := &Recorder{
		pods: map[string]*pod{}, classes: map[uint64]*class{}, nodes: map[string]*node{}, fleet: cluster.NewStore(""),
		limits: map[string][2]int{}, objects: map[cluster.Kind]map[string]uint64{}, seed: maphash.MakeSeed(),
		listing: map[cluster.Kind]sets.Set[string]{}, watched: sets.New[cluster.Kind](), blind: sets.New[cluster.Kind](),
	}
	for _, kind := range Kinds {
		r.objects[kind] = map[string]uint64{}
	}
	return r
}

// Begin starts the entries, at the snapshot's time.
func (r *Recorder) Begin(out *Writer, start time.Time) { r.out, r.start = out, start.Round(0) }

// Advance sets the time of the changes that follow. It must be called every few seconds.
func (r *Recorder) Advance(now time.Time) {
	at := now.Sub(r.start)
	frozen := at-r.now > frozenAfter && len(r.blind) == 0
	if frozen {
		r.write(Entry{Is: GapBegan})
	}
	r.now = max(r.now, at)
	if frozen {
		r.write(Entry{Is: GapEnded})
	}
	for _, kind := range []cluster.Kind{cluster.Pods, cluster.Nodes} {
		if r.now > frozenAfter && r.listing[kind] != nil { // a watch that never starts says nothing more
			r.lose(kind)
		}
	}
	if r.now-r.written >= tickEvery {
		r.write(Entry{Is: Tick})
	}
}

// lose begins a gap, unless one has begun.
func (r *Recorder) lose(kind cluster.Kind) {
	if len(r.blind) == 0 {
		r.write(Entry{Is: GapBegan})
	}
	r.blind.Insert(kind)
}

// Flush makes all entries so far readable.
func (r *Recorder) Flush() error { return cmp.Or(r.err, r.out.Flush()) }

// Close ends the recording.
func (r *Recorder) Close() error { return cmp.Or(r.err, r.out.Close(r.now.Milliseconds())) }

// Blind reports whether a gap has begun and not ended.
func (r *Recorder) Blind() bool { return len(r.blind) > 0 }

func (r *Recorder) write(e Entry) {
	if r.out != nil {
		e.Millis, r.written = r.now.Milliseconds(), r.now
		r.out.Add(e)
	}
}

// Take notes one change.
func (r *Recorder) Take(d cluster.Delta) {
	switch d := d.(type) {
	case cluster.Put:
		r.put(d.Object)
	case cluster.Gone:
		r.remove(d.Kind, d.Key)
	case cluster.FleetSeen:
		r.fleet.Apply(d)
		r.matchNodes()
	case cluster.Unreadable:
		if r.out == nil {
			return
		}
		r.listing[d.Kind] = sets.New[string]()
		// Every watch starts as Loading, which is no gap.
		if (d.Kind == cluster.Pods || d.Kind == cluster.Nodes) && (r.watched.Has(d.Kind) || d.Access != cluster.Loading) {
			r.lose(d.Kind)
		}
	case cluster.Listed:
		if r.out != nil {
			r.listed(d)
		}
	}
}

// listed removes what went while its kind was not watched.
func (r *Recorder) listed(d cluster.Listed) {
	present := d.Keys
	if present == nil {
		present = r.listing[d.Kind]
	}
	delete(r.listing, d.Kind)
	r.watched.Insert(d.Kind)
	known := maps.Keys(r.objects[d.Kind])
	switch d.Kind {
	case cluster.Pods:
		known = maps.Keys(r.pods)
	case cluster.Nodes:
		known = maps.Keys(r.nodes)
	default:
	}
	for _, key := range slices.Sorted(known) {
		if present != nil && !present.Has(key) {
			r.remove(d.Kind, key)
		}
	}
	if r.blind.Has(d.Kind) && r.blind.Delete(d.Kind).Len() == 0 {
		r.write(Entry{Is: GapEnded})
	}
}

// see returns an object's key, and counts it into any list that is under way.
func (r *Recorder) see(kind cluster.Kind, o metav1.Object) string {
	key := cache.MetaObjectToName(o).String()
	if seen := r.listing[kind]; seen != nil {
		seen.Insert(key)
	}
	return key
}

// put leaves out of each object what follows from its pods, so that it is written only when someone has edited it.
func (r *Recorder) put(object runtime.Object) {
	switch o := object.(type) {
	case *corev1.Pod:
		r.putPod(r.see(cluster.Pods, o), o)
	case *corev1.Node:
		r.see(cluster.Nodes, o)
		r.putNode(o)
	case *appsv1.ReplicaSet:
		steady := &appsv1.ReplicaSet{ObjectMeta: identity(o), Spec: appsv1.ReplicaSetSpec{
			Selector: o.Spec.Selector, MinReadySeconds: o.Spec.MinReadySeconds,
		}}
		steady.Annotations = map[string]string{ // its Deployment's replicas, which the pods do not show in a rollout
			cluster.DesiredReplicasAnnotation: o.Annotations[cluster.DesiredReplicasAnnotation],
		}
		r.putObject(cluster.ReplicaSets, steady, o)
	case *appsv1.StatefulSet:
		steady := &appsv1.StatefulSet{ObjectMeta: identity(o), Spec: appsv1.StatefulSetSpec{Selector: o.Spec.Selector}}
		r.putObject(cluster.StatefulSets, steady, steady)
	case *appsv1.DaemonSet:
		steady := &appsv1.DaemonSet{ObjectMeta: identity(o), Spec: o.Spec}
		r.putObject(cluster.DaemonSets, steady, steady)
	case *policyv1.PodDisruptionBudget:
		steady := &policyv1.PodDisruptionBudget{ObjectMeta: identity(o), Spec: o.Spec}
		r.putObject(cluster.PDBs, steady, steady)
	case *corev1.Namespace:
		r.putObject(cluster.Namespaces, o, o)
	case *corev1.Service:
		r.putObject(cluster.Services, o, o)
	case *corev1.PersistentVolume:
		r.putObject(cluster.Volumes, o, o)
	case *corev1.PersistentVolumeClaim:
		r.putObject(cluster.VolumeClaims, o, o)
	case *storagev1.StorageClass:
		r.putObject(cluster.StorageClasses, o, o)
	}
}

func identity(o metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName(), OwnerReferences: o.GetOwnerReferences()}
}

// putObject writes whole, if steady is not what it was.
func (r *Recorder) putObject(kind cluster.Kind, steady, whole runtime.Object) {
	key := r.see(kind, steady.(metav1.Object))
	hash := maphash.Bytes(r.seed, r.allowed(steady))
	if r.objects[kind][key] != hash && r.out != nil {
		r.write(Entry{Is: ObjectPut, Kind: kind, Name: key, Object: r.allowed(whole)})
	}
	r.objects[kind][key] = hash
}

// allowed is the only way by which an object reaches a recording.
func (r *Recorder) allowed(o runtime.Object) []byte {
	text, err := dump.Allowed(o)
	r.err = cmp.Or(r.err, err)
	return text
}

func (r *Recorder) remove(kind cluster.Kind, key string) {
	switch _, known := r.objects[kind][key]; {
	case kind == cluster.Pods:
		r.removePod(key)
	case kind == cluster.Nodes:
		r.removeNode(key)
	case known:
		delete(r.objects[kind], key)
		r.write(Entry{Is: ObjectGone, Kind: kind, Name: key})
	}
}
