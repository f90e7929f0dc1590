package run

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/metrics"
)

func viewWith(warning string) *report.View {
	return &report.View{
		Snapshot: &cluster.Snapshot{}, Options: &plan.Options{}, SavedState: func() []byte { return []byte("new") },
		Plan: &plan.Plan{ScaleUpPlan: plan.ScaleUpPlan{Warnings: []string{warning}}},
	}
}

func TestStatusIsWrittenSeldomAndNeverLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "status", ResourceVersion: "1"},
			Data:       map[string]string{"hints": "old", "theirs": "kept"},
			BinaryData: map[string][]byte{"status": {0xff}},
		})
		stored := kube.NewStatus(client.CoreV1(), kube.NewAccess(nil, "ns", nil, nil), "ns", "status")
		saved, err := stored.SavedState(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		w := &statusWriter{stored: stored, faults: testFaults(), changed: newSignal(), saved: saved}
		go w.run(t.Context())
		read := func() *corev1.ConfigMap {
			t.Helper()
			synctest.Wait()
			m, err := client.CoreV1().ConfigMaps("ns").Get(t.Context(), "status", metav1.GetOptions{})
			if err != nil {
				t.Fatal(err)
			}
			return m
		}
		// callsIn shows a View each second for ten minutes.
		callsIn := func(warning func(int) string) int {
			client.ClearActions()
			for i := range 600 {
				w.show(viewWith(warning(i)))
				time.Sleep(time.Second)
			}
			return len(client.Actions())
		}

		if m := read(); m.Data["hints"] != "old" || m.Data["theirs"] != "kept" || len(m.BinaryData) > 0 || !strings.Contains(m.Data["status"], "Initializing") {
			t.Errorf("before the first decision: %v", m)
		}
		if calls := callsIn(func(int) string { return "calm" }); calls < 10 || calls > 11 {
			t.Errorf("%d calls in ten idle minutes, want one a minute", calls)
		}
		if calls := callsIn(strconv.Itoa); calls > 60+statusBurst {
			t.Errorf("%d calls in ten restless minutes, want six a minute", calls)
		}
		time.Sleep(statusGap)
		if m := read(); m.Data["hints"] != "new" || !strings.Contains(m.Data["status"], `"599"`) {
			t.Errorf("the last View is not shown: %v", m.Data)
		}
		if err := client.CoreV1().ConfigMaps("ns").Delete(t.Context(), "status", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(heartbeat)
		if m := read(); m.Data["hints"] != "new" {
			t.Errorf("after a deletion: %v", m.Data)
		}
	})
}

func TestALeaderThatStopsStoresItsJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "status", ResourceVersion: "1"}})
		seen := new(past)
		stored := kube.NewStatus(client.CoreV1(), kube.NewAccess(nil, "ns", nil, nil), "ns", "status")
		stored.Journal = func(text string) string { return seen.store(klog.Logger{}, text) }
		p := &publisher{
			metrics: metrics.NewAutoscaler(false), past: seen, waiting: newSignal(),
			status: &statusWriter{stored: stored, faults: testFaults(), changed: newSignal()},
		}
		ctx, stop := context.WithCancel(klog.NewContext(t.Context(), klog.Logger{}))
		go p.run(ctx)
		synctest.Wait()
		p.take(control.Output{Records: []report.Record{{Action: report.Remove, Outcome: report.Done, Node: "last"}}})
		stop()
		synctest.Wait()
		if journal, err := kube.ReadJournal(t.Context(), client.CoreV1(), "ns", "status"); err != nil || len(journal) != 1 {
			t.Errorf("the journal is %+v: %v", journal, err)
		}
	})
}
