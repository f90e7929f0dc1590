package sim

import (
	"math"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// Result is what a run did and what it cost. Its JSON is that of "bellows simulate -o json": no list is null.
type Result struct {
	Scenario    string    `json:"scenario"`
	Description string    `json:"description,omitempty"`
	Seed        uint64    `json:"seed"`
	Start       time.Time `json:"start"`
	End         time.Time `json:"end"`

	Totals    Totals          `json:"totals"`
	Groups    []GroupTotals   `json:"groups"`
	Decisions []report.Record `json:"decisions"`
	Notes     []Note          `json:"notes"`
	Samples   []Sample        `json:"samples"`
	// Pending, Nodes and Violations are the controller's last verdicts.
	Pending    []Verdict `json:"pending"`
	Nodes      []Verdict `json:"nodes"`
	Violations []Verdict `json:"violations"`
	// View is the last decision, or nil if none was made.
	View *report.View `json:"-"`
}

// Totals sum up a run. Pods of DaemonSets and placeholders count nowhere.
type Totals struct {
	Cost           float64 `json:"cost"`
	CostEstimated  bool    `json:"costEstimated"` // some group has no price
	PeakHourlyCost float64 `json:"peakHourlyCost"`
	// FixedFleetCost is that of a fleet sized for the peak of demand. sim/backtest fills it in, for a scenario.
	FixedFleetCost float64 `json:"fixedFleetCost,omitempty"`
	Pods           int     `json:"pods"`
	// Waited counts the pods that were unschedulable. A wait lasts until the pod is bound or deleted, or the run ends.
	Waited             int     `json:"waited"`
	WaitSeconds        float64 `json:"waitSeconds"`
	MedianWaitSeconds  float64 `json:"medianWaitSeconds"`
	LongestWaitSeconds float64 `json:"longestWaitSeconds"`
	Pending            int     `json:"pending"` // at the end
	Evictions          int     `json:"evictions"`
	Preempted          int     `json:"preempted"` // by the scheduler
	// Killed counts the pods that were still running when their machine was deleted.
	Killed int `json:"killed"`
	// LostJobSeconds is how long the pods of Jobs had run when they were evicted or killed.
	LostJobSeconds float64 `json:"lostJobSeconds"`
}

// GroupTotals sum up one group. Only machines that the cloud made count.
type GroupTotals struct {
	Name        string  `json:"name"`
	Added       int     `json:"bought"`
	Removed     int     `json:"removed"`
	Peak        int     `json:"peak"`
	Size        int     `json:"size"` // at the end
	BilledHours float64 `json:"billedHours"`
	Cost        float64 `json:"cost"`
}

// Note is the scenario's remark on an event.
type Note struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// Sample is the cluster at one moment.
type Sample = report.Sample

// Verdict is the word on one node or pending pod.
type Verdict struct {
	cluster.Finding

	Name string `json:"name"`
	// Strategy is set for a violation that is left alone.
	Strategy cluster.Reason `json:"strategy,omitempty"`
}

// SampleCount is how many are taken of a run: one a minute of a day.
const SampleCount = 1440

func (s *Simulation) sample() {
	sample := report.Measure(s.api.truth.Snapshot(), s.now())
	sample.HourlyCost = rounded(s.hourlyCost())
	s.result.Samples = append(s.result.Samples, sample)
	if taken := len(s.result.Samples); taken < SampleCount {
		s.after(s.scenario.Duration/SampleCount, s.sample)
	}
}

// sampleWaiting keeps a wait that is shorter than the time between samples from going unseen.
func (s *Simulation) sampleWaiting() {
	if n := len(s.result.Samples); n > 0 {
		s.result.Samples[n-1].Pending = max(s.result.Samples[n-1].Pending, s.waiting())
	}
}

// waiting counts the pods that are unschedulable and not yet bound.
func (s *Simulation) waiting() (n int) {
	for _, p := range s.api.truth.Pending() {
		if p.Unschedulable && !p.Daemon && !s.pods[p.Key].owner.spec.Placeholder {
			n++
		}
	}
	return n
}

func (s *Simulation) record(r report.Record) {
	s.result.Decisions = append(s.result.Decisions, r)
	subject := r.Group
	if r.Node != "" {
		subject += " " + r.Node
	}
	s.tracef("record %s %s %s %s: %s", r.Action, r.Outcome, subject, r.Reason, r.Message)
}

func (t *GroupTotals) charge(m *machine, now time.Duration) {
	hours := m.billed(now).Hours()
	t.BilledHours += hours
	t.Cost += hours * m.price
}

// loseWork is for a pod that is ended before its time.
func (s *Simulation) loseWork(p *pod) {
	w := p.owner.spec // a snapshot does not say how long a job takes, so its pods are not of the kind Job
	if p.ready && (w.Kind == scenario.Job || w.Replayed != nil && w.Replayed.Class.Finite) {
		t := &s.result.Totals
		t.LostJobSeconds = rounded(t.LostJobSeconds + s.now().Sub(p.object.Status.StartTime.Time).Seconds())
	}
}

// rounded drops the digits that only the order of additions decides.
func rounded(x float64) float64 { return math.Round(x*1e4) / 1e4 }

// summarize returns the Result so far, as if the run ended now.
func (s *Simulation) summarize() *Result {
	r := s.result
	r.Scenario = s.scenario.Name
	r.Description = s.scenario.Description
	r.Seed = s.seed
	r.Start = Epoch.Add(s.offset)
	r.End = s.now()
	r.Decisions = append([]report.Record{}, r.Decisions...)
	r.Notes = append([]Note{}, r.Notes...)
	for _, g := range s.groups {
		t := g.totals
		for _, m := range g.machines {
			t.charge(m, s.elapsed)
		}
		t.Size, t.BilledHours, t.Cost = g.made(), rounded(t.BilledHours), rounded(t.Cost)
		r.Groups = append(r.Groups, t)
		r.Totals.Cost = rounded(r.Totals.Cost + t.Cost)
		r.Totals.CostEstimated = r.Totals.CostEstimated || g.spec.Price == 0 && t.Peak > 0
	}
	r.Totals.PeakHourlyCost = rounded(r.Totals.PeakHourlyCost)
	s.sumWaits(&r.Totals)
	r.Pending = []Verdict{}
	r.Nodes = []Verdict{}
	r.Violations = []Verdict{}
	r.View = s.view
	if s.view != nil {
		for _, v := range s.view.Plan.Pods {
			r.Pending = append(r.Pending, Verdict{Finding: v.Finding, Name: v.Pod.Key})
		}
		for _, v := range s.view.Plan.Nodes {
			r.Nodes = append(r.Nodes, Verdict{Finding: v.Finding, Name: v.Node.Name})
		}
		for _, v := range s.view.Plan.Descheduling.Violations {
			left := Verdict{Finding: v.Finding, Name: v.Node, Strategy: v.Strategy}
			if v.Pod != nil {
				left.Name = v.Pod.Key
			}
			r.Violations = append(r.Violations, left)
		}
	}
	return &r
}

func (s *Simulation) sumWaits(t *Totals) {
	waits := slices.Clone(s.waits)
	for _, p := range s.api.truth.Pending() {
		if p.Unschedulable && !p.Daemon && !s.pods[p.Key].owner.spec.Placeholder {
			waits = append(waits, s.now().Sub(p.Created))
		}
	}
	t.Pending, t.Waited = s.waiting(), len(waits)
	if len(waits) == 0 {
		return
	}
	slices.Sort(waits)
	for _, w := range waits {
		t.WaitSeconds += w.Seconds()
	}
	t.WaitSeconds = rounded(t.WaitSeconds)
	t.MedianWaitSeconds, t.LongestWaitSeconds = rounded(waits[len(waits)/2].Seconds()), rounded(
		waits[len(waits)-1].Seconds())
}
