package machines

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/management"
)

const (
	// watchLag is how long a mark may take to come back through our own watch.
	watchLag      = 10 * time.Second
	parallelMarks = 8
)

// Remove marks machines, gives the marks time to reach the controller, checks the group again and lowers replicas.
// A record beside each mark keeps a retry from lowering replicas for that machine again.
func (p *Provider) Remove(ctx context.Context, id string, instances []string) error {
	r, failure := p.live(ctx, id)
	if failure != nil {
		return failure
	}
	if survivors := r.group.pick(instances, r.group.recorded); len(survivors) > 0 {
		if failure := p.release(ctx, id, instances); failure != nil {
			return failure
		}
		return fail(cluster.Other, "%s was resized after Machine %s was marked, yet its controller has kept that machine",
			id, survivors[0].instance.ID)
	}
	chosen, failure := p.toDelete(ctx, r, instances)
	if len(chosen) == 0 {
		return result(failure)
	}
	// A controller that is behind could take a newly marked machine for the earlier decrement, and keep the other.
	if failure := p.awaitDepartures(ctx, id); failure != nil {
		return failure
	}
	failure = p.markAndLower(ctx, r, chosen, instances)
	if failure != nil && failure.Kind != cluster.Unclear {
		// If this fails too, the marks show in the Fleet, and the next removal in the group lifts them.
		_ = p.release(ctx, id, instances)
	}
	return result(failure)
}

func (p *Provider) markAndLower(
	ctx context.Context, r reading, chosen []*machine, instances []string,
) (failure *cluster.Failure) {
	id, generation := r.group.key.String(), r.group.generation
	if stale := r.group.staleMarks(chosen); len(stale) > 0 {
		if failure := p.release(ctx, id, ids(stale)); failure != nil {
			return failure
		}
	}
	if failure := p.setMarks(ctx, chosen, generation); failure != nil {
		return failure
	}
	if failure := p.letMarksSpread(ctx, r.group); failure != nil {
		return failure
	}
	for range attempts {
		r, failure = p.live(ctx, id)
		if failure != nil {
			return failure
		}
		chosen, failure = p.toDelete(ctx, r, instances)
		if len(chosen) == 0 {
			return failure
		}
		unmarked := slices.ContainsFunc(chosen, func(m *machine) bool { return m.markedAt != generation })
		if unmarked || r.group.generation != generation || len(r.group.staleMarks(chosen)) > 0 {
			return fail(cluster.Retry, "someone else is resizing %s or changing its deletion marks", id)
		}
		failure = p.write(ctx, r, r.group.size-len(chosen))
		if !isConflict(failure) {
			break
		}
	}
	return failure
}

// pick returns those of the instances that still count in replicas and pass a test.
func (g *group) pick(instances []string, test func(*machine) bool) (picked []*machine) {
	for _, m := range g.machines {
		if slices.Contains(instances, m.instance.ID) && !g.going(m) && test(m) {
			picked = append(picked, m)
		}
	}
	return picked
}

func ids(machines []*machine) (instances []string) {
	for _, m := range machines {
		instances = append(instances, m.instance.ID)
	}
	return instances
}

// staleMarks returns the other machines that an unfinished removal of ours has left marked.
func (g *group) staleMarks(chosen []*machine) []*machine {
	return slices.DeleteFunc(slices.Clone(g.machines), func(m *machine) bool {
		return m.mark != ourMark || g.going(m) || slices.Contains(chosen, m)
	})
}

// toDelete returns the machines for which replicas is still to be lowered, if the controller is sure to take them.
func (p *Provider) toDelete(ctx context.Context, r reading, instances []string) ([]*machine, *cluster.Failure) {
	members := ids(r.group.machines)
	for _, instance := range instances {
		if !slices.Contains(members, instance) {
			if failure := p.checkGone(ctx, r.group, instance); failure != nil {
				return nil, failure
			}
		}
	}
	chosen := r.group.pick(instances, func(*machine) bool { return true })
	for _, m := range chosen {
		if why := cmp.Or(r.group.public.Fault, r.group.public.NoShrink, r.group.keep(m, chosen)); why != nil {
			return nil, refuse(why)
		}
	}
	return chosen, nil
}

