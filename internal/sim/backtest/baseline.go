package backtest

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// baseline sizes the cheapest fixed fleet for a scenario's peak, from the replicas that are asked for and nothing that
// an autoscaler does. It tries each choice of groups, so one more to choose from never makes it dearer. Each workload
// goes to the chosen group where a pod of it costs least, and each group has the nodes that its workloads need at their
// peak, packed perfectly. A Job counts as always running.
type baseline struct {
	pools  []*pool
	shares map[*scenario.Workload]*share
	placed []*share // those that some group fits, in the order of their first step
	steps  []scaling
	work   int
}

// maxBaselineWork, in steps played, ends the search among very many groups with the best fleet so far.
const maxBaselineWork = 5_000_000

type amounts = map[corev1.ResourceName]int64

type pool struct {
	template *cluster.Node
	price    float64
	free     amounts // on one node, after its DaemonSets
	asked    amounts
	nodes    int
}

type share struct {
	fits     []*pool // the cheapest for a pod first
	pool     *pool   // in the fleet that is being tried
	requests amounts
	replicas int
}

type scaling struct {
	*share

	by int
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
			free: maps.Collect(free.All),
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
		s = b.shareOf(f.Workload.Class())
		if b.shares[f.Workload] = s; len(s.fits) > 0 {
			b.placed = append(b.placed, s)
		}
	}
	if len(s.fits) > 0 && f.Count != s.replicas {
		b.steps, s.replicas = append(b.steps, scaling{s, f.Count - s.replicas}), f.Count
	}
}

func (b *baseline) shareOf(c *cluster.Class) *share {
	s := &share{requests: maps.Collect(c.Requests.All)}
	s.fits = slices.DeleteFunc(slices.Clone(b.pools), func(p *pool) bool {
		return p.filled(s.requests) > 1 || !runsOn(c, p.template)
	})
	slices.SortStableFunc(s.fits, func(p, q *pool) int {
		return cmp.Compare(p.filled(s.requests)*p.price, q.filled(s.requests)*q.price)
	})
	return s
}

func (b *baseline) hourly() float64 { return b.cheapest(b.placed, map[*pool]bool{}) }

// cheapest is the least price over the pools that are not yet decided on. It is infinite if a share is left with none.
func (b *baseline) cheapest(shares []*share, chosen map[*pool]bool) float64 {
	if len(shares) == 0 {
		return b.price()
	}
	b.work += len(chosen)
	least := math.Inf(1)
	chosen = maps.Clone(chosen)
	for _, p := range shares[0].fits {
		used, decided := chosen[p]
		if decided && !used {
			continue
		}
		shares[0].pool, chosen[p] = p, true
		least = min(least, b.cheapest(shares[1:], chosen))
		if decided || b.work > maxBaselineWork {
			break
		}
		chosen[p] = false
	}
	return least
}

// price is that of the fleet in which each share has its pool.
func (b *baseline) price() (sum float64) {
	b.work += len(b.steps)
	for _, p := range b.pools {
		p.asked, p.nodes = amounts{}, 0
	}
	for _, s := range b.steps {
		p := s.pool
		for name, amount := range s.requests {
			p.asked[name] += amount * int64(s.by)
		}
		p.nodes = max(p.nodes, int(math.Ceil(p.filled(p.asked))))
	}
	for _, p := range b.pools {
		sum += float64(p.nodes) * p.price
	}
	return sum
}
