package control

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func TestEachPauseAndItsEndAreRecordedOnce(t *testing.T) {
	w := newClosedFleet(t, 10, "n1")
	annotate := func(value string) {
		annotations := map[string]string{cluster.PauseAnnotation: value}
		w.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "bellows", Annotations: annotations}})
		w.run(time.Minute)
	}
	annotate("true")
	w.wantRecords(1, "pause done  Paused: no pod is evicted and no node removed until bellows resume")
	w.unpause()
	w.run(time.Minute)
	w.wantRecords(1, "resume done  : the pause was lifted")

	end := w.now.Add(90 * time.Second).Truncate(time.Second)
	annotate(end.Format(time.RFC3339))
	w.wantRecords(2, "pause done")
	w.run(time.Minute)
	w.wantRecords(1, "resume done  : the pause ended at")
	if last := w.records[len(w.records)-1]; !last.Time.Equal(end) {
		t.Errorf("the end was recorded at %s, want %s", last.Time, end)
	}
	w.restart()
	w.run(time.Minute)
	w.wantRecords(0, "pause failed")

	annotate("2001-01-01T00:00:00Z")
	w.wantRecords(1, "pause failed  Paused: nothing is paused")

	annotate("2h")
	w.run(3 * time.Hour)
	w.wantRecords(1, `pause warned  Paused: no pod is evicted and no node removed until bellows resume, since bellows.io/paused is "2h"`)
	w.wantRecords(2, "resume done")
}
