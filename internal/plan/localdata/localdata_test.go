package localdata

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// The rules themselves are tested through the planner.

func TestAnIndexFollowsVolumesClaimsAndClasses(t *testing.T) {
	n := &cluster.Node{Name: "n1", Labels: map[string]string{corev1.LabelHostname: "n1"}}
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv"}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: "local", ClaimRef: &corev1.ObjectReference{Namespace: "default", Name: "data"},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"n1"}},
			}}},
		}},
	}}
	disposable := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Annotations: map[string]string{cluster.DisposableAnnotation: "true"}}
	}
	store := cluster.NewStore("")
	var index Index
	for i, step := range []struct {
		delta cluster.Delta
		kept  bool
	}{
		{cluster.Listed{Kind: cluster.Volumes}, false},
		{cluster.Put{Object: pv}, true},
		{cluster.Put{Object: &corev1.PersistentVolumeClaim{ObjectMeta: disposable("data")}}, false},
		{cluster.Gone{Kind: cluster.VolumeClaims, Key: "default/data"}, true},
		{cluster.Put{Object: &storagev1.StorageClass{ObjectMeta: disposable("local")}}, false},
		{cluster.Gone{Kind: cluster.StorageClasses, Key: "local"}, true},
		{cluster.Gone{Kind: cluster.Volumes, Key: "pv"}, false},
	} {
		store.Apply(step.delta)
		if why := index.Keeps(store.Snapshot(), n); (why != nil) != step.kept {
			t.Errorf("after step %d the node is kept by %v, want kept to be %t", i, why, step.kept)
		}
	}
}
