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
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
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

// coverage is a PDB as it is stored, and the workloads that it selects.
type coverage struct {
	key       string
	pdb       *policyv1.PodDisruptionBudget
	workloads []*workload
}

// coverages returns every PDB, by key. It matches selectors again only after someone else has written a PDB.
func (s *Simulation) coverages() []coverage {
	writes := s.api.writes[cluster.PDBs]
	if s.coveredAt == writes && s.coveredAmong == len(s.workloads) {
		return s.covered
	}
	s.covered, s.coveredAmong, s.coveredAt = nil, len(s.workloads), writes
	s.touched = nil
	labelled := map[[2]string][]*workload{}
	for _, w := range s.workloads {
		w.pdbs = nil
		for key, value := range w.template.Labels {
			labelled[[2]string{key, value}] = append(labelled[[2]string{key, value}], w)
		}
	}
	for i, b := range all[*policyv1.PodDisruptionBudget](s.api, cluster.PDBs) {
		among := s.workloads
		for key, value := range ptr.Deref(b.Spec.Selector, metav1.LabelSelector{}).MatchLabels {
			if some := labelled[[2]string{key, value}]; len(some) < len(among) {
				among = some
			}
		}
		c := coverageOf(b, among)
		for _, w := range c.workloads {
			w.pdbs = append(w.pdbs, i)
		}
		s.covered, s.touched = append(s.covered, c), append(s.touched, i)
	}
	return s.covered
}

func coverageOf(b *policyv1.PodDisruptionBudget, among []*workload) coverage {
	others := func(w *workload) bool { return !covers(b, w) }
	return coverage{keyOf(b), b, slices.DeleteFunc(slices.Clone(among), others)}
}

// touch notes that a workload's size or one of its pods has changed.
func (s *Simulation) touch(w *workload) { s.touched = append(s.touched, w.pdbs...) }

// reconcileBudgets is the disruption controller.
func (s *Simulation) reconcileBudgets() {
	all := s.coverages()
	touched := slices.Compact(slices.Sorted(slices.Values(s.touched)))
	s.touched = s.touched[:0]
	for _, i := range touched {
		c := all[i]
		now, was := c.status(), &c.pdb.Status
		if now.CurrentHealthy != was.CurrentHealthy || now.DesiredHealthy != was.DesiredHealthy ||
			now.ExpectedPods != was.ExpectedPods ||
			len(now.DisruptedPods) != len(was.DisruptedPods) {
			next := *c.pdb
			next.Status = now
			s.covered[i].pdb = &next
			s.coveredAt++
			s.api.put(&next)
		}
	}
}

func (c coverage) status() policyv1.PodDisruptionBudgetStatus {
	var expected, healthy, desired int
	var disrupted map[string]metav1.Time
	b := c.pdb
	for _, w := range c.workloads {
		if w.spec.Kind == scenario.Deployment || w.spec.Kind == scenario.StatefulSet {
			expected += w.replicas - w.surging
		} else {
			expected += len(w.pods)
		}
		for _, p := range w.pods {
			if !p.charged.IsZero() && !p.terminating() {
				if disrupted == nil {
					disrupted = map[string]metav1.Time{}
				}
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
	if p.owner.spec.Counted() {
		s.result.Totals.Evictions++
	}
	s.loseWork(p)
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
	covered := s.coverages()
	pdbs := p.owner.pdbs
	if len(pdbs) == 0 || p.object.Status.Phase == corev1.PodPending {
		return nil
	}
	if len(pdbs) > 1 {
		return apierrors.NewInternalError(errors.New("this pod has more than one PodDisruptionBudget"))
	}
	b := covered[pdbs[0]].pdb
	status, policy := covered[pdbs[0]].status(), b.Spec.UnhealthyPodEvictionPolicy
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
