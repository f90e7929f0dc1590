package rig

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// quiet takes the complaints about connections that break, as they are meant to.
var quiet = log.New(io.Discard, "", 0)

// Link is the network between one identity and the API server, which a test can spoil.
type Link struct {
	cluster *Cluster
	address string
	proxy   http.Handler
	server  *http.Server

	mu       sync.Mutex
	withhold func(*http.Request) bool
	withheld []string
	refuse   func(*http.Request) bool
}

// Link leads the identity's kubeconfig through a proxy on loopback, for the processes that start from now on.
func (id *Identity) Link() *Link {
	c := id.cluster
	c.t.Helper()
	upstream, err := url.Parse(c.Config.Host)
	c.must(err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	c.must(err)
	l := &Link{cluster: c, address: c.FreeAddress()}
	l.proxy = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(upstream) }, Transport: transport, FlushInterval: -1, ModifyResponse: l.deliver,
		ErrorLog: quiet, ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	l.Restore()
	c.t.Cleanup(l.Cut)

	config, err := clientcmd.LoadFromFile(id.Kubeconfig)
	c.must(err)
	config.Clusters[config.CurrentContext].Server = "https://" + l.address
	c.must(clientcmd.WriteToFile(*config, id.Kubeconfig))
	return l
}

// Cut breaks every connection and refuses new ones, as an API server that has gone would.
func (l *Link) Cut() {
	_ = l.server.Close() // fails only if it is cut already
}

// Restore takes connections again.
func (l *Link) Restore() {
	c := l.cluster
	c.t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", l.address)
	c.must(err)
	server := &http.Server{Handler: http.HandlerFunc(l.serve), ErrorLog: quiet}
	l.server = server
	c.standIns.Go(func() { _ = server.ServeTLS(listener, c.plane.file("tls.crt"), c.plane.file("tls.key")) }) // until it is cut
}

// Refuse answers the requests that match with 403, as an API server does until it has read its roles.
func (l *Link) Refuse(match func(*http.Request) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refuse = match
}

func (l *Link) serve(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	refused := l.refuse != nil && l.refuse(r)
	l.mu.Unlock()
	if !refused {
		l.proxy.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusForbidden)
	fmt.Fprint(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Forbidden","code":403,"message":"forbidden"}`)
}

// Withhold lets the requests that match take effect, and never passes on the reply to one that succeeds.
func (l *Link) Withhold(match func(*http.Request) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.withhold = match
}

// Withheld returns the method and path of each request whose reply has been withheld.
func (l *Link) Withheld() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.withheld)
}

func (l *Link) deliver(reply *http.Response) error {
	r := reply.Request
	l.mu.Lock()
	held := l.withhold != nil && reply.StatusCode < http.StatusMultipleChoices && l.withhold(r)
	if held {
		l.withheld = append(l.withheld, r.Method+" "+r.URL.Path)
	}
	l.mu.Unlock()
	if held {
		<-r.Context().Done()
	}
	return r.Context().Err()
}
