package fit

import (
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// cordon is the taint that a pod must tolerate to be scheduled on an unschedulable node.
var cordon = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// Admits reports whether the node's labels, taints and features let the class in, whatever else runs there.
func Admits(c *cluster.Class, n *cluster.Node) bool {
	return !cordoned(c, n) && untolerated(c, n) == nil && selects(c.NodeSelector, requiredNodes(c))(n) &&
		undeclared(c, n) == ""
}

// RunsOn reports whether the DaemonSet controller would put a pod on the node. An oversized one is counted on none.
func RunsOn(d *cluster.DaemonSet, n *cluster.Node) bool {
	return !d.Class.Oversized && (d.NodeName == "" || d.NodeName == n.Name) && untolerated(d.Class, n) == nil &&
		selects(d.Class.NodeSelector, requiredNodes(d.Class))(n)
}

// undeclared returns a feature that the class needs and the node lacks, or "".
func undeclared(c *cluster.Class, n *cluster.Node) string {
	for _, name := range c.Features {
		if !slices.Contains(n.Features, name) {
			return name
		}
	}
	return ""
}

func cordoned(c *cluster.Class, n *cluster.Node) bool {
	return n.Unschedulable && !Tolerates(c.Tolerations, &cordon)
}

// untolerated returns the first taint that keeps the class off the node.
func untolerated(c *cluster.Class, n *cluster.Node) *corev1.Taint {
	for i := range n.Taints {
		t := &n.Taints[i]
		if (t.Effect == corev1.TaintEffectNoSchedule || t.Effect == corev1.TaintEffectNoExecute) &&
			!Tolerates(c.Tolerations, t) {
			return t
		}
	}
	return nil
}

// Tolerates takes Gt and Lt to be enabled: a server on which they are not refuses pods that use them.
func Tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	for i := range tolerations {
		if tolerations[i].ToleratesTaint(logr.Discard(), taint, true) {
			return true
		}
	}
	return false
}

func requiredNodes(c *cluster.Class) *corev1.NodeSelector {
	if c.Affinity == nil || c.Affinity.NodeAffinity == nil {
		return nil
	}
	return c.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// selects compiles a node selector and required terms, either of which may be nil.
func selects(want map[string]string, terms *corev1.NodeSelector) func(*cluster.Node) bool {
	var compiled *nodeaffinity.LazyErrorNodeSelector
	var probe *corev1.Node
	if terms != nil {
		compiled = nodeaffinity.NewLazyErrorNodeSelector(terms)
		probe = &corev1.Node{}
	}
	return func(n *cluster.Node) bool {
		for key, value := range want {
			if have, ok := n.Labels[key]; !ok || have != value {
				return false
			}
		}
		if compiled == nil {
			return true
		}
		// The library lets a node without a name pass every matchFields.
		probe.ObjectMeta = metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}
		if n.Name == "" {
			probe.Name = "(template)"
		}
		ok, _ := compiled.Match(probe) // a term that does not parse matches nothing
		return ok
	}
}

// selected is the sieve of the nodes that match a node selector and required terms.
func (e *Engine) selected(want map[string]string, terms *corev1.NodeSelector) *sieve {
	if len(want) == 0 && terms == nil {
		return nil
	}
	key := []byte("selected")
	for _, label := range slices.Sorted(maps.Keys(want)) {
		key = appendKey(key, label, want[label])
	}
	if terms != nil {
		encoded, _ := terms.Marshal() // cannot fail
		key = append(appendKey(key), encoded...)
	}
	return e.sieve(key, &e.defined, func() func(*node) bool {
		matches := selects(want, terms)
		return func(n *node) bool { return matches(n.def) }
	})
}

// tolerated returns the sieves of the nodes whose taints the class tolerates, and of those that are also not
// cordoned against it.
func (e *Engine) tolerated(c *cluster.Class) (taints, open *sieve) {
	key := make([]byte, 0, 256)
	for _, t := range c.Tolerations {
		key = appendKey(key, t.Key, string(t.Operator), t.Value, string(t.Effect))
	}
	taints = e.sieve(append(key, "taints"...), &e.defined, func() func(*node) bool {
		return func(n *node) bool { return untolerated(c, n.def) == nil }
	})
	open = e.sieve(append(key, "open"...), &e.defined, func() func(*node) bool {
		return func(n *node) bool { return !cordoned(c, n.def) && untolerated(c, n.def) == nil }
	})
	return taints, open
}
