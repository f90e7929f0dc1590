package machines

import (
	"context"
	"errors"
	"fmt"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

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

// send makes one attempt to set replicas, by the known route or else by any that is not known to be closed.
func (p *Provider) send(ctx context.Context, r reading, replicas int) *cluster.Failure {
	col := p.collectionOf(r.key, r.kind)
	p.mu.Lock()
	known := p.routes[col]
	p.mu.Unlock()
	err := p.sendBy(ctx, col, known, r, replicas)
	if unauthorized(err) {
		err = p.sendBy(ctx, col, p.review(ctx, col), r, replicas)
	}
	if err != nil {
		return apiFailure(err, "update", col)
	}
	return nil
}

// sendBy tries routes until one is not forbidden.
func (p *Provider) sendBy(ctx context.Context, col collection, open []route, r reading, replicas int) error {
	var err error = apierrors.NewForbidden(schema.GroupResource{Group: col.api, Resource: col.plural}, r.name,
		errors.New("neither it nor its scale may be written"))
	for _, via := range open {
		var e entry
		e, err = p.client.scale(ctx, col, via, r.entry, replicas)
		if err == nil {
			p.learn(e)
		}
		if !unauthorized(err) {
			break
		}
	}
	return err
}

// write changes replicas, on condition that the object is as it was read, so it takes effect once at most however
// often it is sent. After a conflict it has not and cannot, and the cache holds the newer object.
func (p *Provider) write(ctx context.Context, r reading, replicas int) *cluster.Failure {
	retract := p.expect(r, replicas)
	failure := p.sendUntilClear(ctx, r, replicas)
	if failure != nil {
		retract()
	}
	return failure
}

// sendUntilClear reads the object after an unclear reply, and sends the write again if it has had no effect.
func (p *Provider) sendUntilClear(ctx context.Context, r reading, replicas int) *cluster.Failure {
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
