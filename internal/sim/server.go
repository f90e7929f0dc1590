package sim

import (
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// server is the API server's storage. A stored object never changes: a write stores a new one.
type server struct {
	clock    *clock
	objects  map[cluster.Kind]map[string]scenario.APIObject
	revision int
	writes   map[cluster.Kind]int // how many there have been
	// truth is the model with no lag, for the scheduler and the cluster's own controllers.
	truth     *cluster.Store
	scheduler scenario.Scheduler
	watch     func(cluster.Delta)
}

func newServer(c *clock, namespace string, scheduler scenario.Scheduler, watch func(cluster.Delta)) *server {
	s := &server{
		clock: c, objects: map[cluster.Kind]map[string]scenario.APIObject{}, truth: cluster.NewStore(namespace),
		watch: watch, writes: map[cluster.Kind]int{}, scheduler: scheduler,
	}
	for _, kind := range scenario.Kinds() {
		s.objects[kind] = map[string]scenario.APIObject{}
	}
	for _, kind := range emptyKinds {
		s.objects[kind] = nil
	}
	for _, d := range s.list() {
		s.truth.Apply(d)
	}
	return s
}

// put creates or updates an object, which the caller must not change again.
func (s *server) put(o scenario.APIObject) {
	s.revision++
	version := strconv.Itoa(s.revision)
	o.SetResourceVersion(version)
	stored, key := s.objects[scenario.KindOf(o)], keyOf(o)
	if old, ok := stored[key]; ok {
		o.SetUID(old.GetUID())
		o.SetCreationTimestamp(old.GetCreationTimestamp())
	} else {
		o.SetUID(types.UID("uid-" + version))
		if o.GetCreationTimestamp().Time.IsZero() {
			o.SetCreationTimestamp(metav1.NewTime(s.clock.now()))
		}
	}
	stored[key] = o
	s.writes[scenario.KindOf(o)]++
	s.publish(cluster.Put{Object: o})
}

func (s *server) delete(kind cluster.Kind, key string) {
	if _, ok := s.objects[kind][key]; ok {
		delete(s.objects[kind], key)
		s.writes[kind]++
		s.publish(cluster.Gone{Kind: kind, Key: key})
	}
}

func (s *server) publish(d cluster.Delta) {
	s.truth.Apply(asSchedulerSees(s.scheduler, d))
	s.watch(d)
}

// list returns what a new watcher is sent first.
func (s *server) list() []cluster.Delta {
	deltas := []cluster.Delta{cluster.VersionSeen{Version: scenario.ServerVersion}}
	for _, kind := range slices.Sorted(maps.Keys(s.objects)) {
		for _, o := range all[scenario.APIObject](s, kind) {
			deltas = append(deltas, cluster.Put{Object: o})
		}
		deltas = append(deltas, cluster.Listed{Kind: kind})
	}
	return deltas
}

// get returns a stored object, or nil.
func get[T scenario.APIObject](s *server, kind cluster.Kind, key string) T {
	o, _ := s.objects[kind][key].(T)
	return o
}

// all returns the objects of a kind, by key.
func all[T scenario.APIObject](s *server, kind cluster.Kind) []T {
	var found []T
	for _, key := range slices.Sorted(maps.Keys(s.objects[kind])) {
		found = append(found, get[T](s, kind, key))
	}
	return found
}

// emptyKinds are served, and never have an object.
var emptyKinds = []cluster.Kind{
	cluster.ReplicationControllers, cluster.ResourceClaims, cluster.ResourceSlices, cluster.DeviceClasses,
}

func keyOf(o metav1.Object) string {
	if o.GetNamespace() == "" {
		return o.GetName()
	}
	return o.GetNamespace() + "/" + o.GetName()
}
