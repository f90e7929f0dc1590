package metrics

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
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

// Descheduler is a prometheus.Collector of the descheduler's metrics, each also under its deprecated name, and of
// Bellows' own about a policy. Any goroutine may call its methods.
type Descheduler struct {
	view atomic.Pointer[report.View]

	vectors           []prometheus.Collector
	evicted           []*prometheus.CounterVec
	cycles, decisions []*prometheus.HistogramVec
	replacements      *prometheus.CounterVec

	mu           sync.Mutex
	lastEviction map[evictionSeries]time.Time
}

// NewDescheduler returns MoveMetrics for a version of Bellows.
func NewDescheduler(version string) *Descheduler {
	m := &Descheduler{lastEviction: map[evictionSeries]time.Time{}}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		m.vectors = append(m.vectors, c)
		return c
	}
	buckets := []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500}
	histograms := func(name, help string, buckets []float64, labels ...string) (twins []*prometheus.HistogramVec) {
		for _, prefix := range []string{descheduler, descheduler + descheduler} {
			opts := prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}
			h := prometheus.NewHistogramVec(opts, labels)
			m.vectors = append(m.vectors, h)
			twins = append(twins, h)
		}
		return twins
	}
	for _, name := range []string{"pods_evicted_total", "pods_evicted"} {
		c := counter(descheduler+name, "Evictions by result. Those of a dry run count as success.",
			"result", "strategy", "profile", "namespace", "node")
		m.evicted = append(m.evicted, c)
	}
	m.cycles = histograms("loop_duration_seconds", "Time taken by a cycle, the waits for replacements included.", buckets)
	m.decisions = histograms("strategy_duration_seconds",
		"Time taken to plan a cycle. All strategies are planned together, so each shows the whole.", buckets[:13],
		"strategy", "profile")
	m.replacements = counter(own+"move_landings_total", "Replacements of moved pods, by whether the move helped.",
		"strategy", "helped")
	info := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: descheduler + "build_info",
		Help: "Bellows' version.",
		ConstLabels: prometheus.Labels{
			"GoVersion": runtime.Version(), "AppVersion": version, "DeschedulerVersion": version,
			"GitBranch": "", "GitSha1": "",
		},
	})
	info.Set(1)
	m.vectors = append(m.vectors, info)
	return m
}

// View sets what the gauges show, and drops the series of nodes that have gone.
func (m *Descheduler) View(v *report.View) {
	m.view.Store(v)
	m.mu.Lock()
	defer m.mu.Unlock()
	for s, at := range m.lastEviction {
		if v.Time.Sub(at) > lastScrape && v.Snapshot.Node(s.node) == nil {
			delete(m.lastEviction, s)
			for _, c := range m.evicted {
				c.DeleteLabelValues(s.values()...)
			}
		}
	}
}

// Record counts what a policy has caused, and passes over anything else.
func (m *Descheduler) Record(r report.Record) {
	if r.Action == report.ScheduleReplacement {
		m.replacements.WithLabelValues(string(r.Strategy), text.Either(r.Outcome == report.Done, "true", "false")).Inc()
	}
	if result := r.DeschedulerResult(); result != "" {
		for _, p := range r.Pods {
			m.count(evictionSeries{result, string(r.Strategy), r.Profile, p.Namespace, r.Node}, r.Time)
		}
	}
}

// count leaves out the namespace and the node of an eviction that would make one series too many.
func (m *Descheduler) count(s evictionSeries, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.lastEviction[s]; known || len(m.lastEviction) < maxEvictionSeries {
		m.lastEviction[s] = now
	} else {
		s.namespace, s.node = "", ""
	}
	for _, c := range m.evicted {
		c.WithLabelValues(list.Map(s.values(), text.Escape)...).Inc()
	}
}

// Cycle notes how long a cycle of a policy ran.
func (m *Descheduler) Cycle(c report.Cycle, p *policy.Policy) {
	for i := range m.cycles {
		m.cycles[i].WithLabelValues().Observe(c.Took.Seconds())
		for _, profile := range p.Profiles {
			for _, s := range profile.Strategies {
				series := m.decisions[i].WithLabelValues(string(s.Args.Name()), text.Escape(profile.Name))
				series.Observe(c.Planning.Seconds())
			}
		}
	}
}

func moveGauges(v *report.View) []gauge {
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
		{own + "policy_skipped", "", "Profiles and strategies that cannot run.",
			func(add adder) { add(float64(len(v.Plan.Descheduling.Skipped))) }},
	}
}

// Describe implements prometheus.Collector.
func (m *Descheduler) Describe(ch chan<- *prometheus.Desc) {
	for _, v := range m.vectors {
		v.Describe(ch)
	}
	for _, g := range moveGauges(nil) {
		ch <- g.desc()
	}
}

// Collect implements prometheus.Collector.
func (m *Descheduler) Collect(ch chan<- prometheus.Metric) {
	for _, v := range m.vectors {
		v.Collect(ch)
	}
	if v := m.view.Load(); v != nil {
		for _, g := range moveGauges(v) {
			g.collect(ch)
		}
	}
}
