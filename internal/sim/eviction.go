package sim

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func covers(b *policyv1.PodDisruptionBudget, w *workload) bool {
	if b.Namespace != w.spec.Namespace {
		return false
	}
	if b.Spec.Selector != nil &&
		!labels.ValidatedSetSelector(b.Spec.Selector.MatchLabels).Matches(labels.Set(w.template.Labels)) {
		return false // without the cost of compiling the selector
	}
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(w.template.Labels))
}

// reconcileBudgets is the disruption controller.
func (s *Simulation) reconcileBudgets() {
	for _, b := range all[*policyv1.PodDisruptionBudget](s.api, cluster.PDBs) {
		now, was := s.pdbStatus(b), &b.Status
		if now.CurrentHealthy != was.CurrentHealthy || now.DesiredHealthy != was.DesiredHealthy ||
			now.ExpectedPods != was.ExpectedPods ||
			len(now.DisruptedPods) != len(was.DisruptedPods) {
			next := *b
			next.Status = now
			s.api.put(&next)
		}
	}
}

func (s *Simulation) pdbStatus(b *policyv1.PodDisruptionBudget) policyv1.PodDisruptionBudgetStatus {
	var expected, healthy, desired int
	disrupted := map[string]metav1.Time{}
	for _, w := range s.workloads {
		if !covers(b, w) {
			continue
		}
		if w.spec.Kind == Deployment || w.spec.Kind == StatefulSet {
			expected += w.replicas
		} else {
			expected += len(w.pods)
		}
		for _, p := range w.pods {
			if !p.charged.IsZero() && !p.terminating() {
				disrupted[p.object.Name] = metav1.NewTime(p.charged)
			} else if p.ready {
				healthy++
			}
		}
	}
	// Parse has checked both fields.
	if b.Spec.MaxUnavailable != nil {
		spare, _ := intstr.GetScaledValueFromIntOrPercent(b.Spec.MaxUnavailable, expected, true)
		desired = max(0, expected-spare)
	} else {
		desired, _ = intstr.GetScaledValueFromIntOrPercent(b.Spec.MinAvailable, expected, true)
	}
	return policyv1.PodDisruptionBudgetStatus{
		ExpectedPods: int32(expected), CurrentHealthy: int32(healthy), DesiredHealthy: int32(desired),
		DisruptionsAllowed: int32(max(0, healthy-desired)), DisruptedPods: disrupted,
	}
}

// evict is the Eviction API.
func (s *Simulation) evict(e *policyv1.Eviction) error {
	p := s.pods[keyOf(e)]
	if p == nil {
		return apierrors.NewNotFound(corev1.Resource("pods"), e.Name)
	}
	var options metav1.DeleteOptions
	if e.DeleteOptions != nil {
		options = *e.DeleteOptions
	}
	if must := options.Preconditions; must != nil && must.UID != nil && *must.UID != p.object.UID {
		return apierrors.NewConflict(corev1.Resource("pods"), e.Name,
			errors.New("the UID in the precondition does not match"))
	}
	if p.terminating() {
		return nil
	}
	if err := s.askBudget(p); err != nil || len(options.DryRun) > 0 {
		return err
	}
	if p.owner.spec.Kind != DaemonSet {
		s.result.Totals.Evictions++
	}
	s.tellPod(s.evictionKind(p), p)
	s.terminate(p, options.GracePeriodSeconds)
	s.reconcileBudgets()
	return nil
}

func (s *Simulation) evictionKind(p *pod) FactKind {
	n := get[*corev1.Node](s.api, cluster.Nodes, p.object.Spec.NodeName)
	if n != nil && slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == cluster.HardTaint }) {
		return PodDrained
	}
	return PodMoved
}

func (s *Simulation) askBudget(p *pod) error {
	pdbs := slices.DeleteFunc(all[*policyv1.PodDisruptionBudget](s.api, cluster.PDBs),
		func(b *policyv1.PodDisruptionBudget) bool { return !covers(b, p.owner) })
	if len(pdbs) == 0 || p.object.Status.Phase == corev1.PodPending {
		return nil
	}
	if len(pdbs) > 1 {
		return apierrors.NewInternalError(errors.New("this pod has more than one PodDisruptionBudget"))
	}
	b := pdbs[0]
	status, policy := s.pdbStatus(b), b.Spec.UnhealthyPodEvictionPolicy
	spareUnready := policy != nil && *policy == policyv1.AlwaysAllow ||
		status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0
	if status.DisruptionsAllowed > 0 || !p.ready && spareUnready {
		return nil
	}
	err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget " + b.Name + " allows no disruption",
	}}
	return err
}
