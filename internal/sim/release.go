package sim

import (
	"context"
	"errors"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// This file is what a Deployment adds to its ReplicaSet, so that a pod can be taken out of that.

// rollsOut makes a ReplicaSet a Deployment's.
func rollsOut(set *appsv1.ReplicaSet, deployment string, r cluster.Rollout) *appsv1.ReplicaSet {
	if deployment == "" {
		return set
	}
	replicas := int(*set.Spec.Replicas)
	set.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment, Controller: new(true)},
	}
	set.Annotations = map[string]string{
		cluster.DesiredReplicasAnnotation: strconv.Itoa(replicas),
		cluster.MaxReplicasAnnotation:     strconv.Itoa(replicas + r.Surge),
	}
	if r.Unknown {
		set.Annotations = nil
	}
	set.Spec.MinReadySeconds = r.MinReadySeconds
	return set
}

// surge is the default maxSurge: a quarter of the replicas, rounded up.
func (w *workload) surge() int { return (w.replicas + 3) / 4 }

func (p *pod) released() bool { return p.object.Labels[cluster.ReleasedLabel] != "" }

func (s *Simulation) relabel(to *corev1.Pod) error {
	p := s.pods[keyOf(to)]
	if p == nil {
		return apierrors.NewNotFound(corev1.Resource("pods"), to.Name)
	}
	if to.ResourceVersion != p.object.ResourceVersion {
		return apierrors.NewConflict(corev1.Resource("pods"), to.Name, errors.New("the object has been modified"))
	}
	s.enqueue(p.owner)
	s.editPod(p, func(o *corev1.Pod) {
		o.Labels, o.Annotations, o.OwnerReferences = to.Labels, to.Annotations, to.OwnerReferences
	})
	return nil
}

// GetDeployment implements control.API. Every Deployment has the default strategy.
func (p *process) GetDeployment(_ context.Context, namespace, name string) (*appsv1.Deployment, error) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	return d, p.call(call{text: "get deployment " + keyOf(d)}, func() error { return nil })
}

// PatchPod implements control.API.
func (p *process) PatchPod(_ context.Context, from, to *corev1.Pod) error {
	verb := "annotate "
	if to.Labels[cluster.ReleasedLabel] != "" {
		verb = "release "
	} else if from.Labels[cluster.ReleasedLabel] != "" {
		verb = "restore "
	}
	return p.call(call{text: verb + keyOf(to), write: true}, func() error { return p.sim.relabel(to) })
}
