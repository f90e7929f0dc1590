// Package statuses paces the writing of the statuses of requests, buffers and quotas. Start at [Writer].
package statuses

import (
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bellows-autoscaler/bellows/internal/backoff"
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

const (
	// batchSize is how many statuses are written between two decisions.
	batchSize = 100
	// longestRetry is the longest wait after an object's status could not be written.
	longestRetry = time.Minute
)

// API is the call that a Batch needs.
type API interface {
	// WriteStatus returns the object as it is then stored, unless it is deleted.
	WriteStatus(ctx context.Context, w plan.StatusWrite) (custom.Object, error)
}

// Writer hands out the writes. The zero value has written nothing.
//
// One batch is under way at a time, and the next comes from a decision that has seen its results. So no two requests
// are told of the same room by decisions that knew nothing of each other.
type Writer struct {
	// Watched says that an object whose status is written has changed since the last decision, which clears it.
	Watched bool

	busy   bool
	failed map[objectKey]backoff.Retries
}

type objectKey struct{ kind, key string }

func keyOf(w plan.StatusWrite) objectKey {
	t := custom.TypeOf(w.Object)
	return objectKey{t.ID, t.Key(w.Object)}
}

// Note takes a change in the cluster.
func (s *Writer) Note(d cluster.Delta) {
	if put, ok := d.(cluster.Put); ok {
		t := custom.TypeOf(put.Object)
		s.Watched = s.Watched || t != nil && t.Written
	}
}

// Batch is the writes that are made together.
type Batch []plan.StatusWrite

// Next returns the next of a decision's writes, if any. An object whose write fails holds up no other.
func (s *Writer) Next(wanted []plan.StatusWrite, now time.Time, due func(backoff.Retries) bool) Batch {
	if s.busy {
		return nil
	}
	maps.DeleteFunc(s.failed, func(_ objectKey, r backoff.Retries) bool { return now.After(r.Next.Add(longestRetry)) })
	batch := slices.DeleteFunc(slices.Clone(wanted), func(w plan.StatusWrite) bool { return !due(s.failed[keyOf(w)]) })
	s.busy = len(batch) > 0
	return batch[:min(len(batch), batchSize)]
}

// Outcome is how one write ended.
type Outcome struct {
	write  plan.StatusWrite
	stored custom.Object
	err    error
}

// Write makes the writes one by one.
func (b Batch) Write(ctx context.Context, api API) []Outcome {
	outcomes := make([]Outcome, len(b))
	for i, w := range b {
		stored, err := api.WriteStatus(ctx, w)
		outcomes[i] = Outcome{w, stored, err}
	}
	return outcomes
}

// Wrote has apply lay a batch's results over the Store's objects. It reports whether a request has changed: its next
// stage follows from this one, and a job waits for it.
func (s *Writer) Wrote(
	outcomes []Outcome, store *cluster.Store, now time.Time, apply func(cluster.Delta) bool,
) (urgent bool) {
	s.busy, s.Watched = false, true
	if s.failed == nil {
		s.failed = map[objectKey]backoff.Retries{}
	}
	for _, o := range outcomes {
		w, key := o.write, keyOf(o.write)
		held := store.Snapshot().Custom[key.kind][key.key]
		switch {
		case held == nil || held.GetUID() != w.Object.GetUID(): // it has gone meanwhile
		case w.Delete && (o.err == nil || apierrors.IsNotFound(o.err)):
			apply(cluster.Gone{Kind: cluster.Kind(key.kind), Key: key.key})
		case o.err == nil && o.stored.GetResourceVersion() != w.Object.GetResourceVersion():
			delete(s.failed, key)
			apply(cluster.Put{Object: o.stored})
			urgent = urgent || key.kind == custom.ProvisioningRequests
		default: // it failed, or the definition has dropped all that was new in it
			tries := s.failed[key]
			tries.Tried(now, time.Second, longestRetry)
			s.failed[key] = tries
		}
	}
	return urgent
}
