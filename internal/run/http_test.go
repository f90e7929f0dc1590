package run

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/flags"
)

// pipes is a listener with no socket, so that time-outs pass in virtual time.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }
func (p pipes) Close() error   { close(p); return nil }

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestAClientThatStallsIsDropped(t *testing.T) {
	const request = "GET / HTTP/1.1\r\nHost: a\r\n"
	for name, client := range map[string]struct {
		sends string
		reads bool
	}{
		"before its request": {"", true},
		"in its headers":     {request, true},
		"in its body":        {request + "Content-Length: 9\r\n\r\n", true},
		"before the reply":   {request + "\r\n", false},
		"after the reply":    {request + "\r\n", true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				listener := make(pipes)
				go serve(t.Context(), listener, probe(func(time.Time) error { return nil }, 0))
				ours, theirs := net.Pipe()
				defer ours.Close()
				listener <- theirs
				if _, err := io.WriteString(ours, client.sends); err != nil {
					t.Fatal(err)
				}
				if client.reads {
					go func() { _, _ = io.Copy(io.Discard, ours) }()
				}
				time.Sleep(3 * time.Minute)
				if theirs.SetDeadline(time.Time{}) == nil {
					t.Error("the connection is still open")
				}
			})
		})
	}
}

func TestProfilesAndSnapshotsAreServedOnlyOnRequest(t *testing.T) {
	for path, flag := range map[string]string{"/debug/pprof/heap": "--profiling", "/snapshotz": "--debugging-snapshot-enabled"} {
		for _, args := range [][]string{nil, {flag}} {
			settings, err := flags.Parse(args)
			if err != nil {
				t.Fatal(err)
			}
			r := &replica{Config: Config{Settings: settings}, registry: newRegistry()}
			reply := httptest.NewRecorder()
			r.routes().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
			if (reply.Code == http.StatusNotFound) != (args == nil) {
				t.Errorf("%s with the flags %q answers %d", path, args, reply.Code)
			}
		}
	}
}
