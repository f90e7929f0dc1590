package recording

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyRecordingsAreServed(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"bellows-recording-1.json.gz", "bellows-recording-2.json.gz", "notes.txt"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte("in "+name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	handler := Handler(filepath.Join(folder, "bellows-recording-2.json.gz"))
	for url, want := range map[string]string{
		"http://127.0.0.1:1/":                                "in bellows-recording-2.json.gz",
		"http://localhost:1/all/":                            "bellows-recording-1.json.gz\nbellows-recording-2.json.gz\n",
		"http://127.0.0.1:1/all/bellows-recording-1.json.gz": "in bellows-recording-1.json.gz",
		"http://127.0.0.1:1/all/notes.txt":                   "404 page not found\n",
		"http://other.example:1/":                            "ask for localhost or 127.0.0.1\n",
	} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		if got := reply.Body.String(); got != want {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
}
