package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

const measureTimeout = 30 * time.Second

// Meter asks the sources of measured usage that a policy names. It belongs to one goroutine.
type Meter struct {
	cfg    *rest.Config
	client coreclient.CoreV1Interface
	// nodes is the smoothed usage as of sampled.
	nodes   map[string]cluster.Resources
	sampled time.Time
	// migrated holds when each virtual machine's migrations ended.
	migrated map[types.UID][]time.Time
}

// NewMeter returns a Meter, and contacts nothing.
func NewMeter(cfg *rest.Config) (*Meter, error) {
	client, err := coreclient.NewForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("setting up the API client: %w", err)
	}
	return &Meter{cfg: cfg, client: client}, nil
}

// Measure asks each source once. One that fails gives a fault and no figures, so that nothing moves on old ones.
func (m *Meter) Measure(ctx context.Context, p *policy.Policy, now time.Time) *policy.Usage {
	usage := &policy.Usage{Queries: map[string]map[string]float64{}, Faults: map[policy.Source]string{}}
	metricsServer, queries := p.Measures()
	if metricsServer {
		if err := m.metricsServer(ctx, usage, now); err != nil {
			usage.Faults[policy.FromMetricsServer] = err.Error()
		}
	}
	for _, query := range queries {
		if shares, err := m.prometheus(ctx, p.Prometheus, query); err != nil {
			usage.Faults[policy.FromPrometheus] = err.Error()
		} else {
			usage.Queries[query] = shares
		}
	}
	if window := p.MigrationWindow(); window > 0 {
		var err error
		if usage.Migrations, err = m.migrations(ctx, window, now); err != nil {
			usage.Faults[policy.FromKubeVirt] = err.Error()
		}
	}
	return usage
}

func (m *Meter) metricsServer(ctx context.Context, usage *policy.Usage, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	nodes, err := m.list(ctx, "nodes")
	if err != nil {
		return err
	}
	pods, err := m.list(ctx, "pods")
	if err != nil {
		return err
	}
	// A spike moves nothing: as in the descheduler, the past keeps nine tenths of its weight for each 5 s.
	past := math.Pow(0.9, now.Sub(m.sampled).Seconds()/5)
	blend := func(before, now int64) int64 { return now + int64(past*float64(before-now)) }
	for name, sample := range nodes {
		if before, ok := m.nodes[name]; ok {
			nodes[name] = cluster.Resources{
				CPU: blend(before.CPU, sample.CPU), Memory: blend(before.Memory, sample.Memory),
			}
		}
	}
	m.nodes, m.sampled, usage.Nodes, usage.Pods = nodes, now, nodes, pods
	return nil
}

// metricsList is a NodeMetricsList or a PodMetricsList.
type metricsList struct {
	Metadata metav1.ListMeta
	Items    []struct {
		Metadata   cache.ObjectName
		Usage      corev1.ResourceList
		Containers []struct{ Usage corev1.ResourceList }
	}
}

func (m *Meter) list(ctx context.Context, resource string) (map[string]cluster.Resources, error) {
	all := map[string]cluster.Resources{}
	for next := ""; ; {
		body, err := m.client.RESTClient().Get().AbsPath("/apis/metrics.k8s.io/v1beta1", resource).
			Param("limit", strconv.Itoa(10*pageSize)).Param("continue", next).SetHeader("Accept",
			runtime.ContentTypeJSON).DoRaw(ctx)
		var page metricsList
		switch {
		case apierrors.IsNotFound(err):
			return nil, fmt.Errorf("the cluster serves no metrics.k8s.io, so install metrics-server: %w", err)
		case apierrors.IsForbidden(err):
			return nil, fmt.Errorf("forbidden to list %s in API group metrics.k8s.io", resource)
		case err == nil:
			err = json.Unmarshal(body, &page)
		}
		if err != nil {
			return nil, fmt.Errorf("listing the metrics of %s: %w", resource, err)
		}
		for _, item := range page.Items {
			used := cluster.ResourcesOf(item.Usage)
			for _, c := range item.Containers {
				used = used.Plus(cluster.ResourcesOf(c.Usage), 1)
			}
			all[item.Metadata.String()] = used
		}
		next = page.Metadata.Continue
		if next == "" {
			return all, nil
		}
	}
}
