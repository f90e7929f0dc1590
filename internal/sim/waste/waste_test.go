package waste

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

var (
	seeds     = flag.Uint64("seeds", 500, "how many seeds TestOrdinaryClusters plays")
	firstSeed = flag.Uint64("from", 1, "the first of them")
	onlySeed  = flag.Uint64("seed", 0, "play only this seed")
	writeTo   = flag.String("write", "", "with -seed, write its scenario to this `file`")
	files     = flag.String("scenarios", "testdata/*.yaml", "the `pattern` of the files that TestScenarios plays")
)

const (
	// step is how often waits are checked.
	step = 15 * time.Second
	// longestRun ends a run whose demand never settles, as when Jobs are evicted for ever.
	longestRun = 72 * time.Hour
)

// A run makes much garbage and keeps little.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	m.Run()
}

func TestOrdinaryClusters(t *testing.T) {
	policies := examplePolicies(t)
	first, count := *firstSeed, *seeds
	if *onlySeed != 0 {
		first, count = *onlySeed, 1
	}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			defer func() { // or one seed would end a run of hours
				if cause := recover(); cause != nil {
					t.Errorf("seed %d: panic: %v\n%s", seed, cause, debug.Stack())
				}
			}()
			scenario := generate(seed, policies)
			scenario["duration"] = longestRun.String()
			j := play(t, parse(t, encode(t, scenario)), seed)
			for _, v := range j.verdicts {
				t.Errorf("seed %d %v, policy %t: %s: %s", seed, scenario["flags"], j.rules.policy, v.rule, v.message)
			}
			if *onlySeed == 0 && t.Failed() {
				t.Logf("go test ./internal/sim/waste -run Ordinary -seed %d -write /tmp/seed.yaml", seed)
			}
			if *onlySeed != 0 && *writeTo != "" {
				scenario["duration"] = j.now.String()
				must(t, os.WriteFile(*writeTo, encode(t, scenario), 0o600))
				t.Logf("bellows simulate --seed %d %s", seed, *writeTo)
			}
		})
	}
}

func TestScenarios(t *testing.T) {
	names, err := filepath.Glob(*files)
	if len(names) == 0 {
		t.Fatalf("no file matches %s (%v)", *files, err)
	}
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			sc := parse(t, read(t, name))
			seed, _ := strconv.ParseUint(strings.TrimPrefix(sc.Name, "play-with-seed-"), 10, 64) // where ties matter
			for _, v := range play(t, sc, cmp.Or(*onlySeed, seed, 1)).verdicts {
				t.Errorf("%s: %s", v.rule, v.message)
			}
		})
	}
}

// play runs a scenario until it has been steady for the settle time and the rest window, and judges it. One that
// repeats for ever is played for its duration, and cannot be held to rest or to be lean. The controller is also given
// the hidden flags, which the judge does not know of.
func play(t testing.TB, sc *scenario.Scenario, seed uint64, hidden ...string) *judge {
	t.Helper()
	settings, err := flags.Parse(sc.Flags)
	must(t, err)
	o := &settings.Control.Plan
	j := newJudge(sc, rules{
		threshold: o.ScaleDown.Threshold, gpuThreshold: o.ScaleDown.GPUThreshold,
		consolidate: o.Consolidate.Enabled, minSaving: o.Consolidate.MinSaving,
		ranked: slices.Contains(o.ScaleUp.Expanders, "priority"), policy: sc.Policy.Policy != nil,
		unneeded: o.ScaleDown.UnneededTime, afterAdd: o.ScaleDown.DelayAfterAdd,
		provision: o.Health.ProvisionTime, maxBackoff: o.Health.MaxBackoff,
	})
	settings, err = flags.Parse(slices.Concat(sc.Flags, hidden))
	must(t, err)
	s := sim.NewObserved(sc, &settings.Control, seed, j.observe)
	last, repeats := lastChange(sc)
	end := longestRun
	if repeats {
		end = sc.Duration
	}
	steady := false
	// Hundreds of slow replicas may be given days to settle.
	for at := step; !steady && (at <= end || !repeats && at <= end+j.settleTime()); at += step {
		must(t, s.RunUntil(context.Background(), at))
		j.now = at
		j.checkWaits(step)
		steady = !repeats && at > last && at >= j.changed+j.settleTime()+restWindow && !j.jobsRun()
	}
	j.checkNodesPaid()
	j.checkEvictionsPaid()
	if steady {
		j.checkRest()
		j.checkLean()
	} else if !repeats {
		j.fail(rests, "pods still come and go after %s", clock(end))
	}
	return j
}

// jobsRun reports whether demand is yet to fall by itself.
func (j *judge) jobsRun() bool {
	f := j.fleet()
	return slices.ContainsFunc(j.apps, func(a *app) bool { return a.Kind == scenario.Job && f.running(a) > 0 })
}

// lastChange is the time of a scenario's last event or point of traffic.
func lastChange(s *scenario.Scenario) (last time.Duration, repeats bool) {
	for _, e := range s.Events {
		last = max(last, e.At)
		repeats = repeats || e.Every > 0
	}
	for _, w := range s.Workloads {
		repeats = repeats || w.Repeat > 0 || w.Noise > 0
		for at := range w.Traffic {
			last = max(last, at)
		}
	}
	return last, repeats
}

// examplePolicies are the one in examples, and the chart's default.
func examplePolicies(t testing.TB) []string {
	t.Helper()
	var values struct {
		Policy fields `yaml:"deschedulerPolicy"`
	}
	must(t, yaml.Unmarshal(read(t, "../../../charts/bellows/files/descheduler.yaml"), &values))
	values.Policy["apiVersion"], values.Policy["kind"] = "descheduler/v1alpha2", "DeschedulerPolicy"
	chart, err := yaml.Marshal(values.Policy)
	must(t, err)
	return []string{string(read(t, "../../../examples/policy.yaml")), string(chart)}
}

// encode writes a scenario with a line for each group, workload and event.
func encode(t testing.TB, scenario fields) []byte {
	t.Helper()
	var root yaml.Node
	must(t, root.Encode(scenario))
	for _, list := range root.Content {
		for _, item := range list.Content {
			item.Style = yaml.FlowStyle
		}
	}
	text, err := yaml.Marshal(&root)
	must(t, err)
	return text
}

func parse(t testing.TB, text []byte) *scenario.Scenario {
	t.Helper()
	sc, err := scenario.Parse("scenario", bytes.NewReader(text))
	must(t, err)
	return sc
}

func read(t testing.TB, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(name)
	must(t, err)
	return text
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
