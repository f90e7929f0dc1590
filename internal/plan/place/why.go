package place

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/replacefirst"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// WhyNoPlace says why a pod has nowhere to go, with the commonest objections and one example of each.
func (s *Simulation) WhyNoPlace(p *cluster.Pod, from *state.Node, among fit.Set) cluster.Finding {
	return s.whyNoPlace(p, p.Key, from, among).AboutPod(p)
}

// WhyNoPlaceForItsKind is WhyNoPlace with "it" for the pod's name, so that equivalent pods can share the Finding.
func (s *Simulation) WhyNoPlaceForItsKind(p *cluster.Pod, from *state.Node, among fit.Set) cluster.Finding {
	return s.whyNoPlace(p, "it", from, among)
}

func (s *Simulation) whyNoPlace(p *cluster.Pod, name string, from *state.Node, among fit.Set) cluster.Finding {
	old := *p
	old.Ready = true
	if s.CrowdsReplacement(&old) {
		if id, fits := s.First(p, among); fits && id != from.ID {
			return cluster.Findingf(plan.ReasonNoPlace, "%s fits elsewhere only once it has gone, "+
				"and its replacement must start first", name).WithFix("%s", replacefirst.OptOut)
		}
	}
	const sample = 64 // nodes
	nodes, example := map[string]int{}, map[string]string{}
	seen := 0
	for id := range among.All {
		if seen == sample {
			break
		}
		if why := s.Why(p, id); why != nil && id != from.ID {
			seen++
			nodes[why.Reasons[0]]++
			if example[why.Reasons[0]] == "" {
				example[why.Reasons[0]] = fmt.Sprintf("on %s, %s", s.Node(id).Name, why.Detail)
			}
		}
	}
	fix := fmt.Sprintf("make room on another node, or relax the requests and constraints of %s",
		plan.Editable(s.State.Snapshot, p))
	if seen == 0 {
		return cluster.Findingf(plan.ReasonNoPlace, "%s cannot move: no other node is schedulable", name).WithFix("%s", fix)
	}
	reasons := slices.SortedFunc(maps.Keys(nodes), func(a, s string) int {
		return cmp.Or(cmp.Compare(nodes[s], nodes[a]), cmp.Compare(a, s))
	})
	var parts []string
	for _, r := range reasons {
		parts = append(parts, example[r])
	}
	if len(p.Ports) > 0 && reasons[0] == "node(s) didn't have free ports for the requested pod ports" {
		fix = fmt.Sprintf("run fewer replicas of %s: each needs a node of its own for its host port",
			plan.Editable(s.State.Snapshot, p))
	}
	if s.fitsIfTaintsWereHonoured(p, from.ID, among) {
		fix = fmt.Sprintf("set nodeTaintsPolicy: Honor in the topologySpreadConstraints of %s, "+
			"or the scheduler counts a node that is being drained as an empty domain", plan.Editable(s.State.Snapshot, p))
	}
	return cluster.Findingf(plan.ReasonNoPlace, "%s fits on no node that would stay: %s", name, text.Some(parts, "; ")).
		WithFix("%s", fix)
}

// fitsIfTaintsWereHonoured reports whether a pod would have another node if its spread over hosts left out its own.
func (s *Simulation) fitsIfTaintsWereHonoured(p *cluster.Pod, from fit.NodeID, among fit.Set) bool {
	i := slices.IndexFunc(p.Spread, func(c corev1.TopologySpreadConstraint) bool {
		return c.TopologyKey == corev1.LabelHostname && c.WhenUnsatisfiable == corev1.DoNotSchedule &&
			(c.NodeTaintsPolicy == nil || *c.NodeTaintsPolicy != corev1.NodeInclusionPolicyHonor)
	})
	if i < 0 {
		return false
	}
	if s.honouring[p.Class] == nil {
		class := *p.Class
		class.Spread = slices.Clone(p.Spread)
		class.Spread[i].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		s.honouring[p.Class] = &class
	}
	changed := *p
	changed.Class = s.honouring[p.Class]
	defer s.Undo(s.Mark())
	s.Close(from)
	id, fits := s.First(&changed, among)
	return fits && id != from
}
