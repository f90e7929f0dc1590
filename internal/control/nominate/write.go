package nominate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
)

// API reads and writes pods. Errors are the API server's.
type API interface {
	PodToNominate(ctx context.Context, namespace, name string) (*corev1.Pod, error)
	// Nominate updates a pod's status as podstatus.Nominator, on the condition of its resource version.
	Nominate(ctx context.Context, p *corev1.Pod) error
}

// Write is a change to one pod's nomination.
type Write struct {
	Pod  *cluster.Pod
	Node string // empty clears ours
}

var (
	errTooLate    = errors.New("the pod is bound, gone or nominated by the scheduler")
	errNotCleared = errors.New("the scheduler's default preemption has not run for the pod")
)

// Do reads the pod and makes the change, unless the nomination is another's or would outlive its use.
func (w Write) Do(ctx context.Context, api API) error {
	p, err := api.PodToNominate(ctx, w.Pod.Namespace, w.Pod.Name())
	if apierrors.IsNotFound(err) {
		return errTooLate
	} else if err != nil {
		return err
	}
	theirs, ours := podstatus.Nomination(p)
	switch {
	case p.UID != w.Pod.UID || p.Spec.NodeName != "" || p.DeletionTimestamp != nil || theirs != "":
		return errTooLate
	case ours == w.Node:
		return nil
	case w.Node != "" && !schedulerClears(p):
		return errNotCleared
	}
	p.Status.NominatedNodeName = w.Node
	return api.Nominate(ctx, p)
}

// schedulerClears reports whether the scheduler will clear the pod's nomination when it next fails to place it, which
// it tries at least every five minutes.
//
// cluster-autoscaler adds no node for a nominated pod, so one that we leave behind in a crash must not last. It is the
// DefaultPreemption plugin that clears it, in the branch where it finds no victims, and only that branch writes these
// words. A scheduler without the plugin may keep a nomination for ever.
func schedulerClears(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable &&
			strings.Contains(c.Message, "preemption: 0/")
	})
}

// Clear takes our nominations off the pods. It is for a process that stops.
func Clear(ctx context.Context, api API, pods []*cluster.Pod) error {
	var writes errgroup.Group
	writes.SetLimit(mostInFlight)
	for _, p := range pods {
		writes.Go(func() error {
			err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return Write{Pod: p}.Do(ctx, api) })
			if err != nil && !errors.Is(err, errTooLate) {
				return fmt.Errorf("clearing the nomination of %s: %w", p.Key, err)
			}
			return nil
		})
	}
	return writes.Wait()
}
