package sim

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// The files fault_*_test.go hold the controller to docs/internals/promises.md under faults. One seed gives the cluster,
// the flags, every fault and every delay.

var (
	faultSeeds   = flag.Uint64("seeds", usualSeeds, "how many seeds TestPromises plays")
	firstSeed    = flag.Uint64("from", 1, "the first of them")
	mostFailures = flag.Int("failures", 20, "stop after so many seeds have failed")
	replaySeed   = flag.Uint64("seed", 0, "play only this seed, and tell its story")
	onlyProvider = flag.String("provider", "", "give every seed this provider, in place of the one that it draws")
)

const (
	// usualSeeds are enough for every situation to come up.
	usualSeeds = 2000
	// awsSeeds and azureSeeds are where those clouds' seeds start. A run plays a tenth as many of each after its others.
	awsSeeds, azureSeeds = 1_000_000_000, 2_000_000_000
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
	upkeep

	dice   *rand.Rand
	args   []string
	leader *replica // the latest to have started
	task   *task    // whose turn it is
	idle   []*worker
	stops  []func() // of every worker
	stored statusMap
	marked map[string]bool // nil unless the cloud marks a machine before it deletes it

	cloudName string
	fake      fakeCloud       // nil with the simulation's own cloud
	vms       map[*machine]vm // as the fake last had them
	landing   *writer         // of the last write to the fake
	grace     time.Duration   // how much longer than mendTime the provider may take on purpose
	ownerless bool            // the provider cannot say whose a machine is
	mailbox   mailbox
	replicas  []*replica
	// foreign names every machine that another cluster has had, and neighbours are those that our own cloud lists.
	foreign    map[string]bool
	neighbours map[*group][]cluster.Instance

	tally  map[string]int
	broken string // the first promise to be broken, and how
	story  *strings.Builder
}

// drawProvider gives a tenth of the seeds to each real provider. The rest, which cost a third as much, have our own cloud.
func drawProvider(seed uint64) string {
	if seed > azureSeeds {
		return cmp.Or(*onlyProvider, "azure")
	} else if seed > awsSeeds {
		return cmp.Or(*onlyProvider, "aws")
	}
	names := []string{"clusterapi", "externalgrpc", "gce", "hetzner", "openshift"}
	if i := int(seed % 10); i < len(names) {
		return cmp.Or(*onlyProvider, names[i])
	}
	return cmp.Or(*onlyProvider, ownCloud)
}

// newTrial draws a cluster and its flags. It has no faults until storm is called.
func newTrial(t *testing.T, seed uint64, told bool) *trial {
	dice := rand.New(rand.NewPCG(seed, 1))
	sc := drawScenario(dice)
	drawReplaceFirst(sc, seed)
	drawDeletionCost(sc, seed)
	drawJobs(sc, seed)
	quiet := drawWindows(sc, seed)
	drawBurst(sc, seed)
	upkeepDice := drawUpkeep(sc, seed)
	settings, err := flags.Parse(sc.Flags)
	must(t, err)
	settings.Control.CycleInterval = time.Minute
	r := &trial{
		Simulation: withoutMachines(sc, &settings.Control, seed), dice: dice, args: sc.Flags, oracle: newOracle(),
		cloudName: drawProvider(seed), vms: map[*machine]vm{}, foreign: map[string]bool{},
		neighbours: map[*group][]cluster.Instance{}, tally: map[string]int{},
	}
	r.quiet = quiet
	if r.cloudName != ownCloud {
		r.useFake(t, fakes[r.cloudName])
		r.watchFake()
	} else {
		r.ownerless = dice.IntN(4) == 0
		r.marked = pick(dice, nil, nil, map[string]bool{})
	}
	for _, g := range r.groups {
		if r.fake == nil || !g.spec.Managed {
			r.populate(g)
		}
	}
	r.open()
	r.upAt, r.announce = scenario.Never, r.broadcast // replicas stand in for the Simulation's own process
	if told {
		r.story = &strings.Builder{}
		r.describe()
		r.trace = func(line string) { fmt.Fprintf(r.story, "%10.3fs  %s\n", r.elapsed.Seconds(), line) }
	}
	r.after(0, r.elect)
	r.prepareUpkeep(upkeepDice)
	return r
}

func (r *trial) saw(situation string) {
	r.tally[situation]++
	if r.fake != nil {
		r.tally[r.cloudName+": "+situation]++
	}
}

// tell adds to the story, if one is kept.
func (r *trial) tell(format string, args ...any) {
	if r.story != nil {
		r.tracef(format, args...)
	}
}

func (r *trial) breaks(promise int, format string, args ...any) {
	if r.broken == "" {
		r.broken = fmt.Sprintf("promise %d is broken at %.3fs: %s", promise, r.elapsed.Seconds(), fmt.Sprintf(format, args...))
		if r.story != nil {
			r.tell("%s%s", r.broken, r.verdicts())
		}
	}
}

// playTrial runs a seed with the faults that prepare gives it. It is in a bubble, where the clock that the real fence and
// providers read can be kept in step with the simulation's.
func playTrial(t *testing.T, seed uint64, told bool, prepare func(*trial)) (r *trial) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(Epoch))
		r = newTrial(t, seed, told)
		defer r.stop()
		prepare(r)
		r.play()
	})
	return r
}

// play runs until the cluster is at rest or a promise is broken.
func (r *trial) play() {
	defer func() {
		if cause := recover(); cause != nil {
			r.breaks(4, "a panic: %v\n%s", cause, debug.Stack())
		}
	}()
	for steps := 0; r.broken == "" && r.advance(r.lastCall()); steps++ {
		r.checkStep()
		if steps > mostSteps {
			r.breaks(4, "the loop spins")
		}
		if r.elapsed > max(stormTime, r.troubled, r.lastWrite)+restTime && r.unmended() == "" {
			return
		}
	}
	if r.endless {
		return
	}
	if left := r.unmended(); left != "" {
		r.breaks(4, "%s", left)
	}
	r.breaks(4, "the controller never comes to rest")
}

