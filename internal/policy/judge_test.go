package policy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

type change = func(*corev1.Pod)

// judge applies a profile to a day-old pod of a ReplicaSet, on a node with two taints.
func judge(e policy.Evictor, s policy.Strategy, changes ...change) *policy.Judge {
	n := ct.Node("a", "4", "8Gi")
	n.Spec.Taints = []corev1.Taint{{Key: "hard", Value: "x", Effect: corev1.TaintEffectNoSchedule}, {Key: "soft", Effect: corev1.TaintEffectPreferNoSchedule}}
	p := ct.Owned(ct.Pod("shop/web-1", "a", "1", "1Gi"), "ReplicaSet", "web")
	p.Status.StartTime = &p.CreationTimestamp
	for _, c := range changes {
		c(p)
	}
	objects := []runtime.Object{
		n, p, ct.PDB("shop/guarded", 1), &schedulingv1.PriorityClass{ObjectMeta: ct.Meta("high"), Value: 100},
		&corev1.PersistentVolumeClaim{ObjectMeta: ct.Meta("shop/data"), Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("fast")}},
		&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "old", Annotations: map[string]string{corev1.BetaStorageClassAnnotation: "fast"},
		}},
	}
	snapshot, all := ct.Snapshot(nil, objects...), fit.Set{1}
	return policy.NewJudge(&policy.Policy{Profiles: []policy.Profile{{Name: "test", Evictor: e, Strategies: []policy.Strategy{s}}}},
		policy.Scene{Snapshot: snapshot, Engine: fit.New(snapshot, fit.Config{}), Now: ct.Now, Sources: all, Targets: all})
}

func annotate(key, value string) change {
	return func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) }
}

func volume(source corev1.VolumeSource) change {
	return func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: source}} }
}

func priority(n int32) change { return func(p *corev1.Pod) { p.Spec.Priority = &n } }

func bare(p *corev1.Pod)   { p.OwnerReferences = nil }
func failed(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }

func alsoOwnedBy(kind string) change {
	return func(p *corev1.Pod) {
		p.OwnerReferences = append(p.OwnerReferences, metav1.OwnerReference{Kind: kind, Name: "other"})
	}
}

