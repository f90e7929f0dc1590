package kube

import (
	"context"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
)

// API makes the live reads and the writes of the controller's effects.
type API struct {
	Client coreclient.CoreV1Interface
	Apps   appsclient.DeploymentsGetter
	Access *Access
	// Steering reads and nominates the pods of a burst. It has a rate limit of its own, so no other action waits.
	Steering coreclient.PodsGetter
}

// GetNode reads a node, bypassing every cache.
func (a API) GetNode(ctx context.Context, name string) (*corev1.Node, error) {
	n, err := a.Client.Nodes().Get(ctx, name, metav1.GetOptions{})
	return n, a.Access.check(err)
}

// UpdateNode writes a node, on the condition of its resource version.
func (a API) UpdateNode(ctx context.Context, n *corev1.Node) (*corev1.Node, error) {
	n, err := a.Client.Nodes().Update(ctx, n, metav1.UpdateOptions{})
	return n, a.Access.check(err)
}

// PodsOn lists a node's pods with a consistent read.
func (a API) PodsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	selector := fields.OneTermEqualSelector("spec.nodeName", node).String()
	list, err := a.Client.Pods("").List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return nil, a.Access.check(err)
	}
	return list.Items, nil
}

// GetDeployment reads a Deployment, bypassing every cache.
func (a API) GetDeployment(ctx context.Context, namespace, name string) (*appsv1.Deployment, error) {
	d, err := a.Apps.Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
	return d, a.Access.check(err)
}

// PatchPod patches a pod's labels, annotations and owners to those of another version, on the condition of its resource
// version.
func (a API) PatchPod(ctx context.Context, from, to *corev1.Pod) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"resourceVersion": from.ResourceVersion, "ownerReferences": to.OwnerReferences,
		"labels": mergePatch(from.Labels, to.Labels), "annotations": mergePatch(from.Annotations, to.Annotations),
	}})
	if err != nil {
		return err
	}
	_, err = a.Client.Pods(from.Namespace).Patch(ctx, from.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return a.Access.check(err)
}

// PodToNominate reads a pod, bypassing every cache.
func (a API) PodToNominate(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	return a.Steering.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
}

// Nominate writes a pod's status, on the condition of its resource version.
func (a API) Nominate(ctx context.Context, p *corev1.Pod) error {
	_, err := a.Steering.Pods(p.Namespace).UpdateStatus(ctx, p, metav1.UpdateOptions{FieldManager: podstatus.Nominator})
	return err
}

// mergePatch returns the entries that differ, with nil for those that go.
func mergePatch(from, to map[string]string) map[string]*string {
	patch := map[string]*string{}
	for key := range from {
		patch[key] = nil
	}
	for key, value := range to {
		patch[key] = &value
		if old, had := from[key]; had && old == value {
			delete(patch, key)
		}
	}
	return patch
}

// Evict asks once. client-go would repeat a refusal that carries Retry-After, and might evict a pod long after
// the controller had given its node back.
func (a API) Evict(ctx context.Context, e *policyv1.Eviction) error {
	body, err := runtime.Encode(scheme.Codecs.LegacyCodec(policyv1.SchemeGroupVersion), e)
	if err != nil {
		return err
	}
	return a.Access.check(a.Client.RESTClient().Post().Namespace(e.Namespace).Resource("pods").Name(e.Name).
		SubResource("eviction").SetHeader("Content-Type",
		runtime.ContentTypeJSON).Body(body).MaxRetries(0).Do(ctx).Error())
}

// check passes an error on, and takes a refusal as a sign that the role has changed.
func (a *Access) check(err error) error {
	if apierrors.IsForbidden(err) {
		a.Recheck()
	}
	return err
}
