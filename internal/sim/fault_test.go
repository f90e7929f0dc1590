package sim

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/flags"
)

// The files fault_*_test.go hold the controller to docs/promises.md under faults. One seed gives the cluster, the
// flags, every fault and every delay.

var (
	faultSeeds   = flag.Uint64("seeds", 1000, "how many seeds TestPromises plays")
	firstSeed    = flag.Uint64("from", 1, "the first of them")
	mostFailures = flag.Int("failures", 20, "stop after so many seeds have failed")
	replaySeed   = flag.Uint64("seed", 0, "play only this seed, and tell its story")
)

const (
	// stormTime is how long faults and traffic go on.
	stormTime = 8 * time.Minute
	// restTime without a write shows that the controller has nothing left to do. It is above every timer that is drawn.
	restTime = 5 * time.Minute
	// mendTime is how long after the storm it may take to get there.
	mendTime = 45 * time.Minute
	// mostSteps tells a loop that spins from a busy one.
	mostSteps = 300_000
)

// trial is one seed's run.
type trial struct {
	*Simulation
	injector
	oracle

	dice   *rand.Rand
	args   []string
	leader *replica // the latest to have started
	task   *task    // whose turn it is
	idle   []*worker
	stops  []func() // of every worker
	stored statusMap
	marked map[string]bool // nil unless the cloud marks a machine before it deletes it

	tally  map[string]int
	broken string // the first promise to be broken, and how
	story  *strings.Builder
}

// newTrial draws a cluster and its flags. It has no faults until storm is called.
func newTrial(seed uint64, told bool) *trial {
	dice := rand.New(rand.NewPCG(seed, 1))
	scenario := drawScenario(dice)
	settings, err := flags.Parse(scenario.Flags)
	if err != nil {
		panic(err)
	}
	settings.Control.CycleInterval = time.Minute
	r := &trial{Simulation: New(scenario, &settings.Control, seed), dice: dice, args: scenario.Flags, oracle: newOracle(), tally: map[string]int{}}
	if dice.IntN(3) == 0 {
		r.marked = map[string]bool{}
	}
	r.upAt, r.announce = Never, r.broadcast // replicas stand in for the Simulation's own process
	if told {
		r.story = &strings.Builder{}
		r.describe()
		r.trace = func(line string) { fmt.Fprintf(r.story, "%10.3fs  %s\n", r.elapsed.Seconds(), line) }
	}
	r.after(0, r.elect)
	return r
}

func (r *trial) saw(situation string) { r.tally[situation]++ }

// tell adds to the story, if one is kept.
func (r *trial) tell(format string, args ...any) {
	if r.story != nil {
		r.tracef(format, args...)
	}
}

func (r *trial) breaks(promise int, format string, args ...any) {
	if r.broken == "" {
		r.broken = fmt.Sprintf("promise %d is broken at %.3fs: %s", promise, r.elapsed.Seconds(), fmt.Sprintf(format, args...))
		r.tell("%s", r.broken)
	}
}

// play runs until the cluster is at rest or a promise is broken. It is in a bubble, where the clock that the real
// fence reads can be kept in step with the simulation's.
func (r *trial) play(t *testing.T) *trial {
	synctest.Test(t, func(*testing.T) {
		defer func() {
			if cause := recover(); cause != nil {
				r.breaks(4, "a panic: %v\n%s", cause, debug.Stack())
			}
			for _, stop := range r.stops {
				stop()
			}
		}()
		for steps := 0; r.broken == "" && r.step(stormTime+mendTime); steps++ {
			if r.checkStep(); steps > mostSteps {
				r.breaks(4, "the loop spins")
			}
			if r.elapsed > max(stormTime, r.troubled, r.lastWrite)+restTime && r.unmended() == "" {
				return
			}
		}
		if left := r.unmended(); left != "" {
			r.breaks(4, "%s", left)
		}
		r.breaks(4, "the controller never comes to rest")
	})
	return r
}

func playSeed(t *testing.T, seed uint64, told bool) *trial {
	r := newTrial(seed, told)
	r.storm()
	return r.play(t)
}

