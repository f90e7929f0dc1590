package replacefirst_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/replacefirst"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
)

// scene is one pod of a Deployment, annotated to be replaced first.
type scene struct {
	pod     *corev1.Pod
	set     *appsv1.ReplicaSet
	others  []runtime.Object
	options plan.Options
	denied  cluster.Finding
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "shop", Name: name} }

func controller(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, Controller: new(true)}}
}

func newScene() *scene {
	s := &scene{
		pod: &corev1.Pod{ObjectMeta: named("web-abc-1"), Spec: corev1.PodSpec{NodeName: "a"}},
		set: &appsv1.ReplicaSet{ObjectMeta: named("web-abc"), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(4))}},
	}
	s.pod.Labels = map[string]string{"app": "web", "pod-template-hash": "abc"}
	s.pod.Annotations = map[string]string{cluster.ReplaceFirstAnnotation: "true"}
	s.pod.OwnerReferences = controller("ReplicaSet", "web-abc")
	s.set.Annotations = map[string]string{cluster.DesiredReplicasAnnotation: "4", cluster.MaxReplicasAnnotation: "6"}
	s.set.OwnerReferences = controller("Deployment", "web")
	return s
}

func (s *scene) claim(mode corev1.PersistentVolumeAccessMode) {
	s.pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
	}}}
	s.others = append(s.others, &corev1.PersistentVolumeClaim{
		ObjectMeta: named("data"),
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{mode}},
	})
}

func (s *scene) byFlag() { s.pod.Annotations, s.options.ReplacePodsFirst = nil, true }

func (s *scene) judge() (surge int, keeps string) {
	store := cluster.NewStore("")
	for _, o := range append(s.others, s.pod, s.set) {
		store.Apply(cluster.Put{Object: o})
	}
	store.Apply(cluster.EvictionChecked{NoRelease: s.denied})
	c := state.New(state.Input{Snapshot: store.Snapshot(), Memory: &state.Memory{}, Options: &s.options, Now: time.Unix(0, 0)})
	p := store.Pod("shop/web-abc-1")
	if why := (&replacefirst.Rule{State: c}).Keeps(p); why != nil {
		return 0, why.Message
	}
	return replacefirst.Surge(c, p), ""
}

func TestWhichPodsAreReplacedFirst(t *testing.T) {
	hash := map[string]string{"pod-template-hash": "abc"}
	recreate := func(s *scene) { s.set.Annotations[cluster.MaxReplicasAnnotation] = "4" }
	annotate := func(value string) func(*scene) {
		return func(s *scene) { s.pod.Annotations[cluster.ReplaceFirstAnnotation] = value }
	}
	for name, c := range map[string]struct {
		change func(*scene)
		surge  int
		keeps  string
	}{
		"annotated":           {annotate("true"), 2, ""},
		"annotated otherwise": {annotate(" Yes"), 2, ""},
		"opted out":           {func(s *scene) { s.options.ReplacePodsFirst = true; annotate("False ")(s) }, 0, ""},
		"by the flag":         {(*scene).byFlag, 2, ""},
		"not asked for":       {func(s *scene) { s.pod.Annotations = nil }, 0, ""},
		"not ready":           {func(s *scene) { s.pod.Status.Phase = corev1.PodPending }, 0, ""},
		"Recreate":            {recreate, 0, "Recreate"},
		"Recreate, by flag":   {func(s *scene) { s.byFlag(); recreate(s) }, 0, ""},
		"an Argo Rollout":     {func(s *scene) { s.set.OwnerReferences[0].Kind = "Rollout" }, 0, "Deployment's pod"},
		"a StatefulSet":       {func(s *scene) { s.pod.OwnerReferences[0].Kind = "StatefulSet" }, 0, "Deployment's pod"},
		"ReadWriteOnce":       {func(s *scene) { s.claim(corev1.ReadWriteOnce) }, 0, "volume data"},
		"ReadWriteOncePod":    {func(s *scene) { s.claim(corev1.ReadWriteOncePod) }, 0, "volume data"},
		"ReadWriteMany":       {func(s *scene) { s.claim(corev1.ReadWriteMany) }, 2, ""},
		"descheduling alone":  {func(s *scene) { s.options.MovesOnly = true }, 0, "only bellows run"},
		"no permission":       {func(s *scene) { s.byFlag(); s.denied = cluster.Findingf("Missing", "no") }, 0, "no"},
		"a shared device claim": {func(s *scene) {
			s.pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("shared")}}
		}, 0, "ResourceClaim shared"},
		"a Service on the hash": {func(s *scene) {
			s.others = append(s.others, &corev1.Service{ObjectMeta: named("web"), Spec: corev1.ServiceSpec{Selector: hash}})
		}, 0, "a Service selects"},
		"a PDB on the hash": {func(s *scene) {
			spec := policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: hash}}
			s.others = append(s.others, &policyv1.PodDisruptionBudget{ObjectMeta: named("web"), Spec: spec})
		}, 0, "shop/web selects"},
		"a host port goes one at a time": {func(s *scene) {
			s.pod.Spec.Containers = []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 80}}}}
		}, 1, ""},
		"a rollout, by flag": {func(s *scene) {
			next := s.set.DeepCopy()
			next.Name = "web-def"
			s.others = append(s.others, next)
			s.byFlag()
		}, 0, "rolled out"},
		"an old revision": {func(s *scene) {
			old := s.set.DeepCopy()
			old.Name, old.Spec.Replicas = "web-def", new(int32(0))
			s.others = append(s.others, old)
		}, 2, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			c.change(s)
			surge, keeps := s.judge()
			if surge != c.surge || !strings.Contains(keeps, c.keeps) || (keeps == "") != (c.keeps == "") {
				t.Errorf("got a surge of %d and %q, want %d and %q", surge, keeps, c.surge, c.keeps)
			}
		})
	}
}

