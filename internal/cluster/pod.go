package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
)

// Pod is what sets one pod apart from the others of its Class.
type Pod struct {
	*Class

	Key       string // "namespace/name"
	UID       types.UID
	Node      string // empty while pending
	Nominated string // status.nominatedNodeName, unless Bellows wrote it
	Steered   string // status.nominatedNodeName, if Bellows wrote it
	Created   time.Time
	Deadline  time.Time // deletionTimestamp; zero unless terminating
	Phase     corev1.PodPhase
	Ready     bool
	// Unschedulable is set while the scheduler's last word on the pod is Unschedulable.
	Unschedulable bool
	DeletionCost  podstatus.DeletionCost
	// Holds is what the pod takes from its node. It points to the class's Requests except during an in-place resize.
	Holds  *Resources
	Status podstatus.Status // zero while pending
}

// Name is the pod's name without its namespace.
func (p *Pod) Name() string { return p.Key[len(p.Namespace)+1:] }

// ClaimKey is "namespace/name" of the PersistentVolumeClaim behind one of the pod's Disks. It is empty for an inline disk.
func (p *Pod) ClaimKey(v *corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return p.Namespace + "/" + v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return p.Key + "-" + v.Name
	}
	return ""
}

// StartedAt is when the kubelet took the pod up or, failing that, when it was created.
func (p *Pod) StartedAt() time.Time {
	if p.Status.Started <= podstatus.Undated {
		return p.Created
	}
	return time.Unix(int64(p.Status.Started), 0)
}

// Terminating reports whether the pod has been deleted or evicted.
func (p *Pod) Terminating() bool { return !p.Deadline.IsZero() }

// Finished reports whether the pod has Succeeded or Failed.
func (p *Pod) Finished() bool { return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed }

// Class is a set of pods that neither the scheduler nor the drain rules can tell apart. A Store gives all of them
// the same pointer.
type Class struct {
	Hash   uint64  // of everything below; the same in every process
	Traits []Trait // derived from the rest

	Namespace string
	Labels    labels.Set
	Owner     Owner // the controller; zero without one
	// OtherOwners are the kinds of its owners that are not its controller.
	OtherOwners []string

	Scheduler     string
	Priority      int32
	PriorityClass string
	NeverPreempts bool      // its preemptionPolicy is Never
	Gated         bool      // it has scheduling gates
	Oversized     bool      // it has more than podspec.MaxRules rules, which are left out
	Requests      Resources // as the scheduler measures an incoming pod; Pods is 1
	NodeSelector  map[string]string
	Affinity      *corev1.Affinity
	Tolerations   []corev1.Toleration
	Spread        []corev1.TopologySpreadConstraint
	Ports         []corev1.ContainerPort // host ports only
	Disks         []corev1.Volume        // claims, ephemeral volumes and inline disks: those that bear on scheduling
	Claims        []string               // names of its ResourceClaims; "" for one that is not created yet
	Features      []string               // those that a node must declare
	Gang          string                 // the PodGroup that it is scheduled with
	GangKind      string                 // the ID of that PodGroup's custom.Type
	Consumes      string                 // the ProvisioningRequest whose room it takes
	Images        []ImageID              // one for each container, init containers first
	Inits         int                    // the number of init containers
	// Unsized is the CPU and memory that scoring adds to Requests, for containers that ask for none.
	Unsized Resources
	// Containers is the size of a pod with pod-level resources, without them. It is nil for any other pod.
	Containers *Size
	Overhead   Resources // the part of Requests that its RuntimeClass adds
	// HasClaims is set if its spec lists a ResourceClaim, even one that turned out not to be needed.
	HasClaims bool

	Daemon       bool // owned by a DaemonSet, or annotated as if it were
	Mirror       bool
	Finite       bool          // it ends by itself: it is not always restarted, or has a deadline or a Job
	Grace        time.Duration // terminationGracePeriodSeconds
	SafeToEvict  SafeToEvict
	DoNotDisrupt time.Duration // from its start; see Pod.Undisruptable
	LocalVolumes []string      // hostPath and disk-backed emptyDir volumes that no annotation exempts
	ReplaceFirst *bool         // its ReplaceFirstAnnotation
	Released     bool          // it has the ReleasedLabel, and Owner is the ReplicaSet that it was taken out of
	// DaemonEviction overrides both flags for evicting DaemonSet pods.
	DaemonEviction *bool
	ScaleUpDelay   time.Duration
	Marks          podstatus.Marks
}

// SafeToEvict is the value of the annotation cluster-autoscaler.kubernetes.io/safe-to-evict.
type SafeToEvict string

// The values that have a meaning. Any other is read as unset.
const (
	EvictAllowed      SafeToEvict = "true"
	EvictForbidden    SafeToEvict = "false"
	EvictOnCompletion SafeToEvict = "on-completion"
)
