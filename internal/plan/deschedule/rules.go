package deschedule

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// forbidden says why a pod may not be moved, wherever it would go.
func (m *cycle) forbidden(r *policy.Rule, p policy.Placed) *rejection {
	why := m.blocked(r, p)
	if why == nil && !m.unlimited {
		why = m.quota.exceeded(r, p.Pod)
	}
	if why == nil {
		return nil
	}
	return &rejection{Finding: *why}
}

// blocked is forbidden without the limits of a cycle. Budgets that cannot be read block nothing: the Eviction API
// knows them.
func (m *cycle) blocked(r *policy.Rule, p policy.Placed) *cluster.Finding {
	if why := r.Evictor.Protection(p.Pod); why != nil {
		return why
	}
	s := m.state.Snapshot
	if why := m.state.Stopped(m.state.Halted); why != nil {
		return why
	}
	switch backoff := m.state.Memory.Moves.Owners[state.OwnerKey(p.Pod.Owner)]; {
	case s.NoEviction.Reason != "":
		return &s.NoEviction
	case p.Pod.Finished():
		return nil
	case m.evictingItself(p.Pod):
		return new(cluster.Findingf(plan.ReasonEvictionUnderWay, "its eviction goes on in the background"))
	case m.state.Now.Before(backoff.Until):
		return new(cluster.Findingf(plan.ReasonMoveBackoff, "%s, so no pod of %s is moved until %s", backoff.Why, p.Pod.Owner, text.Clock(backoff.Until)))
	case m.settling(r, p.At):
		return new(cluster.Findingf(plan.ReasonSettling, "the node's measured usage may not show the last move yet"))
	case r.Aim >= policy.SoftSpread && r.Aim != policy.Restart && m.isScaling(p.Pod.Owner):
		return new(cluster.Findingf(plan.ReasonScaling, "its %s is not at the size that it wants", p.Pod.Owner))
	}
	if !s.Access[cluster.PDBs].Blind() {
		if why := cmp.Or(m.rules.PDBRule(p.Pod), m.pdbUsedUp(p.Pod)); why != nil {
			return why
		}
	}
	if m.selectsNamespaces(p.Pod.Class) {
		return new(cluster.Findingf(plan.ReasonUnreadable, "where it can run depends on a namespace selector, and namespaces cannot be read").
			WithFix("grant list and watch on namespaces"))
	}
	return m.sim.Unmodelled(p.Pod)
}

// pdbUsedUp says that pods without successors have used up the pod's budget for good.
func (m *cycle) pdbUsedUp(p *cluster.Pod) *cluster.Finding {
	for _, b := range m.rules.PDBsOf(p) {
		if lost := m.lost[b]; p.Ready && lost > 0 && lost >= b.Allowed {
			return new(cluster.Findingf(plan.ReasonBlockedByPDB, "PodDisruptionBudget %s is used up by the eviction of %s that nothing replaces", b.Key, text.Count(lost, "pod")).
				WithFix("add a healthy replica, or loosen PodDisruptionBudget %s", b.Key))
		}
	}
	return nil
}

// isScaling reports whether an owner has more or fewer pods running than it wants.
func (m *cycle) isScaling(o cluster.Owner) bool {
	scaling, known := m.scaling[o]
	if !known {
		scaling = o.Kind != "" && len(m.waiting[o]) > 0
		if w, found := m.state.Snapshot.Workloads[o]; found && w.Selector != nil && o.Listed != cluster.DaemonSets {
			running := 0
			for _, p := range m.judge.Family(o) {
				if !p.Pod.Terminating() && !p.Pod.Finished() {
					running++
				}
			}
			scaling = running != w.Replicas
		}
		m.scaling[o] = scaling
	}
	return scaling
}

