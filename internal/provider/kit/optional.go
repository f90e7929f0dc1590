package kit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ReasonOptionalRead is the warning on a read that has failed, and that Bellows can do without.
const ReasonOptionalRead cluster.Reason = "OptionalReadFailed"

const (
	// OptionalTimeout is short, since a private cluster often has no route to a service.
	OptionalTimeout = 5 * time.Second
	// DefinitionLife is how long to keep what a user may change, and FixedLife what never changes or seldom does.
	DefinitionLife = 30 * time.Minute
	FixedLife      = 24 * time.Hour
	silentTime     = time.Minute
)

// Optional caches the reads that a provider can do without. Unlike [Cached] it remembers failures, since a refusal is
// the usual answer to several of them, and it lets groups that are read in parallel share a result.
type Optional struct {
	// Classify types a read's error, unless that is a *cluster.Failure already.
	Classify func(ctx context.Context, permission string, err error) *cluster.Failure
	// MainService is called even after it has failed to answer, since it has just listed the groups.
	MainService string

	soonest time.Duration // the first pause after a failure

	mu      sync.Mutex
	entries map[string]*optionalEntry
	// silent says until when a service that did not answer is not called, so that it delays a refresh only once.
	silent map[string]time.Time
}

type optionalEntry struct {
	used time.Time // under the cache's lock

	turn    Semaphore // guards the rest
	value   any       // nil until a read has worked
	failure *cluster.Failure
	stamp   string
	due     time.Time
	backoff time.Duration
}

// Lookup describes one read.
type Lookup struct {
	// Permission is the one that the read needs. What precedes any colon names its service.
	Permission, Key string
	// Stamp changes when the value may have, and it is then read again at once.
	Stamp string
	// Without says what is lost while it cannot be read.
	Without string
	// Timeout, if set, takes the place of OptionalTimeout.
	Timeout time.Duration
}

// Reader is the work on one group during [ReadGroups].
type Reader struct {
	Group    *cluster.Group
	Strays   []cluster.Stray
	Warnings []cluster.Finding

	cache *Optional
	next  time.Duration
}

// ReadAgain has the next refresh come within this time.
func (r *Reader) ReadAgain(within time.Duration) { r.next = min(r.next, within) }

// Warn adds a warning.
func (r *Reader) Warn(f *cluster.Finding) { r.Warnings = append(r.Warnings, *f) }

// report adds the group to a Fleet. A read that fails for one group mostly fails for all, and is said once.
func (r *Reader) report(fleet *cluster.Fleet) {
	fleet.Groups = append(fleet.Groups, r.Group)
	fleet.Strays = append(fleet.Strays, r.Strays...)
	for _, w := range r.Warnings {
		same := func(o cluster.Finding) bool {
			return o == w || w.Reason == ReasonOptionalRead && o.Subject == w.Subject
		}
		if !slices.ContainsFunc(fleet.Warnings, same) {
			fleet.Warnings = append(fleet.Warnings, w)
		}
	}
}

// Read reads a value unless it is within the life that the last read gave it. An old value outlasts any failure but
// the word that the thing is wrong or gone. Without a value, the Reader gets a warning.
func Read[V any](
	ctx context.Context, r *Reader, l Lookup, read func(context.Context) (V, time.Duration, error),
) (value V, _ error) {
	e := r.cache.entry(l.Permission + " " + l.Key)
	release, err := e.turn.Acquire(ctx)
	if err != nil {
		return value, err
	}
	defer release()
	if !time.Now().Before(e.due) || e.stamp != l.Stamp && e.failure == nil {
		var life time.Duration
		e.failure = r.cache.try(ctx, l, func(ctx context.Context) (err error) {
			value, life, err = read(ctx)
			return err
		})
		switch e.backoff = min(max(2*e.backoff, r.cache.soonest), DefinitionLife); {
		case e.failure == nil:
			e.value, e.stamp, e.backoff = value, l.Stamp, 0
		case e.failure.Kind == cluster.Denied:
			life = DefinitionLife
		case e.failure.Kind == cluster.Configuration:
			e.value, life = nil, e.backoff
		default:
			life = e.backoff
		}
		e.due = time.Now().Add(life)
	}
	value, known := e.value.(V)
	if known {
		return value, nil
	}
	if e.failure.Kind == cluster.Retry {
		r.ReadAgain(max(r.cache.soonest, time.Until(e.due)))
	}
	r.Warn(new(Finding(ReasonOptionalRead, e.failure.Fix, "%s: %s", l.Without, e.failure.Message).
		About(cluster.SubjectSetting, l.Permission)))
	return value, e.failure
}

func (c *Optional) entry(key string) *optionalEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries, c.silent = map[string]*optionalEntry{}, map[string]time.Time{}
	}
	if c.entries[key] == nil {
		c.entries[key] = &optionalEntry{turn: NewSemaphore(1, "waiting for "+key)}
	}
	c.entries[key].used = time.Now()
	return c.entries[key]
}

// sweep drops what no group has asked for lately.
func (c *Optional) sweep(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ string, e *optionalEntry) bool { return now.Sub(e.used) > DefinitionLife })
}

// try makes one read, unless its service has just failed to answer.
func (c *Optional) try(ctx context.Context, l Lookup, read func(context.Context) error) *cluster.Failure {
	permission := l.Permission
	service, _, _ := strings.Cut(permission, ":")
	c.mu.Lock()
	silent := time.Now().Before(c.silent[service])
	c.mu.Unlock()
	if silent {
		return Fail(cluster.Retry, "%s: %s does not answer", permission, service)
	}
	timed, cancel := context.WithTimeout(ctx, cmp.Or(l.Timeout, OptionalTimeout))
	defer cancel()
	err := read(timed)
	if err == nil {
		return nil
	}
	if timed.Err() != nil && service != c.MainService {
		c.mu.Lock()
		c.silent[service] = time.Now().Add(silentTime)
		c.mu.Unlock()
	}
	if own, ok := errors.AsType[*cluster.Failure](err); ok {
		return own
	}
	return ReadFailure(c.Classify(ctx, permission, err))
}
