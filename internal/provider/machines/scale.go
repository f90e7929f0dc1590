package machines

import (
	"context"
	"fmt"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// route is a way to set replicas. The roles made for cluster-autoscaler have none in common.
type route struct{ verb, subresource string }

var routes = []route{{"patch", "scale"}, {"update", "scale"}, {"update", ""}}

// route returns the first one that is allowed, or nil.
func (c client) route(ctx context.Context, col collection) *route {
	for _, r := range routes {
		if (r.subresource == "" || col.scalable) && !c.denied(ctx, col, r.verb, r.subresource) {
			return &r
		}
	}
	return nil
}

// scale sets replicas, on condition that the object is still at the entry's version, and returns it as it is now.
func (c client) scale(ctx context.Context, col collection, via route, e entry, replicas int) (entry, error) {
	if via.subresource == "" {
		return c.update(ctx, col, e.raw, func(u *unstructured.Unstructured) error {
			return unstructured.SetNestedField(u.Object, int64(replicas), "spec", "replicas")
		})
	}
	// Written out, because the typed Scale omits a zero.
	body := fmt.Appendf(nil, `{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"namespace":%q,"name":%q,"resourceVersion":%q},"spec":{"replicas":%d}}`,
		e.key.namespace, e.key.name, e.version, replicas)
	request := withJSON(c.rest.Put(), body)
	if via.verb == "patch" {
		request = c.rest.Patch(types.MergePatchType).Body(body)
	}
	var scale autoscalingv1.Scale
	if err := doInto(ctx, request.AbsPath(col.path(e.key.name), "scale").MaxRetries(0), &scale); err != nil {
		return entry{}, err
	}
	// The write was conditional, so nothing else has changed.
	u := &unstructured.Unstructured{}
	if err := u.UnmarshalJSON(e.raw); err != nil {
		return entry{}, err
	}
	u.SetResourceVersion(scale.ResourceVersion)
	u.SetGeneration(u.GetGeneration() + 1)
	if err := unstructured.SetNestedField(u.Object, int64(replicas), "spec", "replicas"); err != nil {
		return entry{}, err
	}
	raw, err := u.MarshalJSON()
	return decode(col.api, col.kind, raw), err
}

// send makes one attempt to set replicas, by the route found when the kind was listed if that still works.
func (p *Provider) send(ctx context.Context, r reading, replicas int) *cluster.Failure {
	col := p.collectionOf(r.key, r.kind)
	p.mu.Lock()
	f := p.feedOf(r.key)
	via := f.route
	p.mu.Unlock()
	if via == nil {
		if via = p.client.route(ctx, col); via == nil {
			return &cluster.Failure{Kind: cluster.Denied, Message: fmt.Sprintf("neither %s nor their scale may be written", col), Fix: grant(col, "update")}
		}
	}
	e, err := p.client.scale(ctx, col, *via, r.entry, replicas)
	if err == nil {
		p.learn(e)
		return nil
	}
	if apierrors.IsForbidden(err) {
		p.mu.Lock()
		f.route = nil
		p.mu.Unlock()
	}
	return apiFailure(err, "update", col)
}

// write changes replicas, on condition that the object is as it was read, so it takes effect once at most however
// often it is sent. After a conflict it has not and cannot, and the cache holds the newer object.
func (p *Provider) write(ctx context.Context, r reading, replicas int) *cluster.Failure {
	var unclear *cluster.Failure
	for range 2 {
		failure := p.send(ctx, r, replicas)
		switch {
		case failure == nil:
			return nil
		case failure.Kind == cluster.Unclear:
			unclear = failure
		case unclear == nil && !isConflict(failure):
			return failure
		}
		e, unread := p.reread(ctx, r.key)
		now, ok := e.object.(*scalable)
		switch {
		case unclear == nil:
			return failure
		case unread != nil || !ok:
			p.doubt(r, replicas)
			return unclear
		case now.generation > r.generation && now.target() == replicas:
			return nil
		case now.generation > r.generation+1:
			return unclear // it may have taken effect and been overwritten
		case e.version != r.entry.version:
			return &cluster.Failure{Kind: cluster.Retry, Code: conflict, Message: unclear.Message}
		}
	}
	p.doubt(r, replicas)
	return unclear
}

const conflict = "Conflict"

func isConflict(f *cluster.Failure) bool { return f != nil && f.Code == conflict }

// doubt is a write that may have taken effect, or may yet while the object stays at its version.
type doubt struct {
	version string
	until   time.Time // when the API server has given up on it
	// assumed, if not zero, is a higher target that counts as reached until the object has been read again.
	assumed int
}

func (p *Provider) doubt(r reading, replicas int) {
	d := doubt{version: r.entry.version, until: time.Now().Add(requestTimeout)}
	if replicas > r.target() {
		d.assumed = replicas
	}
	p.change(func() bool {
		p.doubts[r.key] = d
		return d.assumed > 0
	})
	go func() {
		for {
			select {
			case <-p.done:
				return
			case <-time.After(2 * time.Second):
			}
			if _, failure := p.reread(context.Background(), r.key); failure == nil || failure.Kind == cluster.Other {
				return
			}
		}
	}()
}

// inFlight reports whether an earlier write could still change a group's replicas.
func (p *Provider) inFlight(r reading) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := p.doubts[r.key]
	return d.version == r.entry.version && time.Now().Before(d.until)
}
