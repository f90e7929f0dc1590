package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Delta is one change to the cluster: a Put, Gone, Listed, Unreadable, Evicted, FleetSeen or VersionSeen.
type Delta interface{ apply(*Store) Change }

// Put adds or updates a typed object of any Kind. The Store keeps nothing that the model does not read, and does
// not change the object. A Node older than the one held is ignored, so our own writes outlast a lagging watch.
type Put struct{ Object runtime.Object }

// Gone removes an object. Key is "namespace/name", or the name alone.
type Gone struct {
	Kind Kind
	Key  string
}

// Listed ends a full list of a kind, which is then Known. Unless Keys is nil, objects not in it are gone.
type Listed struct {
	Kind Kind
	Keys sets.Set[string]
}

// Unreadable says that a kind is Unserved, Forbidden or Loading.
type Unreadable struct {
	Kind   Kind
	Access Access
}

// Evicted shows a pod as terminating until its watch does.
type Evicted struct {
	Key      string
	UID      types.UID
	Deadline time.Time
}

// FleetSeen replaces the groups. With a Fault and no Fleet, the last ones stay.
type FleetSeen struct {
	Fleet *Fleet
	Fault *Finding
}

// VersionSeen sets the server's version.
type VersionSeen struct{ Version Version }

// Change says how much a Delta matters, so that heartbeats and status noise wake nothing.
type Change int

const (
	// Unchanged means that the model is as it was.
	Unchanged Change = iota
	// Changed means that the model differs.
	Changed
	// Demand means that a pending pod has appeared or has just been refused by the scheduler.
	Demand
)

// Store keeps the model up to date. It belongs to one goroutine.
type Store struct{}

// NewStore returns an empty Store. The namespace is Bellows' own: it holds the priority ConfigMap and the pause.
func NewStore(namespace string) *Store { panic("unbuilt") }

// Apply takes one change.
func (s *Store) Apply(d Delta) Change { return d.apply(s) }

// Snapshot returns the present state. It is cheap, and free if nothing has changed.
func (s *Store) Snapshot() *Snapshot { panic("unbuilt") }

// NewPod compacts a pod outside any Store. It returns nil for one that has Succeeded or Failed.
func NewPod(p *corev1.Pod, v Version) *Pod { panic("unbuilt") }

// NewNode compacts a node outside any Store, without its pods, drivers and devices.
func NewNode(n *corev1.Node) *Node { panic("unbuilt") }

// ResourcesOf converts a list, dropping the names that the scheduler does not count.
func ResourcesOf(list corev1.ResourceList) Resources { panic("unbuilt") }

// Amount writes an amount of a resource as people do: 1500m, 4, 12Gi.
func Amount(name corev1.ResourceName, value int64) string { panic("unbuilt") }

func (Put) apply(*Store) Change         { panic("unbuilt") }
func (Gone) apply(*Store) Change        { panic("unbuilt") }
func (Listed) apply(*Store) Change      { panic("unbuilt") }
func (Unreadable) apply(*Store) Change  { panic("unbuilt") }
func (Evicted) apply(*Store) Change     { panic("unbuilt") }
func (FleetSeen) apply(*Store) Change   { panic("unbuilt") }
func (VersionSeen) apply(*Store) Change { panic("unbuilt") }
