package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
)

// NewPod compacts a pod outside any Store. It returns nil for one that has Succeeded or Failed.
func NewPod(o *corev1.Pod, v Version) *Pod {
	if finished(o) {
		return nil
	}
	p := podOf(o, keyOf(&o.ObjectMeta), newClass(o))
	p.Holds = holds(p.Class, resizeOf(o), v)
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
		p.Nominated, p.Phase = o.Status.NominatedNodeName, cmp.Or(p.Phase, corev1.PodPending)
	} else {
		p.Phase, p.Status = cmp.Or(p.Phase, corev1.PodRunning), podstatus.Of(o)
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
	tooLarge := oversized(&o.Spec)
	if tooLarge {
		o = outline(o)
	}
	spec := &o.Spec
	grace := ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	c := Class{
		Namespace:     namespaceOf(&o.ObjectMeta),
		Labels:        o.Labels,
		Owner:         ownerOf(&o.ObjectMeta),
		OtherOwners:   otherOwners(o),
		Scheduler:     cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName),
		Priority:      priorityOf(spec),
		NeverPreempts: ptr.Deref(spec.PreemptionPolicy, "") == corev1.PreemptNever,
		Oversized:     tooLarge,
		Gated:         len(spec.SchedulingGates) > 0,
		Requests:      requestsOf(o),
		NodeSelector:  spec.NodeSelector,
		Affinity:      mergedAffinity(spec.Affinity, o.Labels),
		Tolerations:   spec.Tolerations,
		Spread:        mergedSpread(spec.TopologySpreadConstraints, o.Labels),
		Ports:         hostPorts(spec),
		Claims:        claimNames(o),
		HasClaims:     len(spec.ResourceClaims) > 0,
		Overhead:      ResourcesOf(spec.Overhead),
		Features:      featuresOf(spec),
		Gang:          gangOf(spec),
		Images:        podImages(spec),
		Inits:         len(spec.InitContainers),
		Unsized:       unsized(o),
		Marks:         podstatus.MarksOf(o),
		Containers:    containersSize(o),
		Grace:         time.Duration(min(max(0, grace), maxGraceSeconds)) * time.Second,
	}
	c.readAnnotations(o.Annotations)
	c.readVolumes(spec.Volumes, o.Annotations[upstreamPrefix+"safe-to-evict-local-volumes"])
	// What ties a daemon or static pod to its own node would make a class of each.
	if c.Daemon && spec.NodeName != "" {
		c.Affinity = unpinned(c.Affinity)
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
	c.Tolerations, c.Spread, c.Disks = cloneEach(c.Tolerations), cloneEach(c.Spread), cloneEach(c.Disks)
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
			c.Disks = append(c.Disks, diskOf(*v))
		}
	}
}

// diskOf drops the users, keyrings and Secrets of an inline disk, and keeps what names it.
func diskOf(v corev1.Volume) corev1.Volume {
	switch {
	case v.ISCSI != nil:
		v.ISCSI = &corev1.ISCSIVolumeSource{IQN: v.ISCSI.IQN, ReadOnly: v.ISCSI.ReadOnly}
	case v.RBD != nil:
		v.RBD = &corev1.RBDVolumeSource{CephMonitors: v.RBD.CephMonitors, RBDPool: v.RBD.RBDPool,
			RBDImage: v.RBD.RBDImage, ReadOnly: v.RBD.ReadOnly}
	case v.Cinder != nil:
		v.Cinder = &corev1.CinderVolumeSource{VolumeID: v.Cinder.VolumeID, ReadOnly: v.Cinder.ReadOnly}
	case v.AzureFile != nil:
		v.AzureFile = &corev1.AzureFileVolumeSource{}
	case v.VsphereVolume != nil:
		v.VsphereVolume = &corev1.VsphereVirtualDiskVolumeSource{}
	}
	return v
}

// priorityOf knows the two built-in classes, for templates, which admission has not seen.
func priorityOf(spec *corev1.PodSpec) int32 {
	switch {
	case spec.Priority != nil:
		return *spec.Priority
	case spec.PriorityClassName == "system-node-critical":
		return 2_000_001_000
	case spec.PriorityClassName == "system-cluster-critical":
		return 2_000_000_000
	}
	return 0
}

