package backtest

import (
	"maps"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// baseline sizes a fixed fleet for a scenario's peak, from the replicas that are asked for and nothing that an
// autoscaler does. Each workload goes to the group where a pod of it costs least, and each group has the nodes that
// its workloads need at their peak, packed perfectly. A Job counts as always running.
type baseline struct {
	pools  []*pool
	shares map[*scenario.Workload]*share
}

type amounts = map[corev1.ResourceName]int64

type pool struct {
	template *cluster.Node
	price    float64
	free     amounts // on one node, after its DaemonSets
	asked    amounts
	nodes    int
}

type share struct {
	pool     *pool // nil if no group fits
	requests amounts
	replicas int
}

func runsOn(c *cluster.Class, n *cluster.Node) bool {
	return fit.RunsOn(&cluster.DaemonSet{Class: c}, n)
}

func newBaseline(sc *scenario.Scenario) *baseline {
	b := &baseline{shares: map[*scenario.Workload]*share{}}
	for i := range sc.Groups {
		g := &sc.Groups[i]
		template := g.Template()
		free := template.Allocatable
		for j := range sc.Workloads {
			if w := &sc.Workloads[j]; w.Kind == scenario.DaemonSet && runsOn(w.Class(), template) {
				free = free.Plus(w.Class().Requests, -1)
			}
		}
		b.pools = append(b.pools, &pool{
			template: template, price: plan.PriceOf(cluster.Price{Hourly: g.Price}, template).Hourly,
			free: maps.Collect(free.All), asked: amounts{}, nodes: g.Min,
		})
	}
	return b
}

// filled is how many of the pool's nodes some requests fill.
func (p *pool) filled(requests amounts) (nodes float64) {
	for name, amount := range requests {
		if amount > 0 {
			nodes = max(nodes, float64(amount)/float64(max(0, p.free[name])))
		}
	}
	return nodes
}

func (b *baseline) observe(f sim.Fact) {
	if f.Kind != sim.WorkloadScaled || f.Workload.Kind == scenario.DaemonSet || f.Workload.Placeholder {
		return
	}
	s := b.shares[f.Workload]
	if s == nil {
		s = b.cheapest(f.Workload.Class())
		b.shares[f.Workload] = s
	}
	if p := s.pool; p != nil {
		for name, amount := range s.requests {
			p.asked[name] += amount * int64(f.Count-s.replicas)
		}
		s.replicas, p.nodes = f.Count, max(p.nodes, int(math.Ceil(p.filled(p.asked))))
	}
}

func (b *baseline) cheapest(c *cluster.Class) *share {
	s, least := &share{requests: maps.Collect(c.Requests.All)}, math.Inf(1)
	for _, p := range b.pools {
		if part := p.filled(s.requests); part <= 1 && part*p.price < least && runsOn(c, p.template) {
			s.pool, least = p, part*p.price
		}
	}
	return s
}

func (b *baseline) hourly() (sum float64) {
	for _, p := range b.pools {
		sum += float64(p.nodes) * p.price
	}
	return sum
}
