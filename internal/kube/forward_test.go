package kube

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// kubelet serves one forwarded connection. It answers with the body or, if there is none, reports that nothing listens.
func kubelet(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, err := httpstream.Handshake(r, w, []string{"portforward.k8s.io"}); err != nil {
			return
		}
		streams := make(chan httpstream.Stream)
		conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(s httpstream.Stream, replied <-chan struct{}) error {
			go func() {
				<-replied
				streams <- s
			}()
			return nil
		})
		defer conn.Close()
		byType := map[string]httpstream.Stream{}
		for range 2 {
			s := <-streams
			byType[s.Headers().Get(corev1.StreamType)] = s
		}
		data := byType[corev1.StreamTypeData]
		faults := byType[corev1.StreamTypeError]
		if body == "" {
			_, _ = io.WriteString(faults, "connection refused")
		} else if request, err := http.ReadRequest(bufio.NewReader(data)); err == nil {
			reply := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\n\r\n%s %s", request.URL.Path, body)
			for frame := range slices.Chunk(reply, 1<<20) {
				_, _ = data.Write(frame)
			}
		}
		_ = data.Close()
		_ = faults.Close()
		<-conn.CloseChan()
	}
}

func TestGetFromPod(t *testing.T) {
	forbid := func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "cannot create pods/portforward", http.StatusForbidden)
	}
	for want, handler := range map[string]http.HandlerFunc{
		"200 /explain hello <nil>": kubelet("hello"),
		"connection refused":       kubelet(""),
		"too large":                kubelet(strings.Repeat("x", maxForwarded)),
		"pods/portforward":         forbid,
	} {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "bellows"}}
		status, body, err := GetFromPod(t.Context(), &rest.Config{Host: server.URL}, pod, "8086", "/explain")
		if got := fmt.Sprintf("%d %.50s %v", status, body, err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}
