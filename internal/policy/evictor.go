package policy

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
)

// Why the evictor protects a pod.
const (
	ReasonProtected cluster.Reason = "Protected"
	// ReasonTooNew is the one protection that passes by itself.
	ReasonTooNew cluster.Reason = "BelowMinPodAge"
)

const systemCritical = 2_000_000_000

// evictor is an Evictor with its priority threshold looked up.
type evictor struct {
	*Evictor

	judge     *Judge
	threshold int32
}

func (j *Judge) evictor(e *Evictor) (evictor, error) {
	v := evictor{e, j, systemCritical}
	switch value, found := j.Snapshot.PriorityClasses[e.PriorityClass]; {
	case e.Priority != nil:
		v.threshold = *e.Priority
	case found:
		v.threshold = value
	case e.PriorityClass == "", e.PriorityClass == "system-cluster-critical", e.PriorityClass == "system-node-critical":
	case j.Snapshot.Access[cluster.PriorityClasses].Blind():
		return v, fmt.Errorf("its priority threshold is PriorityClass %s, and priorityclasses cannot be read",
			e.PriorityClass)
	default:
		return v, fmt.Errorf("its priority threshold is PriorityClass %s, which is missing", e.PriorityClass)
	}
	v.threshold = min(v.threshold, systemCritical)
	return v, nil
}

func matches(s labels.Selector, set labels.Set) bool { return s == nil || s.Matches(set) }

// covers reports whether the evictor's selectors take in the class. While namespaces cannot be read they take in
// all of them, so that each violation is seen and gets its verdict.
func (e evictor) covers(c *cluster.Class) bool {
	return (c.Marks.Has(podstatus.Evictable) || matches(e.Labels, c.Labels)) &&
		(e.inTheDark() || e.notDumped(c.Namespace) || e.selectsNamespace(c.Namespace))
}

// selectsNamespace leaves out a namespace that has not been seen yet, even under a selector such as "!frozen".
func (e evictor) selectsNamespace(name string) bool {
	if e.NamespaceLabels == nil || e.NamespaceLabels.Empty() {
		return true
	}
	set, found := e.judge.Snapshot.Namespaces[name]
	return found && e.NamespaceLabels.Matches(set)
}

func (e evictor) inTheDark() bool {
	return e.NamespaceLabels != nil && !e.NamespaceLabels.Empty() && e.judge.Snapshot.Access[cluster.Namespaces].Blind()
}

// notDumped reports whether the selector needs the labels of a namespace that a dump has left out.
func (e evictor) notDumped(namespace string) bool {
	if e.NamespaceLabels == nil || e.NamespaceLabels.Empty() {
		return false
	}
	_, found := e.judge.Snapshot.Namespaces[namespace]
	return !found && e.judge.Snapshot.Access[cluster.Namespaces] != cluster.Known
}

func protected(message, fix string) *cluster.Finding {
	return &cluster.Finding{Reason: ReasonProtected, Message: message, Fix: fix}
}

// Protection says why a pod may not be evicted, or returns nil. The annotation descheduler.alpha.kubernetes.io/evict
// waives the evictor's own rules, and not what another annotation forbids.
func (e evictor) Protection(p *cluster.Pod) *cluster.Finding {
	const unannotate = "remove the annotation"
	_, undisruptable := p.Undisruptable(e.judge.Now)
	node := e.judge.Snapshot.Node(p.Node)
	switch {
	case p.Mirror || p.Marks.Has(podstatus.Static):
		return protected("it is a static pod", "")
	case e.inTheDark():
		return protected("namespaceLabelSelector may leave it out, and namespaces cannot be read",
			"grant list and watch on namespaces")
	case e.notDumped(p.Namespace):
		return protected("namespaceLabelSelector may leave it out, and the dump lacks its namespace",
			"add namespaces to the dump")
	case p.Finished():
	case p.SafeToEvict == cluster.EvictForbidden || p.SafeToEvict == cluster.EvictOnCompletion:
		return protected("it is annotated cluster-autoscaler.kubernetes.io/safe-to-evict="+string(p.SafeToEvict),
			unannotate)
	case undisruptable:
		return protected("it is annotated "+cluster.DoNotDisruptAnnotation, unannotate)
	case node != nil && node.DoNotDisrupt:
		return protected("its node is annotated "+cluster.DoNotDisruptAnnotation, unannotate)
	}
	if p.Marks.Has(podstatus.Evictable) {
		return nil
	}
	if why := e.byDefault(p); why != nil {
		return why
	}
	return e.byChoice(p)
}

