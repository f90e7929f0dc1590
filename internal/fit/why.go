package fit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Rejection is why a filter rejects a node.
type Rejection struct {
	Reasons []string // the scheduler's own words: "Insufficient cpu"
	Detail  string   // ours, with the objects and figures: "needs 6 cpu and 3900m is free"
}

func rejection(reason, format string, args ...any) *Rejection {
	return &Rejection{Reasons: []string{reason}, Detail: fmt.Sprintf(format, args...)}
}

// Why returns the first filter's objection, or nil if the pod fits.
func (e *Engine) Why(p *cluster.Pod, id NodeID) *Rejection {
	if !e.live.Has(id) {
		return &Rejection{Reasons: []string{"node(s) were removed"}, Detail: "the node is gone"}
	}
	q, why := e.query(p), &Rejection{}
	if e.judge(&q, id, why) == none {
		return nil
	}
	return why
}

// explain puts an objection into words, unless why is nil.
func (e *Engine) explain(q *query, id NodeID, o objection, why *Rejection) {
	if why != nil && o != none {
		*why = *e.words(q, id, o)
	}
}

func (e *Engine) words(q *query, id NodeID, o objection) *Rejection {
	n := &e.nodes[id]
	switch o {
	case rejectedEverywhere:
		return q.rejected
	case notOpen:
		return whyNotOpen(q.class.Class, n.def)
	case notEnforced:
		return rejection("node(s) didn't match scheduler-enforced node affinity", "the scheduler's profile %s",
			unmetTerms(q.profile.addedAffinity.RequiredDuringSchedulingIgnoredDuringExecution, n.def))
	case notSelected:
		return rejection("node(s) didn't match Pod's node affinity/selector", "%s", unmetSelector(q.class.Class, n.def))
	case portTaken:
		holder, port := portClash(q.class.Ports, n)
		return rejection("node(s) didn't have free ports for the requested pod ports",
			"needs host port %d/%s, which %s holds",
			port.HostPort, cmp.Or(port.Protocol, corev1.ProtocolTCP), podName(holder))
	case noRoom:
		return whyNoRoom(q, n)
	case skewed:
		return whySkewed(q.company, id, n.def)
	case lonely, crowded, repelled:
		return e.whyAffinity(q.company, id, o)
	case devicesElsewhere, noDevices:
		return e.whyDevices(q, id, o)
	case featureLacking:
		return rejection("node(s) didn't match Pod's required features",
			"needs the feature %s, which the node does not declare", undeclared(q.class.Class, n.def))
	default:
		return e.whyDisks(q, id, o)
	}
}

func podName(p *cluster.Pod) string {
	switch {
	case p.Key != "":
		return p.Key
	case p.Owner.Name != "":
		return "a pod of " + p.Owner.String()
	}
	return "a pod in " + p.Namespace
}

func whyNotOpen(c *cluster.Class, n *cluster.Node) *Rejection {
	if cordoned(c, n) {
		return rejection("node(s) were unschedulable", "the node is cordoned")
	}
	return rejection("node(s) had untolerated taint(s)", "does not tolerate the taint %s", untolerated(c, n).ToString())
}

// labelOf says what a node has under a key.
func labelOf(n *cluster.Node, key string) string {
	if value, ok := n.Labels[key]; ok {
		return "the node has " + key + "=" + value
	}
	return "the node has no such label"
}

func unmetSelector(c *cluster.Class, n *cluster.Node) string {
	for _, key := range slices.Sorted(maps.Keys(c.NodeSelector)) {
		if value, ok := n.Labels[key]; !ok || value != c.NodeSelector[key] {
			return fmt.Sprintf("needs the label %s=%s and %s", key, c.NodeSelector[key], labelOf(n, key))
		}
	}
	return unmetTerms(requiredNodes(c), n)
}

// unmetTerms names the first requirement that the node fails in each term.
func unmetTerms(terms *corev1.NodeSelector, n *cluster.Node) string {
	fails := func(t corev1.NodeSelectorTerm) bool {
		return !selects(nil, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{t}})(n)
	}
	describe := func(r corev1.NodeSelectorRequirement) string {
		if len(r.Values) == 0 {
			return r.Key + " " + string(r.Operator)
		}
		return fmt.Sprintf("%s %s (%s)", r.Key, r.Operator, strings.Join(r.Values, ", "))
	}
	var unmet []string
	for _, t := range terms.NodeSelectorTerms {
		var found []string
		for i, r := range t.MatchExpressions {
			if fails(corev1.NodeSelectorTerm{MatchExpressions: t.MatchExpressions[i : i+1]}) {
				found = append(found, describe(r)+" and "+labelOf(n, r.Key))
			}
		}
		for i, r := range t.MatchFields {
			if fails(corev1.NodeSelectorTerm{MatchFields: t.MatchFields[i : i+1]}) {
				found = append(found, describe(r))
			}
		}
		unmet = append(unmet, found[:min(1, len(found))]...)
	}
	if len(unmet) == 0 {
		return "has a node affinity with only empty terms, which match no node"
	}
	return "needs " + strings.Join(unmet, ", or ")
}

