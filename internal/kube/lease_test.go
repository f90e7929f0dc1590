package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

var testLease = Lease{Namespace: "ns", Name: "ca", Duration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}

// leases stores one Lease, with optimistic locking.
type leases struct {
	mu     sync.Mutex
	stored *coordinationv1.Lease
}

func (l *leases) serve(r *http.Request) (*http.Response, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.Method != http.MethodGet {
		body, _ := io.ReadAll(r.Body)
		next := new(coordinationv1.Lease)
		if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, next); err != nil {
			return nil, err
		}
		if l.stored != nil && l.stored.ResourceVersion != next.ResourceVersion {
			return refuse(http.StatusConflict)
		}
		next.ResourceVersion += "1"
		l.stored = next
	}
	if l.stored == nil {
		return refuse(http.StatusNotFound)
	}
	return reply(l.stored)
}

func (l *leases) holder() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return *l.stored.Spec.HolderIdentity
}

type candidate struct {
	fence        Fence
	log          transcript
	cut, working atomic.Bool
	stop         context.CancelFunc
	ended        chan error
}

// join starts a replica whose work takes a second to wind down.
func (l *leases) join(t *testing.T) *candidate {
	c := &candidate{ended: make(chan error, 1)}
	ctx, stop := context.WithCancel(c.log.logTo(t))
	c.stop = stop
	cfg := server(func(r *http.Request) (*http.Response, error) {
		if c.cut.Load() {
			return nil, errors.New("no route")
		}
		return l.serve(r)
	}).config()
	go func() {
		defer close(c.ended)
		c.ended <- testLease.Lead(ctx, cfg, unreviewed(), &c.fence, func(ctx context.Context) error {
			c.working.Store(true)
			defer c.working.Store(false)
			<-ctx.Done()
			time.Sleep(time.Second)
			return nil
		})
	}()
	t.Cleanup(func() { <-c.ended })
	synctest.Wait()
	return c
}

func (c *candidate) mayWrite() bool {
	synctest.Wait()
	return c.fence.Check() == nil
}

func TestStoppingShutsTheFenceAndThenHandsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(leases)
		first, second := l.join(t), l.join(t)
		time.Sleep(time.Minute)
		if !first.mayWrite() || second.mayWrite() || second.working.Load() {
			t.Fatal("want only the first replica to act")
		}
		if log := second.log.take(); len(log) != 1 || count(log, l.holder()) != 1 {
			t.Errorf("the standby's log = %q, want the holder named once", log)
		}
		first.stop()
		if first.mayWrite() || l.holder() == "" {
			t.Error("want the fence shut, and the Lease kept until the work has ended")
		}
		if !first.fence.letsPart(Parting(t.Context())) || first.fence.letsPart(t.Context()) || second.fence.letsPart(Parting(t.Context())) {
			t.Error("want only the leader's last report to pass")
		}
		if err := <-first.ended; err != nil {
			t.Errorf("a stop returned %v", err)
		}
		time.Sleep(5 * time.Second)
		if !second.mayWrite() || !second.working.Load() {
			t.Error("the standby has not taken over")
		}
	})
}

func TestLeaderThatCannotRenewStopsAtTheDeadlineForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(leases).join(t)
		c.cut.Store(true)
		time.Sleep(testLease.RenewDeadline - time.Millisecond)
		if !c.mayWrite() {
			t.Error("the fence shut before the deadline")
		}
		time.Sleep(2 * time.Millisecond)
		c.cut.Store(false)
		if c.mayWrite() {
			t.Error("the fence is open after the deadline")
		}
		if err := <-c.ended; !errors.Is(err, errLeaseLost) || c.mayWrite() {
			t.Errorf("got %v, want the Lease lost", err)
		}
		if log := c.log.take(); count(log, "no route") != 1 {
			t.Errorf("log = %q, want the fault once", log)
		}
	})
}

func TestLeaseTakenByAnotherIsLostAndLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(leases)
		c := l.join(t)
		l.mu.Lock()
		l.stored.Spec.HolderIdentity = new("rival")
		l.stored.ResourceVersion = "2"
		l.mu.Unlock()
		time.Sleep(testLease.RetryPeriod)
		if c.mayWrite() || c.fence.letsPart(Parting(t.Context())) {
			t.Error("the fence is still open")
		}
		if err := <-c.ended; err == nil || !strings.Contains(err.Error(), "rival") || l.holder() != "rival" {
			t.Errorf("got %v and holder %q, want the rival in both", err, l.holder())
		}
	})
}

// A process that wakes from a freeze may reach a write before any timer has shut the fence.
func TestFenceNeedsNoTimerToStopWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fence Fence
		var calls transcript
		nodes := coreclient.NewForConfigOrDie(fence.Guard(server(func(r *http.Request) (*http.Response, error) {
			calls.add("%s", r.Method)
			return reply(&corev1.Node{})
		}).config())).Nodes()
		update := func() error {
			_, err := nodes.Update(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.UpdateOptions{})
			return err
		}
		before := update()
		fence.Open(time.Now().Add(time.Second))
		during := update()
		time.Sleep(2 * time.Second)
		after := update()
		_, read := nodes.Get(t.Context(), "a", metav1.GetOptions{})
		if !errors.Is(before, ErrFenced) || during != nil || !errors.Is(after, ErrFenced) || read != nil {
			t.Errorf("before: %v; during: %v; after: %v; a read: %v", before, during, after, read)
		}
		calls.expect(t, "PUT", "GET")
	})
}
