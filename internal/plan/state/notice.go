package state

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// noticeLife is how long a notice counts on a node that is down. By then Kubernetes has evicted every pod that it will.
const noticeLife = 6 * time.Minute

// Interrupted reports whether a node's room counts as gone, and its pods as demand. Those of a node that we are
// draining have their room already.
func (in *Input) Interrupted(n *cluster.Node) bool {
	if n.Notice == nil || n.Taint(cluster.HardTaint) != nil {
		return false
	}
	return n.Unready == "" || n.Problem == nil || in.Now.Sub(n.Problem.Since) < noticeLife
}

// Avoided returns the groups that the demands of these pods would rather not have nodes from.
func (in *Input) Avoided(pods []*cluster.Pod) (groups map[string]bool) {
	var asked sets.Set[*cluster.Pod]
	for _, d := range in.Demands {
		if d.Avoid == "" {
			continue
		}
		if asked == nil {
			asked = sets.New(pods...)
		}
		if slices.ContainsFunc(d.Pods, asked.Has) {
			put(&groups, d.Avoid, true)
		}
	}
	return groups
}

// EndsNoPod reports whether a node is being repaired for a kubelet that has gone silent. Its terminating pods will never
// be seen to end, so they are not waited for. Nor are they forced: they and their volumes go with the machine.
func EndsNoPod(cause cluster.Reason, n *cluster.Node) bool {
	return cause == plan.ReasonUnhealthy && n.Silent()
}

// WithoutTerminating returns the pods that have not been deleted or evicted.
func WithoutTerminating(pods []*cluster.Pod) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(pods), (*cluster.Pod).Terminating)
}