func TestTheEvictorProtects(t *testing.T) {
	type evictor = policy.Evictor
	var (
		evict    = annotate("descheduler.alpha.kubernetes.io/evict", "")
		stay     = annotate("descheduler.alpha.kubernetes.io/prefer-no-eviction", "")
		unsafe   = annotate("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")
		tmpfs    = volume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}})
		claim    = volume(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}})
		daemon   = func(p *corev1.Pod) { ct.Owned(p, "DaemonSet", "agent") }
		guarded  = func(p *corev1.Pod) { p.Labels["app"] = "guarded" }
		device   = func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }
		critical = priority(2_000_000_000)
		oldClaim = volume(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "old"}})
		unneeded = func(p *corev1.Pod) {
			p.Spec.ResourceClaims[0].ResourceClaimTemplateName = new("gpu")
			p.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: "gpu"}}
		}
		huge = func(p *corev1.Pod) { p.Spec.Tolerations = make([]corev1.Toleration, podspec.MaxRules+1) }
	)
	for _, c := range []struct {
		name    string
		evictor evictor
		pod     []change
		want    string // part of the message; empty if the pod may go
	}{
		{"an ordinary pod", evictor{}, nil, ""},
		{"a static pod, whatever it says", evictor{}, []change{annotate("kubernetes.io/config.source", "file"), evict}, "static"},
		{"a critical pod", evictor{}, []change{critical}, "priority"},
		{"unless allowed, which lifts the threshold too", evictor{EvictSystemCritical: true, Priority: new(int32(1))}, []change{critical}, ""},
		{"a pod at a class's priority", evictor{PriorityClass: "high"}, []change{priority(100)}, "threshold of 100"},
		{"not one below", evictor{PriorityClass: "high"}, []change{priority(99)}, ""},
		{"a bare pod", evictor{EvictFailedBare: true}, []change{bare}, "no controller"},
		{"a failed bare pod", evictor{}, []change{bare, failed}, "no controller"},
		{"unless those are allowed", evictor{EvictFailedBare: true}, []change{bare, failed}, ""},
		{"an emptyDir in memory", evictor{}, []change{tmpfs}, "emptyDir"},
		{"a daemon", evictor{}, []change{daemon}, "DaemonSet"},
		{"unless both are allowed", evictor{EvictLocalStorage: true, EvictDaemonSets: true}, []change{tmpfs, daemon}, ""},
		{"or the pod asks to go", evictor{MinReplicas: 2}, []change{tmpfs, critical, evict}, ""},
		{"a pod that cluster-autoscaler must not evict", evictor{}, []change{unsafe, evict}, "safe-to-evict"},
		{"until it has ended", evictor{}, []change{unsafe, failed}, ""},
		{"one that Karpenter must not", evictor{}, []change{annotate("karpenter.sh/do-not-disrupt", "true")}, "karpenter"},
		{"not a mere wish to stay", evictor{}, []change{stay}, ""},
		{"unless that is mandatory", evictor{Mandatory: true}, []change{stay}, "prefer-no-eviction"},
		{"a claim", evictor{ProtectClaims: true}, []change{claim}, "PersistentVolumeClaim"},
		{"of a listed class", evictor{ProtectClaims: true, StorageClasses: []string{"fast"}}, []change{claim}, "PersistentVolumeClaim"},
		{"not of another", evictor{ProtectClaims: true, StorageClasses: []string{"slow"}}, []change{claim}, ""},
		{"a pod without a budget", evictor{ProtectWithoutBudget: true}, nil, "PodDisruptionBudget"},
		{"not one with a budget", evictor{ProtectWithoutBudget: true}, []change{guarded}, ""},
		{"a device", evictor{ProtectResourceClaims: true}, []change{device}, "ResourceClaim"},
		{"a lone replica", evictor{MinReplicas: 2}, nil, "fewer than 2"},
		{"a DaemonSet that is not the controller", evictor{}, []change{alsoOwnedBy("DaemonSet")}, "DaemonSet"},
		{"a claim with no class in its spec", evictor{ProtectClaims: true, StorageClasses: []string{"slow"}}, []change{oldClaim}, "PersistentVolumeClaim"},
		{"a device that was not needed", evictor{ProtectResourceClaims: true}, []change{device, unneeded}, "ResourceClaim"},
		{"a device in a spec too large to keep", evictor{ProtectResourceClaims: true}, []change{device, huge, failed}, "too large"},
		{"a lone replica with no controller", evictor{MinReplicas: 2, EvictFailedBare: true}, []change{bare, alsoOwnedBy("Job"), failed}, "replicas"},
		{"a young pod", evictor{MinPodAge: 25 * time.Hour}, nil, "has not run"},
		{"not an old one", evictor{MinPodAge: 24 * time.Hour}, nil, ""},
	} {
		r := judge(c.evictor, policy.Strategy{Args: policy.LifeTime{Max: new(time.Hour)}}, c.pod...).Rules[0]
		why := r.Evictor.Protection(slices.Collect(r.Named)[0].Pod)
		if (why == nil) != (c.want == "") || why != nil && !strings.Contains(why.Message, c.want) {
			t.Errorf("%s: got %+v, want %q", c.name, why, c.want)
		}
	}
}

func TestAProfileWithoutItsPriorityClassIsSkipped(t *testing.T) {
	j := judge(policy.Evictor{PriorityClass: "absent"}, policy.Strategy{Args: policy.NodeTaints{}})
	if len(j.Rules) > 0 || len(j.Skipped) != 1 || !strings.Contains(j.Skipped[0], "absent") {
		t.Errorf("%d rules, skipped %q", len(j.Rules), j.Skipped)
	}
}

func names(j *policy.Judge) bool {
	return slices.ContainsFunc(j.Rules, func(r *policy.Rule) bool { return len(slices.Collect(r.Named)) > 0 })
}