func (e evictor) byDefault(p *cluster.Pod) *cluster.Finding {
	const disable = "add to podProtections.defaultDisabled: "
	switch {
	case !e.EvictSystemCritical && p.Priority >= e.threshold:
		return protected(fmt.Sprintf("its priority of %d is not below the threshold of %d", p.Priority, e.threshold),
			"raise priorityThreshold, or "+disable+"SystemCriticalPods")
	case p.Owner.Kind == "" && p.Phase != corev1.PodFailed:
		return protected("it has no controller, so nothing would replace it",
			"annotate it with descheduler.alpha.kubernetes.io/evict")
	case p.Owner.Kind == "" && !e.EvictFailedBare:
		return protected("it has no controller", disable+"FailedBarePods")
	case p.Oversized && p.Finished(): // the fit engine refuses one that runs
		return protected("its spec is too large to be checked for volumes and claims", "")
	case !e.EvictLocalStorage && p.Marks.Has(podstatus.Scratch):
		return protected("it has an emptyDir or hostPath volume", disable+"PodsWithLocalStorage")
	case !e.EvictDaemonSets && (p.Daemon || p.OwnedBy("DaemonSet")):
		return protected("it is a DaemonSet pod", disable+"DaemonSetPods")
	}
	return nil
}

func (e evictor) byChoice(p *cluster.Pod) *cluster.Finding {
	const drop = "remove from podProtections.extraEnabled: "
	s := e.judge.Snapshot
	switch {
	case e.Mandatory && p.Marks.Has(podstatus.PrefersToStay):
		return protected("it is annotated descheduler.alpha.kubernetes.io/prefer-no-eviction",
			"remove the annotation, or set noEvictionPolicy: Preferred")
	case e.ProtectClaims && e.hasProtectedClaim(p):
		return protected("it has a PersistentVolumeClaim", drop+"PodsWithPVC")
	case e.ProtectWithoutBudget && s.Access[cluster.PDBs].Blind():
		return protected("it may have no PodDisruptionBudget, and those cannot be read",
			"grant list and watch on poddisruptionbudgets")
	case e.ProtectWithoutBudget && len(s.PDBsOf(p.Class)) == 0:
		return protected("it has no PodDisruptionBudget", "give it one, or "+drop+"PodsWithoutPDB")
	case e.ProtectResourceClaims && p.HasClaims:
		return protected("it has a ResourceClaim", drop+"PodsWithResourceClaims")
	case e.MinReplicas > 0 && p.Owner.Kind != "" && len(e.judge.Family(p.Owner)) < e.MinReplicas:
		return protected(fmt.Sprintf("its %s has fewer than %d pods", p.Owner, e.MinReplicas), "lower minReplicas")
	case e.MinReplicas > 1 && p.Owner.Kind == "" && len(p.OtherOwners) > 0:
		return protected("its owner is not its controller, so its replicas cannot be counted", "lower minReplicas")
	case e.MinPodAge > 0 && !p.Status.Started.OlderThan(e.MinPodAge, e.judge.Now):
		return &cluster.Finding{
			Reason: ReasonTooNew, Message: fmt.Sprintf("it has not run for %s yet", e.MinPodAge), Fix: "lower minPodAge",
		}
	}
	return nil
}

// hasProtectedClaim takes a claim whose class is unknown for a protected one. The old annotation can name another
// class than the spec, and either protects.
func (e evictor) hasProtectedClaim(p *cluster.Pod) bool {
	for i := range p.Disks {
		source := p.Disks[i].PersistentVolumeClaim
		if source == nil {
			continue
		}
		claim := e.judge.Snapshot.Storage.Claims[p.Namespace+"/"+source.ClaimName]
		if claim == nil || len(e.StorageClasses) == 0 {
			return true
		}
		class := ptr.Deref(claim.Spec.StorageClassName, "")
		if class == "" || slices.Contains(e.StorageClasses, class) ||
			slices.Contains(e.StorageClasses, volumehelpers.GetPersistentVolumeClaimClass(claim)) {
			return true
		}
	}
	return false
}

// enforces reports whether the evictor would, now or later, let the pod be moved.
func (e evictor) enforces(p *cluster.Pod) bool {
	why := e.Protection(p)
	return why == nil || why.Reason == ReasonTooNew
}
