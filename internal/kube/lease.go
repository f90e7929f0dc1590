package kube

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

// Lease names the Lease that replicas compete for, and its timing.
type Lease struct {
	Namespace, Name                      string
	Duration, RenewDeadline, RetryPeriod time.Duration
}

// Lead waits for the Lease, and runs work while it is held. The fence is open from each renewal to its deadline.
// When the context ends, the fence shuts and work returns before the Lease is handed over. Losing the Lease is an
// error, and final: another leader may have acted since, so the process must start afresh.
func (l Lease) Lead(
	ctx context.Context, cfg *rest.Config, access *Access, fence *Fence, work func(context.Context) error,
) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	context.AfterFunc(ctx, fence.Shut)
	lock, err := l.newLock(ctx, cfg, fence, stop)
	if err != nil {
		return err
	}
	lock.access = access
	elected := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: l.Duration, RenewDeadline: l.RenewDeadline, RetryPeriod: l.RetryPeriod,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: func() { stop(errLeaseLost) },
		},
	})
	if err != nil {
		return fmt.Errorf("the --leader-elect timing is wrong: %w", err)
	}
	// The elector outlives the context, and logs nothing: it would repeat each fault at every retry.
	electing, resign := context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), klog.Logger{}))
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		elector.Run(electing)
	}()
	select {
	case <-elected:
		klog.FromContext(ctx).Info("Acquired the lease", "lease", lock.Describe(), "identity", lock.Identity())
		err = work(ctx)
	case <-ctx.Done():
	}
	fence.Shut()
	cause := context.Cause(ctx)
	resign()
	<-resigned
	if errors.Is(cause, errLeaseLost) {
		return fmt.Errorf("%s: %w", lock.Describe(), cause)
	}
	return err
}

var errLeaseLost = errors.New("lost the lease")

// lock watches the elector's calls, to move the fence and to say who holds the Lease. Only the elector's goroutine
// uses it.
type lock struct {
	resourcelock.Interface

	lease   Lease
	log     klog.Logger
	access  *Access
	fence   *Fence
	stop    context.CancelCauseFunc
	until   time.Time // the renew deadline; zero until the Lease is first ours
	expiry  *time.Timer
	holder  string // the last other one seen
	trouble trouble
}

func (l Lease) newLock(ctx context.Context, cfg *rest.Config, fence *Fence, stop context.CancelCauseFunc) (*lock, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("naming this replica: %w", err)
	}
	cfg = rest.CopyConfig(cfg)
	cfg.Timeout = max(time.Second, l.RenewDeadline/2) // so that one hung call does not cost the Lease
	client, err := coordinationclient.NewForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("setting up the API client: %w", err)
	}
	return &lock{lease: l, log: klog.FromContext(ctx), fence: fence, stop: stop, Interface: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: l.Name},
		Client:    client,
		// Two replicas on one host's network share its name, and each would take the other's Lease for its own.
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + strings.ToLower(rand.Text()[:8])},
	}}, nil
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if l.until.IsZero() && (l.access.lacks("get", "leases") || l.access.lacks("update", "leases")) {
		return nil, nil, errDenied
	}
	record, raw, err := l.Interface.Get(ctx)
	if err != nil {
		if !apierrors.IsNotFound(err) {
			l.note(ctx, err)
		}
		return nil, nil, err
	}
	switch holder := record.HolderIdentity; {
	case holder == "" || holder == l.Identity():
	case !l.until.IsZero():
		l.lose("it was taken by " + holder)
	case holder != l.holder:
		l.holder = holder
		l.log.Info("The lease is held by another, so this replica waits", "lease", l.Describe(), "holder", holder,
			"fix", "if the holder is no replica of this installation, stop that autoscaler; if it is the cloud's own "+
				"and cannot be stopped, "+
				"turn its autoscaling off and give another --namespace or --leader-elect-resource-name")
	}
	return record, raw, nil
}

func (l *lock) Create(ctx context.Context, r resourcelock.LeaderElectionRecord) error {
	if l.access.lacks("create", "leases") {
		return errDenied
	}
	return l.write(ctx, r, l.Interface.Create)
}

func (l *lock) Update(ctx context.Context, r resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, r, l.Interface.Update)
}

func (l *lock) write(
	ctx context.Context, r resourcelock.LeaderElectionRecord,
	send func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	if passed(l.until) {
		l.expire()
		return errLeaseLost
	}
	// Rivals count from when they see the write, which is after it was sent.
	until := time.Now().Add(l.lease.RenewDeadline)
	if r.HolderIdentity == "" {
		l.fence.Shut()
	}
	err := send(ctx, r)
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		l.note(ctx, err)
	}
	if err != nil {
		return err
	}
	if l.expiry != nil {
		l.expiry.Stop()
	}
	if r.HolderIdentity == "" {
		l.log.Info("Released the lease", "lease", l.Describe())
		return nil
	}
	l.until, l.expiry = until, time.AfterFunc(time.Until(until), l.expire)
	l.fence.Open(until)
	return nil
}

func (l *lock) expire() {
	l.fence.Shut()
	l.stop(fmt.Errorf("%w: it was not renewed for %s", errLeaseLost, l.lease.RenewDeadline))
}

// lose also puts the deadline in the past, so that the elector can neither win the Lease back nor release another's.
func (l *lock) lose(why string) {
	l.until = time.Now().Add(-time.Second)
	l.fence.Open(l.until)
	l.fence.Shut()
	l.stop(fmt.Errorf("%w: %s", errLeaseLost, why))
}

func (l *lock) note(ctx context.Context, err error) {
	l.trouble.note(klog.NewContext(ctx, l.log), l.access.check(err),
		"Cannot use the lease", "The lease can be used again", "lease", l.Describe())
}
