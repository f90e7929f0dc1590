package machines

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/management"
)

// send makes one attempt to set replicas, by the known route or else by any that is not known to be closed.
func (p *Provider) send(ctx context.Context, r reading, replicas int) *cluster.Failure {
	col := p.collectionOf(r.group.key, r.group.key.kind)
	p.mu.Lock()
	known := p.routes[col]
	p.mu.Unlock()
	err := p.sendBy(ctx, col, known, r, replicas)
	if management.Unauthorized(err) {
		err = p.sendBy(ctx, col, p.review(ctx, col), r, replicas)
	}
	if err != nil {
		return management.Failure(err, "update", col)
	}
	return nil
}

// sendBy tries routes until one is not forbidden.
func (p *Provider) sendBy(
	ctx context.Context, col management.Collection, open []management.Route, r reading, replicas int,
) error {
	var err error = apierrors.NewForbidden(schema.GroupResource{Group: col.API, Resource: col.Plural}, r.group.key.name,
		errors.New("neither it nor its scale may be written"))
	for _, via := range open {
		var u *unstructured.Unstructured
		u, err = p.client.Scale(ctx, col, via, r.entry.raw, replicas)
		if err == nil {
			p.learn(entryOf(col.API, col.Kind, u))
		}
		if !management.Unauthorized(err) {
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
		e, unread := p.reread(ctx, r.group.key)
		now, ok := e.object.(*scalable)
		switch {
		case unclear == nil:
			return failure
		case unread != nil || !ok:
			p.doubt(r, replicas)
			return unclear
		case now.generation > r.group.generation && now.target() == replicas:
			return nil
		case now.generation > r.group.generation+1:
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
	d := doubt{version: r.entry.version, until: time.Now().Add(management.RequestTimeout)}
	if replicas > r.group.target() {
		d.assumed = replicas
	}
	p.change(func() bool {
		p.doubts[r.group.key] = d
		return d.assumed > 0
	})
	go func() {
		for {
			select {
			case <-p.done:
				return
			case <-time.After(2 * time.Second):
			}
			if _, failure := p.reread(context.Background(), r.group.key); failure == nil ||
				failure.Kind == cluster.Other {
				return
			}
		}
	}()
}

// inFlight reports whether an earlier write could still change a group's replicas.
func (p *Provider) inFlight(r reading) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := p.doubts[r.group.key]
	return d.version == r.entry.version && time.Now().Before(d.until)
}
