package web

import (
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const explainRoute, subjectParameter = "/api/v1/explain", "subject"

// ExplainPath is where a Handler answers for a Subject: with an explain.Answer, or with 404 and an
// explain.UnknownError.
func ExplainPath(s explain.Subject) string {
	return explainRoute + "?" + url.Values{subjectParameter: {s.String()}}.Encode()
}

// Handler serves the page and explanations, read-only. The Content has no View until there is a decision. On
// loopback it answers only to a loopback name, so that no other site can reach it by rebinding a name of its own.
func Handler(loopback bool, current func() Content) http.Handler {
	mux := http.NewServeMux()
	// Requests take turns, so that they cannot starve the controller of CPU or memory.
	turn := make(chan struct{}, 1)
	route := func(pattern string, answer func(http.ResponseWriter, *http.Request, Content)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			select {
			case turn <- struct{}{}:
				defer func() { <-turn }()
			case <-r.Context().Done():
				return
			}
			if c := current(); c.View != nil {
				answer(w, r, c)
				return
			}
			http.Error(w, "this replica has made no decision: it is starting, or is not the leader",
				http.StatusServiceUnavailable)
		})
	}
	route("GET /{$}", servePage)
	route("GET "+explainRoute, serveAnswer)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy+"; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if host := (&url.URL{Host: r.Host}).Hostname(); loopback && !strings.EqualFold(host, "localhost") &&
			!net.ParseIP(host).IsLoopback() {
			http.Error(w, "this listener answers only as localhost; to serve other hosts, set --web-address",
				http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func servePage(w http.ResponseWriter, _ *http.Request, c Content) {
	// A calm cluster has no new decision, so the last sample holds until now.
	now := c.View.Sample()
	now.Time = time.Now()
	c.Samples = append(c.Samples, now)
	var page bytes.Buffer
	if err := Page(&page, c); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = page.WriteTo(w) // the client has gone
}

func serveAnswer(w http.ResponseWriter, r *http.Request, c Content) {
	subject, err := explain.ParseSubject(r.URL.Query().Get(subjectParameter))
	if err != nil {
		http.Error(w, text.Escape(err.Error()), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	var body any
	body, err = explain.Ask(c.View, c.Journal, subject, explain.FromController)
	if err != nil {
		w.WriteHeader(http.StatusNotFound)
		body = err
	}
	_ = json.NewEncoder(text.JSONWriter(w)).Encode(body) //nolint:errchkjson // the client has gone
}
