package machines

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/management"
)

// attempts is how often a write is tried while others keep changing its object.
const attempts = 5

// reading is a group, and the version of its object on which a write is conditional.
type reading struct {
	group *group
	entry entry
}

func fail(kind cluster.FailureKind, format string, args ...any) *cluster.Failure {
	return &cluster.Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// refuse turns what stands in a write's way into its error.
func refuse(f *cluster.Finding) *cluster.Failure {
	kind := cluster.Other
	switch f.Reason {
	case ReasonReplicasUnsettled, ReasonDeletionHeld, cluster.ReasonAwaitingController, ReasonWriteForbidden:
		kind = cluster.Retry
	case ReasonBadAnnotation, ReasonScalingUpBlocked:
		kind = cluster.Configuration
	}
	return &cluster.Failure{Kind: kind, Code: string(f.Reason), Message: f.Message, Fix: f.Fix}
}

// result keeps a nil failure from becoming an error that is not nil.
func result(f *cluster.Failure) error {
	if f == nil {
		return nil
	}
	return f
}

// cached returns a group without a request.
func (p *Provider) cached(id string) (reading, *cluster.Failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.current().groups[id]
	if g == nil {
		return reading{}, fail(cluster.Other, "there is no group %s", id)
	}
	return reading{g, p.feedOf(g.key).entries[g.key]}, nil
}

// collectionOf returns where a kind is served in the API and namespace of an object.
func (p *Provider) collectionOf(k key, kind string) management.Collection {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.servedAt(k, kind)
}

// servedAt is collectionOf for a caller that holds p.mu.
func (p *Provider) servedAt(k key, kind string) management.Collection {
	k.kind = kind
	if f := p.feedOf(k); f != nil {
		return f.In(k.namespace)
	}
	return management.Collection{API: k.api, Kind: kind, Namespace: k.namespace}
}

// reread reads a scalable object live, which ends any assumption about it. It lists, as some roles have no get.
func (p *Provider) reread(ctx context.Context, k key) (entry, *cluster.Failure) {
	col := p.collectionOf(k, k.kind)
	entries, _, err := p.list(ctx, col, "", "metadata.name="+k.name)
	if err != nil {
		return entry{}, management.Failure(err, "list", col)
	}
	p.learn(entries...)
	p.change(func() bool {
		d := p.doubts[k]
		if d.assumed > 0 {
			delete(p.doubts, k)
		}
		return d.assumed > 0
	})
	if len(entries) == 0 {
		return entry{}, fail(cluster.Other, "%s is gone", k)
	}
	return entries[0], nil
}

// live reads a group and its machines from the API server. The object comes first, so a write that is conditional
// on it fails if replicas changed while the machines were counted.
func (p *Provider) live(ctx context.Context, id string) (reading, *cluster.Failure) {
	known, failure := p.cached(id)
	if failure != nil {
		return reading{}, failure
	}
	top, failure := p.reread(ctx, known.group.key)
	if failure != nil {
		return reading{}, failure
	}
	w := newWorld(p.scope)
	top.object.addTo(w)
	if _, ok := known.group.key.original(); ok {
		p.addOriginals(w)
	}
	selectors := map[string]string{kindMachine: known.group.selector}
	if known.group.key.kind == kindDeployment {
		selectors[kindSet] = ""
	}
	for _, kind := range slices.Sorted(maps.Keys(selectors)) {
		col := p.collectionOf(known.group.key, kind)
		entries, _, err := p.list(ctx, col, selectors[kind], "")
		if err != nil {
			return reading{}, management.Failure(err, "list", col)
		}
		p.learn(entries...)
		for _, e := range entries {
			e.object.addTo(w)
		}
	}
	w.build()
	g := w.groups[id]
	if g == nil {
		return reading{}, fail(cluster.Other, "%s is no longer a group", id)
	}
	g.undoer = known.group.undoer
	g.stopGrowing(g.undoer)
	g.stopShrinking(g.undoer)
	return reading{g, top}, nil
}

// addOriginals adds the cached objects of the Machine API, which say who is in charge of their namesakes.
func (p *Provider) addOriginals(w *world) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.feeds {
		if f.API != MachineAPIGroup {
			continue
		}
		for _, e := range f.entries {
			e.object.addTo(w)
		}
	}
}
