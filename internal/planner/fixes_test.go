package planner_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/capacity"
	"github.com/bellows-autoscaler/bellows/internal/plan/gang"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/planner/advice"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/policy/policyfile"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// scene builds a cluster with a fault or, once the fix is applied, without it.
type scene struct {
	*world

	fixed  bool
	timers bool
	policy *policy.Policy
	asked  []plan.Demand
}

func either[T any](s *scene, before, after T) T {
	if s.fixed {
		return after
	}
	return before
}

// start begins with these flags. The fix adds those after a "then".
func (s *scene) start(flags string) *scene {
	always, fix, _ := strings.Cut(flags, "then ")
	s.world = newWorld(s.t, strings.Fields(always+either(s, "", fix))...)
	return s
}

// pair adds a busy node std-1, and std-2 with shop/web-1, which would fit on it.
func (s *scene) pair(changes ...func(*corev1.Pod)) *cluster.Group {
	g := s.group("std", "4", "16Gi", 2)
	s.app("base", "2500m", "1Gi", on("std-1"))
	s.app("web", "500m", "1Gi", on("std-2"), changes...)
	return g
}

// waiting adds a full node std-1, and shop/web-1, which needs another.
func (s *scene) waiting(changes ...func(*corev1.Pod)) *cluster.Group {
	g := s.group("std", "4", "16Gi", 1)
	s.app("base", "3", "1Gi", on("std-1"))
	s.app("web", "3", "1Gi", pending(1), changes...)
	return g
}

// untilFixed is a change to a pod that the fix undoes, and onceFixed one that the fix makes.
func (s *scene) untilFixed(change func(*corev1.Pod)) func(*corev1.Pod) {
	return either(s, change, func(*corev1.Pod) {})
}

func (s *scene) onceFixed(change func(*corev1.Pod)) func(*corev1.Pod) {
	return either(s, func(*corev1.Pod) {}, change)
}

// deschedule sets a policy of one strategy, with these top-level fields.
func (s *scene) deschedule(top, strategy, args string) {
	var err error
	text := fmt.Sprintf("apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n%s\n"+
		"profiles: [{name: p, plugins: {deschedule: {enabled: [%s]}}, pluginConfig: [{name: %[2]s, args: {%s}}]}]", top, strategy, args)
	if s.policy, _, err = policyfile.Parse("policy", strings.NewReader(text)); err != nil {
		s.t.Fatal(err)
	}
}

const onTaints = "RemovePodsViolatingNodeTaints"

// tainted adds shop/web-1 and shop/web-2 on a node whose taint they do not tolerate, and a node that can take both.
func (s *scene) tainted(top string) {
	s.start("--scale-down-enabled=false").group("std", "4", "16Gi", 2)
	s.node("std-1").Spec.Taints = []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectNoSchedule}}
	s.app("web", "500m", "1Gi", on("std-1", "std-1"))
	s.deschedule(top, onTaints, "")
}

// preferring adds shop/web-1 in zone a, with a preference for zone b, whose node is so full.
func (s *scene) preferring(taken string) {
	s.group("a", "4", "16Gi", 1, inZone("a")).Max = 1
	s.group("b", "4", "16Gi", 1, inZone("b")).Max = 1
	s.app("base", taken, "1Gi", on("b-1"))
	s.app("web", "500m", "1Gi", on("a-1"), func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{"b"}}}},
		}}}}
	})
	s.deschedule("", "RemovePodsViolatingNodeAffinity", "nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]")
}

