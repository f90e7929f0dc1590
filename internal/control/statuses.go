package control

import (
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

const (
	// statusBatch is how many statuses are written between two decisions.
	statusBatch = 100
	// longestStatusRetry is the longest wait after an object's status could not be written.
	longestStatusRetry = time.Minute
)

// statusState is the writing of the statuses of requests, buffers and quotas.
//
// One batch is under way at a time, and the next comes from a decision that has seen its results. So no two requests
// are told of the same room by decisions that knew nothing of each other.
type statusState struct {
	busy bool
	// watched says that an object whose status is written has changed since the last decision.
	watched bool
	failed  map[statusKey]retries
}

type statusKey struct{ kind, key string }

func statusKeyOf(w plan.StatusWrite) statusKey {
	t := custom.TypeOf(w.Object)
	return statusKey{t.ID, t.Key(w.Object)}
}

// note takes a change in the cluster.
func (s *statusState) note(d cluster.Delta) {
	if put, ok := d.(cluster.Put); ok {
		t := custom.TypeOf(put.Object)
		s.watched = s.watched || t != nil && t.Written
	}
}

// writeStatuses starts the next batch of a decision's writes. An object whose write fails holds up no other.
func (c *Controller) writeStatuses(wanted []plan.StatusWrite) {
	s := &c.statuses
	if s.busy {
		return
	}
	maps.DeleteFunc(s.failed, func(_ statusKey, r retries) bool { return c.now.After(r.next.Add(longestStatusRetry)) })
	batch := slices.DeleteFunc(slices.Clone(wanted), func(w plan.StatusWrite) bool {
		return !c.mayRetry(s.failed[statusKeyOf(w)])
	})
	batch = batch[:min(len(batch), statusBatch)]
	if len(batch) == 0 {
		return
	}
	type outcome struct {
		stored custom.Object
		err    error
	}
	s.busy = true
	start(c, func(ctx context.Context, api API, _ provider.Provider) ([]outcome, error) {
		outcomes := make([]outcome, len(batch))
		for i, w := range batch {
			outcomes[i].stored, outcomes[i].err = api.WriteStatus(ctx, w)
		}
		return outcomes, nil
	}, func(outcomes []outcome, _ error) {
		s.busy = false
		for i, o := range outcomes {
			c.wroteStatus(batch[i], o.stored, o.err)
		}
		c.scaleUp.stale, s.watched = true, true
	})
}

// wroteStatus lays the result of a write over the watch's object.
func (c *Controller) wroteStatus(w plan.StatusWrite, stored custom.Object, err error) {
	key := statusKeyOf(w)
	held := c.store.Snapshot().Custom[key.kind][key.key]
	switch {
	case held == nil || held.GetUID() != w.Object.GetUID(): // it has gone meanwhile
	case w.Delete && err == nil, apierrors.IsNotFound(err) && w.Delete:
		c.apply(cluster.Gone{Kind: cluster.Kind(key.kind), Key: key.key})
	case err == nil && stored.GetResourceVersion() != w.Object.GetResourceVersion():
		delete(c.statuses.failed, key)
		c.apply(cluster.Put{Object: stored})
		// A request's next stage follows from this one, and a job waits for it.
		c.scaleUp.urgent = c.scaleUp.urgent || key.kind == custom.ProvisioningRequests
	default: // it failed, or the definition has dropped all that was new in it
		tries := c.statuses.failed[key]
		tries.tried(c.now, time.Second, longestStatusRetry)
		c.statuses.failed[key] = tries
	}
}
