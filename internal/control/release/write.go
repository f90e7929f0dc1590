package release

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan/replacefirst"
)

// API is the calls that release and restore a pod.
type API interface {
	GetDeployment(ctx context.Context, namespace, name string) (*appsv1.Deployment, error)
	PodsOn(ctx context.Context, node string) ([]corev1.Pod, error)
	PatchPod(ctx context.Context, from, to *corev1.Pod) error
}

// Objection is a Deployment's reason against a release.
type Objection string

func (o Objection) Error() string { return string(o) }

// Release takes a pod out of its ReplicaSet, unless its Deployment, read live, has an Objection. It reports whether the
// pod was there.
func Release(ctx context.Context, api API, p *cluster.Pod, deployment string) (bool, error) {
	d, err := api.GetDeployment(ctx, p.Namespace, deployment)
	if err != nil {
		return false, err
	}
	if why := replacefirst.Objection(d); why != "" {
		return false, Objection(why)
	}
	return relabel(ctx, api, p, replacefirst.Release)
}

// Restore puts a pod back, and reports whether it was there.
func Restore(ctx context.Context, api API, p *cluster.Pod) (bool, error) {
	return relabel(ctx, api, p, replacefirst.Restore)
}

// relabel edits the live version of a pod. It reports whether the pod was there to edit.
func relabel(ctx context.Context, api API, p *cluster.Pod, edit func(*corev1.Pod) *corev1.Pod) (bool, error) {
	pods, err := api.PodsOn(ctx, p.Node)
	i := slices.IndexFunc(pods, func(o corev1.Pod) bool { return o.UID == p.UID && o.DeletionTimestamp == nil })
	if err != nil || i < 0 {
		return false, err
	}
	return true, api.PatchPod(ctx, &pods[i], edit(&pods[i]))
}
