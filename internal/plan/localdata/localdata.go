// Package localdata finds the volumes whose data would be lost with a node. Start at [Index].
package localdata

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Index files the bound volumes that matter by what in their node affinity may single out a node. It is made again
// only when it is asked about a Snapshot with other volumes, claims or classes. The zero value is ready.
type Index struct {
	of     cluster.Storage
	pinned pinned
}

type pinned map[pin][]*corev1.PersistentVolume

// pin is a label. Without a key it is any label whose value is the node's name.
type pin struct{ key, value string }

// namesANode reports whether a driver's topology key is one for single nodes, such as openebs.io/nodeid.
func namesANode(key string) bool {
	return slices.Contains([]string{"node", "nodeid", "node-id", "nodename", "node-name", "hostname"},
		strings.ToLower(path.Base(key)))
}

func pinnedIn(s *cluster.Snapshot) pinned {
	index := pinned{}
	for _, pv := range s.Storage.Volumes {
		if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil || !holdsData(s, pv) {
			continue
		}
		for _, term := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms {
			for _, e := range slices.Concat(term.MatchExpressions, term.MatchFields) {
				switch {
				case e.Operator != corev1.NodeSelectorOpIn:
				case e.Key != metav1.ObjectNameField &&
					(pv.Spec.Local != nil || pv.Spec.HostPath != nil || (len(e.Values) == 1 && namesANode(e.Key))):
					for _, value := range e.Values {
						index[pin{e.Key, value}] = append(index[pin{e.Key, value}], pv)
					}
				case len(e.Values) == 1:
					index[pin{value: e.Values[0]}] = append(index[pin{value: e.Values[0]}], pv)
				}
			}
		}
	}
	return index
}

// holdsData reports whether a volume is bound to a claim that will outlive its pod, and is not declared disposable.
func holdsData(s *cluster.Snapshot, pv *corev1.PersistentVolume) bool {
	ref := pv.Spec.ClaimRef
	if ref == nil || pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeAvailable ||
		disposable(&pv.ObjectMeta) {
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

// Keeps says why the node's disks keep it, or is nil.
func (x *Index) Keeps(s *cluster.Snapshot, n *cluster.Node) *cluster.Finding {
	if n.DisposableStorage {
		return nil
	}
	if s.Access[cluster.Volumes].Blind() {
		return plan.Unreadable(cluster.Volumes)
	}
	if now := &s.Storage; !cluster.SameMap(x.of.Volumes, now.Volumes) || !cluster.SameMap(x.of.Claims, now.Claims) ||
		!cluster.SameMap(x.of.Classes, now.Classes) {
		x.of, x.pinned = *now, pinnedIn(s)
	}
	if len(x.pinned) == 0 {
		return nil
	}
	var held []*corev1.PersistentVolume
	pins := []pin{{value: n.Name}, {value: n.Labels[corev1.LabelHostname]}}
	for key, value := range n.Labels {
		pins = append(pins, pin{key, value})
	}
	for _, p := range pins {
		for _, pv := range x.pinned[p] {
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
	return new(cluster.Findingf(plan.ReasonLocalVolume, "it holds the data of the local volume %s", text.Some(names, ", ")).
		WithFix("if the data can be lost, delete the claim, or annotate the node, volume, claim or StorageClass with "+
			"%s=true", cluster.DisposableAnnotation))
}
