package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Delta is one change to the cluster: a Put, Gone, Listed, Unreadable, Evicted, EvictionChecked, FleetSeen or
// VersionSeen.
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

// EvictionChecked says why no pod may be evicted, and why none may be released. The zero value says that pods may be.
type EvictionChecked struct {
	Refusal, NoRelease Finding
	// NoTaints says that no Node may be updated.
	NoTaints bool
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
	// Quiet means that only what descheduling reads differs, such as a restart count. It can wait for the next cycle.
	Quiet
	// Changed means that the model differs.
	Changed
	// Served means that a pod that was unschedulable has been bound.
	Served
	// Demand means that a pending pod, other than a DaemonSet's, has appeared or has just been found unschedulable.
	Demand
	// Interrupted means that a node has just been given notice.
	Interrupted
)
