package operator

import (
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// healthServer stands in for the manager's own, which would wait for ever for the body of a request.
func healthServer(address string, ready map[string]healthz.Checker) *manager.Server {
	mux := http.NewServeMux()
	for path, checks := range map[string]map[string]healthz.Checker{"/healthz": {"ping": healthz.Ping}, "/readyz": ready} {
		handler := http.StripPrefix(path, &healthz.Handler{Checks: checks})
		mux.Handle(path, handler)
		mux.Handle(path+"/", handler)
	}
	return &manager.Server{Name: "health probe", Server: &http.Server{
		Addr: address, Handler: mux, ReadTimeout: requestTime, WriteTimeout: requestTime,
	}}
}
