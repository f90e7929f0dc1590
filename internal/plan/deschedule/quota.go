package deschedule

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// quota counts a cycle's evictions against the policy's limits.
type quota struct {
	limits policy.Limits

	total               int
	byNode, byNamespace map[string]int
	byRule              map[ruleOnNode]int
}

type ruleOnNode struct {
	rule *policy.Rule
	node string
}

// newQuota starts with the evictions that go on in the background.
func newQuota(c *state.Cluster) quota {
	q := quota{
		limits:      c.Policy.Limits,
		byNode:      map[string]int{},
		byNamespace: map[string]int{},
		byRule:      map[ruleOnNode]int{},
	}
	for _, n := range c.Nodes {
		for _, p := range n.Pods {
			if evictedInBackground(c, p) && !p.Terminating() {
				q.count(nil, p, 1)
			}
		}
	}
	return q
}

// count adds an eviction, or takes it back if n is -1.
func (q *quota) count(r *policy.Rule, p *cluster.Pod, n int) {
	q.total += n
	q.byNode[p.Node] += n
	q.byNamespace[p.Namespace] += n
	q.byRule[ruleOnNode{r, p.Node}] += n
}

// exceeded says which limit the pod's eviction would pass, or is nil.
func (q *quota) exceeded(r *policy.Rule, p *cluster.Pod) *cluster.Finding {
	for _, limit := range [...]struct {
		most         *int
		evicted      int
		reason       cluster.Reason
		scope, field string
	}{
		{q.limits.Total, q.total, plan.ReasonTotalLimit, "in all", "maxNoOfPodsToEvictTotal"},
		{q.limits.PerNode, q.byNode[p.Node], plan.ReasonNodeLimit, "from a node", "maxNoOfPodsToEvictPerNode"},
		{
			q.limits.PerNamespace, q.byNamespace[p.Namespace], plan.ReasonNamespaceLimit,
			"from a namespace", "maxNoOfPodsToEvictPerNamespace",
		},
		{r.PerNode, q.byRule[ruleOnNode{r, p.Node}], plan.ReasonNodeLimit, "from a node", "evictionLimits.node"},
	} {
		if limit.most != nil && limit.evicted >= *limit.most {
			return new(cluster.Findingf(limit.reason,
				"a cycle may evict only %s %s", text.Count(*limit.most, "pod"), limit.scope).
				WithFix("raise %s", limit.field))
		}
	}
	return nil
}
