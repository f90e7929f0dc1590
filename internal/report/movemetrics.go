package report

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	descheduler = "descheduler_"
	// maxEvictionSeries bounds the series that ever-new namespaces and nodes can make.
	maxEvictionSeries = 5000
	// lastScrape is how long after its last eviction the series of a node that has gone is still shown.
	lastScrape = 10 * time.Minute
)

// evictionSeries is the label values of the counters of evictions.
type evictionSeries struct{ result, strategy, profile, namespace, node string }

func (s evictionSeries) values() []string {
	return []string{s.result, s.strategy, s.profile, s.namespace, s.node}
}

// MoveMetrics is a prometheus.Collector of the descheduler's metrics, each also under its deprecated name, and of
// Bellows' own about a policy. Any goroutine may call its methods.
type MoveMetrics struct {
	view atomic.Pointer[View]

	vectors           []prometheus.Collector
	evicted           []*prometheus.CounterVec
	cycles, decisions []*prometheus.HistogramVec
	landings          *prometheus.CounterVec

	mu   sync.Mutex
	rose map[evictionSeries]time.Time
}

// NewMoveMetrics returns MoveMetrics for a version of Bellows.
func NewMoveMetrics(version string) *MoveMetrics {
	m := &MoveMetrics{rose: map[evictionSeries]time.Time{}}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		m.vectors = append(m.vectors, c)
		return c
	}
	buckets := []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500}
	histograms := func(name, help string, buckets []float64, labels ...string) (twins []*prometheus.HistogramVec) {
		for _, prefix := range []string{descheduler, descheduler + descheduler} {
			h := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
			m.vectors, twins = append(m.vectors, h), append(twins, h)
		}
		return twins
	}
	for _, name := range []string{"pods_evicted_total", "pods_evicted"} {
		m.evicted = append(m.evicted, counter(descheduler+name, "Evictions by result. Those of a dry run count as success.", "result", "strategy", "profile", "namespace", "node"))
	}
	m.cycles = histograms("loop_duration_seconds", "Time taken by a cycle, the waits for replacements included.", buckets)
	m.decisions = histograms("strategy_duration_seconds", "Time taken to plan a cycle. All strategies are planned together, so each shows the whole.", buckets[:13], "strategy", "profile")
	m.landings = counter(own+"move_landings_total", "Replacements of moved pods, by whether the move helped.", "strategy", "helped")
	info := prometheus.NewGauge(prometheus.GaugeOpts{Name: descheduler + "build_info", Help: "Bellows' version.", ConstLabels: prometheus.Labels{
		"GoVersion": runtime.Version(), "AppVersion": version, "DeschedulerVersion": version, "GitBranch": "", "GitSha1": "",
	}})
	info.Set(1)
	m.vectors = append(m.vectors, info)
	return m
}

// View sets what the gauges show, and drops the series of nodes that have gone.
func (m *MoveMetrics) View(v *View) {
	m.view.Store(v)
	m.mu.Lock()
	defer m.mu.Unlock()
	for s, at := range m.rose {
		if v.Time.Sub(at) > lastScrape && v.Snapshot.Node(s.node) == nil {
			delete(m.rose, s)
			for _, c := range m.evicted {
				c.DeleteLabelValues(s.values()...)
			}
		}
	}
}

// Record counts what a policy has caused, and passes over anything else.
func (m *MoveMetrics) Record(r Record) {
	if r.Action == ScheduleReplacement {
		m.landings.WithLabelValues(string(r.Strategy), choose(r.Outcome == Done, "true", "false")).Inc()
	}
	if result := r.result(); result != "" {
		for _, p := range r.Pods {
			m.count(evictionSeries{result, string(r.Strategy), r.Profile, p.Namespace, r.Node}, r.Time)
		}
	}
}

// count leaves out the namespace and the node of an eviction that would make one series too many.
func (m *MoveMetrics) count(s evictionSeries, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.rose[s]; known || len(m.rose) < maxEvictionSeries {
		m.rose[s] = now
	} else {
		s.namespace, s.node = "", ""
	}
	for _, c := range m.evicted {
		c.WithLabelValues(mapped(s.values(), text.Escape)...).Inc()
	}
}

// Cycle notes how long a cycle of a policy ran.
func (m *MoveMetrics) Cycle(c Cycle, p *policy.Policy) {
	for i := range m.cycles {
		m.cycles[i].WithLabelValues().Observe(c.Took.Seconds())
		for _, profile := range p.Profiles {
			for _, s := range profile.Strategies {
				m.decisions[i].WithLabelValues(string(s.Args.Name()), text.Escape(profile.Name)).Observe(c.Planning.Seconds())
			}
		}
	}
}

func moveGauges(v *View) []gauge {
	return []gauge{
		{own + "planned_moves", "strategy", "Moves in the latest plan.", func(add adder) {
			for _, move := range v.Plan.Descheduling.Moves {
				add(1, string(move.Reason))
			}
		}},
		{own + "violations", "strategy reason", "Violations that are left alone, and why.", func(add adder) {
			for i := range v.Plan.Descheduling.Violations {
				add(1, string(v.Plan.Descheduling.Violations[i].Strategy), string(v.Plan.Descheduling.Violations[i].Reason))
			}
		}},
		{own + "policy_skipped", "", "Profiles and strategies that cannot run.", func(add adder) { add(float64(len(v.Plan.Descheduling.Skipped))) }},
	}
}

// Describe implements prometheus.Collector.
func (m *MoveMetrics) Describe(ch chan<- *prometheus.Desc) {
	for _, v := range m.vectors {
		v.Describe(ch)
	}
	for _, g := range moveGauges(nil) {
		ch <- g.desc()
	}
}

// Collect implements prometheus.Collector.
func (m *MoveMetrics) Collect(ch chan<- prometheus.Metric) {
	for _, v := range m.vectors {
		v.Collect(ch)
	}
	if v := m.view.Load(); v != nil {
		for _, g := range moveGauges(v) {
			g.collect(ch)
		}
	}
}
