package cluster

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// ReplaceFirstAnnotation, on a pod, overrides --replace-pods-first.
	ReplaceFirstAnnotation = "bellows.io/replace-first"
	// ReleasedLabel holds the pod-template-hash of a pod that was taken out of its ReplicaSet, so that its replacement
	// starts while it still runs. The ReplicaSet stays among its owners, but not as the controller.
	ReleasedLabel = "bellows.io/released-hash"

	// The Deployment controller notes on a ReplicaSet the replicas that are wanted, and those plus maxSurge.
	DesiredReplicasAnnotation = "deployment.kubernetes.io/desired-replicas"
	MaxReplicasAnnotation     = "deployment.kubernetes.io/max-replicas"
)

// ReadReplaceFirst is nil without the ReplaceFirstAnnotation. It is a protection, so it holds however it was typed.
func ReadReplaceFirst(annotations map[string]string) *bool {
	value, ok := annotations[ReplaceFirstAnnotation]
	if !ok {
		return nil
	}
	return new(!slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(strings.TrimSpace(value))))
}

// readRelease gives a released pod its ReplicaSet as Owner, since it is still one of the Deployment's pods.
func (c *Class) readRelease(m *metav1.ObjectMeta) {
	c.ReplaceFirst = ReadReplaceFirst(m.Annotations)
	if m.Labels[ReleasedLabel] == "" || c.Owner.Kind != "" {
		return
	}
	for _, ref := range m.OwnerReferences {
		if ref.Kind == "ReplicaSet" {
			c.Owner = builtinOwner(ReplicaSets, c.Namespace+"/"+ref.Name)
			c.Released = true
		}
	}
}

// rolloutOf reads what a ReplicaSet says of its Deployment.
func rolloutOf(o *appsv1.ReplicaSet) Rollout {
	if ownerOf(&o.ObjectMeta).Kind != "Deployment" {
		return Rollout{}
	}
	desired, noDesired := strconv.Atoi(o.Annotations[DesiredReplicasAnnotation])
	most, noMost := strconv.Atoi(o.Annotations[MaxReplicasAnnotation])
	if noDesired != nil || noMost != nil {
		return Rollout{Unknown: true, MinReadySeconds: o.Spec.MinReadySeconds}
	}
	return Rollout{Surge: max(0, most-desired), MinReadySeconds: o.Spec.MinReadySeconds}
}
