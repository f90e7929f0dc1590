package sim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// A real provider has goroutines and timers of its own. They run in the trial's bubble, whose clock is kept in step
// with the simulation's, and they touch the trial only by letters. The trial reads its letters once every goroutine
// has stopped, in an order that does not depend on which goroutine ran first. That is what lets a seed replay.

// effectTimeout and fleetGap are those of bellows run.
const (
	effectTimeout = time.Minute
	fleetGap      = 20 * time.Millisecond
)

type mailbox struct {
	mu      sync.Mutex
	letters []letter
	bell    chan struct{}
}

// letter is something for the trial's own goroutine to do.
type letter struct {
	from    *replica
	subject string
	run     func()
}

// mail may be called from any goroutine.
func (p *replica) mail(subject string, run func()) {
	box := &p.mailbox
	box.mu.Lock()
	defer box.mu.Unlock()
	box.letters = append(box.letters, letter{p, subject, run})
	select {
	case box.bell <- struct{}{}:
	default:
	}
}

// advance is step, for a trial that may have other goroutines.
func (r *trial) advance(limit time.Duration) bool {
	for r.fake != nil {
		for _, p := range r.replicas {
			if p.dead {
				p.end()
			}
		}
		synctest.Wait()
		r.elapsed = time.Since(Epoch)
		r.readLetters()
		wait := min(r.queue[0].at, limit) - r.elapsed
		if wait <= 0 {
			break
		}
		timer := time.NewTimer(wait)
		select {
		case <-timer.C:
		case <-r.mailbox.bell:
			timer.Stop()
		}
	}
	return r.step(limit)
}

func (r *trial) readLetters() {
	box := &r.mailbox
	box.mu.Lock()
	defer box.mu.Unlock()
	slices.SortStableFunc(box.letters, func(a, b letter) int {
		return cmp.Or(cmp.Compare(a.from.born, b.from.born), cmp.Compare(a.subject, b.subject))
	})
	for _, l := range box.letters {
		r.after(0, l.run)
	}
	box.letters = nil
}

// await parks the running task while a call to the provider runs on a goroutine.
func (p *replica) await(subject string, call func(context.Context) error) error {
	t := p.task
	var err error
	p.after(0, func() {
		go func() {
			ctx, cancel := context.WithTimeout(p.life, effectTimeout)
			defer cancel()
			err = call(ctx)
			p.mail(subject, func() { p.act(t.resume) })
		}()
	})
	if !t.sleep(parked) {
		return errKilled
	}
	return err
}

// followFleet passes the provider's news on, as bellows run does.
func (p *replica) followFleet(news func()) {
	for p.life.Err() == nil {
		p.provider.Wait(p.life)
		p.mail("news", func() { p.act(news) })
		time.Sleep(fleetGap)
	}
}

// request is one of a provider's, to its fake or to the API server.
type request struct {
	verb verb
	what string // the same in every run of a seed
	// serve carries it out, on the trial's goroutine.
	serve func()
}

// line carries a request and returns once its reply is back. The error is a *cluster.Failure whose code is the mishap,
// if the request was turned away unserved.
type line func(context.Context, request) error

// request is the line of a replica's provider, on which every mishap can happen.
func (p *replica) request(ctx context.Context, q request) error {
	if err := cmp.Or(ctx.Err(), p.life.Err()); err != nil {
		return err
	}
	reply := make(chan error, 1)
	p.mail(q.what, func() {
		p.spawn(func() {
			err := p.send(q.verb, q.what, func(awaited bool) error {
				p.land(q, awaited && ctx.Err() == nil)
				return nil
			})
			p.after(0, func() { reply <- err })
		})
	})
	select {
	case err := <-reply:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-p.life.Done():
		return errKilled
	}
}

// httpLine is an SDK's transport to a fake.
type httpLine struct {
	line line
	// sort says what kind of call a request is, and describes it.
	sort  func(r *http.Request, body []byte) (verb, string)
	serve func(*http.Request) (*http.Response, error)
	// refusals are the cloud's own answers for the mishaps throttled and conflict.
	refusals map[mishap]refusal
}

type refusal struct {
	status int
	body   string
}

func (h httpLine) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		var err error
		body, err = io.ReadAll(r.Body)
		if err = errors.Join(err, r.Body.Close()); err != nil {
			return nil, err
		}
	}
	// A request that has left is served even if its sender has given up.
	sent := r.Clone(context.WithoutCancel(r.Context()))
	sent.Body = io.NopCloser(bytes.NewReader(body))
	var (
		reply  *http.Response
		broken error
	)
	q := request{serve: func() { reply, broken = h.serve(sent) }} //nolint:bodyclose // it is handed on
	q.verb, q.what = h.sort(r, body)
	err := h.line(r.Context(), q)
	if f, ok := errors.AsType[*cluster.Failure](err); ok {
		no := h.refusals[mishap(f.Code)]
		return replyTo(r, no.status, no.body), nil
	}
	if err != nil {
		return nil, err
	}
	return reply, broken
}

func replyTo(r *http.Request, status int, body string) *http.Response {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, body)
	reply := w.Result()
	reply.Request = r
	return reply
}
