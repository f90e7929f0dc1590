package kube

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr/funcr"
	authv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// server is an API server without a socket, so that tests can run in a synctest bubble's virtual time.
type server func(*http.Request) (*http.Response, error)

func (s server) RoundTrip(r *http.Request) (*http.Response, error) { return s(r) }

func (s server) config() *rest.Config {
	return &rest.Config{Host: "http://127.0.0.1:1", Transport: s, QPS: -1}
}

func encode(o runtime.Object) []byte {
	return []byte(runtime.EncodeOrDie(scheme.Codecs.LegacyCodec(scheme.Scheme.PrioritizedVersionsAllGroups()...), o))
}

func respond(code int, body io.Reader) (*http.Response, error) {
	closer, ok := body.(io.ReadCloser)
	if !ok {
		closer = io.NopCloser(body)
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: closer}, nil
}

func reply(o runtime.Object) (*http.Response, error) {
	return respond(http.StatusOK, bytes.NewReader(encode(o)))
}

func refuse(code int) (*http.Response, error) {
	status := apierrors.NewGenericServerResponse(code, "", corev1.Resource("things"), "", "", 0, false).Status()
	return respond(code, bytes.NewReader(encode(&status)))
}

// transcript is a list of lines that any goroutine may add to.
type transcript struct {
	mu    sync.Mutex
	lines []string
}

func (j *transcript) add(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

// take waits for the bubble to settle, and returns the lines since the last call.
func (j *transcript) take() []string {
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	lines := j.lines
	j.lines = nil
	return lines
}

func (j *transcript) expect(t *testing.T, want ...string) {
	t.Helper()
	if got := j.take(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// logTo returns a context whose log goes to the transcript.
func (j *transcript) logTo(t *testing.T) context.Context {
	return klog.NewContext(t.Context(), funcr.New(func(_, line string) { j.add("%s", line) }, funcr.Options{}))
}

func count(lines []string, part string) (n int) {
	for _, line := range lines {
		if strings.Contains(line, part) {
			n++
		}
	}
	return n
}

// authorizer answers access reviews, and allows all but what it is told to deny.
type authorizer struct {
	*fake.Clientset

	denied atomic.Value // a resource
}

func newAuthorizer(denied string) *authorizer {
	a := &authorizer{Clientset: fake.NewSimpleClientset()}
	a.denied.Store(denied)
	a.PrependReactor("create", "selfsubjectrulesreviews", func(clienttesting.Action) (bool, runtime.Object, error) {
		rules := []authv1.ResourceRule{{Resources: []string{fmt.Sprint("all but ", a.denied.Load())}}}
		return true, &authv1.SelfSubjectRulesReview{Status: authv1.SubjectRulesReviewStatus{ResourceRules: rules}}, nil
	})
	a.PrependReactor("create", "selfsubjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authv1.SelfSubjectAccessReview)
		review.Status.Allowed = review.Spec.ResourceAttributes.Resource != a.denied.Load()
		return true, review, nil
	})
	return a
}

// unreviewed returns an Access that denies nothing.
func unreviewed(needs ...rbac.Permission) *Access { return NewAccess(nil, "ns", needs, func() {}) }
