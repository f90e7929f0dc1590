package backtest

import (
	"context"
	"math"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// Trial is one set of flags to play.
type Trial struct {
	// Flags are those that set it apart from the first trial, which has none.
	Flags    string
	Scenario *scenario.Scenario
	Options  *control.Options
}

// Comparison is the first trial's Result, with the totals of all. Its JSON is that of "bellows simulate -o json".
type Comparison struct {
	*sim.Result

	// Columns are what was recorded, if anything was, and then each trial. A lone trial has none.
	Columns []Column `json:"comparison,omitempty"`
	// Recorded are the real fleet's samples, at the times of the Result's. They have no demand.
	Recorded    []sim.Sample `json:"recordedSamples,omitempty"`
	NotModelled []string     `json:"notModelled,omitempty"`
	// Incomparable says that the recorded cost is no measure of the others. The Description says why.
	Incomparable bool `json:"-"`
}

// Column sums up one trial, or what really happened. Its fields mean what those of sim.Totals do.
type Column struct {
	Recorded bool   `json:"recorded"`
	Flags    string `json:"flags"`

	Cost               float64 `json:"cost"`
	NodesAdded         int     `json:"nodesAdded"`
	Waited             int     `json:"waited"`
	WaitSeconds        float64 `json:"waitSeconds"`
	MedianWaitSeconds  float64 `json:"medianWaitSeconds"`
	LongestWaitSeconds float64 `json:"longestWaitSeconds"`
	Pending            int     `json:"pending"`
	Evictions          int     `json:"evictions"`
	// LoneReplicas counts the evictions of a workload's only pod that had a node.
	LoneReplicas   int     `json:"loneReplicas"`
	LostJobSeconds float64 `json:"lostJobSeconds"`
}

// Compare plays each trial, of which there must be one. With a History, their scenarios must be its own. Progress, if
// set, is told very often what share of the work is done.
func Compare(
	ctx context.Context, h *History, trials []Trial, seed uint64, progress func(float64),
) (*Comparison, error) {
	c := &Comparison{}
	if h != nil {
		var recorded Column
		recorded, c.Recorded = h.outcome(trials[0].Scenario)
		c.Columns, c.NotModelled = []Column{recorded}, h.caveats(trials[0].Scenario)
	}
	for i, t := range trials {
		result, column, err := t.play(ctx, h, seed, func(at time.Duration) {
			if progress != nil {
				progress((float64(i) + float64(at)/float64(t.Scenario.Duration)) / float64(len(trials)))
			}
		})
		if err != nil {
			return nil, err
		}
		if c.Columns = append(c.Columns, column); i == 0 {
			c.Result = result
		}
	}
	if h != nil && len(h.opening.Snapshot.Groups) == 0 {
		c.Incomparable, c.Description = true, c.Description+" "+NoGroups
	}
	if len(c.Columns) == 1 {
		c.Columns = nil
	}
	return c, nil
}

func (t Trial) play(
	ctx context.Context, h *History, seed uint64, reached func(time.Duration),
) (*sim.Result, Column, error) {
	lone := &loneCounter{replicas: replicas{}, running: map[podName]string{}}
	var fixed *baseline
	if !t.Scenario.Replayed { // a real cluster is its own baseline
		fixed = newBaseline(t.Scenario)
	}
	s := sim.NewObserved(t.Scenario, t.Options, seed, func(f sim.Fact) {
		if lone.observe(f); fixed != nil {
			fixed.observe(f)
		}
		reached(f.At)
	})
	if h != nil {
		if err := h.drive(ctx, s, reached); err != nil {
			return nil, Column{}, err
		}
	}
	r, err := s.Run(ctx)
	if err != nil {
		return nil, Column{}, err
	}
	if fixed != nil {
		r.Totals.FixedFleetCost = rounded(fixed.hourly() * t.Scenario.Duration.Hours())
	}
	sums := r.Totals
	column := Column{
		Flags: t.Flags, Cost: sums.Cost, Waited: sums.Waited, WaitSeconds: sums.WaitSeconds,
		MedianWaitSeconds: sums.MedianWaitSeconds, LongestWaitSeconds: sums.LongestWaitSeconds, Pending: sums.Pending,
		Evictions: sums.Evictions, LoneReplicas: lone.lone, LostJobSeconds: sums.LostJobSeconds,
	}
	for _, g := range r.Groups {
		column.NodesAdded += g.Added
	}
	return r, column, nil
}

// outcome sums up what really happened, at the scenario's prices.
func (h *History) outcome(sc *scenario.Scenario) (Column, []sim.Sample) {
	ps := &h.pods
	c := Column{
		Recorded: true, Waited: len(ps.waits), Pending: ps.pending, Evictions: ps.evictions, LoneReplicas: ps.lone,
		LostJobSeconds: ps.lostWork.Seconds(),
	}
	for _, wait := range ps.waits {
		c.WaitSeconds += wait.Seconds()
	}
	if n := len(ps.waits); n > 0 {
		c.MedianWaitSeconds, c.LongestWaitSeconds = ps.waits[n/2].Seconds(), ps.waits[n-1].Seconds()
	}
	samples := h.fleet.bill(sc, h.opening.Time.UTC(), &c)
	c.Cost, c.WaitSeconds = rounded(c.Cost), rounded(c.WaitSeconds)
	return c, samples
}

func rounded(x float64) float64 { return math.Round(x*1e4) / 1e4 }
