package planner_test

import (
	"math"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/newgroup"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner/advice"
)

func (w *world) offline() state.Input {
	in := w.input()
	in.Eventually = true
	return in
}

// hashed makes a pod one of the Deployment web, by the name of its ReplicaSet.
func hashed(p *corev1.Pod) {
	ct.Owned(p, "ReplicaSet", "web-6664")
	p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "6664"
}

// deployed adds the ReplicaSet of a hashed pod, whose Deployment may surge to so many replicas.
func (w *world) deployed(most string) {
	set := ct.ReplicaSet("shop/web-6664", 1)
	set.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", Controller: new(true)}}
	set.Annotations = map[string]string{cluster.DesiredReplicasAnnotation: "1", cluster.MaxReplicasAnnotation: most}
	w.objects = append(w.objects, set)
}

// twins is pair, with two replicas of shop/web on std-2.
func (s *scene) twins() {
	s.group("std", "4", "16Gi", 2)
	s.app("base", "2500m", "1Gi", on("std-1"))
	s.app("web", "500m", "1Gi", on("std-2", "std-2"))
}

func TestEachRiskIsPreventedByItsFix(t *testing.T) {
	for _, row := range []struct {
		reason cluster.Reason
		fix    string
		build  func(s *scene)
	}{
		{plan.ReasonOnlyReplica, "set --replace-pods-first", func(s *scene) {
			s.start("--replace-pods-first=false then --replace-pods-first").pair(hashed)
			s.deployed("2")
		}},
		{plan.ReasonOnlyReplica, "the pods of Deployment shop/web with bellows.io/replace-first=true", func(s *scene) {
			s.start("--replace-pods-first").pair(hashed, func(p *corev1.Pod) {
				p.Annotations = map[string]string{cluster.ReplaceFirstAnnotation: either(s, "false", "true")}
			})
			s.deployed("2")
		}},
		{plan.ReasonOnlyReplica, "add a replica", func(s *scene) {
			s.start("--replace-pods-first").pair(hashed)
			s.deployed("1")
			if s.fixed {
				s.app("more", "100m", "1Gi", on("std-1"), hashed)
			}
		}},
		{plan.ReasonOnlyReplica, "its ReplicaSet lacks the annotation", func(s *scene) {
			s.start("--replace-pods-first").pair(hashed)
			s.deployed(either(s, "", "2"))
		}},
		{plan.ReasonAllReplicas, "add a PodDisruptionBudget", func(s *scene) {
			s.twins()
			if s.fixed {
				s.objects = append(s.objects, ct.PDB("shop/web", 1))
			}
		}},
		{plan.ReasonAllReplicas, "give PodDisruptionBudget shop/web maxUnavailable: 1", func(s *scene) {
			s.twins()
			s.objects = append(s.objects, ct.PDB("shop/web", either[int32](s, 2, 1)))
		}},
		{plan.ReasonJobRestarts, "set --max-job-wait", func(s *scene) {
			s.start("--max-job-wait=0").pair(neverRestarted, startedAt(s.now.Add(-time.Hour)),
				s.onceFixed(annotated("safe-to-evict", "on-completion")))
		}},
		{plan.ReasonJobRestarts, "safe-to-evict=on-completion", func(s *scene) {
			s.start("--max-job-wait=2h").pair(neverRestarted, startedAt(s.now.Add(-time.Hour)),
				s.onceFixed(annotated("safe-to-evict", "on-completion")))
		}},
		{plan.ReasonJobRestarts, "has run for", func(s *scene) { // one that is protected is waited for, and never evicted
			s.start("--max-job-wait=2h").pair(neverRestarted, startedAt(s.now.Add(-time.Hour)),
				s.onceFixed(annotated("safe-to-evict", "false")))
		}},
	} {
		t.Run(row.fix, func(t *testing.T) {
			before, after := &scene{world: newWorld(t)}, &scene{world: newWorld(t), fixed: true}
			row.build(before)
			row.build(after)
			risks := advice.Risks(before.offline(), before.plan())
			if len(risks) != 1 || !strings.HasPrefix(risks[0].Move.Pod.Key, "shop/web-") {
				t.Fatalf("got %+v, want one risk", risks)
			}
			wantFinding(t, risks[0].Finding, row.reason, row.fix)
			if left := advice.Risks(after.offline(), after.plan()); len(left) > 0 {
				t.Errorf("the fix leaves %+v", left)
			}
		})
	}
}

func TestSuggestionsAreWhatTheirFlagsGive(t *testing.T) {
	w := newWorld(t)
	w.group("std", "4", "16Gi", 4, func(n *corev1.Node) { n.Labels[corev1.LabelInstanceTypeStable] = "m4" }).
		Price = cluster.Price{Hourly: 0.4} // twice the list price
	w.app("web", "3", "1Gi", on("std-1", "std-2", "std-3", "std-4"))
	sized := func(name, arch string, cpu, gib int64, hourly float64) plan.MachineType {
		return plan.MachineType{Name: name, Arch: arch, Hourly: hourly, Size: cluster.Resources{CPU: 1000 * cpu, Memory: gib << 30}}
	}
	burstable := sized("t4", "amd64", 4, 9, 0.01)
	burstable.Special = true
	types := []plan.MachineType{
		sized("m4", "amd64", 4, 16, 0.2), sized("c4", "amd64", 4, 8, 0.15), sized("c12", "amd64", 12, 24, 0.4),
		sized("small", "amd64", 2, 8, 0.01), sized("arm", "arm64", 4, 10, 0.01), sized("dear", "amd64", 8, 32, 0.5), burstable,
	}
	baseline := advice.NewBaseline(w.offline())
	best, compared := baseline.Suggest(func(string) []plan.MachineType { return types })
	if compared != 1 || len(best) != 2 {
		t.Fatalf("compared %d groups, and got %+v", compared, best)
	}
	for i, want := range []plan.Alternative{{Name: "c12", Nodes: 1, Hourly: 0.8}, {Name: "c4", Nodes: 4, Hourly: 0.4}} {
		got := best[i]
		if got.Name != want.Name || got.Nodes != want.Nodes || math.Abs(got.Hourly-want.Hourly) > 1e-9 || !got.Estimated {
			t.Errorf("got %+v, want %+v as an estimate", got, want)
		}
		g, err := newgroup.Parse(strings.TrimPrefix(got.Flags[0], "--add-group="))
		if err != nil {
			t.Fatal(err)
		}
		if again, err := baseline.Try([]plan.NewGroup{g}); err != nil || again.Hourly != got.Hourly {
			t.Errorf("%s gives %+v, %v", got.Flags, again, err)
		}
	}
}

func TestANodeThatWaitsHasItsRisksListed(t *testing.T) {
	s := &scene{world: newWorld(t)}
	s.start("--max-job-wait=2h").pair(neverRestarted, startedAt(s.now.Add(-time.Hour)))
	s.app("solo", "100m", "1Gi", on("std-2"))
	made := s.plan()
	made.Disruptions[0].Closed = false // as when it takes the pods of a node that goes first
	risks := advice.Risks(s.offline(), made)
	if len(risks) != 2 || risks[0].Reason != plan.ReasonOnlyReplica || risks[1].Reason != plan.ReasonJobRestarts {
		t.Errorf("got %+v, want the lone replica and the job", risks)
	}
}
