// Package cluster is Bellows' model of a cluster: compact nodes, classes of identical pods, volumes, devices,
// PDBs and node groups. A Store takes deltas and hands out Snapshots. The package does no I/O and reads no clock.
package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/cluster/layered"
	"github.com/bellows-autoscaler/bellows/internal/cluster/selectors"
)

// Snapshot is the cluster at one moment. It never changes, nor does anything that it points to, so any goroutine
// may read it while the Store moves on.
type Snapshot struct {
	Version Version
	Nodes   []*Node  // by name
	Pending []*Pod   // every live pod without a node, in the scheduler's order: priority, then age, then key
	Groups  []*Group // by ID
	Orphans int      // live pods bound to a node that is not in Nodes
	// Doubts holds, by name, the Member of each node that may be some machine and is tied to none.
	Doubts map[string]Member
	// Owners holds each Instance.Owner that stands for this cluster: the Fleet's, and those of its nodes' machines.
	Owners sets.Set[string]
	// MarksOwner says that the provider puts this cluster's Owner on every machine that it makes.
	MarksOwner bool
	GPULabel   string // the Fleet's
	// Sketches are in the order of Nodes. One that is not Of the node in its place says nothing.
	Sketches []*Sketch

	// Finished holds the bound pods that have Succeeded or Failed and are not being deleted, by key.
	Finished        map[string]*Pod
	PriorityClasses map[string]int32

	PDBs       map[string][]*PDB // by namespace
	Workloads  layered.Map[Owner, Workload]
	DaemonSets []*DaemonSet            // by key
	Services   map[string][]labels.Set // selectors, by namespace
	Namespaces map[string]labels.Set
	Storage    Storage
	Devices    Devices

	Templates      map[TemplateKey]Template
	ResourceQuotas map[string][]*ResourceQuota // by namespace
	Custom         custom.Objects

	// Access tells "there are none" from "we may not list them". A kind without an entry is Absent.
	Access map[Kind]Access
	// NoEviction, if it has a Reason, says why the Eviction API would refuse us every pod.
	NoEviction Finding
	// NoRelease, likewise, says why no pod can be taken out of its ReplicaSet.
	NoRelease Finding
	// NoTaints says that we may not update Nodes.
	NoTaints bool
	// FleetFault is set while the provider as a whole fails. Groups then shows what it last reported.
	FleetFault *Finding
	// FleetWarnings are the provider's faults that belong to no one group.
	FleetWarnings []Finding
	// Priorities is the text of the priority expander's ConfigMap, if there is one.
	Priorities string
	Pause      Pause

	ties                   []tie // in the order of Nodes
	roster                 roster
	pdbIndex, serviceIndex map[string]*selectors.Index // of PDBs and Services
}

// Version is the API server's minor version: 34 for 1.34. Zero is unknown, and is read as the newest.
type Version int

const (
	// PauseAnnotation, on Bellows' own Namespace, stops all disruption. It holds "true", or an RFC 3339 time at which
	// the pause ends. Any other value but "false" pauses too.
	PauseAnnotation = "bellows.io/paused"
	// PriorityConfigMap, in Bellows' own namespace, configures the priority expander.
	PriorityConfigMap = "cluster-autoscaler-priority-expander"
)

// Pause is a user's order to stop all disruption.
type Pause struct {
	Set   bool
	Until time.Time // zero means until resumed
	// Unreadable holds a value that means nothing to us. It pauses until resumed, which may not be what was meant.
	Unreadable string
}

// PauseOf reads a Namespace's annotation. A duration such as 2h is unreadable, because it has no start: the time in
// managedFields moves with any other change by the same tool, and stays when the same value is written again, which
// would turn a second pause into none.
func PauseOf(o *corev1.Namespace) Pause {
	value, set := o.Annotations[PauseAnnotation]
	value = strings.TrimSpace(value)
	until, _ := time.Parse(time.RFC3339, value)
	switch {
	case !set || strings.EqualFold(value, "false"):
		return Pause{}
	case !until.IsZero():
		return Pause{Set: true, Until: until.UTC()}
	case slices.Contains([]string{"", "true", "yes", "on", "1"}, strings.ToLower(value)):
		return Pause{Set: true}
	}
	return Pause{Set: true, Unreadable: value}
}

// Active reports whether the pause holds at the given time.
func (p Pause) Active(now time.Time) bool { return p.Set && (p.Until.IsZero() || now.Before(p.Until)) }

// NodeIndex finds a node's position in Nodes.
func (s *Snapshot) NodeIndex(name string) (int, bool) {
	return slices.BinarySearchFunc(s.Nodes, name, func(n *Node, name string) int { return strings.Compare(n.Name, name) })
}

// Node returns the named node, or nil.
func (s *Snapshot) Node(name string) *Node {
	if i, ok := s.NodeIndex(name); ok {
		return s.Nodes[i]
	}
	return nil
}

// Group returns the group with this ID, or nil.
func (s *Snapshot) Group(id string) *Group {
	if i, ok := slices.BinarySearchFunc(s.Groups, id, func(g *Group, id string) int { return cmp.Compare(g.ID, id) }); ok {
		return s.Groups[i]
	}
	return nil
}
