package machines

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Cluster API counts a Machine against replicas until it has gone, and a hook or a finalizer can hold one for ever.
// Take a set with two running Machines and one that is held:
//
//	replicas  Machines  target
//	2         2 + 1     2       after the removal; the held Machine is the one too many
//	3         2 + 1     2       the held Machine fills the new place, and nothing is made
//	4         3 + 1     3       so to grow by one, replicas rises by two
//	3         3 + 1     3       and falls back, or the held Machine would be replaced when it goes
//
// The last step deletes nothing, because the controller picks Machines that are being deleted before any other.

const (
	// quickDeletion is how long a deletion gets to end before a scale-up works round it.
	quickDeletion = 5 * time.Second
	// creationWait is how long a scale-up waits for its Machines, to lower replicas again.
	creationWait = 15 * time.Second
)

// strategy is a MachineDeployment's.
type strategy struct {
	Type          string
	RollingUpdate struct{ MaxSurge *intstr.IntOrString }
}

// surge is how many Machines a MachineDeployment's sets may have beyond its replicas.
func (s strategy) surge(replicas int) int {
	if s.Type == "OnDelete" {
		return 0
	}
	given := intstr.ValueOrDefault(s.RollingUpdate.MaxSurge, intstr.FromInt32(1))
	n, _ := intstr.GetScaledValueFromIntOrPercent(given, replicas, true) // the webhook has checked it
	return max(0, n)
}

// holders returns the Machines that are being deleted and still take up a place in replicas. Those of an older
// MachineSet do so only beyond the surge. In a rollout the places move, and none is counted.
func (g *group) holders() []*machine {
	if g.key.api == MachineAPIGroup || g.key.kind == kindPool || g.rollout() != nil {
		return nil
	}
	var current, older []*machine
	newest := g.newest()
	for _, m := range g.machines {
		switch {
		case m.instance.State != cluster.Deleting:
		case m.owner.key == newest.key:
			current = append(current, m)
		default:
			older = append(older, m)
		}
	}
	return append(current, older[min(len(older), g.surge):]...)
}

// replicasFor returns the replicas at which the controller gives the group a number of machines now.
func (g *group) replicasFor(size int) int {
	if size <= g.staying {
		return size
	}
	return size + len(g.held)
}

// filledByHeld is set if the only places under a group's maximum are taken by Machines that are being deleted.
func (g *group) filledByHeld(maximum int) *cluster.Finding {
	if g.size >= maximum || g.size+len(g.held) < maximum {
		return nil
	}
	names := fmt.Sprintf("%.200s", strings.Join(ids(g.held), ", "))
	return remediable(ReasonDeletionHeld,
		remedy{"raise the maximum, or see what holds the deletion", g.held[0].kubectl("describe")},
		"%s would pass its maximum of %d replicas, because Machines that are being deleted still count: %s",
		g.key, maximum, names)
}

// awaitQuickDeletions gives deletions that have just begun the time to end. One that ends while replicas is raised for
// it leaves a machine too many.
func (p *Provider) awaitQuickDeletions(ctx context.Context, id string) {
	young := func(m *machine) bool { return time.Since(m.deleted) < quickDeletion }
	p.await(ctx, quickDeletion, func() bool {
		g := p.current().groups[id]
		return g == nil || !slices.ContainsFunc(g.held, young)
	})
}

// fallBack lowers replicas again once the controller has made the Machines for which it was raised, but not below what
// it was before. If that fails, the target is still right, and at worst a spare machine comes later and is scaled down.
func (p *Provider) fallBack(ctx context.Context, id string, before, raised int) {
	made := func(g *group) bool { return g.target() == raised && g.staying+len(g.held) >= raised }
	p.await(ctx, creationWait, func() bool {
		g := p.current().groups[id]
		return g == nil || g.target() != raised || made(g)
	})
	for range attempts {
		r, failure := p.live(ctx, id)
		if failure != nil || !made(r.group) || r.group.staying >= raised {
			return
		}
		if !isConflict(p.write(ctx, r, max(r.group.staying, before))) {
			return
		}
	}
}
