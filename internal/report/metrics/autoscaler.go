// Package metrics has the Prometheus collectors [Autoscaler] and [Descheduler]. Each yields the series of the program
// that it replaces, under the same names, and some of Bellows' own.
package metrics

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Step is a part of the loop that is timed, under cluster-autoscaler's name for it.
type Step string

// The steps.
const (
	StepMain      Step = "main"
	StepScaleUp   Step = "scaleUp"
	StepScaleDown Step = "scaleDown"
)

const (
	upstream = "cluster_autoscaler_"
	own      = "bellows_"
	// maxCodes bounds the label values that a cloud can make up.
	maxCodes = 50
)

// Autoscaler is a prometheus.Collector. Any goroutine may call its methods. It yields nothing before the first
// View, so that only the leader's series reach a dashboard.
type Autoscaler struct {
	perGroup bool

	mu               sync.Mutex
	view             *report.View
	alive, succeeded time.Time
	codes            map[string]bool
	// machines holds the GPU labels of each group's nodes, from the last View.
	machines map[string]gpu

	vectors []prometheus.Collector

	scaledUp, scaledDown, failedUp, failedNodes, evicted *prometheus.CounterVec
	gpusUp, gpusDown, gpusFailed                         *prometheus.CounterVec
	errors, skipped, unregistered, actions, repeats      *prometheus.CounterVec
	durations, decisions                                 *prometheus.HistogramVec
	quantiles                                            *prometheus.SummaryVec
}

// gpu is the values of the labels gpu_resource_name and gpu_name.
type gpu struct{ resource, name string }

// NewAutoscaler returns Metrics with every counter at zero. Only with perGroup do series carry a node_group label.
func NewAutoscaler(perGroup bool) *Autoscaler {
	m := &Autoscaler{perGroup: perGroup, codes: map[string]bool{}}
	const resource, name, drivers = "gpu_resource_name", "gpu_name", "dra_drivers"
	m.scaledUp = m.counter(upstream+"scaled_up_nodes_total", "Nodes asked for.", resource, name, drivers)
	m.scaledDown = m.counter(upstream+"scaled_down_nodes_total", "Nodes removed, by cause.",
		"reason", resource, name, drivers)
	m.failedUp = m.counter(upstream+"failed_scale_ups_total",
		"Scale-ups that failed: cloudProviderError, apiCallError, timeout or the cloud's own code.", "reason",
		resource, name, drivers)
	m.failedNodes = m.counter(upstream+"failed_node_creations_total",
		"Machines that were asked for and never became nodes.", "reason")
	m.gpusUp = m.counter(upstream+"scaled_up_gpu_nodes_total", "GPU nodes asked for.", resource, name)
	m.gpusDown = m.counter(upstream+"scaled_down_gpu_nodes_total", "GPU nodes removed.", "reason", resource, name)
	m.gpusFailed = m.counter(upstream+"failed_gpu_scale_ups_total", "Scale-ups of GPU nodes that failed.", "reason",
		resource, name)
	m.evicted = m.counter(upstream+"evicted_pods_total", "Evictions that succeeded or failed.", "eviction_result")
	m.errors = m.counter(upstream+"errors_total", "Calls that ended in an error.", "type")
	m.skipped = m.counter(upstream+"skipped_scale_events_count",
		"Turns of the loop in which a limit on cores or memory left a pod stuck.", "direction", "reason")
	m.unregistered = m.counter(upstream+"old_unregistered_nodes_removed_count",
		"Machines removed because they never registered.")
	m.actions = m.counter(own+"actions_total", "Actions by outcome; one for each line of the log.", "action", "outcome")
	m.repeats = m.counter(own+"repeated_waste_total", "Back-offs of an action that keeps failing to pay.", "reason")
	m.durations = m.histogram(upstream+"function_duration_seconds", "Time taken by main, scaleUp and scaleDown.",
		"function", prometheus.ExponentialBuckets(0.01, 1.5, 30))
	m.decisions = m.histogram(own+"decision_duration_seconds",
		"Time to decide, for each half of a plan: grow and shrink.", "half", prometheus.ExponentialBuckets(0.0005, 2, 17))
	opts := prometheus.SummaryOpts{
		Name:       upstream + "function_duration_quantile_seconds",
		Help:       "The same times over the last hour.",
		MaxAge:     time.Hour,
		Objectives: map[float64]float64{0.5: 0.05, 0.9: 0.01, 0.99: 0.001},
	}
	m.quantiles = prometheus.NewSummaryVec(opts, []string{"function"})
	m.vectors = append(m.vectors, m.quantiles)

	// A counter that first appears at 1 shows no increase, so the known series start at 0.
	m.scaledUp.WithLabelValues("", "", "")
	m.unregistered.WithLabelValues()
	for _, reason := range []string{"underutilized", "empty", "unready"} {
		m.scaledDown.WithLabelValues(reason, "", "", "")
	}
	for _, reason := range []string{"cloudProviderError", "apiCallError", "timeout"} {
		m.failedUp.WithLabelValues(reason, "", "", "")
	}
	for _, kind := range []string{
		"cloudProviderError", "apiCallError", "internalError", "transientError", "configurationError",
		"nodeGroupDoesNotExistError", "unexpectedScaleDownStateError",
	} {
		m.errors.WithLabelValues(kind)
	}
	for _, result := range []string{"succeeded", "failed"} {
		m.evicted.WithLabelValues(result)
	}
	for _, reason := range report.Repeats {
		m.repeats.WithLabelValues(string(reason))
	}
	for _, limit := range limitLabels {
		m.skipped.WithLabelValues("up", limit)
		m.skipped.WithLabelValues("down", limit)
	}
	return m
}

