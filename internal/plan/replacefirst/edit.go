package replacefirst

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// surgeAnnotation is eviction-autoscaler's mark on a Deployment that it has scaled up.
const surgeAnnotation = "evictionSurgeReplicas"

// Objection says why no pod of a Deployment may be released just now, or is empty. The plan knows only what the
// ReplicaSet says of its Deployment, which a change of strategy does not renew.
func Objection(d *appsv1.Deployment) string {
	noSurge := d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	if update := d.Spec.Strategy.RollingUpdate; update != nil && update.MaxSurge != nil {
		surge, _ := intstr.GetScaledValueFromIntOrPercent(update.MaxSurge, 100, true)
		noSurge = noSurge || surge == 0
	}
	switch {
	case noSurge:
		return "its Deployment now has the strategy Recreate, or a maxSurge of 0"
	case d.DeletionTimestamp != nil:
		return "its Deployment is being deleted"
	case d.Annotations[surgeAnnotation] != "":
		return "eviction-autoscaler has scaled its Deployment up"
	}
	return ""
}

// Release returns the pod as taken out of its ReplicaSet. That stays its owner, so the pod is still deleted with the
// Deployment.
func Release(p *corev1.Pod) *corev1.Pod { return relabel(p, hashLabel, cluster.ReleasedLabel, false) }

// Restore undoes Release. The ReplicaSet then deletes its surplus, and a pod that is not ready first.
func Restore(p *corev1.Pod) *corev1.Pod { return relabel(p, cluster.ReleasedLabel, hashLabel, true) }

func relabel(p *corev1.Pod, from, to string, controlled bool) *corev1.Pod {
	p = p.DeepCopy()
	hash, found := p.Labels[from]
	if !found {
		return p
	}
	delete(p.Labels, from)
	p.Labels[to] = hash
	for i := range p.OwnerReferences {
		if ref := &p.OwnerReferences[i]; ref.Kind == "ReplicaSet" {
			ref.Controller = &controlled
			break
		}
	}
	return p
}
