package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/report/status"
)

const (
	// statusLife is three of the status' heartbeats.
	statusLife = 3 * time.Minute
	// clockSlack allows for a user's clock that is ahead of the leader's.
	clockSlack = 15 * time.Second
)

// Installation is a Bellows as its status ConfigMap shows it. The ConfigMap outlasts an uninstall.
type Installation struct {
	Namespace, StatusName string
	Lease                 string // empty if its writer elected no leader
	Written               time.Time
	// Recent says that the status is Bellows' own and was written lately. Live says that its writer still leads, too.
	Recent, Live bool
	Status       status.Reported // zero if it cannot be read
}

// Installations lists those in one namespace or, for "", in all. The live ones come first, and then the latest.
func Installations(
	ctx context.Context, client kubernetes.Interface, namespace string, now time.Time,
) ([]Installation, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := client.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: ownerLabel + "=" + owner,
	})
	if err != nil {
		return nil, err
	}
	var live, left []Installation
	slices.SortStableFunc(list.Items, func(a, b corev1.ConfigMap) int {
		return status.WrittenAt(&b).Compare(status.WrittenAt(&a))
	})
	for _, m := range list.Items {
		in := Installation{
			Namespace: m.Namespace, StatusName: m.Name, Lease: m.Annotations[leaseAnnotation],
			Written: status.WrittenAt(&m),
		}
		status, err := status.Read(m.Data[status.Key])
		if err == nil {
			in.Status = *status
		}
		// A cluster-autoscaler that has taken over keeps our label, and writes a status of its own.
		in.Recent = in.Status.Own && now.Sub(in.Written) < statusLife
		in.Live = in.Recent && !metav1.HasAnnotation(m.ObjectMeta, stoppedAnnotation) && !in.leaseIsFree(ctx, client, now)
		if in.Live {
			live = append(live, in)
		} else {
			left = append(left, in)
		}
	}
	return append(live, left...), nil
}

// leaseIsFree is false in doubt, as for a user who may not read Leases.
func (in *Installation) leaseIsFree(ctx context.Context, client kubernetes.Interface, now time.Time) bool {
	if in.Lease == "" {
		return false
	}
	lease, err := client.CoordinationV1().Leases(in.Namespace).Get(ctx, in.Lease, metav1.GetOptions{})
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
	lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.Spec.HolderIdentity, "") == "" || now.Sub(renewed) > lasts+clockSlack
}
