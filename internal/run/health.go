package run

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// health answers the two probes.
type health struct {
	limits  flags.Server
	missing func() []rbac.Permission
	leader  prometheus.Gauge

	mu      sync.Mutex
	led     time.Time // zero in a standby
	active  time.Time // the last Step
	working time.Time // the last Step without a fault; zero before the first
	fault   error     // why the controller cannot decide just now
}

func newHealth(limits flags.Server, registry prometheus.Registerer, missing func() []rbac.Permission) *health {
	return &health{limits: limits, missing: missing, leader: promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "bellows_leader", Help: "Whether this replica decides (1) or stands by (0).",
	})}
}

func (h *health) lead(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.led = now
	h.fault = errors.New("the cluster has not been read yet")
	h.leader.Set(1)
}

// stepped takes a Step, and its View if it made one.
func (h *health) stepped(now time.Time, view *report.View) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if view != nil {
		switch s := view.Snapshot; {
		case s.Access[cluster.Nodes].Blind() || s.Access[cluster.Pods].Blind():
			h.fault = errors.New("nodes or pods cannot be read")
		case s.FleetFault != nil:
			h.fault = errors.New("the provider fails; the status and the log say how")
		default:
			h.fault = nil
		}
	}
	h.active = now
	if h.fault == nil {
		h.working = now
	}
}

// alive applies cluster-autoscaler's liveness limits.
func (h *health) alive(now time.Time) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.led.IsZero():
	case h.working.IsZero():
		if now.Sub(h.led) > h.limits.MaxStartup {
			return fmt.Errorf("no decision within --max-startup-time (%s): %w", h.limits.MaxStartup, h.fault)
		}
	case now.Sub(h.active) > h.limits.MaxInactivity+longestSleep:
		return fmt.Errorf("the loop has not run for --max-inactivity (%s)", h.limits.MaxInactivity)
	case h.fault != nil && now.Sub(h.working) > h.limits.MaxFailing:
		return fmt.Errorf("no decision for --max-failing-time (%s): %w", h.limits.MaxFailing, h.fault)
	}
	return nil
}

// ready holds for a leader that can decide, and for a standby that could take over. Were a standby not ready, a
// rolling update would wait for ever on the old pod's Lease.
func (h *health) ready(time.Time) error {
	for _, p := range h.missing() {
		if p.Feature == rbac.LeaderElection && p.Name != "" || p.Kind == cluster.Nodes || p.Kind == cluster.Pods {
			return errors.New(p.Missing().Message)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.fault
}