func (m *Autoscaler) counter(name, help string, labels ...string) *prometheus.CounterVec {
	c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	m.vectors = append(m.vectors, c)
	return c
}

func (m *Autoscaler) histogram(name, help, label string, buckets []float64) *prometheus.HistogramVec {
	h := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{label})
	m.vectors = append(m.vectors, h)
	return h
}

// View sets what the gauges show. They are read from it only when scraped.
func (m *Autoscaler) View(v *report.View) {
	machines := make(map[string]gpu, len(v.Plan.Groups))
	for _, g := range v.Plan.Groups {
		if t := g.Template; t != nil {
			for _, s := range t.Allocatable.Scalars {
				if (cluster.Resources{Scalars: []cluster.Scalar{s}}).GPUs() > 0 {
					machines[g.Group.ID] = gpu{string(s.Name), t.GPUType}
				}
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.view, m.machines = v, machines
	if v.Snapshot.FleetFault == nil {
		m.succeeded = v.Time
	}
}

// Alive notes a turn of the loop. An idle cluster needs no new View, and its last one still holds.
func (m *Autoscaler) Alive(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.alive = now
	if m.view == nil {
		return
	}
	if m.view.Snapshot.FleetFault == nil {
		m.succeeded = now
	}
	for limit := range limitsReached(m.view.Plan) {
		m.skipped.WithLabelValues("up", limit).Inc()
	}
}

// Took notes how long a step ran.
func (m *Autoscaler) Took(step Step, d time.Duration) {
	m.durations.WithLabelValues(string(step)).Observe(d.Seconds())
	m.quantiles.WithLabelValues(string(step)).Observe(d.Seconds())
	if step != StepMain {
		m.decisions.WithLabelValues(text.Either(step == StepScaleUp, "grow", "shrink")).Observe(d.Seconds())
	}
}

// Record counts an action.
func (m *Autoscaler) Record(r report.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.actions.WithLabelValues(string(r.Action), string(r.Outcome)).Inc()
	if r.Failure != nil {
		m.errors.WithLabelValues(errorType(r)).Inc()
	}
	g := m.machines[r.Group]
	count := func(all, gpus *prometheus.CounterVec, n int, reason ...string) {
		labels := list.Map(slices.Concat(reason, []string{g.resource, g.name}), text.Escape)
		if g.resource != "" {
			gpus.WithLabelValues(labels...).Add(float64(n))
		}
		all.WithLabelValues(append(labels, "")...).Add(float64(n))
	}
	switch done, failed := r.Outcome == report.Done, r.Outcome == report.Failed; {
	case r.Action == report.BackOff:
		m.repeats.WithLabelValues(string(r.Reason)).Inc()
	case r.AddsNodes():
		count(m.scaledUp, m.gpusUp, r.MachineCount())
	case r.Action == report.ScaleUp && failed, r.Action == report.RollBack && done:
		reason := m.failureLabel(r)
		count(m.failedUp, m.gpusFailed, 1, reason)
		m.failedNodes.WithLabelValues(text.Escape(reason)).Add(float64(r.MachineCount()))
		if reason == "timeout" {
			m.unregistered.WithLabelValues().Add(float64(len(r.Instances)))
		}
	case r.Action == report.Remove && done:
		count(m.scaledDown, m.gpusDown, 1, removalLabel(r.Reason))
	case r.Action == report.Evict && r.Strategy == "" && (done || failed):
		m.evicted.WithLabelValues(text.Either(done, "succeeded", "failed")).Add(float64(len(r.Pods)))
	}
}

func (m *Autoscaler) failureLabel(r report.Record) string {
	if r.Action == report.RollBack && r.Reason != plan.ReasonMachineFailed {
		return "timeout"
	}
	if r.Failure == nil {
		return "cloudProviderError"
	}
	return m.code(*r.Failure)
}

// code is the cloud's own code for a failure, as long as it has not used too many.
func (m *Autoscaler) code(f cluster.Failure) string {
	code := text.Cut(strings.ToValidUTF8(f.Code, ""), 64)
	if code == "" || !m.codes[code] && len(m.codes) >= maxCodes {
		return "cloudProviderError"
	}
	m.codes[code] = true
	return code
}

func errorType(r report.Record) string {
	switch {
	case r.Failure.Kind == cluster.Retry:
		return "transientError"
	case r.Failure.Kind == cluster.Configuration:
		return "configurationError"
	case r.Action == report.Evict || r.Action == report.CancelScaleDown:
		return "apiCallError"
	}
	return "cloudProviderError"
}

// Describe implements prometheus.Collector.
func (m *Autoscaler) Describe(ch chan<- *prometheus.Desc) {
	for _, v := range m.vectors {
		v.Describe(ch)
	}
	for _, g := range gauges(&scrape{}) {
		ch <- g.desc()
	}
}

// Collect implements prometheus.Collector.
func (m *Autoscaler) Collect(ch chan<- prometheus.Metric) {
	m.mu.Lock()
	s := &scrape{View: m.view, alive: m.alive, succeeded: m.succeeded}
	m.mu.Unlock()
	if s.View == nil {
		return
	}
	for _, g := range gauges(s) {
		if m.perGroup || !g.perGroup() {
			g.collect(ch)
		}
	}
	for _, v := range m.vectors {
		v.Collect(ch)
	}
}
