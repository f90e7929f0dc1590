package operator

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func TestARequestThatStallsInItsBodyIsDropped(t *testing.T) {
	certificate, err := selfSigned()
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/hook", &admission.Webhook{})
	server, err := listen(t.Context(), "127.0.0.1:0", time.Second, mux, new(operator).serving(certificate))
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Start(t.Context()) }()

	for name, path := range map[string]string{"read": "/hook", "not found": "/absent", "redirected": "//hook"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}} //nolint:gosec // the test's own server
			conn, err := dialer.DialContext(t.Context(), "tcp", server.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = conn.Close() }()
			_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
			if _, err := io.WriteString(conn, "POST "+path+" HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{"); err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadAll(conn); os.IsTimeout(err) {
				t.Errorf("the connection stayed open: %v", err)
			}
		})
	}
}
