// Package providertest checks that a provider keeps the promises of [provider.Provider].
package providertest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// Cloud is the far side of a provider, for one test. It is shared with another cluster, and things go wrong in it.
// Its methods fail the test themselves.
type Cloud interface {
	// AddGroup makes a group of running machines with limits of 0 and 10, and returns its ID. It comes before Open.
	AddGroup(name string, size int) string
	// AddBrokenGroup is like AddGroup for an empty group whose definition is wrong.
	AddBrokenGroup(name string) string
	// Open returns a provider that shares no memory with earlier ones, as after a restart.
	Open() provider.Provider

	// SellOut makes every new machine of a group fail for lack of stock.
	SellOut(group string)
	// LoseReply lets the next request that changes a group's size take effect, and loses its reply.
	LoseReply()
	// AddForeignMachine makes a running machine of another cluster, as like one of the group's as the cloud allows:
	// in the group itself, or else in one beside it. It comes before Open. It returns the Instance.ID that the machine
	// would have, and a function that reports whether the machine is still just as it was made.
	AddForeignMachine(group string) (id string, untouched func() bool)
	// HoldDeletion lets a machine's deletion begin, but not end until release is called.
	HoldDeletion(group, instance string) (release func())
	// BreakGrowth takes away something that only new machines need, such as an image or a template. It comes before Open.
	BreakGrowth(group string)
	// SpoilPrice gives a group a price that is no amount of money, and returns false if the provider reads no prices
	// from the cloud. It comes before Open.
	SpoilPrice(group string) bool

	// Size returns how many machines a group is meant to have.
	Size(group string) int
	// Machines returns the Instance.ID of each of a group's machines that is not being deleted.
	Machines(group string) []string
}

// Run runs the suite, each test on a Cloud of its own.
func Run(t *testing.T, newCloud func(t *testing.T) Cloud) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(suite)
	}{
		{"FleetShowsEachWriteAtOnce", suite.readsItsWrites},
		{"ResizeFromAStaleTargetIsRetry", suite.staleTarget},
		{"ResizeNeverTakesARunningMachine", suite.lowering},
		{"RemoveIsIdempotentAcrossRestarts", suite.removesOnce},
		{"LostReplyNeverAddsTwice", suite.lostScaleUp},
		{"LostReplyNeverRemovesTwice", suite.lostRemoval},
		{"StockOutIsTypedAndRollsBack", suite.stockOut},
		{"BrokenGroupStopsNoOther", suite.brokenGroup},
		{"WaitReportsAnothersChange", suite.wakes},
		{"NewMachineHasTheFleetsOwner", suite.ownsWhatItMakes},
		{"ForeignMachineIsNeverOursAndNeverTouched", suite.foreignMachine},
		{"RemovedMachineIsDeletingUntilGone", suite.deletingUntilGone},
		{"StuckDeletionHoldsUpNoOtherWrite", suite.stuckDeletion},
		{"GroupThatCannotGrowStillShrinks", suite.cannotGrow},
		{"BadPriceStopsNothing", suite.badPrice},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(suite{t, newCloud(t)}) })
	}
}

// patience is reached only by a test that fails.
const patience = time.Minute

type suite struct {
	*testing.T
	Cloud
}

func (s suite) readsItsWrites() {
	id := s.AddGroup("a", 2)
	p := s.Open()
	before := s.group(p, id)
	s.must(p.Resize(s.Context(), id, 2, 3))
	s.wantTarget(p, id, 3)
	if before.Target != 2 {
		s.Errorf("a Fleet changed after it was returned: its target is %d", before.Target)
	}
	removed := s.running(p, id, 3)[0]
	s.must(p.Remove(s.Context(), id, []string{removed}))
	s.wantTarget(p, id, 2)
	if slices.Contains(InState(s.group(p, id), cluster.Running), removed) {
		s.Errorf("%s is still Running after its removal", removed)
	}
}

func (s suite) staleTarget() {
	id := s.AddGroup("a", 1)
	p, other := s.Open(), s.Open()
	s.wantTarget(other, id, 1)
	s.must(p.Resize(s.Context(), id, 1, 2))
	for _, stale := range []provider.Provider{other, p} {
		if err := stale.Resize(s.Context(), id, 1, 3); Kind(err) != cluster.Retry {
			s.Errorf("Resize from a stale target: %v, want Retry", err)
		}
	}
	s.wantMachines(id, 2)
}

func (s suite) lowering() {
	id := s.AddGroup("a", 2)
	if err := s.Open().Resize(s.Context(), id, 2, 1); err == nil || Kind(err) == cluster.Unclear {
		s.Errorf("Resize below the running machines: %v, want a definite failure", err)
	}
	s.wantMachines(id, 2)
}

func (s suite) removesOnce() {
	id := s.AddGroup("a", 4)
	p := s.Open()
	all := s.running(p, id, 4)
	s.must(p.Remove(s.Context(), id, all[1:2]))
	s.must(p.Remove(s.Context(), id, all[1:2]))
	s.must(s.Open().Remove(s.Context(), id, all[1:3]))
	want := []string{all[0], all[3]}
	s.wantMachines(id, 2, want...)
	s.must(s.Open().Remove(s.Context(), id, all[1:3]))
	s.wantMachines(id, 2, want...)
}

