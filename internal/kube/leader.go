package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
)

// Leader finds the pod that holds a Lease.
func Leader(ctx context.Context, client kubernetes.Interface, namespace, name string) (*corev1.Pod, error) {
	lease, err := client.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the Lease in namespace %s: %w", namespace, err)
	}
	if lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity == "" {
		return nil, fmt.Errorf("nothing holds the Lease %s/%s", namespace, name)
	}
	host, _, ours := strings.Cut(strings.ToLower(*lease.Spec.HolderIdentity), "_")
	if !ours {
		return nil, fmt.Errorf("the holder of the Lease %s/%s, %s, is not Bellows", namespace, name, host)
	}
	pods := client.CoreV1().Pods(namespace)
	if pod, err := pods.Get(ctx, host, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return pod, err
	}
	// A pod on its host's network has its node's name.
	list, err := pods.List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", host).String(),
	})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if p := &list.Items[i]; p.Spec.HostNetwork && p.Status.Phase == corev1.PodRunning &&
			slices.ContainsFunc(p.Spec.Containers, runsBellows) {
			return p, nil
		}
	}
	return nil, fmt.Errorf("the holder of the Lease %s/%s, %s, is no pod in that namespace", namespace, name, host)
}

func runsBellows(c corev1.Container) bool {
	return strings.Contains(c.Image, "bellows") || c.Name == "bellows" || c.Name == "cluster-autoscaler"
}