func TestSelectorsNarrowAStrategy(t *testing.T) {
	other := labels.SelectorFromSet(labels.Set{"app": "other"})
	notFrozen, err := labels.Parse("!frozen")
	if err != nil {
		t.Fatal(err)
	}
	for name, j := range map[string]*policy.Judge{
		"include": judge(policy.Evictor{}, policy.Strategy{Args: policy.NodeTaints{}, Namespaces: policy.Namespaces{Include: []string{"other"}}}),
		"exclude": judge(policy.Evictor{}, policy.Strategy{Args: policy.NodeTaints{}, Namespaces: policy.Namespaces{Exclude: []string{"shop"}}}),
		"a prefix, even of an included namespace": judge(policy.Evictor{},
			policy.Strategy{Args: policy.NodeTaints{}, Namespaces: policy.Namespaces{Include: []string{"shop"}, ExcludePrefixes: []string{"sh"}}}),
		"its labels":                         judge(policy.Evictor{}, policy.Strategy{Args: policy.NodeTaints{}, Labels: other}),
		"the evictor's labels":               judge(policy.Evictor{Labels: other}, policy.Strategy{Args: policy.NodeTaints{}}),
		"a namespace that has not been seen": judge(policy.Evictor{NamespaceLabels: notFrozen}, policy.Strategy{Args: policy.NodeTaints{}}),
		"namespace labels":                   judge(policy.Evictor{NamespaceLabels: other}, policy.Strategy{Args: policy.NodeTaints{}}),
	} {
		if names(j) {
			t.Errorf("%s does not leave the pod out", name)
		}
	}
}

func TestWhichPodsAStrategyNames(t *testing.T) {
	crashing := func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 3, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
		p.Status.InitContainerStatuses = []corev1.ContainerStatus{{RestartCount: 2, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137}}}}
		p.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
			{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady", LastTransitionTime: metav1.NewTime(ct.Now.Add(-time.Hour))},
		}
	}
	list := func(s ...string) []string { return s }
	unready := func(age time.Duration) []policy.Condition {
		return []policy.Condition{{Type: "Ready", Status: "False", MinAge: &age}}
	}
	for _, c := range []struct {
		args         policy.Args
		failed, want bool
	}{
		{policy.NodeTaints{}, false, true},
		{policy.NodeTaints{}, true, false},
		{policy.NodeTaints{Excluded: list("hard=x")}, false, false},
		{policy.NodeTaints{Excluded: list("hard=y")}, false, true},
		{policy.NodeTaints{Excluded: list("hard"), PreferNoSchedule: true}, false, true},
		{policy.NodeTaints{Included: []string{}}, false, false},
		{policy.Restarts{Threshold: 3, States: list("CrashLoopBackOff")}, false, true},
		{policy.Restarts{Threshold: 3, States: list("Running")}, true, false},
		{policy.Restarts{Threshold: 5}, false, false},
		{policy.Restarts{Threshold: 5, InitContainers: true}, false, true},
		{policy.FailedPods{}, false, false},
		{policy.FailedPods{MinLifetime: 24 * time.Hour}, true, true},
		{policy.FailedPods{MinLifetime: 25 * time.Hour}, true, false},
		{policy.FailedPods{ExcludeOwnerKinds: list("ReplicaSet")}, true, false},
		{policy.FailedPods{Reasons: list("OOMKilled")}, true, false},
		{policy.FailedPods{Reasons: list("OOMKilled"), ExitCodes: []int32{137}, InitContainers: true}, true, true},
		{policy.FailedPods{Reasons: list("OOMKilled"), ExitCodes: []int32{1}, InitContainers: true}, true, false},
		{policy.LifeTime{Max: new(24 * time.Hour)}, false, false},
		{policy.LifeTime{Max: new(24*time.Hour - time.Second)}, false, true},
		{policy.LifeTime{States: list("Pending", "CrashLoopBackOff")}, false, true},
		{policy.LifeTime{States: list("Failed")}, true, true},
		{policy.LifeTime{States: list("Running"), IncludeOwnerKinds: list("Job")}, false, false},
		{policy.LifeTime{Conditions: unready(time.Hour)}, false, true},
		{policy.LifeTime{Conditions: unready(2 * time.Hour)}, false, false},
		{policy.LifeTime{Conditions: []policy.Condition{{Type: "PodScheduled", Status: "True"}}}, false, true},
		{policy.LifeTime{Conditions: []policy.Condition{{Type: "PodScheduled", MinAge: new(time.Second)}}}, false, false},
		{policy.HighUtilization{Thresholds: policy.Thresholds{"cpu": 25}}, false, true},
		{policy.HighUtilization{Thresholds: policy.Thresholds{"cpu": 24}}, false, false},
		{policy.HighUtilization{Thresholds: policy.Thresholds{"cpu": 25}, NumberOfNodes: 1}, false, false},
		{policy.HighUtilization{Thresholds: policy.Thresholds{"example.com/gpu": 25}, OnlyThresholding: true}, false, false},
	} {
		changes := []change{crashing}
		if c.failed {
			changes = append(changes, failed)
		}
		if got := names(judge(policy.Evictor{}, policy.Strategy{Args: c.args}, changes...)); got != c.want {
			t.Errorf("%s %+v with failed=%v: named is %v", c.args.Name(), c.args, c.failed, got)
		}
	}
}