// schedulerFile writes a scheduler's configuration with one profile.
func (s *scene) schedulerFile(profile string) string {
	path := filepath.Join(s.t.TempDir(), "scheduler.yaml")
	if err := os.WriteFile(path, []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nprofiles: [{"+profile+"}]"), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return "--scheduler-config-file=" + path
}

func brokenNode(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse }

// findings returns the verdict on each node, pending pod and group. A running pod or "NODE/" has its move or violation.
func (s *scene) findings() map[string]cluster.Finding {
	in := s.input()
	in.Eventually, in.Policy = !s.timers, s.policy
	in.WritesStatus = s.timers
	p, all := plannerWith(s.asked).Make(in), map[string]cluster.Finding{}
	for _, d := range p.Demands {
		all[d.Of.String()] = d.Finding
	}
	for _, n := range p.Nodes {
		all[n.Node.Name] = n.Finding
	}
	for _, v := range p.Pods {
		all[v.Pod.Key] = v.Finding
		for _, r := range v.Rejections {
			all[v.Pod.Key+" in "+r.Group] = r.Finding
		}
	}
	for _, g := range p.Groups {
		for _, warning := range g.Warnings {
			all[g.Group.ID+"/warning"] = warning
		}
		all[g.Group.ID] = g.Finding
	}
	for _, buy := range p.ScaleUps {
		all[buy.Group] = cluster.Finding{Reason: grows}
	}
	for _, v := range p.Descheduling.Violations {
		if v.Pod == nil {
			all[v.Node+"/"] = v.Finding
		} else {
			all[v.Pod.Key] = v.Finding
		}
	}
	for _, m := range p.Descheduling.Moves {
		all[m.Pod.Key] = cluster.Finding{Reason: moves}
	}
	return all
}

const (
	grows, moves cluster.Reason = "(grows)", "(moves)"
	goes, buys                  = plan.ReasonUnderutilized, plan.ReasonNeedsNode
	web                         = "shop/web-1"
)

// fixes has, for each reason, the words of its fix that the scene applies, and the verdict that follows.
var fixes = []struct {
	reason          cluster.Reason
	subject, advice string
	then            cluster.Reason
	build           func(s *scene)
}{
	{plan.ReasonBusy, "std-2", "--scale-down-utilization-threshold to 0.13", goes, func(s *scene) {
		s.start("--scale-down-utilization-threshold=0.1 then --scale-down-utilization-threshold=0.13").pair()
	}},
	{plan.ReasonBusy, "std-2", "scaledownutilizationthreshold option of std to 0.13", goes, func(s *scene) {
		s.pair().Options.Threshold = new(either(s, 0.1, 0.13))
	}},
	{plan.ReasonNotUnneededLongEnough, "std-2", "scaledownunneededtime option of std", goes, func(s *scene) {
		s.pair().Options.UnneededTime = new(either(s, time.Hour, 0))
		s.timers = true
	}},
	{plan.ReasonOutsideWindow, "std-2", "change --disrupt-only-during", goes, func(s *scene) {
		s.start("--disrupt-only-during=Sun then --disrupt-only-during=Mon").pair()
	}},
	{plan.ReasonWaitingForJobs, "std-2", "lower --max-job-wait", goes, func(s *scene) {
		s.start("then --max-job-wait=0").pair(neverRestarted, startedAt(s.now.Add(-time.Hour)))
	}},
	{plan.ReasonKeptOffSpot, "std-1", "add a replica", goes, func(s *scene) {
		s.start("--consolidate").group("std", "4", "16Gi", 1)
		spot := s.group("spot", "4", "16Gi", 1)
		spot.Min, spot.Spot = 1, true
		s.app("web", "500m", "1Gi", either(s, on("std-1"), on("std-1", "spot-1")))
	}},
	{plan.ReasonBelowMinimumSaving, "std-2", "lower --consolidate-min-saving", plan.ReasonConsolidation, func(s *scene) {
		s.start("--consolidate --consolidate-min-saving=1 then --consolidate-min-saving=0.1").group("std", "4", "16Gi", 2)
		s.app("base", "100m", "1Gi", on("std-1"), annotated("safe-to-evict", "false"))
		s.app("compute", "3", "1Gi", on("std-2"))
		s.app("memory", "100m", "12Gi", on("std-2"))
	}},
	{plan.ReasonRoomShort, "provisioningrequest/job", "raise the maximum of std", plan.ReasonRoomArriving, func(s *scene) {
		s.group("std", "4", "16Gi", 1).Max = either(s, 1, 2)
		s.asked = []plan.Demand{allOrNothing(roomFor("job", 2, "3"))}
	}},
	{gang.ReasonIncomplete, "podgroup/shop/job", "lower the PodGroup's minimum", plan.ReasonRoomArriving, func(s *scene) {
		s.group("std", "4", "16Gi", 0)
		s.app("job", "3", "1Gi", pending(2), s.podGroup(custom.PodGroups, either(s, 3, 2)))
	}},
	{gang.ReasonScheduledTogether, "std-2", "wait for the gang to end", plan.ReasonEmpty, func(s *scene) {
		s.pair(s.podGroup(custom.PodGroups, 1), s.onceFixed(func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }))
	}},
	{plan.ReasonCapacityQuota, "shop/web-1 in std", "in the CapacityQuota team", "", func(s *scene) {
		s.start(quotasOn).waiting()
		s.quota("team", either(s, "limits: {resources: {nodes: 1}}", "limits: {resources: {nodes: 2}}"))
	}},
	{capacity.ReasonNoTemplate, "provisioningrequest/shop/job", "create it", plan.ReasonRoomReady, func(s *scene) {
		s.start(requestsOn).group("std", "4", "16Gi", 1)
		s.template(either(s, "other", "worker"), "1")
		s.ask("job", capacity.CheckCapacity, podSet("worker", 1))
	}},
	{capacity.ReasonWaiting, "provisioningrequest/shop/job", "provisioningrequests/status", plan.ReasonRoomReady, func(s *scene) {
		s.start(requestsOn).group("std", "4", "16Gi", 1)
		s.template("worker", "1")
		s.ask("job", capacity.CheckCapacity, podSet("worker", 1))
		s.timers = true
		if s.fixed {
			s.answer(0)
		}
	}},
	{capacity.ReasonTooMany, "capacitybuffer/shop/spare", "lower its replicas", plan.ReasonRoomReady, func(s *scene) {
		s.start(buffersOn).group("std", "4", "16Gi", 1)
		s.template("unit", "1")
		s.buffer("spare", "podTemplateRef: {name: unit}, replicas: "+either(s, "2000000000", "2"))
	}},
	{capacity.ReasonInvalid, "capacitybuffer/shop/spare", "give it replicas", plan.ReasonRoomReady, func(s *scene) {
		s.start(buffersOn).group("std", "4", "16Gi", 1)
		s.template("unit", "1")
		s.buffer("spare", "podTemplateRef: {name: unit}"+either(s, "", ", replicas: 2"))
	}},
	{capacity.ReasonNotServed, "capacitybuffer/shop/spare", "--capacity-buffer-controller-enabled", plan.ReasonRoomReady, func(s *scene) {
		s.start("--capacity-buffer-pod-injection-enabled then --capacity-buffer-controller-enabled").group("std", "4", "16Gi", 1)
		s.template("unit", "1")
		s.buffer("spare", "podTemplateRef: {name: unit}, replicas: 2")
	}},
	{plan.ReasonDaemonSetsOnly, "std-1", "--ignore-daemonsets-utilization=true", plan.ReasonEmpty, func(s *scene) {
		s.start("--ignore-daemonsets-utilization=false then --ignore-daemonsets-utilization=true").group("std", "4", "16Gi", 1)
		agent := ct.DaemonSet("shop/agent", "3", "1Gi")
		s.objects = append(s.objects, agent, ct.DaemonPod(agent, "std-1"))
	}},
	{plan.ReasonScaleDownDisabled, "std-2", "--scale-down-enabled=true", goes, func(s *scene) {
		s.start("--scale-down-enabled=false then --scale-down-enabled=true").pair()
	}},
	{plan.ReasonOptedOut, "std-2", "scale-down-disabled-", goes, func(s *scene) {
		s.pair()
		s.node("std-2").Annotations = either(s, map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}, nil)
	}},
	{plan.ReasonDoNotDisrupt, "std-2", "remove the annotation", goes, func(s *scene) { s.pair(s.untilFixed(karpenter("do-not-disrupt", "true"))) }},
	{plan.ReasonDoNotDisrupt, "std-2", "karpenter.sh/do-not-disrupt-", goes, func(s *scene) {
		s.pair()
		s.node("std-2").Annotations = either(s, map[string]string{cluster.DoNotDisruptAnnotation: "true"}, nil)
	}},
	{plan.ReasonNotReady, "std-1", "delete its pods", plan.ReasonUnready, func(s *scene) {
		s.group("std", "4", "16Gi", 1, brokenNode)
		s.app("base", "3", "1Gi", either(s, on("std-1"), nil))
	}},
	{plan.ReasonUnreadyKept, "std-2", "--scale-down-unready-enabled=true", plan.ReasonUnready, func(s *scene) {
		s.start("--scale-down-unready-enabled=false then --scale-down-unready-enabled=true").pair()
		brokenNode(s.node("std-2"))
		s.node("std-2").Status.Conditions[0].LastTransitionTime = metav1.NewTime(s.now.Add(-time.Hour))
	}},
	{plan.ReasonAtMinimum, "std-2", "lower the minimum of std", goes, func(s *scene) { s.pair().Min = either(s, 2, 1) }},
	{plan.ReasonClusterMinimum, "std-2", "--cores-total", goes, func(s *scene) { s.start("--cores-total=8:99 then --cores-total=4:99").pair() }},
	{plan.ReasonBlockedByPDB, "std-2", "loosen PodDisruptionBudget shop/web", goes, func(s *scene) {
		s.pair()
		s.objects = append(s.objects, ct.PDB("shop/web", either[int32](s, 0, 1)))
	}},
	{plan.ReasonNotSafeToEvict, "std-2", "remove the annotation", goes, func(s *scene) { s.pair(s.untilFixed(annotated("safe-to-evict", "false"))) }},
	{plan.ReasonNotReplicated, "std-2", "safe-to-evict=true", goes, func(s *scene) {
		s.pair(func(p *corev1.Pod) { p.OwnerReferences = nil }, s.onceFixed(annotated("safe-to-evict", "true")))
	}},
	{plan.ReasonControllerNotFound, "std-2", "restore its controller", goes, func(s *scene) {
		s.pair()
		s.objects = s.objects[:len(s.objects)-either(s, 1, 0)]
	}},
	{plan.ReasonMinReplicas, "std-2", "--min-replica-count", goes, func(s *scene) { s.start("--min-replica-count=2 then --min-replica-count=1").pair() }},
	{plan.ReasonSystemPod, "std-2", "--skip-nodes-with-system-pods=false", goes, func(s *scene) {
		s.start("then --skip-nodes-with-system-pods=false").pair(func(p *corev1.Pod) {
			p.Namespace = "kube-system"
			p.CreationTimestamp = metav1.NewTime(s.now)
			ct.Owned(p, "ReplicaSet", "web")
		})
	}},
	{plan.ReasonCannotReplaceFirst, "std-2", "bellows.io/replace-first=false", goes, func(s *scene) {
		s.pair(func(p *corev1.Pod) {
			p.Annotations = map[string]string{cluster.ReplaceFirstAnnotation: either(s, "true", "false")}
		})
	}},
	{plan.ReasonLocalStorage, "std-2", "safe-to-evict-local-volumes=scratch", goes, func(s *scene) {
		s.pair(s.onceFixed(annotated("safe-to-evict-local-volumes", "scratch")), func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		})
	}},
	{plan.ReasonLocalVolume, "std-2", cluster.DisposableAnnotation + "=true", goes, func(s *scene) {
		s.pair()
		s.node("std-2").Annotations = either(s, nil, map[string]string{cluster.DisposableAnnotation: "true"})
		here := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: "In", Values: []string{"std-2"}}}}
		s.objects = append(s.objects, &corev1.PersistentVolume{ObjectMeta: ct.Meta("disk"), Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
			ClaimRef:               &corev1.ObjectReference{Namespace: "shop", Name: "data"},
			NodeAffinity:           &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{here}}},
		}})
	}},
	{plan.ReasonAwaitingCompletion, "std-2", "change the annotation to true", goes, func(s *scene) {
		s.pair(annotated("safe-to-evict", either(s, "on-completion", "true")))
	}},
	{plan.ReasonNoPlace, "std-2", "relax the requests and constraints of ReplicaSet shop/web", goes, func(s *scene) {
		s.pair(s.untilFixed(func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "std-2"} }))
	}},
	{plan.ReasonNoPlace, "std-1", "set nodeTaintsPolicy: Honor", goes, func(s *scene) {
		s.group("std", "4", "16Gi", 2)
		s.app("base", "2500m", "1Gi", on("std-2"))
		s.app("web", "100m", "1Gi", on("std-1", "std-1", "std-2", "std-2"), func(p *corev1.Pod) {
			p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule,
				LabelSelector:    &metav1.LabelSelector{MatchLabels: p.Labels},
				NodeTaintsPolicy: either(s, nil, new(corev1.NodeInclusionPolicyHonor)),
			}}
		})
	}},
	{plan.ReasonNoPlace, "large-1", "set --consolidate, to move its pods to a new node of std", plan.ReasonConsolidation, func(s *scene) {
		s.start("then --consolidate").group("large", "32", "128Gi", 1)
		s.group("std", "4", "16Gi", 0)
		s.app("web", "1", "1Gi", on("large-1", "large-1"))
	}},
	{plan.ReasonTightFit, "std-2", "MostAllocated", goes, func(s *scene) {
		s.start("--scale-down-utilization-threshold=0.4 then " +
			s.schedulerFile("pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}], plugins: {score: {disabled: [{name: PodTopologySpread}]}}"))
		s.group("keep", "4", "16Gi", 2).Min = 2
		s.group("std", "8", "32Gi", 2)
		s.app("base", "2", "1Gi", on("keep-1", "keep-2"))
		s.app("small", "1", "1Gi", on("std-1", "std-1"))
		s.app("large", "2", "1Gi", on("std-2"))
		s.app("idle", "0", "1Mi", on("std-2", "std-2")) // so that std-1 goes first
	}},
	{plan.ReasonUnreadable, "std-2", "grant list and watch on poddisruptionbudgets", goes, func(s *scene) {
		s.pair()
		s.deltas = either(s, []cluster.Delta{cluster.Unreadable{Kind: cluster.PDBs, Access: cluster.Forbidden}}, nil)
	}},
	{plan.ReasonPaused, "std-2", "bellows resume", goes, func(s *scene) {
		s.pair()
		own := &corev1.Namespace{ObjectMeta: ct.Meta("kube-system")}
		own.Annotations = either(s, map[string]string{cluster.PauseAnnotation: "true"}, nil)
		s.objects = append(s.objects, own)
	}},
	{plan.ReasonNotUnneededLongEnough, "std-2", "--scale-down-unneeded-time", goes, func(s *scene) {
		s.start("then --scale-down-unneeded-time=0s").pair()
		s.timers = true
	}},
	{plan.ReasonCoolingDown, "std-2", "--scale-down-delay-after-add", goes, func(s *scene) {
		s.start("--scale-down-unneeded-time=0s then --scale-down-delay-after-add=0s").pair()
		s.memory.ScaledUp(plan.ScaleUp{Group: "std", From: 1, To: 2}, s.now.Add(-time.Minute))
		s.timers = true
	}},

	{plan.ReasonGated, web, "has not admitted it", buys, func(s *scene) {
		s.waiting(s.untilFixed(func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "wait"}} }))
	}},
	{plan.ReasonExpendable, web, "--expendable-pods-priority-cutoff", buys, func(s *scene) {
		s.start("then --expendable-pods-priority-cutoff=-99").waiting(func(p *corev1.Pod) { p.Spec.Priority = new(int32(-50)) })
	}},
	{plan.ReasonOtherScheduler, web, "--allowed-scheduler-names", buys, func(s *scene) {
		s.start("--allowed-scheduler-names=other then --allowed-scheduler-names=default-scheduler").waiting()
	}},
	{plan.ReasonNotYetTried, web, "--bypassed-scheduler-names", buys, func(s *scene) {
		s.start("then --bypassed-scheduler-names=default-scheduler").waiting(func(p *corev1.Pod) { p.Status.Conditions = nil })
	}},
	{plan.ReasonTooYoung, web, "--new-pod-scale-up-delay", buys, func(s *scene) {
		s.start("--new-pod-scale-up-delay=48h then --new-pod-scale-up-delay=1h").waiting()
	}},
	{plan.ReasonNoGroupFits, web, "lower the pod's requests", buys, func(s *scene) {
		s.waiting(s.untilFixed(func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = ct.Resources("16", "1Gi") }))
	}},
	{plan.ReasonDoesNotFit, web + " in std", "ephemeral-disk", "", func(s *scene) {
		s.group("std", "4", "16Gi", 0).Template.Allocatable.Ephemeral = either[int64](s, 0, 1<<40)
		s.app("web", "3", "1Gi", pending(1), func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("1Gi")
		})
	}},
	{plan.ReasonDoesNotFit, web + " in std", "the tag resources/vpc.amazonaws.com/pod-eni", "", func(s *scene) {
		const eni = "vpc.amazonaws.com/pod-eni"
		g := s.group("std", "4", "16Gi", 0)
		g.ResourceTag, g.Template.Allocatable = "resources/", g.Template.Allocatable.With(eni, either[int64](s, 0, 9))
		s.app("web", "3", "1Gi", pending(1), func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Requests[eni] = resource.MustParse("1")
		})
	}},
	{plan.ReasonSchedulerDisagrees, web, "--scheduler-config-file", plan.ReasonNoGroupFits, func(s *scene) {
		// The scheduler's profile keeps every pod to a zone that the group is not in.
		s.start("--scale-down-enabled=false then " + s.schedulerFile("pluginConfig: [{name: NodeAffinity, args: {addedAffinity: "+
			"{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}}}}]"))
		g := s.group("std", "4", "16Gi", 0)
		s.app("web", "3", "1Gi", pending(1))
		for range 12 {
			p := s.decide(15 * time.Second)
			s.carryOut(p)
			if len(p.ScaleUps) > 0 {
				s.groups, s.objects = nil, s.objects[:2]
				g = s.group("std", "4", "16Gi", g.Target)
			}
		}
		s.timers = true
	}},
	{plan.ReasonAtMaximum, web, "raise the maximum of std", buys, func(s *scene) { s.waiting().Max = either(s, 1, 2) }},
	{plan.ReasonClusterLimit, web, "--max-nodes-total", buys, func(s *scene) { s.start("--max-nodes-total=1 then --max-nodes-total=2").waiting() }},

	{plan.ReasonBelowMinimum, "std", "--enforce-node-group-min-size", grows, func(s *scene) { s.start("then --enforce-node-group-min-size").pair().Min = 3 }},
	{plan.ReasonNoTemplate, "std", "one node to learn from", plan.ReasonHealthy, func(s *scene) { s.group("std", "4", "16Gi", either(s, 0, 1)).Template = nil }},
	{plan.ReasonNoTemplate, "std", "the tags resources/cpu and resources/memory", plan.ReasonHealthy, func(s *scene) {
		g := s.group("std", "4", "16Gi", 0)
		g.ResourceTag, g.Template = "resources/", either(s, nil, g.Template)
	}},
	{plan.ReasonOtherCluster, "std", "delete the machines", plan.ReasonHealthy, func(s *scene) {
		if g := s.group("std", "4", "16Gi", 0); !s.fixed {
			g.Target = 1
			g.Instances = []cluster.Instance{{ID: "m", ProviderID: "test:///m", NodeName: "theirs", Owner: "theirs", Created: s.now.Add(-time.Hour)}}
		}
	}},
	{plan.ReasonForeignMachines, "std/warning", "delete by hand", "", func(s *scene) {
		if g := s.pair(); !s.fixed {
			addMachine(g, cluster.Instance{ID: "m", Owner: "theirs"})
		}
	}},
	{plan.ReasonDeletionStuck, "std/warning", "remove the hook", "", func(s *scene) {
		if g := s.pair(); !s.fixed {
			held := &cluster.Finding{Message: "it waits for a hook", Fix: "remove the hook"}
			g.Instances = append(g.Instances, cluster.Instance{ID: "m", State: cluster.Deleting, Held: held})
		}
	}},
	{plan.ReasonLabelsMissing, "std/warning", "set the label", "", func(s *scene) {
		s.waiting(selecting(corev1.LabelTopologyZone, "a")).Template.Labels[corev1.LabelTopologyZone] = "a"
		if s.fixed {
			inZone("a")(s.node("std-1"))
		}
	}},
	{plan.ReasonNodesNotReady, "std", "repair those nodes", plan.ReasonHealthy, func(s *scene) {
		s.group("std", "4", "16Gi", 4)
		if !s.fixed {
			brokenNode(s.node("std-1"))
		}
	}},
	{plan.ReasonNotReplaceable, "std", "raise the maximum of std by 1", grows, func(s *scene) {
		g := s.group("std", "4", "16Gi", 1)
		g.Min, g.Max = 2, either(s, 2, 3)
		g.Instances[0].Owner = "ours"
		addMachine(g, cluster.Instance{ID: "m", Owner: "ours", State: cluster.Failed})
	}},
	{plan.ReasonGroupUnhealthy, "std", "--max-total-unready-percentage", plan.ReasonNodesNotReady, func(s *scene) {
		s.start("then --max-total-unready-percentage=100").group("other", "4", "16Gi", 20)
		s.group("std", "4", "16Gi", 4, brokenNode)
	}},
	{plan.ReasonClusterUnhealthy, "std", "--ok-total-unready-count", plan.ReasonNodesNotReady, func(s *scene) {
		s.start("then --ok-total-unready-count=4").group("std", "4", "16Gi", 4, brokenNode)
	}},

	{plan.ReasonTotalLimit, "shop/web-2", "raise maxNoOfPodsToEvictTotal", moves, func(s *scene) { s.tainted(fmt.Sprint("maxNoOfPodsToEvictTotal: ", either(s, 1, 2))) }},
	{plan.ReasonNodeLimit, "shop/web-2", "raise maxNoOfPodsToEvictPerNode", moves, func(s *scene) { s.tainted(fmt.Sprint("maxNoOfPodsToEvictPerNode: ", either(s, 1, 2))) }},
	{plan.ReasonNamespaceLimit, "shop/web-2", "raise maxNoOfPodsToEvictPerNamespace", moves, func(s *scene) {
		s.tainted(fmt.Sprint("maxNoOfPodsToEvictPerNamespace: ", either(s, 1, 2)))
	}},
	{plan.ReasonLeftToDrain, "std-2/", "add " + corev1.TaintNodeUnschedulable + " to includedTaints", "", func(s *scene) {
		s.start("--scale-down-enabled=false").pair()
		n := s.node("std-2")
		n.Spec.Unschedulable = true
		n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
		s.deschedule("", onTaints, either(s, "", "includedTaints: ["+corev1.TaintNodeUnschedulable+"]"))
	}},
	{plan.ReasonNoBetterPlace, web, "make room on a node that suits it", moves, func(s *scene) {
		s.start("--scale-down-enabled=false").group("std", "4", "16Gi", 2).Max = 2
		s.app("base", either(s, "4", "1"), "1Gi", on("std-2"))
		s.app("web", "500m", "1Gi", on("std-1"))
		s.node("std-1").Spec.Taints = []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectPreferNoSchedule}}
		s.deschedule("", onTaints, "includePreferNoSchedule: true")
	}},
	{plan.ReasonReplacedElsewhere, "std-1", "bellows replace std-1", plan.ReasonAwaitingNewNodes, func(s *scene) {
		s.start("--repair-nodes").fullGroup("std", 2).Instances[0].RepairedBy = "a health check"
		s.deadlock("std-1")
		s.request("std-1", either(s, "", "true"))
	}},
	{plan.ReasonManyUnhealthy, "std-1", "bellows replace", plan.ReasonAwaitingNewNodes, func(s *scene) {
		s.start("--repair-nodes").fullGroup("std", 2)
		s.deadlock("std-1", "std-2")
		s.request("std-1", either(s, "", "true"))
	}},
	{plan.ReasonTrialFailed, "std-1", "bellows replace std-1", plan.ReasonAwaitingNewNodes, func(s *scene) {
		g := s.start("").fullGroup("std", 2)
		s.memory.Trials = map[string]plan.Trial{
			"std": {Definition: g.Definition, Failures: 1, FailedAt: s.now.Add(-time.Minute)},
		}
		s.request("std-1", either(s, "true", s.now.Format(time.RFC3339)))
	}},
	{plan.ReasonOnTrial, "std-1", "lower --scale-down-delay-after-add", plan.ReasonAwaitingNewNodes, func(s *scene) {
		g, at := s.start("then --scale-down-delay-after-add=30s").fullGroup("std", 2), s.now.Add(-time.Minute)
		s.memory.Trials = map[string]plan.Trial{
			"std": {Definition: g.Definition, Began: at, Last: at, First: "std-0", FirstAt: at},
		}
		s.request("std-1", "true")
	}},
	{plan.ReasonTooLittleGain, web, "raise targetThresholds", moves, func(s *scene) {
		s.start("--scale-down-enabled=false").group("std", "4", "16Gi", 2)
		s.app("base", "2900m", "1Gi", on("std-1"), annotated("safe-to-evict", "false"))
		s.app("web", "200m", "1Gi", on("std-1"))
		s.policy = policyOf(between("cpu", 20, either(s, 50.0, 75)))
	}},
	{plan.ReasonWouldNotHelp, web, "--scheduler-config-file", moves, func(s *scene) {
		// This scheduler gives a pod's own preferences no weight, and the right file says that it does.
		s.start("--scale-down-enabled=false --max-bulk-soft-taint-count=0 " + s.schedulerFile("plugins: {score: {disabled: [{name: NodeAffinity}]}}") + " then " + s.schedulerFile("")).preferring("3")
	}},
	{plan.ReasonWouldNotHelp, web, "from NoScoring to LowNodeUtilization", moves, func(s *scene) {
		s.start("--scale-down-enabled=false --scheduler-profile=NoScoring then --scheduler-profile=LowNodeUtilization").
			preferring("3")
	}},
	{plan.ReasonWouldViolate, "a-1", "take RemovePodsViolatingNodeAffinity out", goes, func(s *scene) {
		s.preferring("3")
		s.node("a-1").Labels[corev1.LabelTopologyZone], s.node("b-1").Labels[corev1.LabelTopologyZone] = "b", "a"
		if s.fixed {
			s.deschedule("", onTaints, "")
		}
	}},
}

