package machines

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/management"
)

const (
	watchTime  = 5 * time.Minute
	firstPause = 500 * time.Millisecond
	lastPause  = 30 * time.Second
)

var errForbidden = errors.New("forbidden")

// feed is the cache of one collection. Provider.mu guards it.
//
// An entry is only ever replaced by a newer one. That lets the results of our own reads and writes lie over the
// watch until it catches up.
type feed struct {
	management.Collection
	template bool // it holds infrastructure templates
	entries  map[key]entry
	seen     string           // the version up to which the watch has delivered everything; empty before the first list
	fault    *cluster.Finding // why the last attempt to list or watch failed
}

// settled reports whether the first list has ended, either way.
func (f *feed) settled() bool { return f.seen != "" || f.fault != nil }

// after reports whether one resourceVersion is later than another, which may be empty.
func after(a, b string) bool {
	c, err := resourceversion.CompareResourceVersion(a, b)
	return c > 0 || err != nil && a != b
}

// put stores an entry if it is news, and reports whether the Fleet changes.
func (f *feed) put(e entry) bool {
	old, ok := f.entries[e.key]
	if !after(e.version, f.seen) || ok && !after(e.version, old.version) {
		return false
	}
	f.entries[e.key] = e
	return !reflect.DeepEqual(old.object, e.object)
}

func (f *feed) drop(e entry) bool {
	old, ok := f.entries[e.key]
	if !ok || after(old.version, e.version) {
		return false
	}
	delete(f.entries, e.key)
	return true
}

// replace takes a full list. What was laid over the cache since the list was asked for stays.
func (f *feed) replace(entries []entry, version string, before map[key]entry) {
	listed := make(map[key]entry, len(entries))
	for _, e := range entries {
		listed[e.key] = e
	}
	for k, e := range f.entries {
		if e.version != before[k].version && after(e.version, version) {
			listed[k] = e
		}
	}
	f.entries, f.seen = listed, version
}

// follow keeps a feed up to date until the context ends, and tries for ever: access may be granted later.
//
// client-go's Reflector would not do. It holds a whole list in memory, and it retries a refused connection in silence,
// whereas a feed has to show that fault in the Fleet.
func (p *Provider) follow(ctx context.Context, f *feed) {
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, lastPause) {
		began := time.Now()
		col, err := p.locate(ctx, f)
		if err == nil {
			err = p.listAndWatch(ctx, f, col)
		}
		if time.Since(began) > 2*lastPause {
			pause = firstPause
		}
		if ctx.Err() == nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			fault := finding(ReasonMachinesUnreadable, "", "cannot watch %s: %v", col, err)
			if errors.Is(err, errForbidden) || apierrors.IsForbidden(err) {
				fault.Fix = management.Grant(col, "get, list, watch")
				fault.Forbidden = true
			}
			p.change(func() bool { return f.setFault(fault) })
		}
		_ = sleep(ctx, pause)
	}
}

func (f *feed) setFault(fault *cluster.Finding) bool {
	changed := !reflect.DeepEqual(f.fault, fault)
	f.fault = fault
	return changed
}

// locate looks up a template's collection each time, as its CRD may come late or change versions.
func (p *Provider) locate(ctx context.Context, f *feed) (management.Collection, error) {
	if !f.template {
		return f.Collection, nil
	}
	found, err := p.client.Discover(ctx, f.API, "", f.Kind)
	if err != nil {
		return f.Collection, err
	}
	return found[0].In(f.Namespace), nil
}

func (p *Provider) listAndWatch(ctx context.Context, f *feed, col management.Collection) error {
	if p.client.Denied(ctx, col, "list", "") || p.client.Denied(ctx, col, "watch", "") {
		return errForbidden
	}
	p.mu.Lock()
	before := maps.Clone(f.entries)
	p.mu.Unlock()
	entries, version, err := p.list(ctx, col, "", "")
	if err != nil {
		return err
	}
	p.change(func() bool {
		f.replace(entries, version, before)
		f.fault = nil
		for _, e := range entries {
			p.followTemplate(ctx, e)
		}
		return true
	})
	for err == nil {
		began := time.Now()
		if version, err = p.watch(ctx, f, col, version); err == nil {
			err = sleep(ctx, firstPause-time.Since(began))
		}
	}
	return err
}

// list reads a collection into entries, and returns its resourceVersion too.
func (p *Provider) list(ctx context.Context, col management.Collection, labels, fields string) ([]entry, string, error) {
	var entries []entry
	version, err := p.client.List(ctx, col, labels, fields, func(u *unstructured.Unstructured) {
		entries = append(entries, entryOf(col.API, col.Kind, u))
	})
	return entries, version, err
}

// watch applies events until the server ends the stream, and returns the version from which to go on.
func (p *Provider) watch(ctx context.Context, f *feed, col management.Collection, version string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, watchTime+management.RequestTimeout)
	defer cancel()
	stream, err := p.client.Watch(limited, col, version, watchTime)
	if err != nil {
		return version, err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return version, apierrors.FromObject(event.Object)
		}
		e := entryOf(col.API, col.Kind, object)
		version = e.version
		p.change(func() (changed bool) {
			switch event.Type {
			case watch.Added, watch.Modified:
				changed = f.put(e)
				p.followTemplate(ctx, e)
			case watch.Deleted:
				changed = f.drop(e)
			}
			f.seen = e.version
			return changed
		})
	}
	return version, limited.Err()
}

// followTemplate starts a feed for the kind of template that a group refers to. The caller holds p.mu.
func (p *Provider) followTemplate(ctx context.Context, e entry) {
	s, ok := e.object.(*scalable)
	if !ok || s.infra.api == "" || s.annotations[s.key.api+maxSuffix] == "" || !p.scope.discovers(s) ||
		p.feedOf(s.infra) != nil {
		return
	}
	p.start(ctx, &feed{
		Collection: management.Collection{API: s.infra.api, Kind: s.infra.kind, Namespace: s.key.namespace},
		template:   true,
	})
}

func (p *Provider) start(ctx context.Context, f *feed) {
	f.entries = map[key]entry{}
	p.feeds = append(p.feeds, f)
	go p.follow(ctx, f)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
