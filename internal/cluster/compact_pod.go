package cluster

import (
	"cmp"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
)

// NewPod compacts a pod outside any Store. It returns nil for one that has Succeeded or Failed.
func NewPod(o *corev1.Pod, v Version) *Pod {
	if finished(o) {
		return nil
	}
	p := podOf(o, keyOf(&o.ObjectMeta), newClass(o))
	p.Holds = holds(p.Class, podspec.Resize(o), v)
	return &p
}

// NewFinishedPod compacts a pod that has Succeeded or Failed, outside any Store.
func NewFinishedPod(o *corev1.Pod) *Pod {
	p := podOf(o, keyOf(&o.ObjectMeta), newClass(o))
	p.Holds = &Resources{}
	return &p
}

func finished(o *corev1.Pod) bool {
	return o.Status.Phase == corev1.PodSucceeded || o.Status.Phase == corev1.PodFailed
}

// podOf fills in all but Holds. A bound pod without a status, as people write them, is taken to be running and ready.
func podOf(o *corev1.Pod, key string, c *Class) Pod {
	p := Pod{Class: c, Key: key, UID: o.UID, Node: o.Spec.NodeName, Created: o.CreationTimestamp.UTC(),
		Phase: o.Status.Phase}
	if o.DeletionTimestamp != nil {
		p.Deadline = o.DeletionTimestamp.UTC()
	}
	if p.Node == "" {
		p.Phase = cmp.Or(p.Phase, corev1.PodPending)
		p.Nominated, p.Steered = podstatus.Nomination(o)
	} else {
		p.Phase, p.Status = cmp.Or(p.Phase, corev1.PodRunning), podstatus.Of(o)
		p.DeletionCost = podstatus.DeletionCostOf(o)
	}
	p.Ready = p.Phase == corev1.PodRunning && len(o.Status.Conditions) == 0
	for i := range o.Status.Conditions {
		switch c := &o.Status.Conditions[i]; c.Type {
		case corev1.PodReady:
			p.Ready = c.Status == corev1.ConditionTrue
		case corev1.PodScheduled:
			p.Unschedulable = p.Node == "" && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
		}
	}
	return p
}

// newClass returns a pod's class outside any table.
func newClass(o *corev1.Pod) *Class {
	c := classOf(o)
	c.Hash = new(digester).digest(&c).hash()
	c.detach()
	return &c
}

// maxGraceSeconds keeps a grace period, and sums of a few, within a Duration.
const maxGraceSeconds = 10 * 365 * 24 * 60 * 60

// classOf reads a pod's class, with the defaults that an API server would have filled in. The result has no Hash and
// shares memory with the pod, since most are only compared with a known class and dropped.
//
// A new field of Class is set here, written by digester.digest and, if it shares memory, copied by detach.
func classOf(o *corev1.Pod) Class {
	tooLarge := podspec.Oversized(&o.Spec)
	if tooLarge {
		o = podspec.Outline(o)
	}
	spec, size := &o.Spec, sizeOf(o)
	grace := ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	c := Class{
		Namespace:     namespaceOf(&o.ObjectMeta),
		Labels:        o.Labels,
		Owner:         ownerOf(&o.ObjectMeta),
		OtherOwners:   otherOwners(o),
		Scheduler:     cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName),
		Priority:      podspec.Priority(spec),
		PriorityClass: spec.PriorityClassName,
		NeverPreempts: ptr.Deref(spec.PreemptionPolicy, "") == corev1.PreemptNever,
		Oversized:     tooLarge,
		Gated:         len(spec.SchedulingGates) > 0,
		Requests:      size.Requests,
		NodeSelector:  spec.NodeSelector,
		Affinity:      podspec.MergedAffinity(spec.Affinity, o.Labels),
		Tolerations:   spec.Tolerations,
		Spread:        podspec.MergedSpread(spec.TopologySpreadConstraints, o.Labels),
		Ports:         podspec.HostPorts(spec),
		Claims:        podspec.ClaimNames(o),
		HasClaims:     len(spec.ResourceClaims) > 0,
		Overhead:      ResourcesOf(spec.Overhead),
		Features:      featuresOf(spec),
		Images:        podImages(spec),
		Inits:         len(spec.InitContainers),
		Unsized:       size.Unsized,
		Marks:         podstatus.MarksOf(o),
		Containers:    containersSize(o),
		Grace:         time.Duration(min(max(0, grace), maxGraceSeconds)) * time.Second,
	}
	c.Finite = c.Owner.Listed == Jobs || spec.ActiveDeadlineSeconds != nil ||
		cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways) != corev1.RestartPolicyAlways
	c.GangKind, c.Gang = custom.PodGroupOf(o)
	c.readAnnotations(o.Annotations)
	c.readRelease(&o.ObjectMeta)
	c.readVolumes(spec.Volumes, o.Annotations[upstreamPrefix+"safe-to-evict-local-volumes"])
	// What ties a daemon or static pod to its own node would make a class of each.
	if c.Daemon && spec.NodeName != "" {
		c.Affinity = podspec.Unpinned(c.Affinity)
	}
	if c.Mirror && c.Owner.Kind == "Node" {
		c.Owner = Owner{}
	}
	return c
}

