package machines

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	defaultPods = 110
	maxGPUs     = 1024
)

// hardware is what an infrastructure template says about its machines.
type hardware struct {
	key
	hardwareStatus
}

type hardwareStatus struct {
	Capacity map[corev1.ResourceName]intstr.IntOrString
	NodeInfo struct{ Architecture, OperatingSystem string }
}

func (h *hardware) addTo(w *world) { w.hardware[h.key] = h.hardwareStatus }

func newHardware(k key, _ *metadata, _ *struct{}, status *hardwareStatus) object {
	return &hardware{k, *status}
}

// definition hashes all that shapes a new node.
func (s *scalable) definition(hw hardwareStatus) string {
	annotations := maps.Clone(s.annotations)
	maps.DeleteFunc(annotations, func(name, _ string) bool { return !describesNode(name) })
	return hash(s.shape, annotations, hw)
}

// template returns a new node of the group, or nil if its CPU or memory is unknown.
func (s *settings) template(hw hardwareStatus, defaultArch string) *cluster.Node {
	name := s.key.name + "-template"
	capacity := s.capacity(hw)
	slice := s.addGPUs(capacity, name)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: s.templateLabels(hw, defaultArch, name)},
		Spec:       corev1.NodeSpec{Taints: s.templateTaints()},
		Status: corev1.NodeStatus{Capacity: capacity, Allocatable: capacity,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	drivers := list(s, capacityPrefix+"csi-driver", "driver=limit", "ebs.csi.aws.com=25", parseDriver)
	if capacity.Cpu().IsZero() || capacity.Memory().IsZero() {
		return nil
	}
	n := cluster.NewNode(node)
	if len(drivers) > 0 {
		slices.SortFunc(drivers, func(a, b cluster.CSIDriver) int { return strings.Compare(a.Name, b.Name) })
		n.CSI = &cluster.CSINode{Drivers: drivers}
	}
	if slice != nil {
		n.Slices = []*resourcev1.ResourceSlice{slice}
	}
	return n
}

func whole(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }

// capacity takes each resource from the last source that has an amount.
func (s *settings) capacity(hw hardwareStatus) corev1.ResourceList {
	capacity := corev1.ResourceList{corev1.ResourcePods: whole(defaultPods)}
	set := func(name corev1.ResourceName, q resource.Quantity) {
		if !q.IsZero() {
			capacity[name] = q
		}
	}
	for _, name := range slices.Sorted(maps.Keys(hw.Capacity)) {
		amount := hw.Capacity[name]
		if q, ok := parseQuantity(amount.String()); ok {
			set(name, q)
		} else {
			s.ignored = append(s.ignored, finding(ReasonTemplateUnreadable, "correct the template",
				"status.capacity of %s has %.80q of %.80q, which is not a quantity", s.infra, amount.String(), name))
		}
	}
	set(corev1.ResourceCPU, s.quantity(oldCPU, "4"))
	set(corev1.ResourceMemory, whole(int64(s.count(oldMemory, 1<<30, "16384"))<<20))
	set(corev1.ResourcePods, whole(int64(s.count(oldPods, math.MaxInt32, "110"))))
	set(corev1.ResourceCPU, s.quantity(capacityPrefix+"cpu", "4"))
	set(corev1.ResourceMemory, s.quantity(capacityPrefix+"memory", "16Gi"))
	set(corev1.ResourceEphemeralStorage, s.quantity(capacityPrefix+"ephemeral-disk", "100Gi"))
	set(corev1.ResourcePods, whole(int64(s.count(capacityPrefix+"maxPods", math.MaxInt32, "110"))))
	return capacity
}

// addGPUs adds GPUs to a capacity as an extended resource, returns them as the devices of a DRA driver, or both.
func (s *settings) addGPUs(capacity corev1.ResourceList, node string) *resourcev1.ResourceSlice {
	const nvidia = "nvidia.com/gpu"
	count := cmp.Or(s.count(capacityPrefix+"gpu-count", maxGPUs, "1"), s.count(oldGPUs, maxGPUs, "1"))
	name := orZero(read(s, capacityPrefix+"gpu-type", "the name of a resource", nvidia, parseName))
	driver := orZero(read(s, capacityPrefix+"dra-driver", "the name of a driver", "gpu.nvidia.com", parseName))
	switch {
	case count == 0:
		return nil
	case strings.Contains(name, "/"):
		capacity[corev1.ResourceName(name)] = whole(int64(count))
	case driver != "":
	case s.key.api == MachineAPIGroup, s.text(oldGPUs) != "":
		capacity[nvidia] = whole(int64(count))
	default:
		s.ignore(capacityPrefix+"gpu-count", "gpu-type names no extended resource",
			remedy{command: s.key.kubectl("annotate") + " --overwrite " + capacityPrefix + "gpu-type=" + nvidia})
	}
	if driver == "" {
		return nil
	}
	return cluster.GPUSlice(node, driver, count)
}

// templateLabels leaves out an architecture that nothing declares: the cluster's nodes are the better guess.
func (s *settings) templateLabels(hw hardwareStatus, defaultArch, node string) map[string]string {
	if !slices.Contains([]string{"amd64", "arm64", "ppc64le", "s390x"}, defaultArch) {
		defaultArch = ""
	}
	labels := map[string]string{
		corev1.LabelHostname: node,
		corev1.LabelOSStable: cmp.Or(hw.NodeInfo.OperatingSystem, "linux"),
	}
	if arch := cmp.Or(hw.NodeInfo.Architecture, defaultArch); arch != "" {
		labels[corev1.LabelArchStable] = arch
	}
	maps.Copy(labels, s.nodeLabels)
	for _, l := range list(s, capacityPrefix+"labels", "key=value", "tier=batch,disk=ssd", parseLabel) {
		labels[l.key] = l.value
	}
	// The kubelet still sets these, and older DaemonSets select by them.
	for _, name := range []string{corev1.LabelArchStable, corev1.LabelOSStable} {
		if value, ok := labels[name]; ok {
			labels["beta."+name] = value
		}
	}
	return labels
}

// templateTaints lets an annotated taint replace the template's with its key and effect: no Node can have both.
func (s *settings) templateTaints() []corev1.Taint {
	taints := slices.Clone(s.taints)
	for _, t := range list(s, capacityPrefix+"taints", "key=value:Effect", "dedicated=batch:NoSchedule", parseTaint) {
		taints = append(slices.DeleteFunc(taints, func(old corev1.Taint) bool { return old.MatchTaint(&t) }), t)
	}
	return taints
}
