// Package run drives the controller on a live cluster. It supplies all that control leaves out: the clock,
// goroutines, the Lease, and the publishing of what was decided.
package run

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// Config is what Run needs.
type Config struct {
	Settings *flags.Settings
	Cluster  *rest.Config
	Version  string // Bellows' own
	// OpenProvider is called once, by standbys too, so that a wrong setting fails a rollout and not a failover.
	OpenProvider func(context.Context, *kube.Fence) (provider.Provider, error)
}

// reviewer is a provider that can learn of a missing permission before it needs it.
type reviewer interface {
	Missing(context.Context) []rbac.Permission
}

// replica is one process, leading or not.
type replica struct {
	Config

	server   cluster.Version
	fence    kube.Fence
	provider provider.Provider
	access   *kube.Access
	faults   *faults
	health   *health
	metrics  *report.Metrics
	registry *prometheus.Registry
}

// Run serves until the context ends, which is no error, or the Lease is lost. Whatever keeps it from starting is
// returned before anything is logged.
func Run(ctx context.Context, c Config) error {
	var background sync.WaitGroup
	defer background.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()

	r := &replica{Config: c, registry: newRegistry(), metrics: report.NewMetrics(c.Settings.Reporting.PerGroupMetrics)}
	r.registry.MustRegister(r.metrics)
	listener, err := r.start(running)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // it was told to stop
	} else if err != nil {
		return err
	}
	s, log := c.Settings, klog.FromContext(ctx)
	log.Info("Starting Bellows", "version", c.Version, "server", c.Cluster.Host, "provider", s.Provider.Name,
		"namespace", s.Control.Namespace, "address", listener.Addr().String(), "dryRun", s.Control.DryRun)
	if s.Notice != "" {
		log.Info("Some settings have no effect", "notice", s.Notice)
	}
	background.Go(func() { serve(running, listener, r.routes()) })
	background.Go(func() { r.faults.run(running) })
	if r.fence.Reviews {
		r.access.Review(running)
		background.Go(func() { r.access.Run(running) })
	}

	if name := setup(s).Lease; name != "" {
		lease := kube.Lease{
			Namespace: s.Control.Namespace, Name: name,
			Duration: s.Lease.Duration, RenewDeadline: s.Lease.RenewDeadline, RetryPeriod: s.Lease.RetryPeriod,
		}
		return lease.Lead(running, c.Cluster, r.access, &r.fence, r.lead)
	}
	if !s.Control.DryRun {
		r.fence.Open(time.Time{})
		context.AfterFunc(running, r.fence.Shut)
	}
	return r.lead(running)
}

func (r *replica) start(ctx context.Context) (_ net.Listener, err error) {
	s := r.Settings
	if r.server, err = kube.ServerVersion(ctx, r.Cluster); err != nil {
		return nil, err
	}
	r.fence.Reviews = !s.Control.DryRun
	if r.provider, err = r.OpenProvider(ctx, &r.fence); err != nil {
		return nil, err
	}
	// Reviews come in one short burst that the first list waits for, so a low --kube-client-qps must not spread it.
	reviews := rest.CopyConfig(r.Cluster)
	reviews.QPS = -1
	client, err := kubernetes.NewForConfig(reviews)
	if err != nil {
		return nil, fmt.Errorf("setting up the API client: %w", err)
	}
	r.faults = newFaults(r.registry)
	r.access = kube.NewAccess(client.AuthorizationV1(), s.Control.Namespace, rbac.Needs(setup(s)), r.faults.changed.raise)
	if p, ok := r.provider.(reviewer); ok {
		r.access.Provider = p.Missing
	}
	r.faults.access = r.access
	r.health = newHealth(s.Server, r.registry, r.access.Missing)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Server.Address)
	if err != nil {
		return nil, fmt.Errorf("--address: %w", err)
	}
	return listener, nil
}

// setup says what the settings ask of the workload cluster. A provider answers for itself.
func setup(s *flags.Settings) rbac.Setup {
	setup := rbac.Setup{
		Namespace:        s.Control.Namespace,
		PriorityExpander: slices.Contains(s.Control.Plan.Grow.Expanders, plan.Priority),
		Acts:             !s.Control.DryRun,
	}
	if setup.Acts && s.Lease.Enabled {
		setup.Lease = s.Lease.Name
	}
	if setup.Acts && s.Reporting.WriteStatus {
		setup.StatusConfigMap = s.Reporting.StatusName
	}
	return setup
}

// lead is all that a standby does not do. It returns once nothing of it can write any more.
func (r *replica) lead(ctx context.Context) error {
	guarded := r.fence.Guard(r.Cluster)
	// Each client has a rate limit of its own, so reports never make an action wait.
	actions, err := kubernetes.NewForConfig(guarded)
	if err != nil {
		return fmt.Errorf("setting up the API client: %w", err)
	}
	reports, err := kubernetes.NewForConfig(guarded)
	if err != nil {
		return fmt.Errorf("setting up the API client: %w", err)
	}
	r.health.lead(time.Now())
	pub, hints := r.newPublisher(ctx, reports.CoreV1())
	turns := rate.Sometimes{Interval: r.Settings.Control.ScanInterval}
	l := &loop{
		controller: control.New(&r.Settings.Control, hints),
		api:        kube.API{Client: actions.CoreV1(), Access: r.access},
		provider:   guard(r.provider, &r.fence, r.faults),
		events:     make(chan control.Event, eventBuffer),
		stepped: func(now time.Time, out control.Output) {
			r.health.stepped(now, out.View)
			if out.View != nil {
				r.metrics.Took(report.StepMain, time.Since(now))
			}
			if out.Grew {
				r.metrics.Took(report.StepGrow, time.Since(now))
			}
			if out.ShrinkTook > 0 {
				r.metrics.Took(report.StepShrink, out.ShrinkTook)
			}
			// Counters that cluster-autoscaler raises once a loop must not count each watch event.
			turns.Do(func() { r.metrics.Alive(now) })
			pub.take(out)
		},
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		observe := func(d cluster.Delta) { l.send(ctx, control.Observed{Delta: d}) }
		observe(cluster.VersionSeen{Version: r.server})
		observe(r.faults.eviction())
		group.Go(func() error { r.faults.followEviction(ctx, observe); return nil })
		return kube.Watch(ctx, r.Cluster, r.access, observe)
	})
	group.Go(func() error { pub.run(ctx); return nil })
	l.run(ctx)
	return group.Wait()
}