func whyNoRoom(q *query, n *node) *Rejection {
	var reasons, details []string
	if n.free.Pods < 1 {
		reasons = append(reasons, "Too many pods")
		details = append(details, fmt.Sprintf("all %d pod slots are taken", n.def.Allocatable.Pods))
	}
	for name, want := range q.wantsOf(n).All {
		free := n.free.Get(name)
		if name == corev1.ResourcePods || want <= free {
			continue
		}
		has := cluster.Amount(name, max(free, 0)) + " is free"
		if n.def.Allocatable.Get(name) == 0 {
			has = "the node has none"
		}
		reasons = append(reasons, "Insufficient "+string(name))
		details = append(details, "needs "+cluster.Amount(name, want)+" "+string(name)+" and "+has)
	}
	return &Rejection{Reasons: reasons, Detail: strings.Join(details, "; ")}
}

// where names a node's domain.
func where(t *tally, n *cluster.Node) string {
	if t.topology.key == corev1.LabelHostname {
		return "on the node"
	}
	return "in " + t.topology.key + "=" + n.Labels[t.topology.key]
}

func whySkewed(k *company, id NodeID, n *cluster.Node) *Rejection {
	const reason = "node(s) didn't match pod topology spread constraints"
	s := &k.spreads[slices.IndexFunc(k.spreads, func(s spread) bool { return !s.allows(id) })]
	if s.topology.of[id] == noDomain {
		return rejection(reason+" (missing required label)",
			"its topology spread constraint needs the label %s, which the node lacks", s.topology.key)
	}
	fewest := fmt.Sprintf("the emptiest domain has %d", s.least(s.minDomains))
	if s.scope.domains < s.minDomains {
		fewest = fmt.Sprintf("there are %d domains of the %d that minDomains asks for", s.scope.domains, s.minDomains)
	}
	return rejection(reason, "its topology spread constraint on %s has maxSkew %d, but %s would have %d pods %s and %s",
		s.topology.key, s.maxSkew, s.pods, s.at(id)+s.self, where(s.tally, n), fewest)
}

func (e *Engine) whyAffinity(k *company, id NodeID, o objection) *Rejection {
	n := e.nodes[id].def
	switch o {
	case lonely:
		const reason = "node(s) didn't match pod affinity rules"
		t := k.lonely(id)
		if t.topology.of[id] == noDomain {
			return rejection(reason, "its pod affinity needs the label %s, which the node lacks", t.topology.key)
		}
		var all requirements
		for _, cl := range k.friends.clauses {
			all = append(all, cl.labels...)
		}
		return rejection(reason, "its pod affinity needs a pod with %s %s and there is none", all, where(t, n))
	case crowded:
		a := k.avoids[slices.IndexFunc(k.avoids, func(a avoided) bool { return a.anyAt(id) })]
		other := e.neighbour(a.topology, id, func(c *class) bool { return e.picks(a.pods, c.Class) })
		return rejection("node(s) didn't match pod anti-affinity rules", "its pod anti-affinity keeps it from %s %s",
			other, where(a.tally, n))
	default:
		t := k.repelled[slices.IndexFunc(k.repelled, func(t *term) bool { return t.tally.anyAt(id) })]
		other := e.neighbour(t.tally.topology, id, func(c *class) bool {
			return slices.ContainsFunc(c.carries, func(k carried) bool { return k.term == t })
		})
		return rejection("node(s) didn't satisfy existing pods anti-affinity rules",
			"the pod anti-affinity of %s %s keeps it away", other, where(t.tally, n))
	}
}

// neighbour names a pod of the wanted kind in a node's domain. It looks at the node and then at a bounded number of
// others, so that explaining every node of a zone is not quadratic.
func (e *Engine) neighbour(by *topology, id NodeID, wanted func(*class) bool) string {
	const mostNodes = 32
	nodes := []NodeID{id}
	for other := 0; other < len(e.nodes) && len(nodes) <= mostNodes && by.key != corev1.LabelHostname; other++ {
		if by.of[other] == by.of[id] {
			nodes = append(nodes, NodeID(other))
		}
	}
	for _, at := range nodes {
		for _, p := range e.nodes[at].pods {
			if wanted(e.class(p.Class)) {
				return podName(p)
			}
		}
	}
	return "a pod"
}