func (s suite) lostScaleUp() {
	id := s.AddGroup("a", 1)
	p := s.Open()
	s.LoseReply()
	if err := p.Resize(s.Context(), id, 1, 2); err != nil && Kind(err) != cluster.Unclear {
		s.Fatalf("Resize with a lost reply: %v, want success or Unclear", err)
	}
	s.wantTarget(p, id, 2)
	for _, again := range []provider.Provider{p, s.Open()} {
		if err := again.Resize(s.Context(), id, 1, 2); Kind(err) != cluster.Retry {
			s.Errorf("the same Resize again: %v, want Retry", err)
		}
	}
	s.wantMachines(id, 2)
}

func (s suite) lostRemoval() {
	id := s.AddGroup("a", 3)
	p := s.Open()
	all := s.running(p, id, 3)
	s.LoseReply()
	if err := p.Remove(s.Context(), id, all[1:2]); err != nil && Kind(err) != cluster.Unclear {
		s.Fatalf("Remove with a lost reply: %v, want success or Unclear", err)
	}
	s.must(s.Open().Remove(s.Context(), id, all[1:2]))
	s.wantMachines(id, 2, all[0], all[2])
}

// stockOut lets a cloud refuse at once, or accept and fail the machines later.
func (s suite) stockOut() {
	id := s.AddGroup("a", 1)
	p := s.Open()
	kept := s.running(p, id, 1)
	s.SellOut(id)
	if err := p.Resize(s.Context(), id, 1, 3); err != nil && Kind(err) != cluster.StockOut {
		s.Fatalf("Resize of a sold-out group: %v, want success or StockOut", err)
	} else if err == nil {
		var g *cluster.Group
		s.eventually("two failed machines", func() bool { g = s.group(p, id); return len(InState(g, cluster.Failed)) == 2 })
		for _, in := range g.Instances {
			if in.State != cluster.Failed {
				continue
			}
			if in.Failure == nil || in.Failure.Kind != cluster.StockOut || in.Keep != nil {
				s.Errorf("%s has the failure %+v and Keep %+v, want StockOut and none", in.ID, in.Failure, in.Keep)
			}
		}
		s.must(p.Remove(s.Context(), id, InState(g, cluster.Failed)))
	}
	s.wantTarget(p, id, 1)
	s.wantMachines(id, 1, kept...)
}

func (s suite) brokenGroup() {
	broken, sound := s.AddBrokenGroup("a"), s.AddGroup("b", 1)
	p := s.Open()
	g := s.group(p, broken)
	if f := cmp.Or(g.Fault, g.NoGrow); f == nil || f.Reason == "" || f.Message == "" {
		s.Errorf("the broken group's Fault or NoGrow is %+v, want a reason and a message", f)
	}
	if err := p.Resize(s.Context(), broken, 0, 1); err == nil || Kind(err) == cluster.Unclear {
		s.Errorf("Resize of the broken group: %v, want a definite failure", err)
	}
	if f := s.group(p, sound).Fault; f != nil {
		s.Errorf("the sound group has the fault %+v", f)
	}
	s.must(p.Resize(s.Context(), sound, 1, 2))
	s.wantMachines(sound, 2)
}

func (s suite) wakes() {
	id := s.AddGroup("a", 1)
	p := s.Open()
	s.wantTarget(p, id, 1)
	s.must(s.Open().Resize(s.Context(), id, 1, 2))
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	for ok := false; !ok; ok = s.group(p, id).Target == 2 {
		p.Wait(ctx)
		if ctx.Err() != nil {
			s.Fatal("Wait did not report the new target")
		}
	}
}

// Kind returns the kind of a provider's failure, or nothing for any other error or none.
func Kind(err error) cluster.FailureKind {
	if f, ok := errors.AsType[*cluster.Failure](err); ok {
		return f.Kind
	}
	return ""
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) eventually(what string, condition func() bool) {
	s.Helper()
	if wait.PollUntilContextTimeout(s.Context(), 20*time.Millisecond, patience, true,
		func(context.Context) (bool, error) { return condition(), nil }) != nil {
		s.Fatalf("gave up waiting for %s", what)
	}
}

func (s suite) fleet(p provider.Provider) *cluster.Fleet {
	s.Helper()
	fleet, err := p.Fleet(s.Context())
	s.must(err)
	return fleet
}

func (s suite) group(p provider.Provider, id string) *cluster.Group {
	s.Helper()
	return groupOf(s.T, s.fleet(p), id)
}

// running waits for a number of running machines, and returns their IDs.
func (s suite) running(p provider.Provider, id string, n int) (ids []string) {
	s.Helper()
	s.eventually("the machines to run", func() bool { ids = InState(s.group(p, id), cluster.Running); return len(ids) == n })
	return ids
}

func (s suite) wantTarget(p provider.Provider, id string, want int) {
	s.Helper()
	if got := s.group(p, id).Target; got != want {
		s.Fatalf("the Fleet gives %s a target of %d, want %d", id, got, want)
	}
}

// wantMachines waits for the cloud to reach a group's size, and checks that size and some of its machines.
func (s suite) wantMachines(id string, size int, among ...string) {
	s.Helper()
	var machines []string
	s.eventually("the cloud to settle", func() bool { machines = s.Machines(id); return len(machines) == s.Size(id) })
	if len(machines) != size || slices.ContainsFunc(among, func(m string) bool { return !slices.Contains(machines, m) }) {
		s.Fatalf("%s has the machines %v, want %d with %v among them", id, machines, size, among)
	}
}