func TestEachFixChangesTheVerdict(t *testing.T) {
	for _, row := range fixes {
		t.Run(string(row.reason), func(t *testing.T) {
			before := &scene{world: newWorld(t)}
			after := &scene{world: newWorld(t), fixed: true}
			row.build(before)
			row.build(after)
			all := before.findings()
			if got := all[row.subject]; got.Reason != row.reason || !strings.Contains(got.Fix, row.advice) {
				t.Errorf("%s has %+v, want the fix %q, among %+v", row.subject, got, row.advice, all)
			}
			wantFinding(t, after.findings()[row.subject], row.then)
		})
	}
}

// The fixes that are passed on from a provider or from the fit engine are tried in internal/cli and in the providers.
func TestEveryReasonWithAFixIsTried(t *testing.T) {
	var paths []string
	for _, pattern := range []string{"*.go", "../plan/*.go", "../plan/*/*.go"} {
		found, _ := filepath.Glob(pattern) // the patterns are sound
		paths = append(paths, found...)
	}
	var source strings.Builder
	for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		source.Write(text)
	}
	untried := map[string]string{} // the codes, by the names of their constants
	for _, m := range regexp.MustCompile(`(Reason\w+) +cluster\.Reason += "(\w+)"`).FindAllStringSubmatch(source.String(), -1) {
		untried[m[1]] = m[2]
		for _, row := range fixes {
			if string(row.reason) == m[2] {
				delete(untried, m[1])
			}
		}
	}
	// A fix is set on the last finding that was made. A reason in a variable may be any in the function.
	giving := regexp.MustCompile(`Findingf\(([\w.]+)|\.Fix = "|WithFix\(`)
	named := regexp.MustCompile(`\bReason\w+`)
	seen := 0
	for function := range strings.SplitSeq(source.String(), "\nfunc ") {
		var last []string
		for _, m := range giving.FindAllStringSubmatch(function, -1) {
			if m[1] != "" {
				last = named.FindAllString(cmp.Or(named.FindString(m[1]), function), -1)
				continue
			}
			for _, name := range last {
				seen++
				if untried[name] != "" {
					t.Errorf("%s has a fix, and no row in fixes", untried[name])
				}
			}
		}
	}
	if seen < len(fixes) {
		t.Errorf("found only %d fixes in the source", seen)
	}
}

