package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// This is promise 8: no pod is evicted outside its windows, and no job before it has been waited for.

// quietTime is when a group's pods must not be evicted. The group is empty for those that follow the flags.
type quietTime struct {
	group       string
	from, until time.Duration
}

// drawWindows gives some seeds two quiet times, as "never" windows or as the gaps between "only" windows.
func drawWindows(s *scenario.Scenario, seed uint64) (quiet []quietTime) {
	if seed%7 != 0 && seed%7 != 4 {
		return nil
	}
	dice := rand.New(rand.NewPCG(seed, 81))
	draw := func(group string) (key, value string) {
		var at [4]int // minutes
		for i, last := 0, 0; i < len(at); i++ {
			last += 1 + dice.IntN(3)
			at[i] = last
		}
		for i := 0; i < len(at); i += 2 {
			quiet = append(quiet, quietTime{group, time.Duration(at[i]) * time.Minute, time.Duration(at[i+1]) * time.Minute})
		}
		if dice.IntN(2) == 0 {
			return kit.NeverDuringKey, fmt.Sprintf("00:%02d-00:%02d; Mon 00:%02d-00:%02d", at[0], at[1], at[2], at[3])
		}
		return kit.OnlyDuringKey, fmt.Sprintf("Sun 12:00-00:%02d; 09:%02d-09:%02d Asia/Tokyo; 00:%02d-12:00", at[0], at[1], at[2], at[3])
	}
	key, value := draw("")
	s.Flags = append(s.Flags, "--"+strings.TrimPrefix(key, "bellows.io/")+"="+value)
	if g := &s.Groups[0]; drawProvider(seed) == ownCloud && dice.IntN(3) == 0 { // the fakes carry no settings
		g.Settings = map[string]string{kit.OnlyDuringKey: "none", kit.NeverDuringKey: "none"}
		key, value = draw(g.Name)
		g.Settings[key] = value
	}
	return quiet
}

// drawJobs gives some seeds batches of jobs that outlast the timers.
func drawJobs(s *scenario.Scenario, seed uint64) {
	if seed%7 != 2 && seed%7 != 4 {
		return
	}
	dice := rand.New(rand.NewPCG(seed, 82))
	w := newWorkload("batch", pick[int64](dice, 200, 400, 900), 1+dice.IntN(4))
	w.Kind, w.Runs, w.Startup = scenario.Job, between(dice, time.Minute, 8*time.Minute), 5*time.Second
	w.SafeToEvict = pick(dice, nil, nil, new(false))
	s.Workloads = slices.Insert(s.Workloads, 0, w)
	for range dice.IntN(4) {
		s.Events = append(s.Events, scenario.Event{At: between(dice, 0, stormTime), Workload: w.Name, Replicas: new(1 + dice.IntN(6))})
	}
}

// checkWindow is for an eviction as it is sent. A clock that has been set may be in any window.
func (p *replica) checkWindow(victim *pod) {
	if victim == nil || victim.machine == nil || victim.owner.spec.Kind == scenario.DaemonSet || p.quiet == nil || p.slack > 0 {
		return
	}
	group := victim.machine.group.spec.Name
	if !slices.ContainsFunc(p.quiet, func(q quietTime) bool { return q.group == group }) {
		group = ""
	}
	p.saw("an eviction under windows")
	for _, q := range p.quiet {
		if q.group == group && p.elapsed >= q.from && p.elapsed < q.until {
			p.breaks(8, "%s is evicted in the quiet time from %s to %s", victim.object.Name, q.from, q.until)
		}
	}
}

// checkJobsWaited is for a node that is being tainted for removal. Each job that the replica must know of has had the
// node closed for as long as it had run before.
func (p *replica) checkJobsWaited(m *machine, n *corev1.Node) {
	closed := p.now()
	for _, t := range n.Spec.Taints {
		if t.Key == cluster.SoftTaint && t.Effect == corev1.TaintEffectNoSchedule {
			closed = t.TimeAdded.Time
		}
	}
	for _, job := range m.pods {
		if job.owner.spec.Kind != scenario.Job || !job.ready || p.slack > 0 {
			continue
		}
		started := job.object.Status.StartTime.Time
		if since := started.Sub(Epoch); p.troubled > since || p.task.issued < since+2*reaction {
			continue
		}
		p.saw("a job outlasts its wait")
		if until := closed.Add(closed.Sub(started)); p.now().Before(until) {
			p.breaks(8, "%s is drained though %s is owed a wait until %s", m.name, job.object.Name, until.Sub(Epoch))
		}
	}
}
