package release_test

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/release"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// deployment has pods that the watch never shows as released, as when it lags.
type deployment struct {
	release.Tracker

	store *cluster.Store
}

func newDeployment(replicas, minReadySeconds int32) *deployment {
	d := &deployment{store: cluster.NewStore("")}
	d.store.Apply(cluster.Put{Object: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}})
	d.store.Apply(cluster.Put{Object: &appsv1.ReplicaSet{
		ObjectMeta: ownedBy("Deployment", "web"),
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, MinReadySeconds: minReadySeconds},
	}})
	return d
}

func ownedBy(kind, name string) metav1.ObjectMeta {
	owners := []metav1.OwnerReference{{Kind: kind, Name: "web", Controller: new(true)}}
	return metav1.ObjectMeta{Name: name, UID: types.UID(name), OwnerReferences: owners}
}

func (d *deployment) put(name string, ready corev1.ConditionStatus, since time.Duration) *cluster.Pod {
	condition := corev1.PodCondition{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(start.Add(since))}
	d.store.Apply(cluster.Put{Object: &corev1.Pod{
		ObjectMeta: ownedBy("ReplicaSet", name), Spec: corev1.PodSpec{NodeName: "a"},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{condition}},
	}})
	return d.store.Pod("default/" + name)
}

func (d *deployment) release(name string) { d.Track(d.put(name, "True", -time.Hour), start) }

// want reviews at a time, and compares the pods that are due or given up.
func (d *deployment) want(t *testing.T, at time.Duration, verdicts string) {
	t.Helper()
	now := start.Add(at)
	d.Review(d.store.Snapshot(), now, 2*time.Minute, now.Before)
	var got []string
	for _, p := range d.Pods {
		if p.GiveUp != nil {
			got = append(got, p.GiveUp.Message)
		} else if p.Due {
			got = append(got, p.Name())
		}
	}
	if strings.Join(got, " ") != verdicts {
		t.Errorf("at %s got %q, want %q", at, got, verdicts)
	}
}

func TestAReplacementCountsOnlyAfterMinReadySeconds(t *testing.T) {
	d := newDeployment(1, 30)
	d.release("old")
	d.want(t, 0, "")
	d.put("new", "True", 10*time.Second)
	d.want(t, 39*time.Second, "")
	d.want(t, 40*time.Second, "old")
	d.want(t, 3*time.Minute, "default/old could not be evicted for 2m0s")
}

func TestEachReadyReplacementFreesOnePodOldestFirst(t *testing.T) {
	d := newDeployment(4, 0)
	d.put("sound", "True", 0)
	d.put("crashing", "False", 0) // is not waited for
	d.release("first")
	d.release("second")
	d.want(t, 0, "")
	d.put("new", "True", 0)
	d.want(t, time.Second, "first")
	d.put("newer", "True", 0)
	d.want(t, 2*time.Second, "first second")
}

func TestAReplacementThatIsNeverMadeIsGivenUp(t *testing.T) {
	d := newDeployment(1, 0)
	d.release("old")
	d.want(t, 59*time.Second, "")
	d.want(t, time.Minute, "no replacement of default/old was made in 1m0s, as when a ResourceQuota is used up")
}

func TestARolloutEndsTheWait(t *testing.T) {
	d := newDeployment(1, 0)
	d.release("old")
	d.store.Apply(cluster.Put{Object: &appsv1.ReplicaSet{ObjectMeta: ownedBy("Deployment", "web-next")}})
	d.want(t, 0, "its Deployment has changed")
}
