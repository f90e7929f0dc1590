package cluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
)

// upstreamPrefix starts cluster-autoscaler's annotations.
const upstreamPrefix = "cluster-autoscaler.kubernetes.io/"

// NewNode compacts a node outside any Store, without its pods, drivers and devices.
func NewNode(o *corev1.Node) *Node {
	n := &Node{
		Name:       o.Name,
		UID:        o.UID,
		ProviderID: o.Spec.ProviderID,
		Machine:    machineOf(o.Annotations),
		Created:    o.CreationTimestamp.UTC(),
		Deleting:   o.DeletionTimestamp != nil,

		Labels:        maps.Clone(o.Labels),
		Taints:        podspec.CloneEach(o.Spec.Taints),
		Unschedulable: o.Spec.Unschedulable,
		Capacity:      ResourcesOf(o.Status.Capacity),
		Allocatable:   ResourcesOf(o.Status.Allocatable),
		Features:      slices.Clone(o.Status.DeclaredFeatures),
		Images:        nodeImages(o),

		GPUType:           gpuTypeOf(o.Labels),
		ScaleDownDisabled: strings.EqualFold(strings.TrimSpace(o.Annotations[upstreamPrefix+"scale-down-disabled"]), "true"),
		DoNotDisrupt:      doNotDisrupt(o.Annotations, "karpenter.sh/do-not-consolidate") != 0,
		DisposableStorage: o.Annotations[DisposableAnnotation] == "true",
		Removal:           o.Annotations[RemovalAnnotation],
	}
	if len(o.Status.Allocatable) == 0 {
		n.Allocatable = n.Capacity
	} else if len(o.Status.Capacity) == 0 {
		n.Capacity = n.Allocatable
	}
	for key := range o.Annotations {
		n.DeletionDelayed = n.DeletionDelayed || strings.HasPrefix(key, "delay-deletion."+upstreamPrefix)
	}
	for _, a := range o.Status.Addresses {
		if (a.Type == corev1.NodeInternalIP || a.Type == corev1.NodeExternalIP) &&
			!slices.Contains(n.Addresses, a.Address) {
			n.Addresses = append(n.Addresses, a.Address)
		}
	}
	n.readConditions(o.Status.Conditions)
	return n
}

func (n *Node) readConditions(conditions []corev1.NodeCondition) {
	for _, c := range conditions {
		switch holds := c.Status == corev1.ConditionTrue; c.Type {
		case corev1.NodeReady:
			n.ReadySince = c.LastTransitionTime.UTC()
			if !holds {
				n.Unready = "its Ready condition is " + string(c.Status)
			}
		case corev1.NodeDiskPressure, corev1.NodeNetworkUnavailable:
			if holds && n.Unready == "" {
				n.Unready = "it reports " + string(c.Type)
			}
		case "Suspended":
			n.Suspended = holds
		}
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeDiskPressure,
		corev1.TaintNodeNetworkUnavailable} {
		if n.Unready == "" && n.Taint(key) != nil {
			n.Unready = "it has the taint " + key
		}
	}
}

func machineOf(annotations map[string]string) string {
	if key := annotations["machine.openshift.io/machine"]; key != "" {
		return key
	}
	name, namespace := annotations["cluster.x-k8s.io/machine"], annotations["cluster.x-k8s.io/cluster-namespace"]
	if name == "" || namespace == "" || strings.Contains(name, "/") {
		return name
	}
	return namespace + "/" + name
}

// reportedAttachments reads the CSI volumes in status.volumesAttached, named "kubernetes.io/csi/DRIVER^HANDLE".
func reportedAttachments(o *corev1.Node) []Attachment {
	var all []Attachment
	for _, v := range o.Status.VolumesAttached {
		if name, ok := strings.CutPrefix(string(v.Name), "kubernetes.io/csi/"); ok {
			driver, handle, _ := strings.Cut(name, "^")
			all = append(all, Attachment{Driver: driver, Handle: handle})
		}
	}
	slices.SortFunc(all, compareAttachments)
	return all
}

func newCSINode(o *storagev1.CSINode) *CSINode {
	n := &CSINode{}
	for _, d := range o.Spec.Drivers {
		driver := CSIDriver{Name: d.Name}
		if d.Allocatable != nil && d.Allocatable.Count != nil {
			driver.Limit = new(*d.Allocatable.Count)
		}
		n.Drivers = append(n.Drivers, driver)
	}
	slices.SortFunc(n.Drivers, func(a, b CSIDriver) int { return strings.Compare(a.Name, b.Name) })
	if plugins := o.Annotations[corev1.MigratedPluginsAnnotationKey]; plugins != "" {
		n.Migrated = slices.Sorted(strings.SplitSeq(plugins, ","))
	}
	return n
}
