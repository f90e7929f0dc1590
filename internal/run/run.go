// Package run drives the controller on a live cluster. It supplies all that control leaves out: the clock,
// goroutines, the Lease, and the publishing of what was decided.
package run

import (
	"cmp"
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
	"github.com/bellows-autoscaler/bellows/internal/control/nominate"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/internal/report/metrics"
)

// Config is what Run needs.
type Config struct {
	Settings *flags.Settings
	Cluster  *rest.Config
	Version  string // Bellows' own
	// OpenProvider is called once, by standbys too, so that a wrong setting fails a rollout and not a failover.
	// Descheduling alone has none.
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
	metrics  *metrics.Autoscaler
	registry *prometheus.Registry
	// policy and moves are nil without descheduling.
	policy *policyFile
	moves  *metrics.Descheduler

	snapshotz snapshotz
	past      past
}

// alone is bellows deschedule, and once is that with no interval.
func (r *replica) alone() bool { return r.Settings.Control.Plan.MovesOnly }
func (r *replica) once() bool  { return r.alone() && r.Settings.Control.CycleInterval == 0 }

// Run serves until the context ends or a single cycle is over, which is no error, or the Lease is lost. Whatever
// keeps it from starting is returned before anything is logged.
func Run(ctx context.Context, c Config) error {
	var background sync.WaitGroup
	defer background.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()

	r := &replica{Config: c, registry: newRegistry(), metrics: metrics.NewAutoscaler(c.Settings.Reporting.PerGroupMetrics)}
	if !r.alone() {
		r.registry.MustRegister(r.metrics)
	}
	listener, err := r.start(running)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // it was told to stop
	} else if err != nil {
		return err
	}
	s, log := c.Settings, klog.FromContext(ctx)
	address := "none"
	if listener != nil {
		address = listener.Addr().String()
		background.Go(func() { serve(running, listener, r.routes()) })
	}
	log.Info("Starting Bellows", "version", c.Version, "server", c.Cluster.Host, "provider", s.Provider.Name,
		"namespace", s.Control.Namespace, "address", address, "dryRun", s.Control.DryRun)
	background.Go(func() { r.serveWeb(running) })
	if s.Notice != "" {
		log.Info("Some settings have no effect", "notice", s.Notice)
	}
	if r.policy != nil {
		r.policy.announce(log, s.Policy.Warnings)
		background.Go(func() { r.policy.run(running) })
	}
	background.Go(func() { r.faults.run(running) })
	if r.fence.Reviews {
		r.access.Review(running)
		background.Go(func() { r.access.Run(running) })
	}

	if name := setup(s).Lease; name != "" {
		lease := kube.Lease{
			Namespace: s.Lease.Namespace, Name: name,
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
	r.server, err = kube.ServerVersion(ctx, r.Cluster)
	if err != nil {
		return nil, err
	}
	r.fence.Reviews = !s.Control.DryRun
	if !r.alone() {
		r.provider, err = r.OpenProvider(ctx, &r.fence)
		if err != nil {
			return nil, err
		}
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
	if metrics, ok := r.provider.(prometheus.Collector); ok {
		r.registry.MustRegister(metrics)
	}
	r.faults.access = r.access
	r.health = newHealth(s.Server, r.registry, r.access.Missing)
	if s.Control.Policy != nil {
		r.moves = metrics.NewDescheduler(r.Version)
		r.registry.MustRegister(r.moves)
		r.policy = newPolicyFile(s, r.registry, func(p *policy.Policy, fault *cluster.Finding) {
			changed := setup(s)
			changed.Policy = policyNeeds(p, r.alone())
			r.access.SetNeeds(rbac.Needs(changed))
			r.faults.setPolicy(fault)
		})
	}
	return r.listen(ctx)
}

// Needs lists the permissions that the settings ask of the workload cluster.
func Needs(s *flags.Settings) []rbac.Permission { return rbac.Needs(setup(s)) }

// setup says what the settings ask of the workload cluster. A provider answers for itself.
func setup(s *flags.Settings) rbac.Setup {
	setup := rbac.Setup{
		Provider:         provider.Lookup(s.Provider.Name).Permissions,
		Namespace:        s.Control.Namespace,
		PriorityExpander: slices.Contains(s.Control.Plan.ScaleUp.Expanders, plan.Priority),
		Acts:             !s.Control.DryRun,
		Policy:           policyNeeds(s.Control.Policy, s.Control.Plan.MovesOnly),
		LeaseNamespace:   s.Lease.Namespace,
		Capacity:         s.Control.Plan.Capacity.Kinds,
		DeletionCost:     s.Control.DeletionCost,
		ReplacePodsFirst: new(s.Control.Plan.ReplacePodsFirst),
	}
	if setup.Acts && s.Lease.Enabled {
		setup.Lease = s.Lease.Name
	}
	if setup.Acts && s.Reporting.WriteStatus && !s.Control.Plan.MovesOnly {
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
	steering, err := kubernetes.NewForConfig(guarded)
	if err != nil {
		return fmt.Errorf("setting up the API client: %w", err)
	}
	r.health.lead(time.Now())
	meter, err := kube.NewMeter(r.Cluster)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	pub, saved := r.newPublisher(ctx, reports)
	if r.once() {
		pub.finish = end
	}
	options := r.Settings.Control
	if r.policy != nil {
		options.Policy = r.policy.current.Load()
	}
	turns := rate.Sometimes{Interval: r.Settings.Control.ScanInterval}
	controller := control.New(&options, saved)
	l := &loop{
		controller: controller,
		api:        kube.API{Client: actions.CoreV1(), Apps: actions.AppsV1(), Steering: steering.CoreV1(), Access: r.access},
		events:     make(chan control.Event, eventBuffer),
		stepped: func(now time.Time, out control.Output) {
			r.health.stepped(now, out.View)
			r.timeStep(now, out)
			if out.View != nil {
				r.snapshotz.latest.Store(out.View)
			}
			// Counters that cluster-autoscaler raises once a loop must not count each watch event.
			turns.Do(func() { r.metrics.Alive(now) })
			pub.take(out)
		},
	}
	if !r.alone() {
		l.provider = guard(r.provider, &r.fence, r.faults)
	}
	group, ctx := errgroup.WithContext(ctx)
	if r.policy != nil {
		group.Go(func() error { r.policy.feed(ctx, l, options.Policy); return nil })
		group.Go(func() error {
			r.policy.measure(ctx, l, meter, cmp.Or(options.CycleInterval, options.ScanInterval))
			return nil
		})
	}
	if r.once() {
		group.Go(func() error { return r.giveUp(ctx) })
	}
	group.Go(func() error {
		observe := func(d cluster.Delta) { l.send(ctx, control.Observed{Delta: d}) }
		observe(cluster.VersionSeen{Version: r.server})
		observe(r.faults.eviction())
		group.Go(func() error { r.faults.followEviction(ctx, observe); return nil })
		return kube.Watch(ctx, r.Cluster, r.access, observe)
	})
	group.Go(func() error { pub.run(ctx); return nil })
	l.run(ctx)
	parting, cancel := context.WithTimeout(kube.Parting(ctx), partingTime)
	defer cancel()
	if err := nominate.Clear(parting, l.api, controller.Nominated()); err != nil {
		klog.FromContext(ctx).Error(err, "Some nominations are left for the scheduler to clear")
	}
	return group.Wait()
}

func (r *replica) timeStep(began time.Time, out control.Output) {
	if out.View != nil {
		r.metrics.Took(metrics.StepMain, time.Since(began))
	}
	if out.ScaleUpDecided {
		r.metrics.Took(metrics.StepScaleUp, time.Since(began))
	}
	if out.ScaleDownTook > 0 {
		r.metrics.Took(metrics.StepScaleDown, out.ScaleDownTook)
	}
}

// giveUp ends a single cycle that cannot start, so that its Job fails and does not hang.
func (r *replica) giveUp(ctx context.Context) error {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		for _, p := range r.access.Missing() {
			if fault := p.Missing(); p.Kind == cluster.Nodes || p.Kind == cluster.Pods {
				return fmt.Errorf("%s; fix: %s", fault.Message, fault.Fix)
			}
		}
		if err := r.health.alive(time.Now()); err != nil {
			return err
		}
	}
}
