package nominate

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
	"github.com/bellows-autoscaler/bellows/internal/plan/steer"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// onePod is an API server with one pod.
type onePod struct{ pod *corev1.Pod }

func (a *onePod) PodToNominate(context.Context, string, string) (*corev1.Pod, error) {
	return a.pod.DeepCopy(), nil
}

func (a *onePod) Nominate(_ context.Context, p *corev1.Pod) error {
	a.pod = p
	return nil
}

func pending(i int) *cluster.Pod {
	class := &cluster.Class{}
	class.Namespace, class.Requests.CPU = "default", 1000
	return &cluster.Pod{Class: class, Key: fmt.Sprint("default/p", i), Unschedulable: true}
}

func TestAWriteTouchesOnlyANominationThatIsOursAndWillNotLast(t *testing.T) {
	nominated := func(manager string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Status.NominatedNodeName = "old"
			p.ManagedFields = []metav1.ManagedFieldsEntry{
				{Manager: manager, FieldsV1: metav1.NewFieldsV1(`{"f:status":{"f:nominatedNodeName":{}}}`)},
			}
		}
	}
	for _, c := range []struct {
		name     string
		change   func(*corev1.Pod)
		to, want string
	}{
		{"none", func(*corev1.Pod) {}, "new", "new"},
		{"ours", nominated(podstatus.Nominator), "new", "new"},
		{"ours is cleared", nominated(podstatus.Nominator), "", ""},
		{"the scheduler's", nominated("kube-scheduler"), "new", "old"},
		{"the scheduler's is not cleared", nominated("kube-scheduler"), "", "old"},
		{"bound", func(p *corev1.Pod) { p.Spec.NodeName = "a" }, "new", ""},
		{"another pod of that name", func(p *corev1.Pod) { p.UID = "other" }, "new", ""},
		{"no preemption", func(p *corev1.Pod) { p.Status.Conditions[0].Message = "0/1 nodes are available" }, "new", ""},
	} {
		api := &onePod{&corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{
			Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "preemption: 0/1 nodes are available",
		}}}}}
		c.change(api.pod)
		err := Write{pending(0), c.to}.Do(t.Context(), api)
		if got := api.pod.Status.NominatedNodeName; got != c.want || (err == nil) != (c.to == c.want) {
			t.Errorf("%s: the nomination is %q with error %v, want %q", c.name, got, err, c.want)
		}
	}
}

// steerFor plays a burst whose pods are never bound, and whose nominations are cleared at once. It returns the number of
// writes, and the record that ends it.
func steerFor(s *Steering, pods int, length time.Duration, result error) (writes int, end *report.Record) {
	a := steer.Assignment{Arriving: true, Nodes: map[string]string{}}
	byKey := map[string]*cluster.Pod{}
	for i := range pods {
		p := pending(i)
		byKey[p.Key], a.Nodes[p.Key] = p, "node"
		a.Targets = append(a.Targets, steer.Target{Pod: p, Node: "node"})
	}
	s.Decided(true, nil, epoch)
	for now := epoch; end == nil && now.Sub(epoch) < length; now = now.Add(roundGap) {
		end = s.Assigned(a, now, now, func(key string) *cluster.Pod { return byKey[key] })
		for next, _ := s.Next(now); len(next) > 0; next, _ = s.Next(now) {
			for _, w := range next {
				writes++
				s.Wrote(w, result, now)
			}
		}
	}
	return writes, end
}

func TestWritesAreBounded(t *testing.T) {
	if writes, _ := steerFor(&Steering{}, 3, time.Minute, nil); writes != 3*triesPerPod {
		t.Errorf("3 pods got %d writes, want %d each", writes, triesPerPod)
	}
	if writes, _ := steerFor(&Steering{}, 900, 2*time.Second, nil); writes < writesAtOnce || writes > writesAtOnce+2*writesPerSecond {
		t.Errorf("2 s held %d writes", writes)
	}
}

func TestAMissingPermissionBacksSteeringOff(t *testing.T) {
	var s Steering
	_, end := steerFor(&s, 3, time.Minute, apierrors.NewForbidden(corev1.Resource("pods"), "p0", errors.New("no")))
	if end == nil || end.Reason != report.ReasonNominationsIgnored {
		t.Fatalf("the burst ended with %+v", end)
	}
	if !s.BackedOff(epoch.Add(59*time.Minute)) || s.BackedOff(epoch.Add(61*time.Minute)) {
		t.Errorf("steering resumes at %s, want an hour after %s", s.resumes, epoch)
	}
}

func TestWhatAnotherProcessLeftIsCleared(t *testing.T) {
	var s Steering
	ours, theirs := pending(0), pending(1)
	ours.Steered, theirs.Nominated = "a", "a"
	s.Decided(false, []*cluster.Pod{ours, theirs}, epoch)
	if writes, _ := s.Next(epoch); len(writes) != 1 || writes[0] != (Write{Pod: ours}) {
		t.Errorf("got %+v, want only ours cleared", writes)
	}
}