// detach copies what the class shares with the pod that it was read from. Empty maps and slices become nil.
func (c *Class) detach() {
	c.Labels, c.NodeSelector = cloneLabels(c.Labels), cloneLabels(c.NodeSelector)
	c.Affinity, c.Traits = c.Affinity.DeepCopy(), traitsOf(c)
	c.Tolerations, c.Spread, c.Disks = podspec.CloneEach(c.Tolerations), podspec.CloneEach(c.Spread), podspec.CloneEach(c.Disks)
}

func cloneLabels(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	return maps.Clone(m)
}

func (c *Class) readAnnotations(annotations map[string]string) {
	_, c.Mirror = annotations[corev1.MirrorPodAnnotationKey]
	c.Daemon = c.Owner.Kind == "DaemonSet" || annotations[upstreamPrefix+"daemonset-pod"] == "true"
	switch v := SafeToEvict(annotations[upstreamPrefix+"safe-to-evict"]); v {
	case EvictAllowed, EvictForbidden, EvictOnCompletion:
		c.SafeToEvict = v
	default:
		// A protection holds however it was typed. Only the exact word lifts one.
		if typed := SafeToEvict(strings.ToLower(strings.TrimSpace(string(v)))); typed == EvictForbidden ||
			typed == EvictOnCompletion {
			c.SafeToEvict = typed
		}
	}
	c.Consumes = cmp.Or(annotations["autoscaling.x-k8s.io/consume-provisioning-request"],
		annotations[upstreamPrefix+"consume-provisioning-request"])
	c.DoNotDisrupt = doNotDisrupt(annotations, "karpenter.sh/do-not-evict")
	if v, ok := annotations[upstreamPrefix+"enable-ds-eviction"]; ok {
		c.DaemonEviction = new(v == "true")
	}
	if v, ok := annotations[upstreamPrefix+"pod-scale-up-delay"]; ok {
		delay, _ := time.ParseDuration(v)
		c.ScaleUpDelay = max(0, delay)
	}
}

// readVolumes sorts out the volumes that matter. The exempt ones are a list of names, joined by commas.
func (c *Class) readVolumes(volumes []corev1.Volume, exempt string) {
	var exempted sets.Set[string]
	if exempt != "" {
		exempted = sets.New(strings.Split(exempt, ",")...)
	}
	for i := range volumes {
		switch v := &volumes[i]; {
		case v.HostPath != nil, v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory:
			if !exempted.Has(v.Name) {
				c.LocalVolumes = append(c.LocalVolumes, v.Name)
			}
		case v.PersistentVolumeClaim != nil, v.Ephemeral != nil, v.GCEPersistentDisk != nil, v.AWSElasticBlockStore != nil,
			v.ISCSI != nil, v.RBD != nil, v.AzureDisk != nil, v.AzureFile != nil, v.Cinder != nil, v.PortworxVolume != nil,
			v.VsphereVolume != nil:
			c.Disks = append(c.Disks, podspec.Disk(*v))
		}
	}
}
