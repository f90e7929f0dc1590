// Package operator serves ClusterAutoscaler, MachineAutoscaler and KubeDescheduler.
//
// Each of its three loops has one key. A pass reads all that it needs from the API server, and makes the whole of its
// part right; watches carry only metadata, and only wake it. So no pass acts on a stale cache, and resources that
// contend for one target or one process are always judged together.
package operator

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	selectors "k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
)

// operator is what the loops share.
type operator struct {
	Config

	client client.Client
	// wide watches every namespace, and local only those of the operands.
	wide, local cache.Cache
	pullSecrets []corev1.LocalObjectReference
	// tls is the cluster's TLS profile, if it has one.
	tls atomic.Pointer[api.TLS]
	// tainted is when an operand may last have kept soft taints by load. Only the operands' loop uses it.
	tainted time.Time
}

// Run runs the operator until the context ends. The version is the binary's.
func Run(ctx context.Context, cluster *rest.Config, c Config, version string) error {
	log.SetLogger(klog.FromContext(ctx))
	o := &operator{Config: c}
	var err error
	if o.client, err = client.New(cluster, client.Options{FieldOwner: managerName}); err != nil {
		return err
	}
	o.inherit(ctx, version)
	if err := o.readTLSProfile(ctx); err != nil {
		return fmt.Errorf("reading the cluster's TLS profile: %w", err)
	}
	mgr, err := manager.New(cluster, manager.Options{
		LeaderElection: c.LeaderElection, LeaderElectionNamespace: c.LeaseNamespace, LeaderElectionID: c.LeaseName,
		LeaderElectionReleaseOnCancel: true,
		Metrics:                       server.Options{BindAddress: "0"}, // addMetrics serves them
		Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.ConfigMap{}: {Field: selectors.OneTermEqualSelector("metadata.name", usualPolicyName)},
			}},
	})
	if err != nil {
		return err
	}
	o.wide = mgr.GetCache()
	if o.local, err = cache.New(cluster,
		cache.Options{Mapper: mgr.GetRESTMapper(), DefaultTransform: cache.TransformStripManagedFields(),
			DefaultNamespaces: map[string]cache.Config{c.Namespace: {}, c.DeschedulerNamespace: {}}}); err != nil {
		return err
	}
	if err := cmp.Or(mgr.Add(o.local), mgr.Add(follower(o.readTLSProfile)),
		o.addLoop(mgr, "operands", resync, keepOperands),
		o.addLoop(mgr, "targets", resync, keepTargets),
		o.addLoop(mgr, "clusteroperator", clusterOperatorPeriod, new(clusterOperator).keep)); err != nil {
		return err
	}
	ready := map[string]healthz.Checker{"ping": healthz.Ping}
	if c.Webhooks {
		scratch, err := os.MkdirTemp("", managerName)
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(scratch) }()
		if ready["webhooks"], err = o.addWebhooks(ctx, mgr, scratch); err != nil {
			return fmt.Errorf("setting up the webhooks: %w", err)
		}
	}
	if c.MetricsPort != 0 {
		if err := o.addMetrics(ctx, mgr); err != nil {
			return fmt.Errorf("setting up the metrics: %w", err)
		}
	}
	if c.HealthPort != 0 {
		if err := c.serve(ctx, mgr, c.HealthPort, healthHandler(ready), nil); err != nil {
			return err
		}
	}
	klog.FromContext(ctx).Info("Starting the operator", "version", version, "image", o.Image,
		"watchNamespace", c.Watched, "namespace", c.Namespace)
	return mgr.Start(ctx)
}

// inherit takes the operands' defaults from the operator's own pod, which is usually named as its host.
func (o *operator) inherit(ctx context.Context, version string) {
	var pod corev1.Pod
	host, _ := os.Hostname()
	if err := o.client.Get(ctx, client.ObjectKey{Namespace: o.Home, Name: cmp.Or(o.Pod, host)}, &pod); err == nil {
		o.Image = cmp.Or(o.Image, pod.Spec.Containers[0].Image)
		o.pullSecrets = pod.Spec.ImagePullSecrets
	} else if o.Image == "" {
		tag, _, _ := strings.Cut(strings.Trim(version, "()"), "+")
		o.Image = "bellows:" + tag
		klog.FromContext(ctx).Error(err,
			"Cannot read the operator's own pod, so the image is a guess: set CLUSTER_AUTOSCALER_IMAGE", "image", o.Image)
	}
}
