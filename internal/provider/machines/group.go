package machines

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// group is a topmost scalable object with all that it owns.
//
// Lowering replicas does not name a machine: the controller deletes as many as are too many, and a mark only puts
// one first in line. So a machine can be removed only while the count is exact and no other ranks as high.
type group struct {
	*scalable
	sets     []*scalable // a MachineDeployment's
	machines []*machine  // by name

	// The rest is set by survey.
	bare    []string            // provider IDs of a pool's members that have no Machine
	leaving map[string]struct{} // machines for which replicas has been lowered, and that the controller has yet to take
	staying int                 // members that are neither being deleted nor leaving
	rivals  []*machine          // staying machines that the controller ranks as high as one that we mark
	held    []*machine          // see holders
	size    int                 // the target: replicas, less the places in it that held machines fill

	undoer *cluster.Finding // see Provider.undoer
	public *cluster.Group
}

func (g *group) survey() {
	present := 0
	for _, m := range g.machines {
		if m.instance.State != cluster.Deleting || g.wentAtTheMark(m) {
			present++
		}
	}
	if g.key.kind == kindPool {
		known := map[string]bool{}
		for _, m := range g.machines {
			known[strings.ToLower(m.instance.ProviderID)] = true
		}
		g.bare = slices.DeleteFunc(slices.Clone(g.providerIDs), func(id string) bool {
			return known[strings.ToLower(id)]
		})
		present += len(g.bare)
	}
	g.leaving = map[string]struct{}{}
	for _, m := range g.machines {
		switch {
		case m.instance.State == cluster.Deleting:
		case present > g.target() && g.recorded(m):
			g.leaving[m.name] = struct{}{}
		case m.mark > ourMark, m.errored && m.api == MachineAPIGroup:
			g.rivals = append(g.rivals, m)
		}
	}
	g.staying = present - len(g.leaving)
	g.held = g.holders()
	g.size = min(g.target(), max(g.staying, g.target()-len(g.held)))
	// A working machine is the worse one to lose, so it is the one that a finding names.
	slices.SortStableFunc(g.rivals, func(a, b *machine) int { return cmp.Compare(rank(a.dead), rank(b.dead)) })
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

// recorded reports whether replicas may have been lowered for a machine.
func (g *group) recorded(m *machine) bool { return m.markedAt != 0 && m.markedAt != g.generation }

// going reports whether a machine no longer counts in replicas.
func (g *group) going(m *machine) bool {
	_, leaving := g.leaving[m.name]
	return leaving || m.instance.State == cluster.Deleting && !g.wentAtTheMark(m)
}

// halted says why the group's controller would not act on a resize.
func (g *group) halted() *cluster.Finding {
	for _, s := range append([]*scalable{g.scalable}, g.sets...) {
		if s.paused != nil && (s == g.scalable || s.active()) {
			return remediable(ReasonGroupPaused, s.paused.fix, "%s is paused by %s", s.key, s.paused.by)
		}
	}
	switch {
	case g.deleting:
		return finding(ReasonGroupDeleting, "", "%s is being deleted", g.key)
	case g.replicas == nil:
		return remediable(ReasonNoReplicas,
			remedy{
				command: fmt.Sprintf(`%s --type=merge -p '{"spec":{"replicas":%d}}'`, g.key.kubectl("patch"), g.staying),
			},
			"%s has no spec.replicas", g.key)
	}
	return nil
}

// newest returns the object that makes the group's new Machines.
func (g *group) newest() *scalable {
	if len(g.sets) == 0 {
		return g.scalable
	}
	return slices.MaxFunc(g.sets, func(a, b *scalable) int {
		return cmp.Or(cmp.Compare(a.revision, b.revision), cmp.Compare(rank(a.active()), rank(b.active())))
	})
}

func (g *group) rollout() *cluster.Finding {
	newest := g.newest()
	for _, s := range g.sets {
		if s != newest && !g.emptied(s) {
			return finding(ReasonRollout, "wait for the rollout to end",
				"%s is in a rollout from MachineSet %s to %s, so lowering replicas could shrink either", g.key, s.key.name, newest.key.name)
		}
	}
	return nil
}

// emptied reports whether all that a set has left are Machines that are being deleted. Those may be held for long, and
// have no say in which Machine goes next.
func (g *group) emptied(s *scalable) bool {
	deleting := 0
	for _, m := range g.machines {
		if m.owner.key != s.key {
			continue
		}
		if m.instance.State != cluster.Deleting {
			return false
		}
		deleting++
	}
	return s.target() == 0 && s.observed <= deleting
}

// noGrow says why the group's controller would make no Machine.
func (g *group) noGrow() *cluster.Finding {
	if why := g.newest().blocked; why != "" {
		return remediable(ReasonScalingUpBlocked,
			remedy{"see its conditions", g.newest().key.kubectl("describe")},
			"the controller of %s can make no Machine: %s", g.key, why)
	}
	return nil
}

// noShrink says why lowering replicas could be undone, or take a machine other than the marked one, whichever that is.
func (g *group) noShrink() *cluster.Finding {
	if len(g.bare) > 0 && len(g.machines) == 0 {
		return g.unnamed()
	}
	return cmp.Or(g.writer, g.ignoresMarks(), g.uncertainRollout(), g.unsettled())
}

func (g *group) unsettled() *cluster.Finding {
	if g.staying != g.size {
		return remediable(ReasonReplicasUnsettled,
			remedy{"wait for its controller, or see what holds it up", g.key.kubectl("describe")},
			"%s has replicas %d but a machine count of %d, "+
				"so lowering replicas may not remove the chosen one", g.key, g.target(), g.staying)
	}
	return nil
}

// keep says why m cannot be deleted, or which machine the controller might take in its place if it were marked along
// with a batch. One dead machine may stand in for another, or no two could ever be removed.
func (g *group) keep(m *machine, batch []*machine) *cluster.Finding {
	if why := cmp.Or(m.instance.Keep, g.behindOutgoing(m)); why != nil {
		return why
	}
	for _, r := range g.rivals {
		switch {
		case r.dead && m.dead:
			return nil
		case r == m, slices.Contains(batch, r):
		case r.mark > ourMark:
			return remediable(ReasonOtherMachineMarked,
				remedy{command: r.kubectl("annotate") + " " + strings.Join(markKeys(r.api), "- ") + "-"},
				"Machine %s is marked for deletion, so lowering replicas could remove it instead", r.instance.ID)
		default:
			return remediable(ReasonOtherMachineErrored, remedy{command: r.kubectl("delete")},
				"Machine %s has an error, which ranks with a deletion mark, "+
					"so lowering replicas could remove it instead", r.instance.ID)
		}
	}
	return nil
}

// awaited says what a machine that is leaving waits for.
func (g *group) awaited(m *machine) *cluster.Finding {
	return finding(cluster.ReasonAwaitingController, "check that the machine controllers are running",
		"Machine %s is marked and replicas is lowered, but the controller of %s has not begun to delete it",
		m.instance.ID, g.key)
}

func (g *group) instances() []cluster.Instance {
	instances := make([]cluster.Instance, 0, len(g.machines)+len(g.bare))
	owner := ownerOf(g.key, g.cluster)
	for _, m := range g.machines {
		in := m.instance
		in.Owner = owner
		switch {
		case in.State == cluster.Deleting:
			in.Keep = nil
		case g.going(m):
			in.State, in.Failure, in.Keep = cluster.Deleting, nil, nil
			in.Held = g.awaited(m)
		default:
			in.Keep = g.keep(m, nil)
		}
		instances = append(instances, in)
	}
	if len(g.bare) > 0 {
		keep := g.unnamed()
		for _, id := range g.bare {
			instances = append(instances, cluster.Instance{ID: id, ProviderID: id, Owner: owner, Keep: keep})
		}
	}
	return instances
}
