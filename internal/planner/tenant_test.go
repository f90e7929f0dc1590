package planner_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podspec"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func many[T any](n int, one func(name string) T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = one(fmt.Sprint("n", i))
	}
	return all
}

func names(n int) []string { return many(n, func(name string) string { return name }) }

func avoiding(terms ...corev1.PodAffinityTerm) *corev1.Affinity {
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
}

func appIn(values ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: values}}}
}

// bloats each give a pod n of something.
var bloats = map[string]func(p *corev1.Pod, n int){
	"namespaces times values": func(p *corev1.Pod, n int) {
		p.Spec.Affinity = avoiding(corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, Namespaces: names(n), LabelSelector: appIn(names(n)...)})
	},
	"topology keys": func(p *corev1.Pod, n int) {
		p.Spec.Affinity = avoiding(many(n, func(key string) corev1.PodAffinityTerm {
			return corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: appIn("web")}
		})...)
	},
	"spread constraints": func(p *corev1.Pod, n int) {
		p.Spec.TopologySpreadConstraints = many(n, func(key string) corev1.TopologySpreadConstraint {
			return corev1.TopologySpreadConstraint{TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: appIn("web")}
		})
	},
	"node names": func(p *corev1.Pod, n int) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: names(n)}}}}}}}
	},
	"tolerations": func(p *corev1.Pod, n int) {
		p.Spec.Tolerations = many(n, func(key string) corev1.Toleration { return corev1.Toleration{Key: key} })
	},
	"host ports": func(p *corev1.Pod, n int) {
		for port := range int32(n) {
			p.Spec.Containers[0].Ports = append(p.Spec.Containers[0].Ports, corev1.ContainerPort{HostPort: port + 1})
		}
	},
	"resources": func(p *corev1.Pod, n int) {
		for _, name := range names(n) {
			p.Spec.Containers[0].Resources.Requests[corev1.ResourceName("example.com/"+name)] = resource.MustParse("1")
		}
	},
	"ceph monitors": func(p *corev1.Pod, n int) {
		p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{RBD: &corev1.RBDVolumeSource{CephMonitors: names(n)}}}}
	},
	"exempt volumes": func(p *corev1.Pod, n int) {
		annotated("safe-to-evict-local-volumes", strings.Repeat(",", 5*n)+strings.Join(names(n), ","))(p)
		p.Spec.Volumes = many(n, func(name string) corev1.Volume {
			return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
		})
	},
}

// besideATenant plans for shop/web-1, which needs a new node, beside two pods of another namespace: one that is
// pending, and one that is alone on std-2.
func besideATenant(t *testing.T, change func(*corev1.Pod)) (_ *plan.Plan, tenant, bystander plan.PodVerdict) {
	t.Helper()
	w := newWorld(t)
	w.group("std", "4", "16Gi", 2)
	w.app("base", "2500m", "1Gi", on("std-1"))
	w.app("web", "4", "1Gi", pending(1))
	w.app("odd", "100m", "1Gi", on("", "std-2"), func(p *corev1.Pod) {
		name, node, status := p.Name, p.Spec.NodeName, p.Status
		change(p)
		p.Namespace = "tenant"
		p.Name = name
		p.Spec.NodeName = node
		p.Status = status
		p.DeletionTimestamp = nil
	})
	p := w.plan()
	if len(p.Pods) != 2 || len(p.Nodes) != 2 {
		t.Fatalf("verdicts on %d pods and %d nodes, want two of each", len(p.Pods), len(p.Nodes))
	}
	return p, p.Pods[1], p.Pods[0]
}

