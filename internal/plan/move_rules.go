package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// forbidden says why a pod may not be moved, wherever it would go.
func (m *mover) forbidden(r *policy.Rule, p policy.Placed) *refusal {
	why := m.blocked(r, p)
	if why == nil && !m.unlimited {
		why = m.quota.exceeded(r, p.Pod)
	}
	if why == nil {
		return nil
	}
	return &refusal{Finding: *why}
}

// blocked is forbidden without the limits of a cycle. Budgets that cannot be read block nothing: the Eviction API
// knows them.
func (m *mover) blocked(r *policy.Rule, p policy.Placed) *cluster.Finding {
	if why := r.Protection(p.Pod); why != nil {
		return why
	}
	s := m.Snapshot
	switch backoff := m.Memory.moves.owners[ownerKey(p.Owner)]; {
	case s.Pause.Active(m.Now):
		return new(fixed(finding(ReasonPaused, "all disruption is paused"), "bellows resume"))
	case !m.Options.MovesOnly && m.halted != nil:
		return m.halted
	case !m.Options.MovesOnly && s.Access[cluster.Namespaces].Blind(): // there may be a pause
		return unreadable(cluster.Namespaces)
	case s.NoEviction.Reason != "":
		return &s.NoEviction
	case p.Finished():
		return nil
	case m.evictingItself(p.Pod):
		return new(finding(ReasonEvictionUnderWay, "its eviction goes on in the background"))
	case m.Now.Before(backoff.Until):
		return new(finding(ReasonMoveBackoff, "%s, so no pod of %s is moved until %s", backoff.Why, p.Owner, clock(backoff.Until)))
	case m.settling(r, p.At):
		return new(finding(ReasonSettling, "the node's measured usage may not show the last move yet"))
	case r.Aim >= policy.SoftSpread && r.Aim != policy.Restart && m.isScaling(p.Owner):
		return new(finding(ReasonScaling, "its %s is not at the size that it wants", p.Owner))
	}
	if !s.Access[cluster.Budgets].Blind() {
		if why := cmp.Or(m.budgetRule(p.Pod), m.budgetLost(p.Pod)); why != nil {
			return why
		}
	}
	if m.selectsNamespaces(p.Class) {
		return new(fixed(finding(ReasonUnreadable, "where it can run depends on a namespace selector, and namespaces cannot be read"),
			"grant list and watch on namespaces"))
	}
	return m.Unmodelled(p.Pod)
}

// budgetLost says that pods without successors have used up the pod's budget for good.
func (m *mover) budgetLost(p *cluster.Pod) *cluster.Finding {
	for _, b := range m.budgetsOf(p) {
		if lost := m.lost[b]; p.Ready && lost > 0 && lost >= b.Allowed {
			return new(fixed(finding(ReasonBlockedByBudget, "PodDisruptionBudget %s is used up by the eviction of %s that nothing replaces", b.Key, count(lost, "pod")),
				"add a healthy replica, or loosen PodDisruptionBudget %s", b.Key))
		}
	}
	return nil
}

// isScaling reports whether an owner has more or fewer pods running than it wants.
func (m *mover) isScaling(o cluster.Owner) bool {
	scaling, known := m.scaling[o]
	if !known {
		scaling = o.Kind != "" && len(m.waiting[o]) > 0
		if w, found := m.Snapshot.Workloads[o]; found && w.Selector != nil && o.Listed != cluster.DaemonSets {
			running := 0
			for _, p := range m.judge.Family(o) {
				if !p.Terminating() && !p.Finished() {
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
func (m *mover) selectsNamespaces(c *cluster.Class) bool {
	if !m.Snapshot.Access[cluster.Namespaces].Blind() {
		return false
	}
	if m.wide == nil {
		m.wide = &wideTerms{}
		seen := map[*cluster.Class]bool{}
		for _, n := range m.nodes {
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

func (m *mover) evictingItself(p *cluster.Pod) bool {
	return p.Marks.Has(cluster.EvictsItself) && (p.Marks.Has(cluster.EvictionUnderWay) || m.Now.Before(m.Memory.moves.requested[p.UID]))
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
func (m *mover) newQuota() quota {
	q := quota{Limits: m.Policy.Limits, nodes: map[string]int{}, namespaces: map[string]int{}, byRule: map[ruleOnNode]int{}}
	for _, n := range m.nodes {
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
		{q.Total, q.total, ReasonTotalLimit, "in all", "maxNoOfPodsToEvictTotal"},
		{q.PerNode, q.nodes[p.Node], ReasonNodeLimit, "from a node", "maxNoOfPodsToEvictPerNode"},
		{q.PerNamespace, q.namespaces[p.Namespace], ReasonNamespaceLimit, "from a namespace", "maxNoOfPodsToEvictPerNamespace"},
		{r.PerNode, q.byRule[ruleOnNode{r, p.Node}], ReasonNodeLimit, "from a node", "evictionLimits.node"},
	} {
		if l.most != nil && l.spent >= *l.most {
			return new(fixed(finding(l.reason, "a cycle may evict only %s %s", count(*l.most, "pod"), l.scope), "raise %s", l.field))
		}
	}
	return nil
}
