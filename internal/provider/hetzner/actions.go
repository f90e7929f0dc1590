package hetzner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

const (
	actionsPerRequest = 25
	firstPoll         = 4 // seconds
)

// actions follows the running actions of all orders with shared requests.
type actions struct {
	api    *hcloud.ActionClient
	second time.Duration
	added  chan struct{}

	mu      sync.Mutex
	watches map[int64]*watch
}

type watch struct {
	since, due time.Time
	eager      bool
	result     chan<- error
}

func newActions(api *hcloud.ActionClient, second time.Duration) *actions {
	return &actions{api: api, second: second, added: make(chan struct{}, 1), watches: map[int64]*watch{}}
}

// wait returns once all actions have succeeded or one has failed. Eager is for those that a next step waits on; the
// others are watched only for a failure, and less often.
func (a *actions) wait(ctx context.Context, eager bool, all ...*hcloud.Action) error {
	results, running := make(chan error, len(all)), map[int64]*watch{}
	for _, action := range all {
		if action != nil && action.Status == hcloud.ActionStatusError {
			return outcome(action)
		} else if action != nil && action.Status == hcloud.ActionStatusRunning {
			running[action.ID] = &watch{
				since: time.Now(), due: time.Now().Add(firstPoll * a.second), eager: eager, result: results,
			}
		}
	}
	a.mu.Lock()
	maps.Copy(a.watches, running)
	a.mu.Unlock()
	raise(a.added)
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		for id := range running {
			delete(a.watches, id)
		}
	}()
	for range running {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func outcome(action *hcloud.Action) error {
	if action.Status == hcloud.ActionStatusError {
		return hcloud.ActionError{Code: action.ErrorCode, Message: action.ErrorMessage}
	}
	return nil
}

func (a *actions) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.added:
		case <-a.nextPoll():
			a.poll(ctx)
		}
	}
}

// nextPoll never fires while there is nothing to watch.
func (a *actions) nextPoll() <-chan time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.watches) == 0 {
		return nil
	}
	first := slices.MinFunc(slices.Collect(maps.Values(a.watches)), func(x, y *watch) int { return x.due.Compare(y.due) })
	return time.After(time.Until(first.due))
}

// poll asks for every action, due or not, so that they come to share their requests. Alone, one is asked for after
// 4, 16 and 64 seconds or, if eager, after 4, 8, 12, 18 and 27.
func (a *actions) poll(ctx context.Context) {
	a.mu.Lock()
	ids, now := slices.Sorted(maps.Keys(a.watches)), time.Now()
	for _, w := range a.watches {
		pause := 3 * now.Sub(w.since)
		if w.eager {
			pause = now.Sub(w.since) / 2
		}
		w.due = now.Add(min(max(pause, firstPoll*a.second), 60*a.second))
	}
	a.mu.Unlock()
	for chunk := range slices.Chunk(ids, actionsPerRequest) {
		listed, err := a.api.AllWithOpts(ctx, hcloud.ActionListOpts{ID: chunk})
		if err != nil {
			return // the next poll tries again, and the list of servers reports what is wrong with the API
		}
		// Of an order's failed actions the first names the cause.
		slices.SortFunc(listed, func(x, y *hcloud.Action) int { return cmp.Compare(x.ID, y.ID) })
		a.mu.Lock()
		for _, action := range listed {
			if w := a.watches[action.ID]; w != nil && action.Status != hcloud.ActionStatusRunning {
				w.result <- outcome(action)
				delete(a.watches, action.ID)
			}
		}
		a.mu.Unlock()
	}
}
