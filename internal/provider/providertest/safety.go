package providertest

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// This file checks what a provider owes to the rules that keep machines safe.

// ownsWhatItMakes checks from the first moment, since a machine that fails early needs its proof most.
func (s suite) ownsWhatItMakes() {
	id := s.AddGroup("a", 0)
	p := s.Open()
	check := func(p provider.Provider) {
		owner := s.fleet(p).Owner
		for _, in := range s.group(p, id).Instances {
			if owner != "" && in.Owner != owner {
				s.Errorf("%s has the owner %q, and the Fleet %q", in.ID, in.Owner, owner)
			}
		}
	}
	s.must(p.Resize(s.Context(), id, 0, 1))
	check(p)
	s.running(p, id, 1)
	check(p)
	check(s.Open())
}

func (s suite) foreignMachine() {
	id := s.AddGroup("a", 2)
	ours := s.Machines(id)
	foreign, untouched := s.AddForeignMachine(id)
	p := s.Open()
	target := s.group(p, id).Target
	s.must(p.Resize(s.Context(), id, target, target+1))
	s.running(p, id, target+1)

	// The planner takes any of these owners for proof.
	fleet := s.fleet(p)
	proof := []string{fleet.Owner}
	for _, in := range s.group(p, id).Instances {
		if in.ID != foreign {
			proof = append(proof, in.Owner)
		}
	}
	for _, g := range fleet.Groups {
		if in := instance(g, foreign); in != nil && in.Owner != "" && slices.Contains(proof, in.Owner) {
			s.Errorf("the foreign machine %s has the owner %q, which passes for ours", foreign, in.Owner)
		}
	}

	s.LoseReply()
	if err := p.Remove(s.Context(), id, ours[:1]); err != nil && Kind(err) != cluster.Unclear {
		s.Fatalf("Remove with a lost reply: %v, want success or Unclear", err)
	}
	s.must(s.Open().Remove(s.Context(), id, ours))
	s.wantMachines(id, target-1)
	if !untouched() {
		s.Errorf("the foreign machine %s was changed or deleted", foreign)
	}
}

func (s suite) deletingUntilGone() {
	id := s.AddGroup("a", 2)
	p := s.Open()
	removed := s.running(p, id, 2)[0]
	release := s.HoldDeletion(id, removed)
	s.must(p.Remove(s.Context(), id, []string{removed}))
	s.wantDeleting(p, id, removed)
	s.wantMachines(id, 1)
	for _, reader := range []provider.Provider{p, s.Open()} {
		s.wantDeleting(reader, id, removed)
		s.wantTarget(reader, id, 1)
	}
	release()
	s.eventually("the machine to leave the Fleet", func() bool { return instance(s.group(p, id), removed) == nil })
	s.wantTarget(p, id, 1)
}

func (s suite) stuckDeletion() {
	id, other := s.AddGroup("a", 3), s.AddGroup("b", 1)
	p := s.Open()
	all := s.running(p, id, 3)
	s.HoldDeletion(id, all[0])
	s.must(p.Remove(s.Context(), id, all[:1]))
	s.wantMachines(id, 2)
	if g := s.group(p, id); g.Fault != nil || g.NoShrink != nil {
		s.Errorf("one deletion gives its group the Fault %+v and the NoShrink %+v", g.Fault, g.NoShrink)
	}

	s.must(p.Remove(s.Context(), id, all[1:2]))
	s.wantMachines(id, 1, all[2])
	s.must(p.Resize(s.Context(), other, 1, 2))
	s.wantMachines(other, 2)
	// Where the stuck machine fills the place of a new one, the group may decline to grow, if it says so.
	if g := s.group(p, id); g.NoGrow == nil {
		s.must(p.Resize(s.Context(), id, 1, 4))
		s.wantTarget(p, id, 4)
	}
	s.wantDeleting(p, id, all[0])
}

func (s suite) cannotGrow() {
	id := s.AddGroup("a", 2)
	s.BreakGrowth(id)
	p := s.Open()
	all := s.running(p, id, 2)
	g := s.group(p, id)
	if g.Fault != nil || g.NoShrink != nil || instance(g, all[0]).Keep != nil {
		s.Fatalf("it has the Fault %+v, NoShrink %+v and Keep %+v", g.Fault, g.NoShrink, instance(g, all[0]).Keep)
	}
	// If only the template is lacking, real nodes stand in for it.
	if g.NoGrow == nil && (g.Template != nil || len(s.fleet(p).Warnings) == 0) {
		s.Error("it has no NoGrow, nor a warning in place of its template")
	}
	s.must(p.Remove(s.Context(), id, all[:1]))
	s.wantMachines(id, 1, all[1])
}

func (s suite) badPrice() {
	id := s.AddGroup("a", 2)
	spoiled := s.SpoilPrice(id)
	p := s.Open()
	all := s.running(p, id, 2)
	g := s.group(p, id)
	if g.Fault != nil || g.NoGrow != nil || g.NoShrink != nil {
		s.Fatalf("it has the Fault %+v, NoGrow %+v and NoShrink %+v", g.Fault, g.NoGrow, g.NoShrink)
	}
	if warnings := s.fleet(p).Warnings; spoiled && (len(warnings) == 0 || g.Price.Hourly != 0 && !g.Price.Estimated) {
		s.Errorf("its price is %+v and the warnings are %v, want no price and a warning", g.Price, warnings)
	}
	s.must(p.Remove(s.Context(), id, all[:1]))
	s.wantMachines(id, 1, all[1])
	s.must(p.Resize(s.Context(), id, 1, 2))
	s.wantMachines(id, 2)
}

func (s suite) wantDeleting(p provider.Provider, group, id string) {
	s.Helper()
	if in := instance(s.group(p, group), id); in == nil || in.State != cluster.Deleting {
		s.Fatalf("while it is being deleted, %s is listed as %+v", id, in)
	}
}

func instance(g *cluster.Group, id string) *cluster.Instance {
	if i := slices.IndexFunc(g.Instances, func(in cluster.Instance) bool { return in.ID == id }); i >= 0 {
		return &g.Instances[i]
	}
	return nil
}