// At these sizes, which an API server admits, some took minutes or all memory.
func TestAHugeSpecHoldsUpOnlyItsOwnPod(t *testing.T) {
	for name, bloat := range bloats {
		t.Run(name, func(t *testing.T) {
			p, tenant, bystander := besideATenant(t, func(p *corev1.Pod) { bloat(p, 20_000) })
			wantFinding(t, tenant.Finding, fit.ReasonTooManyRules)
			wantFinding(t, verdictOn(t, p, "std-2").Finding, fit.ReasonTooManyRules, "tenant/odd-2")
			wantFinding(t, bystander.Finding, plan.ReasonNeedsNode)
			wantScaleUps(t, p, nodesAdded{"std": 1})

			_, tenant, _ = besideATenant(t, func(p *corev1.Pod) { bloat(p, podspec.MaxRules/3) })
			if tenant.Reason == fit.ReasonTooManyRules {
				t.Errorf("a spec within the bound is not modelled: %+v", tenant.Finding)
			}
		})
	}
}

func TestTheLargestSkewAllowsAny(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 1)
	w.app("web", "100m", "1Gi", on("std-1", "std-1", ""), spreadOver(corev1.LabelHostname, 1), func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints[0].MaxSkew = math.MaxInt32
	})
	wantFinding(t, w.plan().Pods[0].Finding, plan.ReasonFitsExisting)
}

func TestInAFloodEachNamespaceStillHearsWhy(t *testing.T) {
	w := newWorld(t)
	w.group("full", "8", "16Gi", 0).Max = 0
	w.group("std", "4", "16Gi", 0)
	distinct := func(p *corev1.Pod) { p.Labels["name"] = p.Name }
	w.app("huge", "64", "1Gi", pending(1100), distinct)
	w.app("large", "6", "1Gi", pending(1), distinct)
	w.app("web", "3", "1Gi", pending(2), distinct)
	w.app("zoo", "64", "1Gi", pending(1), func(p *corev1.Pod) { p.Namespace = "zoo" })

	p := w.plan()
	wantScaleUps(t, p, nodesAdded{"std": 2})
	verdicts := map[string]cluster.Finding{}
	for _, v := range p.Pods {
		verdicts[v.Pod.Key] = v.Finding
	}
	wantFinding(t, verdicts["shop/huge-1"], plan.ReasonNoGroupFits, "needs 64 cpu")
	wantFinding(t, verdicts["shop/huge-999"], plan.ReasonNoGroupFits, "too many different pods")
	wantFinding(t, verdicts["shop/large-1"], plan.ReasonAtMaximum, "full might take it")
	wantFinding(t, verdicts["zoo/zoo-1"], plan.ReasonNoGroupFits, "needs 64 cpu")
}

// A pod may keep another off a node, as a daemon or by its anti-affinity. Nothing else about it may.
func FuzzPod(f *testing.F) {
	seeds := []func(*corev1.Pod){
		onePerNode, spreadOver(corev1.LabelTopologyZone, math.MaxInt32), annotated("pod-scale-up-delay", "2562047h"),
		annotated("safe-to-evict", "on-completion"), annotated("daemonset-pod", "true"), annotated("enable-ds-eviction", "\xff"),
		func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = ct.Resources("9e18", "8Ei") },
		func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(math.MaxInt64)) },
	}
	for _, bloat := range bloats {
		seeds = append(seeds, func(p *corev1.Pod) { bloat(p, 2) })
	}
	for _, change := range seeds {
		p := ct.Owned(ct.Pod("tenant/odd", "", "100m", "1Gi"), "ReplicaSet", "odd")
		change(p)
		text, err := json.Marshal(p)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var given corev1.Pod
		if json.Unmarshal(text, &given) != nil {
			return
		}
		p, tenant, bystander := besideATenant(t, func(p *corev1.Pod) { given.DeepCopyInto(p) })
		if tenant.Reason == "" || tenant.Message == "" {
			t.Errorf("the verdict %+v gives no reason", tenant.Finding)
		}
		if bystander.Outcome == plan.Stuck && !tenant.Pod.Daemon && !tenant.Pod.Mirror && tenant.Pod.Affinity == nil {
			t.Errorf("another pod is stuck: %+v", bystander.Finding)
		}
		if len(p.ScaleUps) > 0 && p.ScaleUps[0].To > 4 {
			t.Errorf("two pods cause %+v", p.ScaleUps[0])
		}
	})
}
