package control

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// jamInterval spaces the looks for jammed PDBs.
const jamInterval = time.Second

// checkState keeps a Step from taking in the whole cluster for each of the removals. Most Steps of a large scale-down
// are about one pod.
type checkState struct {
	cache    *state.Cache
	nextJams time.Time
	// recovering is the PDBs that were recovering at recoveringAt.
	recovering   sets.Set[string]
	recoveringAt time.Time
}

// isChurn reports whether a delta is of those that come with pods starting and ending.
func isChurn(d cluster.Delta) bool {
	switch d := d.(type) {
	case cluster.Evicted:
		return true
	case cluster.Gone:
		return d.Kind == cluster.Pods || d.Kind == cluster.ReplicaSets || d.Kind == cluster.Jobs
	case cluster.Put:
		switch d.Object.(type) {
		case *corev1.Pod, *policyv1.PodDisruptionBudget, *appsv1.Deployment, *appsv1.ReplicaSet, *batchv1.Job:
			return true
		}
	}
	return false
}

// checkInput is the Input for a question about removals, which must be answered within the Step.
func (c *Controller) checkInput() state.Input {
	in := c.input()
	in.Cache = c.checks.cache
	return in
}
