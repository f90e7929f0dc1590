// Package asked lists what pods ask of a node, of the things that a node may get only after it reports Ready.
package asked

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Set is the node labels and extended resources on which the placement of some pods depends.
type Set struct {
	Labels    sets.Set[string]
	Resources sets.Set[corev1.ResourceName]
}

// By returns what the pods of some lists ask for. DaemonSet pods are left out.
func By(storage *cluster.Storage, lists ...[]*cluster.Pod) *Set {
	a := &Set{Labels: sets.New[string](), Resources: sets.New[corev1.ResourceName]()}
	seen := sets.New[plan.Equivalence]()
	for _, pods := range lists {
		for _, p := range pods {
			if k := plan.EquivalenceOf(p); !p.Daemon && !seen.Has(k) {
				seen.Insert(k)
				a.addClass(p.Class)
				a.addVolumes(storage, p)
			}
		}
	}
	return a
}

func (a *Set) addClass(c *cluster.Class) {
	for _, s := range c.Requests.Scalars {
		if cluster.IsExtended(s.Name) {
			a.Resources.Insert(s.Name)
		}
	}
	for key := range c.NodeSelector {
		a.Labels.Insert(key)
	}
	for _, s := range c.Spread {
		if s.WhenUnsatisfiable == corev1.DoNotSchedule {
			a.Labels.Insert(s.TopologyKey)
		}
	}
	if c.Affinity == nil {
		return
	}
	if c.Affinity.NodeAffinity != nil {
		a.addSelector(c.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if c.Affinity.PodAffinity != nil {
		for _, term := range c.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			a.Labels.Insert(term.TopologyKey)
		}
	}
}

func (a *Set) addVolumes(s *cluster.Storage, p *cluster.Pod) {
	for i := range p.Disks {
		claim := s.Claims[p.ClaimKey(&p.Disks[i])]
		if claim == nil {
			continue
		}
		if pv := s.Volumes[claim.Spec.VolumeName]; pv != nil && pv.Spec.NodeAffinity != nil {
			a.addSelector(pv.Spec.NodeAffinity.Required)
		}
		if class := s.Classes[ptr.Deref(claim.Spec.StorageClassName, "")]; class != nil {
			for _, term := range class.AllowedTopologies {
				for _, e := range term.MatchLabelExpressions {
					a.Labels.Insert(e.Key)
				}
			}
		}
	}
}

func (a *Set) addSelector(s *corev1.NodeSelector) {
	if s == nil {
		return
	}
	for _, term := range s.NodeSelectorTerms {
		for _, e := range term.MatchExpressions {
			a.Labels.Insert(e.Key)
		}
	}
}
