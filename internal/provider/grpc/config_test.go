package grpc

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
)

func file(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	const clean = "address: '[fe80::1%eth0]:8086'\ngrpc_timeout: 1m\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for _, text := range []string{
		clean, utf16, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "# note\n---\n" + clean + "unknown: 1\n",
		`{"Address": "[fe80::1%eth0]:8086", "grpc_timeout": "60s"}`,
	} {
		if e, err := readEndpoint(file(t, text)); err != nil || e.Address != "[fe80::1%eth0]:8086" || e.timeout != time.Minute {
			t.Errorf("%q gives %+v, %v", text, e, err)
		}
	}
}

func TestBadConfigNamesTheSetting(t *testing.T) {
	cert, key := grpctest.Certificate(t)
	const address = "address: 127.0.0.1:1\n"
	for naming, name := range map[string]string{
		"needs --cloud-config":     "",
		"no such file":             filepath.Join(t.TempDir(), "none"),
		"line 1":                   file(t, "address: [\n"),
		"larger than":              file(t, strings.Repeat("#", mostConfigBytes+1)),
		`address is ""`:            file(t, ""),
		`address is "host"`:        file(t, "address: host"),
		`address is "http://host"`: file(t, "address: http://host"),
		"want YAML":                file(t, "[global]"),
		`grpc_timeout is "5"`:      file(t, address+"grpc_timeout: 5"),
		`grpc_timeout is "0s"`:     file(t, address+"grpc_timeout: 0s"),
		"needs both key and cace":  file(t, address+"cert: "+cert),
		"cert and key:":            file(t, fmt.Sprintf("%scert: %s\nkey: %[2]s\ncacert: %[2]s", address, cert)),
		"not its content":          file(t, fmt.Sprintf("%scert: %s\ncacert: %[2]s\nkey: |\n  -----BEGIN PRIVATE KEY-----\n  secret", address, cert)),
		"cacert:":                  file(t, fmt.Sprintf("%scert: %s\nkey: %s\ncacert: %[3]s", address, cert, key)),
	} {
		if _, err := New(t.Context(), config(name)); err == nil || !strings.Contains(err.Error(), naming) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want an error naming %q", err, naming)
		}
	}
}

func TestEachSideOfTLSChecksTheOther(t *testing.T) {
	server := rawServer(t, nil)
	cert, key := grpctest.Certificate(t)
	for _, tls := range []string{
		"",
		fmt.Sprintf("cert: %s\nkey: %s\ncacert: %s", cert, key, server.Cert),
		fmt.Sprintf("cert: %s\nkey: %s\ncacert: %s", server.Cert, server.Key, cert),
	} {
		p := open(t, file(t, "address: "+server.Address+"\n"+tls))
		_, err := p.Fleet(t.Context())
		fails(t, err, cluster.Unclear, "cacert")
		fails(t, p.Resize(t.Context(), "g", 5, 6), cluster.Retry, "cacert")
	}
}

func TestNoCertMeansPlaintextAndSaysSo(t *testing.T) {
	server := grpctest.ServeRaw(t, map[string][]byte{service + "NodeGroups": nil}, grpc.Creds(insecure.NewCredentials()))
	fleet, err := open(t, file(t, "address: "+server.Address+"\ncacert: "+server.Cert)).Fleet(t.Context())
	must(t, err)
	found(t, &fleet.Warnings[0], ReasonPlaintext, "not encrypted")
}

func TestSilentServerTimesOut(t *testing.T) {
	silent := grpc.UnknownServiceHandler(func(_ any, s grpc.ServerStream) error { <-s.Context().Done(); return s.Context().Err() })
	server := grpctest.Serve(t, func(*grpc.Server) {}, silent, grpc.Creds(insecure.NewCredentials()))
	_, err := open(t, file(t, "address: "+server.Address+"\ngrpc_timeout: 50ms")).Fleet(t.Context())
	fails(t, err, cluster.Unclear, "raise grpc_timeout")
}

func TestSidecarOnAUnixSocketIsReached(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	must(t, err)
	server := grpc.NewServer()
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	if _, err := open(t, file(t, "address: unix://"+socket)).Fleet(t.Context()); err == nil || !strings.Contains(err.Error(), "unknown service") {
		t.Errorf("got %v, want the server's own answer", err)
	}
}

// FuzzEndpoint only reads: it dials nothing, and opens no file that the text names.
func FuzzEndpoint(f *testing.F) {
	f.Add("address: '[::1]:8086'\ngrpc_timeout: 1m\ncert: a\nkey: b\ncacert: c")
	f.Add("\ufeff" + `{"Address": "unix:///s"}`)
	f.Add("address: a:1\ngrpc_timeout: 0s")
	f.Add("address: 'a:'")
	f.Fuzz(func(t *testing.T, text string) {
		e, err := readEndpoint(file(t, text))
		if err != nil {
			return
		}
		port := e.Address[strings.LastIndex(e.Address, ":")+1:]
		if e.timeout <= 0 || !e.isSocket() && (port == "" || port == e.Address || strings.Contains(port, "/")) {
			t.Errorf("%q gives %+v, which no call could use", text, e)
		}
		written := fmt.Sprintf("address: %+q\ncert: %+q\nkey: %+q\ncacert: %+q\ngrpc_timeout: %+q", e.Address, e.Cert, e.Key, e.CACert, e.Timeout)
		if again, err := readEndpoint(file(t, written)); err != nil || *again != *e {
			t.Errorf("%q gives %+v, and written out again %+v, %v", text, e, again, err)
		}
	})
}
