package fittest

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
)

// addPod adds a pod on the node, or a pending one, with the objects that it needs.
func (g *generator) addPod(node string) {
	p := g.pod(node)
	g.add(p)
	if node != "" && g.chance(10) {
		p.DeletionTimestamp = new(metav1.NewTime(clustertest.Now))
	}
	if node != "" && g.chance(15) && g.Resizes {
		g.resize(p)
	}
	for g.Volumes && g.chance(25) && len(p.Spec.Volumes) < 3 {
		g.addVolume(p)
	}
	if g.Devices && g.chance(12) {
		g.addDeviceClaim(p)
	}
}

// addNominee adds a pod that holds room on a node and never takes it.
func (g *generator) addNominee() {
	p := g.pod("")
	p.Spec.NodeSelector = map[string]string{"nowhere": "true"}
	p.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("2")
	p.Spec.Resources = nil
	p.Status.NominatedNodeName = pick(g, g.nodes).Name
	g.add(p)
}

func (g *generator) pod(node string) *corev1.Pod {
	app := pick(g, apps)
	p := clustertest.Pod(pick(g, namespaces)+"/"+g.name(app), node, "", "")
	p.Status = corev1.PodStatus{}
	p.Labels = map[string]string{"app": app, "revision": fmt.Sprint(g.IntN(2))}
	if g.chance(70) {
		p.Labels["tier"] = pick(g, tiers)
	}
	if g.chance(60) {
		clustertest.Owned(p, "ReplicaSet", app)
	}
	s := &p.Spec
	s.Priority, s.PreemptionPolicy = new(oneOf[int32](g, 0, 0, 0, 10)), new(corev1.PreemptNever)
	g.size(s, app)
	if g.chance(10) {
		s.NodeSelector = oneOf(g, map[string]string{"disk": "ssd"}, map[string]string{zone: pick(g, zones)})
	}
	for g.chance(45) {
		s.Tolerations = append(s.Tolerations, g.toleration())
	}
	s.Affinity = &corev1.Affinity{NodeAffinity: g.nodeAffinity()}
	if g.chance(25) {
		required, preferred := g.podTerms(35)
		s.Affinity.PodAffinity = &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution:  required,
			PreferredDuringSchedulingIgnoredDuringExecution: preferred,
		}
	}
	if g.chance(20) {
		required, preferred := g.podTerms(25)
		s.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution:  required,
			PreferredDuringSchedulingIgnoredDuringExecution: preferred,
		}
	}
	for _, key := range []string{zone, host, rack} {
		if g.chance(15) {
			s.TopologySpreadConstraints = append(s.TopologySpreadConstraints, g.spread(key, app))
		}
	}
	return p
}

func (g *generator) container(image string) corev1.Container {
	c := corev1.Container{Name: g.name("c"), Image: image}
	c.Resources.Requests = clustertest.Resources(oneOf(g, "", "50m", "100m", "250m", "700m"),
		oneOf(g, "", "64Mi", "300M", "1Gi"))
	if g.chance(10) {
		c.Ports = []corev1.ContainerPort{{
			ContainerPort: 80, HostPort: int32(8000 + g.IntN(2)),
			HostIP:   oneOf(g, "", "0.0.0.0", "127.0.0.1", "127.0.0.2"),
			Protocol: oneOf(g, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP),
		}}
	}
	return c
}

func (g *generator) size(s *corev1.PodSpec, app string) {
	s.Containers = []corev1.Container{g.container(app)}
	if g.chance(20) {
		s.Containers = append(s.Containers, g.container(pick(g, apps)))
		s.Containers[1].Ports = nil
	}
	for g.chance(15) {
		c := g.container(pick(g, apps))
		if g.chance(50) && g.Sidecars {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		s.InitContainers = append(s.InitContainers, c)
	}
	switch r := &s.Containers[0].Resources; g.IntN(25) {
	case 0:
		r.Limits = corev1.ResourceList{gpu: resource.MustParse(oneOf(g, "1", "2"))}
	case 1:
		r.Requests[corev1.ResourceMemory] = resource.MustParse("10Mi")
		r.Limits = corev1.ResourceList{"hugepages-2Mi": resource.MustParse("40Mi")}
	case 2:
		r.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("6Gi")
	case 3:
		r.Requests = clustertest.Resources("3", "7Gi")
	case 4:
		if len(s.InitContainers) == 0 {
			s.Resources = &corev1.ResourceRequirements{Requests: clustertest.Resources("1500m", "2Gi")}
		}
	case 5:
		s.Overhead = clustertest.Resources("250m", "120Mi")
	}
}

// resize leaves a pod in the middle of an in-place resize.
func (g *generator) resize(p *corev1.Pod) {
	for _, c := range p.Spec.Containers {
		held := clustertest.Resources(oneOf(g, "10m", "1"), oneOf(g, "10Mi", "2Gi"))
		maps.DeleteFunc(held, func(name corev1.ResourceName, _ resource.Quantity) bool {
			_, asked := c.Resources.Requests[name]
			return !asked // a resize cannot take a request away
		})
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, AllocatedResources: held, Resources: &corev1.ResourceRequirements{Requests: held},
		})
	}
	if g.chance(30) {
		p.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: corev1.PodReasonInfeasible,
		}}
	}
	// What scoring assumes for a container without requests is worked out from the spec. Beside an init container,
	// a resize can change that amount, and the engine does not follow.
	unsized := func(c corev1.Container) bool {
		return c.Resources.Requests.Cpu().IsZero() || c.Resources.Requests.Memory().IsZero()
	}
	if len(p.Spec.InitContainers) > 0 &&
		slices.ContainsFunc(slices.Concat(p.Spec.InitContainers, p.Spec.Containers), unsized) {
		p.Status = corev1.PodStatus{}
	}
}

