package kube

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/internal/report/events"
)

func TestRefusedEvictionIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls transcript
		api := API{Access: unreviewed(), Client: coreclient.NewForConfigOrDie(server(func(r *http.Request) (*http.Response, error) {
			calls.add("%s %s", r.Method, r.URL.Path)
			response, err := refuse(http.StatusTooManyRequests)
			response.Header.Set("Retry-After", "10")
			return response, err
		}).config())}
		err := api.Evict(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}})
		if !apierrors.IsTooManyRequests(err) {
			t.Errorf("got %v, want the server's refusal", err)
		}
		calls.expect(t, "POST /api/v1/namespaces/shop/pods/db/eviction")
	})
}

func TestFloodOfPodEventsIsPacedAndCrowdsNothingOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		sink := NewEvents(client, unreviewed())
		for range 10 * eventQueue {
			sink.Add(events.Event{Object: corev1.ObjectReference{Kind: "Pod", Namespace: "shop", Name: "web"}})
		}
		sink.Add(events.Event{Object: corev1.ObjectReference{Kind: "Node", Name: "a"}})
		go sink.Run(t.Context())
		time.Sleep(10 * time.Second)
		synctest.Wait()
		calls := client.Actions()
		if len(calls) > eventBurst+10*eventRate || len(calls) < 10*eventRate || calls[0].GetNamespace() != "default" {
			t.Errorf("%d calls, the first in namespace %q; want the pace kept, and the node's event first", len(calls), calls[0].GetNamespace())
		}
	})
}

func TestIdleReviewsTakeOneCallEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		role := newAuthorizer("")
		access := NewAccess(role.AuthorizationV1(), "ns", rbac.Needs(rbac.Setup{Acts: true}), func() {})
		access.Review(t.Context())
		role.ClearActions()
		go access.Run(t.Context())
		time.Sleep(time.Minute)
		if got := len(role.Actions()); got != 3 {
			t.Errorf("%d calls in a minute, want 3", got)
		}
		role.denied.Store("events")
		time.Sleep(reviewEvery)
		if missing := access.Missing(); len(missing) != 1 || missing[0].Resource != "events" {
			t.Errorf("missing = %v, want a write that was never tried", missing)
		}
	})
}
