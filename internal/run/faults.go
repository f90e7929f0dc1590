package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// ReasonProviderDenied means that the provider refused our credentials, or they lack a permission.
const ReasonProviderDenied cluster.Reason = "ProviderDenied"

// gatherTime lets the watches that start together all be refused, so that their faults are told once and in order.
const gatherTime = 250 * time.Millisecond

// signal wakes one goroutine. Raising it never blocks, and raises that pile up count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// call is one kind of request to the provider, for one group or none.
type call struct{ verb, group string }

// faults holds what the cluster or the provider denies to Bellows just now. Each fault is logged when it begins and
// when it ends, and shows in the metrics and the status in between.
type faults struct {
	access *kube.Access
	// changed is raised when the faults may differ, and announced once they are known to.
	changed, announced signal
	// reviewed is raised as soon as changed is seen, for followEviction.
	reviewed                    signal
	missingMetric, deniedMetric *prometheus.GaugeVec

	mu      sync.Mutex
	denied  map[call]cluster.Finding
	current []cluster.Finding
	// policy is why the policy's file is refused, if it is. Its follower does the logging.
	policy *cluster.Finding
}

func newFaults(registry prometheus.Registerer) *faults {
	metrics := promauto.With(registry)
	return &faults{
		changed: newSignal(), announced: newSignal(), reviewed: newSignal(), denied: map[call]cluster.Finding{},
		missingMetric: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "bellows_missing_permissions", Help: "1 for each verb that Bellows needs and its role lacks.",
		}, []string{"verb", "resource", "group"}),
		deniedMetric: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "bellows_provider_denied",
			Help: "1 for each call that the provider refused when it was last made, " +
				"for want of credentials or a permission.",
		}, []string{"call", "node_group"}),
	}
}

// answered takes the outcome of a call to the provider. Only a success clears a refusal.
func (f *faults) answered(c call, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, was := f.denied[c]
	if failure, ok := errors.AsType[*cluster.Failure](err); ok && failure.Kind == cluster.Denied && !was {
		// The first wording stays, since a cloud's message may differ in each reply.
		f.denied[c] = cluster.Finding{Reason: ReasonProviderDenied, Message: failure.Message, Fix: failure.Fix}
		f.changed.raise()
		f.access.Recheck()
	} else if err == nil && was {
		delete(f.denied, c)
		f.changed.raise()
	}
}

// keepGroups forgets the refusals of groups that are gone, which no success could clear.
func (f *faults) keepGroups(groups []*cluster.Group) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for c := range f.denied {
		if c.group != "" && !slices.ContainsFunc(groups, func(g *cluster.Group) bool { return g.ID == c.group }) {
			delete(f.denied, c)
			f.changed.raise()
		}
	}
}

// list returns the faults, with those that hold back the most first. The caller must not change it.
func (f *faults) list() []cluster.Finding {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.policy != nil {
		return append([]cluster.Finding{*f.policy}, f.current...)
	}
	return f.current
}

func (f *faults) setPolicy(fault *cluster.Finding) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.policy = fault
	f.announced.raise()
}

func (f *faults) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			f.announce(klog.FromContext(ctx)) // a single cycle may be over before its last fault is told
			return
		case <-f.changed:
			f.reviewed.raise()
			select {
			case <-ctx.Done():
			case <-time.After(gatherTime):
			}
			f.announce(klog.FromContext(ctx))
		}
	}
}

// eviction says whether the role lets us evict pods, and release them.
func (f *faults) eviction() (checked cluster.EvictionChecked) {
	for _, p := range f.access.Missing() {
		if p.Resource == "pods/eviction" {
			checked.Refusal = p.Missing()
		}
		checked.NoTaints = checked.NoTaints || p.Resource == "nodes" && p.Kind == "" && p.Group == ""
	}
	if p := f.access.Lacking(rbac.ReplaceFirst); p != nil {
		checked.NoRelease = p.Missing()
	}
	return checked
}

// followEviction passes on each later answer, so that no drain starts which could only fail.
func (f *faults) followEviction(ctx context.Context, observe func(cluster.Delta)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.reviewed:
			observe(f.eviction())
		}
	}
}

func (f *faults) announce(log klog.Logger) {
	var denied []cluster.Finding
	missing := f.access.Missing()
	general, somePods := rbac.Findings(missing)
	f.missingMetric.Reset()
	for _, p := range missing {
		for _, verb := range p.Verbs {
			f.missingMetric.WithLabelValues(verb, p.Resource, p.Group).Set(1)
		}
	}
	f.mu.Lock()
	f.deniedMetric.Reset()
	for c, fault := range f.denied {
		f.deniedMetric.WithLabelValues(c.verb, text.Escape(c.group)).Set(1)
		denied = append(denied, fault)
	}
	slices.SortFunc(denied, func(a, b cluster.Finding) int { return cmp.Compare(a.Message, b.Message) })
	now := slices.Compact(slices.Concat(denied, general, somePods))
	before := f.current
	f.current = now
	f.mu.Unlock()
	f.announced.raise()

	for _, fault := range now {
		switch values := []any{"reason", string(fault.Reason), "why", fault.Message, "fix", fault.Fix}; {
		case slices.Contains(before, fault):
		case slices.Contains(somePods, fault):
			log.Info("A permission is missing that only pods with volumes or devices need", values...)
		default:
			log.Error(nil, "A permission is missing", values...)
		}
	}
	for _, fault := range before {
		if !slices.Contains(now, fault) {
			log.Info("A permission is no longer missing", "was", fault.Message)
		}
	}
}