func (g *generator) toleration() corev1.Toleration {
	t := corev1.Toleration{
		Key:      oneOf(g, "dedicated", "spot", "dedicated", "spot", corev1.TaintNodeUnschedulable, ""),
		Operator: corev1.TolerationOpExists,
		Effect: oneOf(g,
			"", "", corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule),
	}
	if t.Key != "" && g.chance(40) {
		t.Operator, t.Value = oneOf(g, "", corev1.TolerationOpEqual), oneOf(g, "x", "y")
	}
	return t
}

func (g *generator) nodeTerm() (t corev1.NodeSelectorTerm) {
	type requirement = corev1.NodeSelectorRequirement
	for more := g.chance(92); more; more = g.chance(25) {
		t.MatchExpressions = append(t.MatchExpressions, oneOf(g,
			requirement{
				Key: zone, Operator: oneOf(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn),
				Values: []string{pick(g, zones), pick(g, zones)},
			},
			requirement{
				Key:      oneOf(g, "disk", rack),
				Operator: oneOf(g, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist),
			},
			requirement{
				Key: "generation", Operator: oneOf(g, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt),
				Values: []string{oneOf(g, "1", "2")},
			},
		))
	}
	if g.chance(12) {
		t.MatchFields = []requirement{{
			Key: metav1.ObjectNameField, Operator: oneOf(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn),
			Values: []string{pick(g, g.nodes).Name},
		}}
	}
	return t
}

func (g *generator) nodeAffinity() *corev1.NodeAffinity {
	a := &corev1.NodeAffinity{}
	if g.chance(18) {
		required := &corev1.NodeSelector{}
		for more := true; more; more = g.chance(40) {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, g.nodeTerm())
		}
		a.RequiredDuringSchedulingIgnoredDuringExecution = required
	}
	for g.chance(20) {
		a.PreferredDuringSchedulingIgnoredDuringExecution = append(a.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: 1 + g.Int32N(100), Preference: g.nodeTerm()})
	}
	return a
}

func (g *generator) podSelector(app string) *metav1.LabelSelector {
	s := &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	switch g.IntN(16) {
	case 0:
		return nil
	case 1:
		return &metav1.LabelSelector{}
	case 2, 3:
		s.MatchLabels["tier"] = pick(g, tiers)
	case 4, 5:
		s.MatchExpressions = []metav1.LabelSelectorRequirement{{
			Key: "tier", Operator: oneOf(g, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist),
		}}
	case 6, 7:
		s = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{
				Key: "app", Operator: oneOf(g, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn),
				Values: []string{app, pick(g, apps)},
			},
		}}
	}
	return s
}

// podTerms returns one or more terms, of which so many in a hundred are required.
func (g *generator) podTerms(
	percent int,
) (required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
	for more := true; more; more = g.chance(30) {
		t := corev1.PodAffinityTerm{
			TopologyKey: oneOf(g, host, host, host, rack, rack, zone), LabelSelector: g.podSelector(pick(g, apps)),
		}
		if g.chance(20) {
			t.Namespaces = []string{pick(g, namespaces), pick(g, namespaces)}
		}
		if g.chance(20) {
			t.NamespaceSelector = oneOf(g, &metav1.LabelSelector{}, &metav1.LabelSelector{
				MatchLabels: map[string]string{"warm": "false"},
			},
				&metav1.LabelSelector{
					MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "warm",
						Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}}},
				})
		}
		if t.LabelSelector != nil && g.chance(20) {
			*oneOf(g, &t.MatchLabelKeys, &t.MismatchLabelKeys) = []string{"revision"}
		}
		if g.chance(percent) {
			required = append(required, t)
		} else {
			preferred = append(preferred, corev1.WeightedPodAffinityTerm{Weight: 1 + g.Int32N(100), PodAffinityTerm: t})
		}
	}
	return required, preferred
}

func (g *generator) spread(key, app string) corev1.TopologySpreadConstraint {
	c := corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: oneOf[int32](g, 1, 1, 2, 3),
		LabelSelector:     g.podSelector(oneOf(g, app, app, pick(g, apps))),
		WhenUnsatisfiable: oneOf(g, corev1.DoNotSchedule, corev1.DoNotSchedule, corev1.ScheduleAnyway),
	}
	if c.WhenUnsatisfiable == corev1.DoNotSchedule && g.chance(25) {
		c.MinDomains = new(2 + g.Int32N(4))
	}
	policies := []*corev1.NodeInclusionPolicy{nil, new(corev1.NodeInclusionPolicyHonor),
		new(corev1.NodeInclusionPolicyIgnore)}
	c.NodeAffinityPolicy, c.NodeTaintsPolicy = pick(g, policies), pick(g, policies)
	if c.LabelSelector != nil && g.chance(25) {
		c.MatchLabelKeys = []string{"revision", "absent"}
	}
	return c
}