func TestAPodsEveryBlockerIsNamedAtOnce(t *testing.T) {
	w := idlePair(t, nil, annotated("safe-to-evict", "false"), func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	})
	w.objects = append(w.objects, ct.PDB("shop/web", 0))
	v := verdictOn(t, w.plan(), "std-2")
	if len(v.Also) != 2 {
		t.Fatalf("got %+v and %+v, want three reasons", v.Finding, v.Also)
	}
	wantFinding(t, v.Finding, plan.ReasonNotSafeToEvict, "shop/web-1 cannot move")
	wantFinding(t, v.Also[0], plan.ReasonLocalStorage, "shop/web-1 cannot move")
	wantFinding(t, v.Also[1], plan.ReasonBlockedByPDB, "shop/web-1 cannot move")
}

// advised is the verdict on a node as bellows plan gives it.
func (w *world) advised(node string) plan.NodeVerdict {
	in, made := w.offline(), w.plan()
	advice.CompleteFixes(made, planner.Default().Inquirer(in.Snapshot, in.Options, in.Now, made))
	return verdictOn(w.t, made, node)
}

// obstacles each keep std-2 of a pair in a way of their own, by a flag, a change to its pod or one to the cluster.
var obstacles = []struct {
	reason cluster.Reason
	flag   string
	pod    func(*corev1.Pod)
	world  func(*scene)
}{
	{reason: plan.ReasonBusy, flag: "--scale-down-utilization-threshold=0.1"},
	{reason: plan.ReasonMinReplicas, flag: "--min-replica-count=2"},
	{reason: plan.ReasonClusterMinimum, flag: "--cores-total=8:99"},
	{reason: plan.ReasonOutsideWindow, flag: "--disrupt-only-during=Sun"},
	{reason: plan.ReasonNotSafeToEvict, pod: annotated("safe-to-evict", "false")},
	{reason: plan.ReasonNoPlace, pod: selecting(corev1.LabelHostname, "std-2")},
	{reason: plan.ReasonBlockedByPDB, world: func(s *scene) { s.objects = append(s.objects, ct.PDB("shop/web", 0)) }},
	{reason: plan.ReasonAtMinimum, world: func(s *scene) { s.groups[0].Min = 2 }},
	{reason: plan.ReasonOptedOut, world: func(s *scene) {
		s.node("std-2").Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
	}},
}

