package kube

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bellows-autoscaler/bellows/internal/report/status"
)

func TestOnlyTheStatusOfALeaderIsLive(t *testing.T) {
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		age, sinceRenewal time.Duration
		lease, holder     string
		stopped, upstream bool
		live              bool
	}{
		"a leader":                 {age: time.Minute, lease: "l", holder: "h_1", live: true},
		"without an election":      {age: time.Minute, live: true},
		"left long ago":            {age: time.Hour},
		"stopped":                  {stopped: true},
		"released":                 {lease: "l"},
		"crashed":                  {age: time.Minute, lease: "l", holder: "h_1", sinceRenewal: time.Minute},
		"its Lease is gone":        {lease: "other", holder: "h_1"},
		"cluster-autoscaler's now": {lease: "l", holder: "h", upstream: true},
	} {
		client := fake.NewSimpleClientset(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "l"},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity: &c.holder, LeaseDurationSeconds: new(int32(15)), RenewTime: &metav1.MicroTime{Time: now.Add(-c.sinceRenewal)},
			},
		}, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ancient", Name: "s", Labels: map[string]string{ownerLabel: owner}}})
		written := now.Add(-c.age)
		text, _, _ := new(status.Renderer).Render(nil, nil, written)
		if c.upstream {
			text = "autoscalerStatus: Running\ntime: " + written.Format(status.TimeLayout)
		}
		status := NewStatus(client.CoreV1(), NewAccess(nil, "ns", nil, nil), "ns", "s")
		status.Lease, status.Stopped = c.lease, c.stopped
		err := status.Write(t.Context(), written, text, nil)
		if err != nil {
			t.Fatal(err)
		}
		found, err := Installations(t.Context(), client, "", now)
		if err != nil || len(found) != 2 || found[0].Namespace != "ns" || found[0].Live != c.live || found[1].Live {
			t.Errorf("%s: got %+v (%v)", name, found, err)
		}
	}
}