func TestAReleasedPodIsStillItsReplicaSetsAndCanBeRestored(t *testing.T) {
	original := newScene().pod
	released := replacefirst.Release(original)
	// The label is a stored format.
	if want := map[string]string{"app": "web", "bellows.io/released-hash": "abc"}; !reflect.DeepEqual(released.Labels, want) {
		t.Errorf("got the labels %v, want %v", released.Labels, want)
	}
	p := cluster.NewPod(released, 0)
	if metav1.GetControllerOf(released) != nil || !p.Released || p.Owner != cluster.NewPod(original, 0).Owner {
		t.Errorf("it has the owners %v, and is read as released: %t, of %v", released.OwnerReferences, p.Released, p.Owner)
	}
	if again := replacefirst.Release(released); !reflect.DeepEqual(again, released) {
		t.Errorf("a second release gives %v", again.ObjectMeta)
	}
	if back := replacefirst.Restore(released); !reflect.DeepEqual(back, original) {
		t.Errorf("it is restored as %v", back.ObjectMeta)
	}
}

func TestADeploymentCanObjectWhereItsReplicaSetIsStale(t *testing.T) {
	surge := func(s intstr.IntOrString) appsv1.DeploymentSpec {
		update := &appsv1.RollingUpdateDeployment{MaxSurge: &s}
		return appsv1.DeploymentSpec{Strategy: appsv1.DeploymentStrategy{RollingUpdate: update}}
	}
	for name, c := range map[string]struct {
		deployment appsv1.Deployment
		objects    bool
	}{
		"1%":       {appsv1.Deployment{Spec: surge(intstr.FromString("1%"))}, false},
		"0%":       {appsv1.Deployment{Spec: surge(intstr.FromString("0%"))}, true},
		"0":        {appsv1.Deployment{Spec: surge(intstr.FromInt32(0))}, true},
		"Recreate": {appsv1.Deployment{Spec: appsv1.DeploymentSpec{Strategy: appsv1.DeploymentStrategy{Type: "Recreate"}}}, true},
		"eviction-autoscaler": {appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"evictionSurgeReplicas": "2"}},
		}, true},
	} {
		if why := replacefirst.Objection(&c.deployment); (why != "") != c.objects {
			t.Errorf("%s: got %q", name, why)
		}
	}
}
