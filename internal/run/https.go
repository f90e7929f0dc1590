package run

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"

	"k8s.io/client-go/util/cert"

	"github.com/bellows-autoscaler/bellows/internal/flags"
)

// listenSecurely opens the descheduler's port. It returns nil if that is turned off.
func listenSecurely(ctx context.Context, s flags.Secure) (net.Listener, error) {
	if s.Port == 0 {
		return nil, nil
	}
	config := &tls.Config{MinVersion: s.MinVersion, CipherSuites: s.Ciphers, NextProtos: []string{"http/1.1"}}
	if s.HTTP2 && !s.NoHTTP2 {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	if s.CertFile != "" {
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
			return &pair, err
		}
		if _, err := config.GetCertificate(nil); err != nil {
			return nil, fmt.Errorf("--tls-cert-file and --tls-private-key-file: %w", err)
		}
	} else {
		pair, err := selfSigned()
		if err != nil {
			return nil, fmt.Errorf("making a certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(s.Host, strconv.Itoa(s.Port)))
	if err != nil {
		return nil, fmt.Errorf("--secure-port: %w", err)
	}
	return tls.NewListener(listener, config), nil
}

func selfSigned() (tls.Certificate, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

func (r *replica) deschedulerRoutes() http.Handler {
	mux := http.NewServeMux()
	if !r.Settings.Secure.NoMetrics {
		mux.Handle("GET /metrics", r.metricsPage())
	}
	mux.Handle("GET /healthz", probe(r.health.alive, http.StatusInternalServerError))
	mux.Handle("GET /readyz", probe(r.health.ready, http.StatusServiceUnavailable))
	return mux
}
