// Package replacefirst decides which pods have their replacement started before they are evicted.
//
// Such a pod is released: it loses the label pod-template-hash, so its ReplicaSet makes another while Services and PDBs
// still select it. Nothing that GitOps or an autoscaler owns is written. [Surge] says whether a pod moves that way,
// [Rule] why it cannot move at all, and [Release] and [Restore] are the two edits.
package replacefirst

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// OptOut is the fix for a pod whose replacement cannot start first.
const OptOut = "if it may be down for a moment, annotate its pods with " + cluster.ReplaceFirstAnnotation + "=false"

// Surge is how many of a pod's owner's pods may be released at once. It is zero for a pod that is simply evicted.
func Surge(c *state.Cluster, p *cluster.Pod) int {
	switch {
	case !wanted(c, p) || Obstacle(&c.Input, p) != "":
		return 0
	case Crowds(p.Class): // the simulation has only one old pod in its replacement's way
		return 1
	}
	return c.Snapshot.Workloads.Get(p.Owner).Rollout.Surge
}

// Crowds reports whether a pod of the class may keep its own replacement off other nodes.
func Crowds(c *cluster.Class) bool { return plan.OnePerNode(c) || plan.DependsOnOthers(c) }

// wanted leaves out a pod that is not ready, since it serves nobody.
func wanted(c *state.Cluster, p *cluster.Pod) bool {
	return ptr.Deref(p.ReplaceFirst, c.Options.ReplacePodsFirst) && p.Ready && !p.Daemon && !p.Released
}

// Obstacle says why a pod's replacement can never run beside it, or is empty.
func Obstacle(c *state.Input, p *cluster.Pod) string {
	s := c.Snapshot
	w := s.Workloads.Get(p.Owner)
	switch {
	case c.Options.MovesOnly:
		return "only bellows run does that"
	case w.Deployment() == "" || !p.Labels.Has(hashLabel):
		return "it is not known to be a Deployment's pod"
	case w.Rollout.Unknown:
		return "its maxSurge is unknown, since its ReplicaSet lacks the annotation " +
			cluster.DesiredReplicasAnnotation + " or " + cluster.MaxReplicasAnnotation
	case w.Rollout.Surge == 0:
		return "its Deployment has the strategy Recreate, or a maxSurge of 0"
	case s.ServicesOf(p.Class).Has(hashLabel):
		return "a Service selects it by " + hashLabel
	}
	released := maps.Clone(p.Labels)
	delete(released, hashLabel)
	for _, b := range s.PDBsOf(p.Class) {
		if !b.Selector.Matches(released) {
			return fmt.Sprintf("PodDisruptionBudget %s selects it by %s", b.Key, hashLabel)
		}
	}
	for i := range p.Disks {
		if v := &p.Disks[i]; v.Ephemeral == nil && !shareable(s.Storage.Claims[p.ClaimKey(v)]) {
			return fmt.Sprintf("its volume %s can be used on only one node", v.Name)
		}
	}
	for _, name := range p.Claims {
		claim := s.Devices.Claims[p.Namespace+"/"+name]
		if claim == nil || metav1.GetControllerOfNoCopy(claim) == nil {
			return fmt.Sprintf("its replacement would share the ResourceClaim %s", name)
		}
	}
	return ""
}

func shareable(claim *corev1.PersistentVolumeClaim) bool {
	return claim != nil && slices.ContainsFunc(claim.Spec.AccessModes, func(m corev1.PersistentVolumeAccessMode) bool {
		return m == corev1.ReadWriteMany || m == corev1.ReadOnlyMany
	})
}

// Rule keeps a pod whose replacement should start first and cannot. It belongs to one plan.
type Rule struct {
	State *state.Cluster

	rolling sets.Set[cluster.Owner] // nil until needed
}

// Keeps says why a pod must stay, or is nil. The flag covers only the pods that it can ever apply to, and leaves the
// others to an ordinary eviction. The annotation is a demand.
func (r *Rule) Keeps(p *cluster.Pod) *cluster.Finding {
	c := r.State
	if !wanted(c, p) {
		return nil
	}
	if c.Snapshot.Access[p.Owner.Listed].Blind() && p.Owner.Listed == cluster.ReplicaSets {
		return plan.Unreadable(cluster.ReplicaSets)
	}
	if why := Obstacle(&c.Input, p); why != "" {
		if p.ReplaceFirst == nil {
			return nil
		}
		return new(Cannot(why))
	}
	if r.rolling == nil {
		r.rolling = Rolling(c.Snapshot)
	}
	switch backoff := c.Memory.Moves.Owners[p.Owner.String()]; {
	case c.Snapshot.NoRelease.Reason != "":
		return new(c.Snapshot.NoRelease)
	case r.rolling.Has(p.Owner):
		return new(Cannot("its Deployment is being rolled out").WithFix("wait for the rollout"))
	case c.Before(backoff.Until):
		return new(Cannot(fmt.Sprintf("%s, so the next try is at %s", backoff.Why, text.Clock(backoff.Until))))
	}
	return nil
}

// Cannot is the finding about a pod whose replacement cannot start first.
func Cannot(why string) cluster.Finding {
	return cluster.Findingf(plan.ReasonCannotReplaceFirst, "its replacement cannot start first: %s", why).
		WithFix("%s", OptOut)
}

// Rolling returns the ReplicaSets whose Deployment has another with replicas.
func Rolling(s *cluster.Snapshot) sets.Set[cluster.Owner] {
	rolling, first := sets.New[cluster.Owner](), map[[2]string]cluster.Owner{}
	for owner, w := range s.Workloads.All() {
		if w.Deployment() == "" || w.Replicas == 0 {
			continue
		}
		key := [2]string{owner.Namespace, w.Deployment()}
		if other, found := first[key]; found {
			rolling.Insert(owner, other)
		}
		first[key] = owner
	}
	return rolling
}
