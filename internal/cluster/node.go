package cluster

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster/nodestatus"
)

// Marks on a Node that Bellows writes. The two taints are cluster-autoscaler's; each holds a time in Unix seconds.
const (
	// HardTaint (NoSchedule) says that the node's removal has begun.
	HardTaint = "ToBeDeletedByClusterAutoscaler"
	// SoftTaint (PreferNoSchedule) says since when the node has been unneeded. While the node waits for its jobs the
	// effect is NoSchedule. cluster-autoscaler goes by the key alone, so it too takes that off a node which it needs.
	SoftTaint = "DeletionCandidateOfClusterAutoscaler"
	// RemovalAnnotation holds the state of a removal. It is void without HardTaint.
	RemovalAnnotation = "bellows.io/removal"
)

// MoveTaint (PreferNoSchedule) keeps a descheduled pod's replacement off a node that would not help. It holds no state,
// so the leader takes it off wherever no move of its own needs it.
const MoveTaint = "bellows.io/moving-pod"

// SurplusValue is the soft taint's value on a node that is not unneeded yet. It is no time, so it restores no timer.
const SurplusValue = "surplus"

// DisposableAnnotation, set to "true" on a Node, volume, claim or StorageClass, says that local data may be lost.
const DisposableAnnotation = "bellows.io/disposable-storage"

// ReplaceAnnotation, on a Node, asks for its replacement. It holds "true", or the RFC 3339 time of the request.
const ReplaceAnnotation = "bellows.io/replace"

// Node is a real node with its pods, or a template of one that does not exist yet.
type Node struct {
	Name       string
	UID        types.UID
	ProviderID string
	Machine    string   // "namespace/name" from either machine API's annotations
	Addresses  []string // IP addresses
	Created    time.Time
	Deleting   bool // it has a deletionTimestamp

	Labels        labels.Set
	Taints        []corev1.Taint
	Unschedulable bool
	Capacity      Resources
	Allocatable   Resources
	Features      []string // status.declaredFeatures
	Images        []Image  // by ID

	// Unready says why the node is not ready by its conditions and their taints. It is empty for a ready node.
	Unready    string
	ReadySince time.Time // last change of the Ready condition
	Suspended  bool
	Notice     *nodestatus.Notice  `json:",omitempty"` // of an interruption
	Problem    *nodestatus.Problem `json:",omitempty"`

	GPUType           string // value of any provider's GPU label
	ScaleDownDisabled bool
	DoNotDisrupt      bool   // it has Karpenter's annotation
	DeletionDelayed   bool   // it has a delay-deletion annotation
	DisposableStorage bool   // it has DisposableAnnotation
	Removal           string // value of RemovalAnnotation
	Replace           string `json:",omitempty"` // value of ReplaceAnnotation

	CSI      *CSINode                    // nil without a CSINode
	Attached []Attachment                // from VolumeAttachments, or from the Node's status where those are unreadable
	Slices   []*resourcev1.ResourceSlice // the devices that are local to it

	Pods      []*Pod    // bound and neither Succeeded nor Failed, by key
	Requested Resources // sum over Pods
}

// CSINode is what a node's storage drivers have registered.
type CSINode struct {
	Drivers  []CSIDriver `json:"drivers"`            // by name
	Migrated []string    `json:"migrated,omitempty"` // in-tree plugins
}

// CSIDriver is one storage driver on a node.
type CSIDriver struct {
	Name  string `json:"name"`
	Limit *int32 `json:"limit,omitempty"` // nil is no limit
}

// Attachment is a volume attached to a node.
type Attachment struct {
	Volume string // the PersistentVolume's name, where it is known
	Driver string
	Handle string // empty where the PersistentVolume is unknown or not a CSI volume
}

// Virtual reports whether the node stands for a service that runs pods, and not for a machine.
func (n *Node) Virtual() bool {
	return n.Labels["type"] == "virtual-kubelet" || n.Taint("virtual-kubelet.io/provider") != nil
}

// Spot reports whether the node's labels say that the cloud may take its machine back.
func (n *Node) Spot() bool {
	is := func(key, value string) bool { return strings.EqualFold(n.Labels[key], value) }
	return is("cloud.google.com/gke-spot", "true") || is("cloud.google.com/gke-preemptible", "true") ||
		is("kubernetes.azure.com/scalesetpriority", "spot") || is("eks.amazonaws.com/capacityType", "spot") ||
		is("karpenter.sh/capacity-type", "spot") || is("node.kubernetes.io/lifecycle", "spot") ||
		n.Labels.Has("cluster.x-k8s.io/interruptible") || n.Labels.Has("machine.openshift.io/interruptible-instance")
}

// Closed reports whether the node's soft taint keeps new pods off it, so that its jobs can finish.
func (n *Node) Closed() bool {
	t := n.Taint(SoftTaint)
	return t != nil && t.Effect == corev1.TaintEffectNoSchedule
}

// Pod returns the node's pod with this UID, or nil.
func (n *Node) Pod(uid types.UID) *Pod {
	if i := slices.IndexFunc(n.Pods, func(p *Pod) bool { return p.UID == uid }); i >= 0 {
		return n.Pods[i]
	}
	return nil
}

// Taint returns the node's first taint with this key, or nil.
func (n *Node) Taint(key string) *corev1.Taint {
	if i := slices.IndexFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == key }); i >= 0 {
		return &n.Taints[i]
	}
	return nil
}

// CordonedForRemoval reports whether a cordon came with the hard taint, and so goes with it. Without our annotation
// the taint is cluster-autoscaler's, whose cordon is taken to.
func (n *Node) CordonedForRemoval() bool {
	mark := struct{ Cordon bool }{}
	return n.Taint(HardTaint) != nil && (n.Removal == "" || json.Unmarshal([]byte(n.Removal), &mark) == nil && mark.Cordon)
}

// Silent reports whether a node's kubelet has stopped reporting, so that it starts and ends no pod. It is false for nil.
func (n *Node) Silent() bool { return n != nil && n.Problem != nil && n.Problem.Silent }