func TestPromises(t *testing.T) {
	if *replaySeed != 0 {
		r := playSeed(t, *replaySeed, true)
		if t.Logf("seed %d:\n%s", *replaySeed, r.story); r.broken != "" {
			t.Error(r.broken)
		}
		return
	}
	played, tally, failures := playSeeds(t)
	for i, seed := range slices.Sorted(maps.Keys(failures)) {
		t.Errorf("seed %d: %s\nreplay: go test ./internal/sim -run 'TestPromises$' -v -seed %d", seed, failures[seed], seed)
		if i == 0 {
			t.Logf("the end of its story:\n%s", lastLines(playSeed(t, seed, true).story.String(), 60))
		}
	}
	var counts strings.Builder
	for _, name := range slices.Sorted(maps.Keys(tally)) {
		fmt.Fprintf(&counts, "\n%9d  %s", tally[name], name)
	}
	t.Logf("%d seeds, in which there were:%s", played, &counts)
	for _, name := range situations() {
		if tally[name] == 0 && played >= 1000 {
			t.Errorf("no seed had this, so nothing is shown about it: %s", name)
		}
	}
}

func playSeeds(t *testing.T) (played int, tally map[string]int, failures map[uint64]string) {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the heap is tiny, so it would be collected all the time
	tally, failures = map[string]int{}, map[uint64]string{}
	var (
		next    atomic.Uint64
		mu      sync.Mutex
		workers sync.WaitGroup
	)
	note := func(r *trial) (more bool) {
		mu.Lock()
		defer mu.Unlock()
		for name, n := range r.tally {
			tally[name] += n
		}
		if played++; r.broken != "" {
			failures[r.seed] = r.broken
		}
		return len(failures) < *mostFailures
	}
	seeds := *faultSeeds
	if testing.Short() { // as under the race detector, which is ten times slower
		seeds /= 20
	}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1); i <= seeds && note(playSeed(t, *firstSeed+i-1, false)); {
				i = next.Add(1)
			}
		})
	}
	workers.Wait()
	return played, tally, failures
}

func lastLines(text string, n int) string {
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// TestPromisesWithAKillAtEachWrite leaves nothing to chance: in runs with no other fault, it kills the controller once
// before and once after every write.
func TestPromisesWithAKillAtEachWrite(t *testing.T) {
	for seed, left := uint64(1), max(2, *faultSeeds/1000); left > 0; seed++ {
		whole := newTrial(seed, false).play(t)
		if whole.broken != "" || seed > 100_000 {
			t.Fatalf("seed %d, with no fault, has nothing to sweep: %s", seed, newTrial(seed, true).play(t).story)
		}
		if slices.ContainsFunc(commonWrites, func(v verb) bool { return whole.tally["call: "+string(v)] == 0 }) {
			continue
		}
		left--
		for write := 1; write <= whole.writes; write++ {
			for _, kill := range []mishap{killedBefore, killedAfter} {
				t.Run(fmt.Sprintf("seed %d %s write %d", seed, kill, write), func(t *testing.T) {
					play := func(told bool) *trial {
						r := newTrial(seed, told)
						r.appointed = map[int]mishap{write: kill}
						return r.play(t)
					}
					if play(false).broken != "" {
						t.Error(play(true).story)
					}
				})
			}
		}
	}
}

// TestPromisesOnRareSeeds plays what the first thousand seeds do not hold. A change to what is drawn voids the list.
func TestPromisesOnRareSeeds(t *testing.T) {
	for seed, what := range map[uint64]string{
		2297:  "the clock is set forward while a machine is awaited",
		6977:  "the clock is set back under a timer that was read from a soft taint",
		7239:  "the node of a marked machine vanishes",
		8987:  "RemoveDuplicates has a say in a replacement",
		10525: "someone deletes a machine that the provider does not list",
		34704: "a successor overtakes a StatefulSet's, and lands against RemoveDuplicates",
		68300: "a node is ready and dies before the provider first answers",
	} {
		if r := playSeed(t, seed, false); r.broken != "" {
			t.Errorf("seed %d, where %s: %s", seed, what, r.broken)
		}
	}
}

func TestASeedReplaysItsFaults(t *testing.T) {
	for seed := uint64(1); seed <= 10; seed++ {
		silent, first, again := playSeed(t, seed, false), playSeed(t, seed, true), playSeed(t, seed, true)
		if first.story.String() != again.story.String() || !maps.Equal(silent.tally, first.tally) {
			t.Errorf("seed %d does not play the same way twice", seed)
		}
	}
}