// Every set of obstacles is tried. To follow the fixes that are given is to take away the obstacles that they belong to.
func TestTheFixesOfANodeWithSeveralReasonsAreEnough(t *testing.T) {
	verdict := func(set int) plan.NodeVerdict {
		var flags []string
		var changes []func(*corev1.Pod)
		for i, o := range obstacles {
			if set&(1<<i) != 0 && o.pod != nil {
				changes = append(changes, o.pod)
			} else if set&(1<<i) != 0 {
				flags = append(flags, o.flag)
			}
		}
		s := &scene{world: newWorld(t)}
		s.start(strings.Join(flags, " ")).pair(changes...)
		for i, o := range obstacles {
			if set&(1<<i) != 0 && o.world != nil {
				o.world(s)
			}
		}
		return s.advised("std-2")
	}
	if v := verdict(0); !v.Remove {
		t.Fatalf("with no obstacle: %+v", v)
	}
	for set := 1; set < 1<<len(obstacles); set++ {
		v, present := verdict(set), map[cluster.Reason]bool{}
		for i, o := range obstacles {
			if set&(1<<i) != 0 {
				present[o.reason] = true
			}
		}
		if present[plan.ReasonBusy] && present[plan.ReasonNoPlace] {
			if v.Fix != "" {
				t.Errorf("%v: a busy node whose pod fits nowhere else has the fix %q", present, v.Fix)
			}
			continue
		}
		if v.Fix == "" || strings.HasPrefix(v.Fix, "together with") != (len(present) > 1) {
			t.Errorf("%v: the first fix is %q", present, v.Fix)
		}
		left := maps.Clone(present)
		delete(left, v.Reason)
		for _, f := range v.OtherFixes() {
			if strings.Contains(v.Fix, string(f.Reason)) {
				delete(left, f.Reason)
			}
		}
		if len(left) > 0 {
			t.Errorf("%v: after %q, the node is still kept by %v", present, v.Fix, left)
		}
	}
}

