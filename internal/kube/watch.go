package kube

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	// staleAfter is how long a kind may go unwatched and still count as Known.
	staleAfter    = 10 * time.Second
	refusedRetry  = 10 * time.Second
	unservedRetry = 2 * time.Minute
	// watchLife is the least that the server is asked to keep a watch open.
	watchLife = 5 * time.Minute
)

var (
	errDenied  = errors.New("an access review denies it")
	errDropped = errors.New("the server closed the watch at once")
)

// Watch feeds emit with every kind that is among the Access's needs, until the context ends. Each kind starts as
// Loading. Emit is called from several goroutines, and holds a kind back by blocking.
func Watch(ctx context.Context, cfg *rest.Config, access *Access, emit func(cluster.Delta)) error {
	all, err := sources(cfg, access.wanted(), emit)
	if err != nil {
		return err
	}
	for _, s := range all {
		emit(cluster.Unreadable{Kind: s.permission.Kind, Access: cluster.Loading})
	}
	var wg sync.WaitGroup
	for _, s := range all {
		w := &watcher{source: s, access: access, state: cluster.Loading}
		wg.Go(func() { w.run(ctx) })
	}
	wg.Wait()
	return nil
}

// watcher keeps one kind up to date.
//
// client-go's Reflector would not do. It holds a whole list in memory, which is 247 MiB for 150,000 bare pods. It lists
// again after a watch fails to open, where we resume. And it retries a refused connection in silence, whereas a kind
// must stop counting as Known after staleAfter.
type watcher struct {
	*source

	access *Access
	state  cluster.Access // as last emitted; anything but Known calls for a list
	// version is where the next watch starts, and current is when the receiver was last up to date.
	version string
	current time.Time
	// verb is the call in hand. Once a watch is refused, it is tried before any further list.
	verb    string
	trouble trouble
}

func (w *watcher) run(ctx context.Context) {
	fresh := wait.Backoff{
		Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: math.MaxInt, Cap: 5 * time.Second,
	}
	backoff := fresh
	for ctx.Err() == nil {
		reviewed := w.access.nextReview()
		var pause time.Duration
		switch err := w.follow(ctx); {
		case err == nil || ctx.Err() != nil:
			backoff = fresh
			continue
		case errors.Is(err, errDenied), apierrors.IsForbidden(err):
			pause = w.refused(ctx, err)
		case apierrors.IsNotFound(err):
			w.become(cluster.Unserved)
			pause = unservedRetry
		case expired(err):
			w.become(cluster.Loading)
			pause = backoff.Step()
		default:
			pause = backoff.Step()
			if w.state != cluster.Known || time.Since(w.current)+pause > staleAfter {
				w.become(cluster.Loading)
				w.note(ctx, err)
			}
		}
		select {
		case <-ctx.Done():
		case <-reviewed:
		case <-time.After(pause):
		}
	}
}

// refused reports a refusal, and says how long to wait unless a review brings news.
func (w *watcher) refused(ctx context.Context, err error) time.Duration {
	if w.state != cluster.Forbidden && !w.served(ctx) {
		w.become(cluster.Unserved)
		return unservedRetry
	}
	w.become(cluster.Forbidden)
	verbs := w.access.denied(w.permission)
	if !errors.Is(err, errDenied) {
		w.access.Recheck()
		verbs = []string{w.verb}
		if w.verb == "list" {
			verbs = w.permission.Verbs
		}
	}
	w.access.setRefused(w.permission.Kind, verbs)
	return refusedRetry
}

func (w *watcher) become(state cluster.Access) {
	if state == cluster.Unserved {
		w.access.setRefused(w.permission.Kind, nil)
	}
	if w.state != state {
		w.state = state
		w.emit(cluster.Unreadable{Kind: w.permission.Kind, Access: state})
	}
}

func (w *watcher) note(ctx context.Context, err error) {
	w.trouble.note(ctx, err,
		"Cannot watch a kind, so what needs it is held back", "Watching a kind again", "kind", w.permission.Kind)
}

// follow lists if it must, then watches. It returns nil when the watch has run its course.
func (w *watcher) follow(ctx context.Context) error {
	if len(w.access.denied(w.permission)) > 0 {
		return errDenied
	}
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	if w.state == cluster.Forbidden && w.verb == "watch" {
		probe, err := w.open(ctx, watchLife)
		if err != nil && !expired(err) {
			return err
		} else if err == nil {
			probe.Stop()
		}
	}
	if w.state != cluster.Known {
		w.verb = "list"
		version, err := w.list(ctx)
		if err != nil {
			return err
		}
		w.state = cluster.Known
		w.version = version
		w.current = time.Now()
	}
	w.verb = "watch"
	life := wait.Jitter(watchLife, 1)
	ctx, cancel = context.WithTimeout(ctx, life+staleAfter)
	defer cancel()
	stream, err := w.open(ctx, life)
	if err != nil {
		return err
	}
	defer stream.Stop()
	w.access.setRefused(w.permission.Kind, nil)
	w.note(ctx, nil)
	return w.consume(ctx, stream)
}

// open starts a watch that lasts no longer than the context. It gives up on a server that does not answer.
func (w *watcher) open(ctx context.Context, life time.Duration) (watch.Interface, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer time.AfterFunc(staleAfter, func() { cancel(errors.New("the server did not answer")) }).Stop()
	return w.request(metav1.ListOptions{
		Watch: true, AllowWatchBookmarks: true, ResourceVersion: w.version, TimeoutSeconds: new(int64(life.Seconds())),
	}).MaxRetries(0).Watch(ctx)
}

func (w *watcher) consume(ctx context.Context, stream watch.Interface) error {
	opened, from := time.Now(), w.version
	for reviewed := w.access.nextReview(); ; {
		select {
		case <-reviewed:
			// The server checks a watch only as it opens.
			if reviewed = w.access.nextReview(); len(w.access.denied(w.permission)) > 0 {
				return errDenied
			}
		case e, ok := <-stream.ResultChan():
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case !ok && w.version == from && time.Since(opened) < time.Second:
				return errDropped
			case !ok:
				w.current = time.Now()
				return nil
			case e.Type == watch.Error:
				return apierrors.FromObject(e.Object)
			}
			if err := w.take(e); err != nil {
				return err
			}
		}
	}
}

func (w *watcher) take(e watch.Event) error {
	object, err := meta.Accessor(e.Object)
	if err != nil {
		return err
	}
	w.version = object.GetResourceVersion()
	w.current = time.Now()
	switch e.Type {
	case watch.Added, watch.Modified:
		return w.put(e.Object)
	case watch.Deleted:
		w.emit(cluster.Gone{Kind: w.permission.Kind, Key: cache.MetaObjectToName(object).String()})
	case watch.Bookmark, watch.Error:
	}
	return nil
}
