package cluster

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// Owner names a pod's controller.
type Owner struct {
	Kind      string
	Namespace string
	Name      string
	// Listed is the Kind under which the Snapshot lists the controller. It is empty for a custom controller, even
	// one that calls itself StatefulSet or DaemonSet.
	Listed Kind
}

// Replicated reports whether the controller is of a kind that replaces its pods. A custom controller with the name of
// a built-in kind counts, as it does for cluster-autoscaler.
func (o Owner) Replicated() bool {
	for _, c := range controllers {
		if c.kind == o.Kind {
			return true
		}
	}
	return false
}

func (o Owner) String() string { return o.Kind + " " + o.Namespace + "/" + o.Name }

// Workload is a built-in controller: a ReplicaSet, ReplicationController, StatefulSet, Job or DaemonSet.
type Workload struct {
	Replicas int             // wanted; a Job's parallelism
	Selector labels.Selector // nil for the kinds that the scheduler does not spread by default
	// Controller is "Kind/name" of its own controller, such as a ReplicaSet's Deployment. It may have none.
	Controller string
	Rollout    Rollout // zero unless it is a Deployment's ReplicaSet
}

// Deployment returns the name of its controller, if that is a Deployment.
func (w Workload) Deployment() string {
	if name, is := strings.CutPrefix(w.Controller, "Deployment/"); is {
		return name
	}
	return ""
}

// Rollout is how a Deployment replaces its pods.
type Rollout struct {
	Surge           int // maxSurge as a count; zero under Recreate
	MinReadySeconds int32
	Unknown         bool // the ReplicaSet lacks the annotations that give Surge
}

// DaemonSet is a pod that every matching node pays for.
type DaemonSet struct {
	Owner Owner
	// Class is built from the template, with the controller's tolerations and the API server's defaults. Its
	// requests are those of its largest live pod where there is one, since admission may have changed them.
	Class *Class
	// Sizes is Class with the requests of each live pod that has others, by the Hash of that pod's class. Some
	// webhooks size a daemon by its node.
	Sizes    map[uint64]*Class
	NodeName string // the template's spec.nodeName
}

// PDB is a PodDisruptionBudget.
type PDB struct {
	Key      string // "namespace/name"
	Selector labels.Selector
	Allowed  int // status.disruptionsAllowed
	Healthy  int // status.currentHealthy
	Desired  int // status.desiredHealthy
	// EvictsUnready is set under unhealthyPodEvictionPolicy: AlwaysAllow.
	EvictsUnready bool
	// ChargedAt is the time of the latest eviction that has been counted against it and not yet seen to take effect.
	ChargedAt time.Time
}

// PDBsOf returns the PDBs that cover the pods of a class.
func (s *Snapshot) PDBsOf(c *Class) (found []*PDB) {
	for _, i := range s.pdbIndex[c.Namespace].Matching(c.Labels) {
		found = append(found, s.PDBs[c.Namespace][i])
	}
	return found
}

// ServicesOf returns the selectors of the Services that cover the pods of a class, merged into one.
func (s *Snapshot) ServicesOf(c *Class) (merged labels.Set) {
	for _, i := range s.serviceIndex[c.Namespace].Matching(c.Labels) {
		merged = labels.Merge(merged, s.Services[c.Namespace][i])
	}
	return merged
}