func TestFixesNameWhatAPersonEdits(t *testing.T) {
	for name, listed := range map[string]bool{"with the ReplicaSet": true, "without it": false} {
		t.Run(name, func(t *testing.T) {
			s := &scene{world: newWorld(t)}
			s.pair(hashed, annotated("safe-to-evict", "false"), selecting(corev1.LabelHostname, "std-2"))
			if s.objects = s.objects[:len(s.objects)-1]; listed {
				s.deployed("2")
			} else {
				s.options.ScaleDown.SkipCustomControllers = false
			}
			v := s.advised("std-2")
			wantFinding(t, v.Finding, plan.ReasonNotSafeToEvict, "the pods of Deployment shop/web")
			wantFinding(t, v.Also[0], plan.ReasonNoPlace, "constraints of Deployment shop/web")
		})
	}
}

func TestAFixAllowsForTheNodesThatGoFirst(t *testing.T) {
	s := &scene{world: newWorld(t)}
	s.group("std", "4", "16Gi", 3).Min = 2
	s.app("base", "2200m", "1Gi", on("std-1"))
	s.app("web", "500m", "1Gi", on("std-2"), annotated("safe-to-evict", "false"))
	wantFinding(t, s.advised("std-2").Finding, plan.ReasonNotSafeToEvict, "1 more fix (GroupAtMinimum)")
}

func TestAFullNodeIsNoBlockerAndHasNoFix(t *testing.T) {
	s := &scene{world: newWorld(t)}
	s.group("std", "4", "16Gi", 1).Min = 1
	s.app("web", "3900m", "1Gi", on("std-1"))
	if v := s.advised("std-1"); v.Reason != plan.ReasonAtMinimum || v.Fix != "" || report.Blocked(&v) {
		t.Errorf("got %+v", v)
	}
	s.start("--consolidate").group("std", "4", "16Gi", 1)
	s.app("web", "3900m", "1Gi", on("std-1"), annotated("safe-to-evict", "false"))
	if v := s.advised("std-1"); report.Blocked(&v) {
		t.Errorf("with --consolidate, got %+v", v)
	}
}