func hostPorts(spec *corev1.PodSpec) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	add := func(c *corev1.Container) {
		for _, p := range c.Ports {
			if spec.HostNetwork && p.HostPort == 0 {
				p.HostPort = p.ContainerPort
			}
			if p.HostPort > 0 {
				ports = append(ports, corev1.ContainerPort{HostPort: p.HostPort, HostIP: p.HostIP,
					Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP)})
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}

func claimNames(o *corev1.Pod) []string {
	var names []string
	for _, claim := range o.Spec.ResourceClaims {
		name := claim.ResourceClaimName
		made := o.Status.ResourceClaimStatuses
		if i := slices.IndexFunc(made,
			func(s corev1.PodResourceClaimStatus) bool { return s.Name == claim.Name }); name == nil && i >= 0 {
			if name = made[i].ResourceClaimName; name == nil {
				continue // the controller found that none is needed
			}
		}
		names = append(names, ptr.Deref(name, ""))
	}
	return names
}

// unpinned drops the required node affinity that the DaemonSet controller writes: one term that names one node.
func unpinned(a *corev1.Affinity) *corev1.Affinity {
	if a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return a
	}
	terms := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	if len(terms) != 1 || len(terms[0].MatchExpressions) != 0 || len(terms[0].MatchFields) != 1 {
		return a
	}
	rest := corev1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}
	if preferred := a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution; len(preferred) > 0 {
		rest.NodeAffinity = &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferred}
	}
	if rest == (corev1.Affinity{}) {
		return nil
	}
	return &rest
}

// mergedSpread moves matchLabelKeys into the selectors, as the scheduler does whatever the API server has done.
func mergedSpread(spread []corev1.TopologySpreadConstraint, own map[string]string) []corev1.TopologySpreadConstraint {
	if !slices.ContainsFunc(spread, func(c corev1.TopologySpreadConstraint) bool { return len(c.MatchLabelKeys) > 0 }) {
		return spread
	}
	spread = cloneEach(spread)
	for i := range spread {
		c := &spread[i]
		for _, key := range c.MatchLabelKeys {
			if value, ok := own[key]; ok && c.LabelSelector != nil {
				require(c.LabelSelector, key, metav1.LabelSelectorOpIn, value)
			}
		}
		c.MatchLabelKeys = nil
	}
	return spread
}

// mergedAffinity moves matchLabelKeys and mismatchLabelKeys into the selectors, unless the API server has. It does so
// once, at creation, and the scheduler takes no notice of labels that change later.
func mergedAffinity(a *corev1.Affinity, own map[string]string) *corev1.Affinity {
	if !slices.ContainsFunc(affinityTerms(a),
		func(t *corev1.PodAffinityTerm) bool { return len(t.MatchLabelKeys)+len(t.MismatchLabelKeys) > 0 }) {
		return a
	}
	a = a.DeepCopy()
	for _, t := range affinityTerms(a) {
		merge := func(keys []string, op metav1.LabelSelectorOperator) {
			for _, key := range keys {
				merged := func(r metav1.LabelSelectorRequirement) bool { return r.Key == key && r.Operator == op }
				if value, ok := own[key]; ok && t.LabelSelector != nil &&
					!slices.ContainsFunc(t.LabelSelector.MatchExpressions, merged) {
					require(t.LabelSelector, key, op, value)
				}
			}
		}
		merge(t.MatchLabelKeys, metav1.LabelSelectorOpIn)
		merge(t.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
		t.MatchLabelKeys, t.MismatchLabelKeys = nil, nil
	}
	return a
}

func affinityTerms(a *corev1.Affinity) []*corev1.PodAffinityTerm {
	var terms []*corev1.PodAffinityTerm
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for i := range required {
			terms = append(terms, &required[i])
		}
		for i := range preferred {
			terms = append(terms, &preferred[i].PodAffinityTerm)
		}
	}
	if a != nil && a.PodAffinity != nil {
		add(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a != nil && a.PodAntiAffinity != nil {
		add(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}

// require adds an expression to a selector that lacks it.
func require(s *metav1.LabelSelector, key string, op metav1.LabelSelectorOperator, value string) {
	if !slices.ContainsFunc(s.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == key && r.Operator == op && slices.Equal(r.Values, []string{value})
	}) {
		s.MatchExpressions = append(s.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}})
	}
}
