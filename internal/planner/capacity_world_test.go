package planner_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/planner"
)

const (
	requestsOn = "--enable-provisioning-requests"
	buffersOn  = "--capacity-buffer-controller-enabled --capacity-buffer-pod-injection-enabled"
	quotasOn   = "--capacity-quotas-enabled"
)

func (w *world) meta(key string) metav1.ObjectMeta {
	m := ct.Meta(key)
	m.CreationTimestamp = metav1.NewTime(w.now)
	return m
}

// template adds the PodTemplate shop/NAME.
func (w *world) template(name, cpu string, changes ...func(*corev1.Pod)) *corev1.PodTemplate {
	p := ct.Pod("shop/"+name, "", cpu, "1Gi")
	for _, change := range changes {
		change(p)
	}
	t := &corev1.PodTemplate{ObjectMeta: w.meta("shop/" + name), Template: corev1.PodTemplateSpec{Spec: p.Spec}}
	t.Template.Labels = p.Labels
	w.objects = append(w.objects, t)
	return t
}

func podSet(template string, count int32) custom.PodSet {
	return custom.PodSet{Template: custom.Reference{Name: template}, Count: count}
}

func (w *world) ask(name, class string, sets ...custom.PodSet) *custom.ProvisioningRequest {
	r := &custom.ProvisioningRequest{ObjectMeta: w.meta("shop/" + name), Spec: custom.RequestSpec{Class: class, PodSets: sets}}
	w.objects = append(w.objects, r)
	return r
}

func (w *world) buffer(name, spec string) *custom.CapacityBuffer {
	b := &custom.CapacityBuffer{ObjectMeta: w.meta("shop/" + name)}
	w.addWithSpec(b, &b.Spec, spec)
	return b
}

func (w *world) quota(name, spec string) *custom.CapacityQuota {
	q := &custom.CapacityQuota{ObjectMeta: w.meta(name)}
	w.addWithSpec(q, &q.Spec, spec)
	return q
}

func (w *world) addWithSpec(o runtime.Object, spec any, fields string) {
	w.t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), spec); err != nil {
		w.t.Fatal(err)
	}
	w.objects = append(w.objects, o)
}

// answer moves the clock, decides as the controller does, and carries out the scale-ups and the status writes.
func (w *world) answer(after time.Duration) *plan.Plan {
	w.now = w.now.Add(after)
	in := w.input()
	in.WritesStatus = true
	p := planner.Default().Make(in)
	w.memory.KeepTimers(p.ScaleDownPlan)
	w.carryOut(p)
	for _, write := range p.Statuses {
		i := slices.IndexFunc(w.objects, func(o runtime.Object) bool {
			return custom.TypeOf(o) == custom.TypeOf(write.Object) && o.(custom.Object).GetName() == write.Object.GetName()
		})
		if write.Delete {
			w.objects = slices.Delete(w.objects, i, i+1)
			continue
		}
		switch o := w.objects[i].(type) {
		case *custom.ProvisioningRequest:
			o.Status = write.Object.(*custom.ProvisioningRequest).Status
		case *custom.CapacityBuffer:
			o.Status = write.Object.(*custom.CapacityBuffer).Status
		case *custom.CapacityQuota:
			o.Status = write.Object.(*custom.CapacityQuota).Status
		}
	}
	return p
}

// accept has new requests accepted and tried, and their nodes added.
func (w *world) accept() *plan.Plan {
	w.answer(0)
	w.answer(0)
	return w.answer(0)
}

// boot gives a group new, ready nodes of these names.
func (w *world) boot(g *cluster.Group, names ...string) {
	for _, name := range names {
		n := ct.Node(name, "4", "16Gi")
		n.CreationTimestamp = metav1.NewTime(w.now)
		g.Instances = append(g.Instances, ct.Group(g.ID, 0, 0, "4", "16Gi", n).Instances...)
		w.objects = append(w.objects, n)
	}
}

// wantConditions compares the conditions as "Type:Reason", with a ! before those that are false.
func wantConditions(t testing.TB, list []metav1.Condition, want string, mentions ...string) {
	t.Helper()
	var words []string
	var messages strings.Builder
	for _, c := range list {
		words = append(words, map[metav1.ConditionStatus]string{metav1.ConditionFalse: "!"}[c.Status]+c.Type+":"+c.Reason)
		messages.WriteString(c.Message + "\n")
	}
	if got := strings.TrimPrefix(strings.Join(words, " "), "Accepted:Accepted "); got != want {
		t.Errorf("the conditions are %q, want %q:\n%s", got, want, &messages)
	}
	for _, m := range mentions {
		if !strings.Contains(messages.String(), m) {
			t.Errorf("no condition mentions %q:\n%s", m, &messages)
		}
	}
}

func consuming(request string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, "autoscaling.x-k8s.io/consume-provisioning-request", request)
	}
}

func withFourGPUs(n *corev1.Node) {
	n.Labels["cluster-api/accelerator"] = "a100"
	n.Status.Capacity["nvidia.com/gpu"] = resource.MustParse("4")
	n.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("4")
}

// limitedToFourGPUs gives a limit alone, which stands in for the request.
func limitedToFourGPUs(p *corev1.Pod) {
	p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("4")}
}
