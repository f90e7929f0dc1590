package kube

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// ErrFenced is the error of a write that was not sent, because this process may not write just now.
var ErrFenced = errors.New("this replica is not the acting leader")

// Fence says whether a write may start. The zero value is shut. It reads the clock at each write, and so holds in
// a process that has just woken from a freeze, before any timer has fired.
type Fence struct {
	// Reviews lets access reviews pass at all times. They store nothing, but an audit log shows each as a create.
	Reviews bool

	mu    sync.Mutex
	open  bool
	until time.Time // zero is for ever
	ended bool
}

// Check returns ErrFenced unless a write may start now.
func (f *Fence) Check() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.open || f.ended || passed(f.until) {
		return ErrFenced
	}
	return nil
}

type partingKey struct{}

// Parting returns a context, free of its parent's end, whose writes pass a fence that has been shut, for as long as
// the Lease is still ours. It is for a leader's last report and for clearing its nominations, never for an action.
func Parting(ctx context.Context) context.Context {
	return context.WithValue(context.WithoutCancel(ctx), partingKey{}, true)
}

func (f *Fence) letsPart(ctx context.Context) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return ctx.Value(partingKey{}) != nil && f.open && !passed(f.until)
}

// Open allows writes until a time, or for ever if that is zero. It has no effect after Shut.
func (f *Fence) Open(until time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open, f.until = true, until
}

// Shut ends all writes for good, but for those of [Parting].
func (f *Fence) Shut() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
}

// Guard returns a copy of a client's config whose writes pass the fence. The check comes after any wait for the
// rate limiter, and before each retry.
func (f *Fence) Guard(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return fenced{f, next} })
	return cfg
}

type fenced struct {
	fence *Fence
	next  http.RoundTripper
}

func (t fenced) RoundTrip(r *http.Request) (*http.Response, error) {
	review := t.fence.Reviews && strings.HasSuffix(r.URL.Path, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
	if err := t.fence.Check(); err != nil && r.Method != http.MethodGet && !review && !t.fence.letsPart(r.Context()) {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, err
	}
	return t.next.RoundTrip(r)
}

// passed asks both clocks: the monotonic one stands still while a machine is suspended, and the other can be set back.
func passed(deadline time.Time) bool {
	now := time.Now()
	return !deadline.IsZero() && (now.After(deadline) || now.Round(0).After(deadline))
}