func TestANamespaceThatADumpLacksIsNotTakenToHaveNoLabels(t *testing.T) {
	for _, selector := range []string{"keep", "!keep"} {
		parsed, err := labels.Parse(selector)
		if err != nil {
			t.Fatal(err)
		}
		j := judge(policy.Evictor{NamespaceLabels: parsed}, policy.Strategy{Args: policy.NodeTaints{}})
		j.Snapshot.Access = map[cluster.Kind]cluster.Access{cluster.Namespaces: cluster.Absent}
		if why := j.Rules[0].Evictor.Protection(j.Snapshot.Nodes[0].Pods[0]); !names(j) || why == nil || !strings.Contains(why.Message, "the dump lacks") {
			t.Errorf("under %q the pod is named: %t, and protected: %+v", selector, names(j), why)
		}
	}
}

func TestOwnerKindsLookAtEveryOwner(t *testing.T) {
	kinds := []string{"Workflow"}
	for _, c := range []struct {
		args policy.Args
		want bool
	}{
		{policy.LifeTime{ExcludeOwnerKinds: kinds}, false},
		{policy.LifeTime{IncludeOwnerKinds: kinds}, true},
		{policy.FailedPods{ExcludeOwnerKinds: kinds}, false},
		{policy.Duplicates{ExcludeOwnerKinds: kinds}, false},
	} {
		for kind, want := range map[string]bool{"Workflow": c.want, "Other": !c.want} {
			j := judge(policy.Evictor{}, policy.Strategy{Args: c.args}, alsoOwnedBy(kind))
			if got := j.Rules[0].Covers(j.Snapshot.Nodes[0].Pods[0].Class); got != want {
				t.Errorf("%T%+v covers a pod that a %s also owns: %t", c.args, c.args, kind, got)
			}
		}
	}
}

func TestOnlyAContainersRequestIsAThresholdingResource(t *testing.T) {
	high := policy.Strategy{Args: policy.HighUtilization{Thresholds: policy.Thresholds{"cpu": 90}, OnlyThresholding: true}}
	unsized := func(p *corev1.Pod) { p.Spec.Containers[0].Resources = corev1.ResourceRequirements{} }
	for name, c := range map[string]change{
		"overhead": func(p *corev1.Pod) { p.Spec.Overhead = ct.Resources("1", "1Gi") },
		"pod-level": func(p *corev1.Pod) {
			p.Spec.Resources = &corev1.ResourceRequirements{Requests: ct.Resources("1", "1Gi")}
		},
	} {
		if names(judge(policy.Evictor{}, high, unsized, c)) || !names(judge(policy.Evictor{}, high, c)) {
			t.Errorf("%s: the pod must be named only if its container requests CPU", name)
		}
	}
}