// selectsNamespaces reports whether, with namespaces unreadable, a required term that picks them by label bears on
// the class: one of its own, or another pod's anti-affinity.
func (m *cycle) selectsNamespaces(c *cluster.Class) bool {
	if !m.state.Snapshot.Access[cluster.Namespaces].Blind() {
		return false
	}
	if m.wide == nil {
		m.wide = &wideTerms{}
		seen := map[*cluster.Class]bool{}
		for _, n := range m.state.Nodes {
			for _, p := range n.Pods {
				if p.Affinity != nil && !seen[p.Class] {
					seen[p.Class] = true
					m.wide.add(p.Affinity.PodAntiAffinity)
				}
			}
		}
	}
	if a := c.Affinity; a != nil &&
		(a.PodAffinity != nil && slices.ContainsFunc(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, isWide) ||
			a.PodAntiAffinity != nil && slices.ContainsFunc(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, isWide)) {
		return true
	}
	return slices.ContainsFunc(*m.wide, func(s labels.Selector) bool { return s.Matches(c.Labels) })
}

// wideTerms are the label selectors of required anti-affinity terms that pick namespaces by label.
type wideTerms []labels.Selector

func (w *wideTerms) add(a *corev1.PodAntiAffinity) {
	if a == nil {
		return
	}
	for _, t := range a.RequiredDuringSchedulingIgnoredDuringExecution {
		if !isWide(t) {
			continue
		}
		if s, err := metav1.LabelSelectorAsSelector(t.LabelSelector); err == nil {
			*w = append(*w, s)
		}
	}
}

func isWide(t corev1.PodAffinityTerm) bool {
	return t.NamespaceSelector != nil && len(t.NamespaceSelector.MatchLabels)+len(t.NamespaceSelector.MatchExpressions) > 0
}

func (m *cycle) evictingItself(p *cluster.Pod) bool {
	return p.Marks.Has(cluster.EvictsItself) && (p.Marks.Has(cluster.EvictionUnderWay) || m.state.Now.Before(m.state.Memory.Moves.Background[p.UID]))
}

// quota counts a cycle's evictions against the policy's limits.
type quota struct {
	policy.Limits

	total             int
	nodes, namespaces map[string]int
	byRule            map[ruleOnNode]int
}

type ruleOnNode struct {
	rule *policy.Rule
	node string
}

// newQuota starts with the evictions that go on in the background.
func (m *cycle) newQuota() quota {
	q := quota{Limits: m.state.Policy.Limits, nodes: map[string]int{}, namespaces: map[string]int{}, byRule: map[ruleOnNode]int{}}
	for _, n := range m.state.Nodes {
		for _, p := range n.Pods {
			if m.evictingItself(p) && !p.Terminating() {
				q.spend(nil, p, 1)
			}
		}
	}
	return q
}

func (q *quota) spend(r *policy.Rule, p *cluster.Pod, n int) {
	q.total += n
	q.nodes[p.Node] += n
	q.namespaces[p.Namespace] += n
	q.byRule[ruleOnNode{r, p.Node}] += n
}

func (q *quota) exceeded(r *policy.Rule, p *cluster.Pod) *cluster.Finding {
	for _, l := range [...]struct {
		most         *int
		spent        int
		reason       cluster.Reason
		scope, field string
	}{
		{q.Total, q.total, plan.ReasonTotalLimit, "in all", "maxNoOfPodsToEvictTotal"},
		{q.PerNode, q.nodes[p.Node], plan.ReasonNodeLimit, "from a node", "maxNoOfPodsToEvictPerNode"},
		{q.PerNamespace, q.namespaces[p.Namespace], plan.ReasonNamespaceLimit, "from a namespace", "maxNoOfPodsToEvictPerNamespace"},
		{r.PerNode, q.byRule[ruleOnNode{r, p.Node}], plan.ReasonNodeLimit, "from a node", "evictionLimits.node"},
	} {
		if l.most != nil && l.spent >= *l.most {
			return new(cluster.Findingf(l.reason, "a cycle may evict only %s %s", text.Count(*l.most, "pod"), l.scope).WithFix("raise %s", l.field))
		}
	}
	return nil
}
