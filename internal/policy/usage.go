package policy

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Usage is what the metrics sources last said. It never changes once it is in use. A strategy whose source has said
// nothing is skipped with a warning, and a node without a sample is neither a source nor a destination.
type Usage struct {
	// Nodes and Pods are metrics-server's CPU and memory, by name and by "namespace/name".
	Nodes, Pods map[string]cluster.Resources
	// Queries holds each Prometheus query's result by node, from 0 to 1.
	Queries map[string]map[string]float64
	// Migrations is nil unless the policy follows them and they could be read.
	Migrations *Migrations
	// Faults says why a source has given nothing.
	Faults map[Source]string
}

// FromKubeVirt is the source of Usage.Migrations.
const FromKubeVirt Source = "KubeVirt"

// NeedsUsage reports whether the policy reads any part of a Usage.
func (p *Policy) NeedsUsage() bool {
	metricsServer, queries := p.Measures()
	return metricsServer || len(queries) > 0 || p.MigrationWindow() > 0
}

// Measures returns what the policy needs measured: metrics-server's figures, and Prometheus queries.
func (p *Policy) Measures() (metricsServer bool, queries []string) {
	for _, profile := range p.Profiles {
		for _, s := range profile.Strategies {
			low, _ := s.Args.(LowUtilization)
			metricsServer = metricsServer || low.Source == FromMetricsServer
			if low.Source == FromPrometheus && !slices.Contains(queries, low.Query) {
				queries = append(queries, low.Query)
			}
		}
	}
	return metricsServer, queries
}
