package recording

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// flushEvery bounds what a kill can lose. Each flush costs the file a few dozen bytes.
const flushEvery = 5 * time.Second

// Live is a cluster to record.
type Live struct {
	Config *rest.Config
	// Provider gives the groups. If it is nil, Infer works them out from the nodes.
	Provider provider.Provider
	Infer    func([]*cluster.Node) *cluster.Fleet
	// Tell is given a line when a gap begins or ends.
	Tell func(string)
}

// Watch feeds a Recorder that has begun, until the context ends or the file cannot be written. It only reads.
func (l Live) Watch(ctx context.Context, r *Recorder) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	changes := make(chan cluster.Delta, 256)
	send := func(d cluster.Delta) {
		select {
		case changes <- d:
		case <-ctx.Done():
		}
	}
	needs := slices.DeleteFunc(rbac.Needs(rbac.Setup{}), func(p rbac.Permission) bool {
		return !slices.Contains(Kinds, p.Kind)
	})
	var failed error
	var workers sync.WaitGroup
	workers.Go(func() {
		// An Access that is never run asks for no review, which would show as a write in an audit log.
		failed = kube.Watch(ctx, l.Config, kube.NewAccess(nil, "", needs, func() {}), send)
		stop()
	})
	if l.Provider != nil {
		workers.Go(func() { l.followGroups(ctx, send) })
	}
	err := l.record(ctx, r, changes)
	stop()
	workers.Wait()
	return cmp.Or(err, failed)
}

func (l Live) record(ctx context.Context, r *Recorder, changes <-chan cluster.Delta) error {
	var fleet *cluster.Fleet
	r.inferred = l.Provider == nil
	for flush := time.Tick(flushEvery); ; {
		select {
		case <-ctx.Done():
			r.Advance(time.Now())
			return nil
		case d := <-changes:
			if seen, ok := d.(cluster.FleetSeen); ok {
				fleet = seen.Fleet
			}
			was := r.Blind()
			r.Advance(time.Now())
			r.Take(d)
			if r.Blind() && !was {
				l.Tell("cannot watch the cluster; the recording will have a gap")
			} else if was && !r.Blind() {
				l.Tell("watching the cluster again")
			}
		case <-flush:
			r.Advance(time.Now())
			if l.Provider == nil {
				fleet = l.Infer(r.Nodes())
			}
			if fleet != nil { // a node may have joined after its machine last changed
				r.Take(cluster.FleetSeen{Fleet: fleet})
			}
			if err := r.Flush(); err != nil {
				return err
			}
		}
	}
}

// followGroups reads the provider as often as the controller would, and at most once a second. A read that fails only
// delays the match of nodes to groups.
func (l Live) followGroups(ctx context.Context, send func(cluster.Delta)) {
	for ctx.Err() == nil {
		pause := time.After(time.Second)
		call, cancel := context.WithTimeout(ctx, 2*time.Minute)
		fleet, err := l.Provider.Fleet(call)
		cancel()
		if err == nil {
			send(cluster.FleetSeen{Fleet: fleet})
		}
		l.Provider.Wait(ctx)
		select {
		case <-pause:
		case <-ctx.Done():
		}
	}
}
