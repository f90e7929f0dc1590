package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/klog/v2"
)

func newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

func (r *replica) metricsPage() http.Handler {
	return promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

func (r *replica) listen(ctx context.Context) (net.Listener, error) {
	if r.alone() {
		return listenSecurely(ctx, r.Settings.Secure)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", r.Settings.Server.Address)
	if err != nil {
		return nil, fmt.Errorf("--address: %w", err)
	}
	return listener, nil
}

func (r *replica) routes() http.Handler {
	if r.alone() {
		return r.deschedulerRoutes()
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", r.metricsPage())
	mux.Handle("GET /health-check", probe(r.health.alive, http.StatusInternalServerError))
	mux.Handle("GET /readyz", probe(r.health.ready, http.StatusServiceUnavailable))
	if r.Settings.Server.Snapshot {
		mux.Handle("GET /snapshotz", &r.snapshotz)
	}
	if r.Settings.Server.Profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func probe(check func(time.Time) error, failure int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(time.Now()); err != nil {
			http.Error(w, err.Error(), failure)
			return
		}
		_, _ = io.WriteString(w, "OK")
	}
}

// serve answers until the context ends. pprof lengthens the write time-out for a profile by itself.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: 16 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		klog.FromContext(ctx).Error(err, "Cannot serve HTTP", "address", listener.Addr().String())
	}
}
