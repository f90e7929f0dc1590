package kit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// NodeSpec describes the node that a group's next machine will be. Leave out what is unknown: a label that real nodes
// never get makes them look as if they were still starting.
type NodeSpec struct {
	InstanceType, Region, Zone string
	Arch                       string // as Go names it
	OS                         string // linux if empty

	CPUs                   int64
	MemoryBytes, DiskBytes int64
	Pods                   int64 // 110 if zero
	// Extended has GPUs and the like, such as nvidia.com/gpu.
	Extended corev1.ResourceList

	// Labels outrank those that the fields above lead to.
	Labels map[string]string
	Taints []corev1.Taint
}

// StandardLabels are those that the kubelet and the cloud controller manager give a node of this name.
func (s NodeSpec) StandardLabels(name string) labels.Set {
	os, set := cmp.Or(s.OS, "linux"), labels.Set{}
	for key, value := range map[string]string{
		corev1.LabelHostname: name, corev1.LabelInstanceTypeStable: s.InstanceType,
		corev1.LabelOSStable: os, "beta." + corev1.LabelOSStable: os,
		corev1.LabelArchStable: s.Arch, "beta." + corev1.LabelArchStable: s.Arch,
		corev1.LabelTopologyRegion: s.Region, corev1.LabelTopologyZone: s.Zone,
	} {
		if value != "" {
			set[key] = value
		}
	}
	return set
}

// Node is a group's Template. All of its capacity is allocatable, until a real node shows what is reserved.
func (s NodeSpec) Node(name string) *cluster.Node {
	size := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(s.CPUs, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(s.MemoryBytes, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(s.DiskBytes, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(cmp.Or(s.Pods, 110), resource.DecimalSI),
	}
	maps.Copy(size, s.Extended)
	ready := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return cluster.NewNode(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(s.StandardLabels(name), s.Labels)},
		Spec:       corev1.NodeSpec{Taints: s.Taints},
		Status:     corev1.NodeStatus{Capacity: size, Allocatable: size, Conditions: ready},
	})
}

// IsPrice reports whether a number from a cloud is an amount of money.
func IsPrice(hourly float64) bool { return hourly >= 0 && !math.IsInf(hourly, 0) }

var kubeProxy = &cluster.Class{Namespace: "kube-system", Mirror: true, Requests: cluster.Resources{CPU: 100, Pods: 1}}

// AddKubeProxy gives a Template the static pod that a node is taken to have until a real one shows otherwise.
func AddKubeProxy(n *cluster.Node) {
	n.Requested = kubeProxy.Requests
	n.Pods = []*cluster.Pod{{Class: kubeProxy, Key: "kube-system/kube-proxy", Holds: &kubeProxy.Requests}}
}

// Digest makes a group's Definition of what its new machines depend on.
func Digest(parts ...any) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, parts...)))
}