// lastCall is when the cluster must be at rest.
func (r *trial) lastCall() time.Duration { return stormTime + mendTime + r.grace }

// stop ends every goroutine, as a bubble demands.
func (r *trial) stop() {
	for _, stop := range r.stops {
		stop()
	}
	time.Sleep(time.Hour)
}

func playSeed(t *testing.T, seed uint64, told bool) *trial {
	return playTrial(t, seed, told, (*trial).storm)
}

func TestPromises(t *testing.T) {
	if *replaySeed != 0 {
		r := playSeed(t, *replaySeed, true)
		t.Logf("seed %d:\n%s", *replaySeed, r.story)
		if r.broken != "" {
			t.Error(r.broken)
		}
		return
	}
	played, tally, failures := playSeeds(t)
	for i, seed := range slices.Sorted(maps.Keys(failures)) {
		t.Errorf("seed %d: %s\nreplay: go test ./internal/sim -run 'TestPromises$' -v -seed %[1]d -provider %[3]s",
			seed, failures[seed], drawProvider(seed))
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
		if tally[name] == 0 && played >= usualSeeds && *onlyProvider == "" {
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
		played++
		if r.broken != "" {
			failures[r.seed] = r.broken
		}
		return len(failures) < *mostFailures
	}
	seeds := *faultSeeds
	if testing.Short() { // as under the race detector, which is ten times slower
		seeds /= 20
	}
	more := seeds / 10
	if *onlyProvider != "" {
		more = 0
	}
	nth := func(i uint64) uint64 {
		if i > seeds+more {
			i += azureSeeds - seeds - more
		} else if i > seeds {
			i += awsSeeds - seeds
		}
		return *firstSeed + i - 1
	}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1); i <= seeds+2*more && note(playSeed(t, nth(i), false)); {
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

// TestPromisesWithAKillAtEachWrite leaves nothing to chance: for each provider, in runs with no other fault, it kills
// the controller once before and once after every write.
func TestPromisesWithAKillAtEachWrite(t *testing.T) {
	names := append(slices.Sorted(maps.Keys(fakes)), ownCloud)
	if testing.Short() {
		names = names[len(fakes):]
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			for seed, left := uint64(1), max(1, *faultSeeds/5000); left > 0; seed++ {
				for _, seed := range []uint64{seed, awsSeeds + seed, azureSeeds + seed} {
					if drawProvider(seed) == name && sweepKills(t, seed) {
						left--
						break
					}
				}
				if seed > 100_000 {
					t.Fatal("no seed makes every kind of write")
				}
			}
		})
	}
}

// sweepKills reports false for a seed that does not make every kind of write, or whose sweep would take long.
func sweepKills(t *testing.T, seed uint64) bool {
	const mostWrites = 40
	calm := func(*trial) {}
	whole := playTrial(t, seed, false, calm)
	if whole.broken != "" {
		t.Fatalf("seed %d breaks a promise with no fault: %s", seed, playTrial(t, seed, true, calm).story)
	}
	for _, v := range commonWrites {
		if whole.tally["call: "+string(sentAs(whole.cloudName, v))] == 0 || whole.writes > mostWrites {
			return false
		}
	}
	for write := 1; write <= whole.writes; write++ {
		for _, kill := range []mishap{killedBefore, killedAfter} {
			appoint := func(r *trial) { r.appointed = map[int]mishap{write: kill} }
			if playTrial(t, seed, false, appoint).broken != "" {
				t.Errorf("seed %d, %s write %d:\n%s", seed, kill, write, playTrial(t, seed, true, appoint).story)
			}
		}
	}
	return true
}

// TestPromisesOnRareSeeds plays what the usual seeds do not hold. A change to what is drawn voids the list.
func TestPromisesOnRareSeeds(t *testing.T) {
	for seed, what := range map[uint64]string{
		2985: "a node vanishes while its machine is taken to be going, and the deletion fails",
		3606: "the same, where the machine counts towards the cluster's limit",
		4871: "a group cannot be read just after a scale-up",
	} {
		if r := playSeed(t, seed, false); r.broken != "" {
			t.Errorf("seed %d, where %s: %s", seed, what, r.broken)
		}
	}
}

func TestASeedReplaysItsFaults(t *testing.T) {
	// An SDK's errors quote random request IDs, and net/http words one time-out in two ways.
	chance := regexp.MustCompile(`[0-9a-f]{8}-[-0-9a-f]{27}| \(Client\.Timeout exceeded[^)]*\)`)
	for seed := *firstSeed; seed < *firstSeed+max(10, *faultSeeds/50); seed++ {
		silent := playSeed(t, seed, false)
		first := playSeed(t, seed, true)
		again := playSeed(t, seed, true)
		one := chance.ReplaceAllString(first.story.String(), "")
		other := chance.ReplaceAllString(again.story.String(), "")
		if one != other || !maps.Equal(silent.tally, first.tally) {
			t.Errorf("seed %d does not play the same way twice: %s", seed, firstDifference(one, other))
		}
	}
}

func firstDifference(a, b string) string {
	others := strings.Split(b, "\n")
	for i, line := range strings.Split(a, "\n") {
		if i < len(others) && line != others[i] {
			return fmt.Sprintf("\n%s\nand then\n%s", line, others[i])
		}
	}
	return "the counts differ"
}
