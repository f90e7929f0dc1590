package recording

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// Handler serves a recording at /, as far as it has been written. /all/ lists those that the recorder has named in the
// same folder, as it does at each restart, and /all/NAME serves one. No other file can be had.
func Handler(file string) http.Handler {
	folder := filepath.Dir(file)
	ours := func(name string) bool {
		match, _ := filepath.Match("bellows-recording-*.json.gz", name)
		return match && filepath.Base(name) == name
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) })
	mux.HandleFunc("GET /all/{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		files, _ := os.ReadDir(folder)
		for _, f := range files {
			if ours(f.Name()) {
				fmt.Fprintln(w, f.Name())
			}
		}
	})
	mux.HandleFunc("GET /all/{name}", func(w http.ResponseWriter, r *http.Request) {
		if name := r.PathValue("name"); ours(name) {
			http.ServeFile(w, r, filepath.Join(folder, name))
		} else {
			http.NotFound(w, r)
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A web page could otherwise read the file, by pointing its own name at 127.0.0.1.
		if host, _, _ := net.SplitHostPort(r.Host); host != "127.0.0.1" && !strings.EqualFold(host, "localhost") {
			http.Error(w, "ask for localhost or 127.0.0.1", http.StatusMisdirectedRequest)
			return
		}
		mux.ServeHTTP(w, r)
	})
}
