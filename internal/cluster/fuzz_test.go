package cluster

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster/providerid"
)

func FuzzProviderID(f *testing.F) {
	f.Add("aws:///eu-west-1a/i-0abc", "aws:///i-0abc")
	f.Add("azure:///subscriptions/s/virtualMachineScaleSets/a/virtualMachines/0", "azure:///subscriptions/s/virtualMachineScaleSets/b/virtualMachines/0")
	f.Add("metal3://ns/host/uid", "metal3://ns/host")
	f.Add("hcloud://12", "gce://12")
	f.Add("://", "/")
	f.Fuzz(func(t *testing.T, first, second string) {
		a, b := providerid.Parse(first), providerid.Parse(second)
		if a.Contradicts(b) != b.Contradicts(a) {
			t.Errorf("whether %q and %q can be one depends on their order", first, second)
		}
		if respelt := providerid.Parse(strings.ToLower(first) + "/"); strings.Contains(first, "://") && (a.Contradicts(respelt) || a.Tail() != respelt.Tail()) {
			t.Errorf("%q is another machine in lower case and with a last slash", first)
		}
		if len(a.Segments) > 0 && len(a.Segments) == len(b.Segments) && a.Segments[len(a.Segments)-1] != b.Segments[len(b.Segments)-1] && !a.Contradicts(b) {
			t.Errorf("%q and %q pass for one machine", first, second)
		}
	})
}

// Only "false" or a time that has passed may leave disruption on: a slip of the pen pauses.
func FuzzPause(f *testing.F) {
	for _, text := range []string{"true", "", " False ", "2026-03-02T12:00:00Z", "2026-03-02T15:00:00+01:00", "2h", "0001-01-01T00:00:00Z"} {
		f.Add(text)
	}
	now := time.Date(2026, 3, 2, 13, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		s := NewStore("bellows")
		s.Apply(Put{Object: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "bellows", Annotations: map[string]string{PauseAnnotation: text}}}})
		end, err := time.Parse(time.RFC3339, strings.TrimSpace(text))
		over := strings.EqualFold(strings.TrimSpace(text), "false") || err == nil && !end.After(now)
		if !over && !s.Snapshot().Pause.Active(now) {
			t.Errorf("%q does not pause", text)
		}
	})
}
