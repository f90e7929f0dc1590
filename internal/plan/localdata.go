package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// pinned indexes the bound volumes that matter by the values in their node affinity, one of which may name a node.
type pinned map[string][]*corev1.PersistentVolume

func pinnedVolumes(s *cluster.Snapshot) pinned {
	index := pinned{}
	for _, pv := range s.Storage.Volumes {
		if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil || !holdsData(s, pv) {
			continue
		}
		for _, term := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms {
			for _, e := range slices.Concat(term.MatchExpressions, term.MatchFields) {
				if e.Operator == corev1.NodeSelectorOpIn && len(e.Values) == 1 {
					index[e.Values[0]] = append(index[e.Values[0]], pv)
				}
			}
		}
	}
	return index
}

// holdsData reports whether a volume is bound to a claim that will outlive its pod, and is not declared disposable.
func holdsData(s *cluster.Snapshot, pv *corev1.PersistentVolume) bool {
	ref := pv.Spec.ClaimRef
	if ref == nil || pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeAvailable || disposable(&pv.ObjectMeta) {
		return false
	}
	if class := s.Storage.Classes[pv.Spec.StorageClassName]; class != nil && disposable(&class.ObjectMeta) {
		return false
	}
	claim := s.Storage.Claims[ref.Namespace+"/"+ref.Name]
	if claim == nil {
		return true
	}
	owner := metav1.GetControllerOfNoCopy(claim)
	return !disposable(&claim.ObjectMeta) && (owner == nil || owner.Kind != "Pod")
}

func disposable(meta *metav1.ObjectMeta) bool {
	return meta.Annotations[cluster.DisposableAnnotation] == "true"
}

// localData says why the node's disks keep it, or is nil.
func (index pinned) localData(s *cluster.Snapshot, n *cluster.Node) *cluster.Finding {
	if n.DisposableStorage {
		return nil
	}
	if s.Access[cluster.Volumes].Blind() {
		return unreadable(cluster.Volumes)
	}
	var held []*corev1.PersistentVolume
	for _, name := range slices.Compact([]string{n.Name, n.Labels[corev1.LabelHostname]}) {
		for _, pv := range index[name] {
			if volume.CheckNodeAffinity(pv, n.Labels) == nil && !slices.Contains(held, pv) {
				held = append(held, pv)
			}
		}
	}
	if len(held) == 0 {
		return nil
	}
	slices.SortFunc(held, func(a, b *corev1.PersistentVolume) int { return cmp.Compare(a.Name, b.Name) })
	var names []string
	for _, pv := range held {
		names = append(names, pv.Name+" (claim "+pv.Spec.ClaimRef.Namespace+"/"+pv.Spec.ClaimRef.Name+")")
	}
	return new(fixed(finding(ReasonLocalVolume, "it holds the data of the local volume %s", some(names, ", ")),
		"delete the claim or, if the data can be lost, annotate the node, volume, claim or StorageClass with %s=true", cluster.DisposableAnnotation))
}