// checkGone makes sure that an instance which is not among a group's Machines exists no more.
func (p *Provider) checkGone(ctx context.Context, g *group, instance string) *cluster.Failure {
	if slices.Contains(g.bare, instance) {
		return refuse(g.unnamed())
	}
	if g.key.kind == kindPool && strings.Contains(instance, "://") {
		return nil
	}
	if name, ok := strings.CutPrefix(instance, g.key.namespace+"/"); ok && len(validation.IsDNS1123Subdomain(name)) == 0 {
		col := p.collectionOf(g.key, kindMachine)
		if _, err := p.client.Get(ctx, col, name); apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return management.Failure(err, "get", col)
		}
	}
	return fail(cluster.Other, "Machine %s is not one of those that %s owns and selects", instance, g.key)
}

// letMarksSpread waits until our own watch has delivered the group's Machines as they are now, which shows that
// the API server has sent them out, and then a little longer for the controller's.
func (p *Provider) letMarksSpread(ctx context.Context, g *group) *cluster.Failure {
	p.mu.Lock()
	f := p.feedOf(key{g.key.api, kindMachine, g.key.namespace, ""})
	latest := ""
	for _, m := range g.machines {
		if e, ok := f.entries[m.key]; ok && after(e.version, latest) {
			latest = e.version
		}
	}
	p.mu.Unlock()
	if !p.await(ctx, watchLag, func() bool { return latest == "" || f.seen != "" && !after(latest, f.seen) }) ||
		sleep(ctx, markDelay) != nil {
		return fail(cluster.Retry, "the deletion marks in %s have not come back through the watch", g.key)
	}
	return nil
}

// Release lifts the marks that Bellows or cluster-autoscaler set. It leaves those of others, and those of machines
// that the controller is about to take.
func (p *Provider) Release(ctx context.Context, id string, instances []string) error {
	return result(p.release(ctx, id, instances))
}

func (p *Provider) release(ctx context.Context, id string, instances []string) *cluster.Failure {
	r, failure := p.live(ctx, id)
	if failure != nil {
		return failure
	}
	marked := r.group.pick(instances, func(m *machine) bool {
		return m.mark == ourMark || m.mark == upstreamMark || m.markedAt != 0
	})
	switch {
	case len(marked) == 0:
		return nil
	case p.inFlight(r), r.group.staying > r.group.target() && r.group.uncertainRollout() == nil:
		// Without these marks the controller would pick for itself.
		return fail(cluster.Retry,
			"the deletion marks in %s stay while its replicas may be below its number of machines", id)
	}
	return p.setMarks(ctx, marked, 0)
}

// setMarks marks machines for a generation of their group or, given 0, unmarks them.
func (p *Provider) setMarks(ctx context.Context, machines []*machine, generation int64) *cluster.Failure {
	col := p.collectionOf(machines[0].key, kindMachine)
	var tasks errgroup.Group
	tasks.SetLimit(parallelMarks)
	for _, m := range machines {
		tasks.Go(func() error {
			mark := func() error { return p.setMark(ctx, col, m.name, generation) }
			return ignoreNotFound(retry.RetryOnConflict(wait.Backoff{Steps: attempts, Duration: 10 * time.Millisecond},
				mark))
		})
	}
	if err := tasks.Wait(); err != nil {
		if management.Unauthorized(err) {
			p.review(ctx, col)
		}
		failure := management.Failure(err, "update", col)
		if failure.Kind == cluster.Unclear {
			failure.Kind = cluster.Retry // replicas is untouched
		}
		return failure
	}
	return nil
}

// setMark leaves a foreign mark as its owner wrote it, either way.
func (p *Provider) setMark(ctx context.Context, col management.Collection, name string, generation int64) error {
	u, err := p.client.Get(ctx, col, name)
	if err != nil {
		return err
	}
	annotations := map[string]string{}
	maps.Copy(annotations, u.GetAnnotations())
	values := map[string]string{recordAnnotation: formatRecord(generation)}
	if markOf(col.API, annotations) != foreignMark {
		for _, k := range markKeys(col.API) {
			values[k] = markValue
		}
	}
	if generation != 0 {
		maps.Copy(annotations, values)
	} else {
		maps.DeleteFunc(annotations, func(k, _ string) bool { return values[k] != "" })
	}
	u.SetAnnotations(annotations)
	u, err = p.client.Update(ctx, col, u)
	if err == nil {
		p.learn(entryOf(col.API, col.Kind, u))
	}
	return err
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
