package run

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/kube"
)

func TestSavedStateIsReadOrItsLossIsTold(t *testing.T) {
	for _, c := range []struct {
		saved       string
		failedReads int
		lost        bool
	}{
		{saved: ""},
		{saved: `{"version":1}`},
		{saved: `{"version":1}`, failedReads: 4},
		{saved: `{"version":1}`, failedReads: 5, lost: true},
		{saved: `{"version":1`, lost: true},
		{saved: `{"version":99}`, lost: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			client := fake.NewSimpleClientset(&corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "status"}, Data: map[string]string{"hints": c.saved},
			})
			reads, told := 0, false
			client.PrependReactor("get", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) {
				reads++
				return reads <= c.failedReads, nil, errors.New("timed out")
			})
			ctx := klog.NewContext(t.Context(), funcr.New(func(_, _ string) { told = true }, funcr.Options{}))
			kept := readSavedState(ctx, kube.NewStatus(client.CoreV1(), kube.NewAccess(nil, "ns", nil, nil), "ns", "status"))
			if told != c.lost || (string(kept) != c.saved) != c.lost {
				t.Errorf("%+v: told %t, and kept %q", c, told, kept)
			}
		})
	}
}
