package operator

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	// requestTime is the longest that the API server can be told to wait for a webhook.
	requestTime = 30 * time.Second
	// idleTime outlasts that of the API server's client, so that it never sends on a connection that we are closing.
	idleTime = 2 * time.Minute
)

// certificateSource gives the certificate for each new connection.
type certificateSource func(*tls.ClientHelloInfo) (*tls.Certificate, error)

// listen opens a port whose server drops any client that takes longer than the limit over a request or its reply.
// controller-runtime's own servers bound only the headers. With no TLS settings it serves plain HTTP.
func listen(
	ctx context.Context, address string, limit time.Duration, handler http.Handler, secure *tls.Config,
) (*manager.Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	server := &http.Server{Handler: handler, ReadTimeout: limit, WriteTimeout: limit, IdleTimeout: idleTime}
	return &manager.Server{Listener: listener, Server: server, ShutdownTimeout: &limit}, nil
}

// serve has the manager run a server on a port, on standbys too.
func (c *Config) serve(
	ctx context.Context, mgr manager.Manager, port int, handler http.Handler, secure *tls.Config,
) error {
	server, err := listen(ctx, net.JoinHostPort(c.Host, strconv.Itoa(port)), requestTime, handler, secure)
	if err != nil {
		return err
	}
	return mgr.Add(server)
}

func healthHandler(ready map[string]healthz.Checker) http.Handler {
	mux := http.NewServeMux()
	for path, checks := range map[string]map[string]healthz.Checker{"/healthz": {"ping": healthz.Ping},
		"/readyz": ready} {
		handler := http.StripPrefix(path, &healthz.Handler{Checks: checks})
		mux.Handle(path, handler)
		mux.Handle(path+"/", handler)
	}
	return mux
}
