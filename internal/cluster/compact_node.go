package cluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/nodestatus"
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
		Unready:    WhyUnready(o),
		Notice:     nodestatus.NoticeOf(o),
		Problem:    nodestatus.ProblemOf(o),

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
		Replace:           strings.TrimSpace(o.Annotations[ReplaceAnnotation]),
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
		switch c.Type {
		case corev1.NodeReady:
			n.ReadySince = c.LastTransitionTime.UTC()
		case "Suspended":
			n.Suspended = c.Status == corev1.ConditionTrue
		default:
		}
	}
}

// WhyUnready says which of its conditions or taints makes a node not ready, or is empty.
func WhyUnready(o *corev1.Node) (why string) {
	for _, c := range o.Status.Conditions {
		switch holds := c.Status == corev1.ConditionTrue; {
		case c.Type == corev1.NodeReady && !holds:
			return "its Ready condition is " + string(c.Status)
		case holds && why == "" && (c.Type == corev1.NodeDiskPressure || c.Type == corev1.NodeNetworkUnavailable):
			why = "it reports " + string(c.Type)
		}
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeDiskPressure,
		corev1.TaintNodeNetworkUnavailable} {
		if why == "" && slices.ContainsFunc(o.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key }) {
			why = "it has the taint " + key
		}
	}
	return why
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
