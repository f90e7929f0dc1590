package run

import (
	"bytes"
	"context"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// ReasonPolicyRefused means that the policy's file has changed and is wrong, so that an earlier policy is in force.
const ReasonPolicyRefused cluster.Reason = "PolicyRefused"

const policyPoll = time.Second

// policyNeeds says what a policy asks of the role.
func policyNeeds(p *policy.Policy, alone bool) *rbac.Policy {
	if p == nil {
		return nil
	}
	metricsServer, queries := p.Measures()
	needs := &rbac.Policy{
		Alone: alone, MetricsServer: metricsServer, Migrations: p.MigrationWindow() > 0, SoftTaints: p.TaintsByLoad(),
	}
	needs.PriorityClasses = slices.ContainsFunc(p.Profiles, func(p policy.Profile) bool {
		return p.Evictor.PriorityClass != ""
	})
	if len(queries) > 0 && p.Prometheus != nil {
		needs.SecretNamespace = p.Prometheus.SecretNamespace
		needs.SecretName = p.Prometheus.SecretName
	}
	return needs
}

// policyFile follows the policy's file. It reads it by its path each time, and so sees the swap of links by which
// a ConfigMap's volume changes. Standbys follow it too, so that they take over with the same last good policy.
type policyFile struct {
	file    flags.Policy
	current atomic.Pointer[policy.Policy]
	// changed and remeasure are raised by each new policy, for the loop and for the meter.
	changed, remeasure signal
	// loaded is told of each change: of the policy in force and, if the file holds no good one, of the fault.
	loaded func(*policy.Policy, *cluster.Finding)
	valid  prometheus.Gauge

	// seen is the last reading, and taken the last that was acted on.
	seen, taken reading
}

type reading struct {
	content []byte
	err     error
}

func (r reading) equal(o reading) bool {
	return bytes.Equal(r.content, o.content) && (r.err == nil) == (o.err == nil)
}

func newPolicyFile(
	s *flags.Settings, registry prometheus.Registerer, loaded func(*policy.Policy, *cluster.Finding),
) *policyFile {
	first := reading{content: s.Policy.Content}
	f := &policyFile{file: s.Policy, changed: newSignal(), remeasure: newSignal(), loaded: loaded, seen: first,
		taken: first}
	f.valid = promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "bellows_policy_valid", Help: "0 while the policy's file is wrong, and an earlier policy is in force.",
	})
	f.valid.Set(1)
	f.current.Store(s.Control.Policy)
	return f
}

func (f *policyFile) run(ctx context.Context) {
	// A pipe can be read only once.
	if info, err := os.Stat(f.file.File); err == nil && !info.Mode().IsRegular() {
		return
	}
	for tick := time.Tick(policyPoll); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			f.poll(klog.FromContext(ctx))
		}
	}
}

// poll takes a change once it has read the same twice: half of a file may be a valid policy that lacks its protections.
func (f *policyFile) poll(log klog.Logger) {
	var now reading
	now.content, now.err = f.file.Read()
	settled := now.equal(f.seen)
	f.seen = now
	if !settled || now.equal(f.taken) {
		return
	}
	f.taken = now
	p, warnings, err := f.file.Parse(now.content)
	if now.err != nil {
		err = now.err
	}
	if err != nil {
		log.Error(err, "The changed policy is refused, so the last good one stays in force")
		f.valid.Set(0)
		f.loaded(f.current.Load(), &cluster.Finding{Reason: ReasonPolicyRefused, Message: err.Error(),
			Fix: "correct the file; until then the last good policy is in force"})
		return
	}
	f.current.Store(p)
	f.valid.Set(1)
	f.announce(log, warnings)
	f.loaded(p, nil)
	f.changed.raise()
	f.remeasure.raise()
}

func (f *policyFile) announce(log klog.Logger, warnings []string) {
	inForce := []string{}
	for _, profile := range f.current.Load().Profiles {
		for _, s := range profile.Strategies {
			inForce = append(inForce, profile.Name+"/"+string(s.Args.Name()))
		}
	}
	log.Info("Loaded the policy", "file", f.file.File, "strategies", inForce)
	for _, warning := range warnings {
		log.Info("Warning: part of the policy has no effect", "why", warning)
	}
}

// feed hands each later policy to the loop.
func (f *policyFile) feed(ctx context.Context, l *loop, last *policy.Policy) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.changed:
		}
		if p := f.current.Load(); p != last {
			last = p
			l.send(ctx, control.PolicyChanged{Policy: p})
		}
	}
}

// measure hands the loop the usage that the policy needs, about once a cycle and at least once a minute. A slow
// source is asked less often.
func (f *policyFile) measure(ctx context.Context, l *loop, meter *kube.Meter, cycle time.Duration) {
	log := klog.FromContext(ctx)
	var failing map[policy.Source]string
	for {
		var due <-chan time.Time
		p := f.current.Load()
		if p.NeedsUsage() {
			began := time.Now()
			usage := meter.Measure(ctx, p, began)
			if ctx.Err() != nil {
				return
			}
			for _, source := range slices.Sorted(maps.Keys(usage.Faults)) {
				if failing[source] == "" {
					log.Error(nil, "Cannot measure usage, so what needs it is skipped", "source", string(source), "why",
						usage.Faults[source])
				}
			}
			failing = usage.Faults
			l.send(ctx, control.Measured{Usage: usage})
			due = time.After(min(max(cycle, time.Second, 10*time.Since(began)), time.Minute))
		}
		select {
		case <-ctx.Done():
			return
		case <-f.remeasure:
		case <-due:
		}
	}
}
