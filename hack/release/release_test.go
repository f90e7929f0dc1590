package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tiny runs a command on a repository whose program compiles in moments for any platform.
func tiny(t *testing.T, args ...string) (printed string, err error) {
	t.Helper()
	root := t.TempDir()
	must(t, os.CopyFS(root, fstest.MapFS{
		"go.mod":              {Data: []byte("module tiny\n")},
		"LICENSE":             {Data: []byte("terms\n")},
		"cmd/bellows/main.go": {Data: []byte("package main\nfunc main() {}\n")},
	}))
	var b strings.Builder
	err = run(t.Context(), append([]string{"-root", root, "-version=v1.2.3+abc", "-platforms=linux/amd64,linux/arm64"}, args...), &b)
	return b.String(), err
}

// privateRegistry serves a registry on loopback, and logs in to it as docker would.
func privateRegistry(t *testing.T) (host string) {
	t.Helper()
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if password != "secret" && (r.Method != http.MethodGet || r.URL.Path == "/v2/") {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host, dir := server.Listener.Addr().String(), t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	must(t, os.WriteFile(filepath.Join(dir, "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"username": "u", "password": "secret"}}}`, host), 0o600))
	return host
}

func binaryOf(t *testing.T, image v1.Image) *elf.File {
	t.Helper()
	files := mutate.Extract(image)
	defer files.Close()
	for r := tar.NewReader(files); ; {
		header, err := r.Next()
		if must(t, err); header.Name == "bin/bellows" {
			content, err := io.ReadAll(r)
			must(t, err)
			binary, err := elf.NewFile(bytes.NewReader(content))
			must(t, err)
			return binary
		}
	}
}

func TestPushGivesEachPlatformItsOwnBinary(t *testing.T) {
	repository := privateRegistry(t) + "/team/bellows"
	for image, tag := range map[string]string{repository: "v1.2.3", repository + ":mine": "mine"} {
		printed, err := tiny(t, "-image", image, "push")
		must(t, err)
		ref, err := name.ParseReference(repository + ":" + tag)
		must(t, err)
		index, err := remote.Index(ref)
		must(t, err)
		must(t, validate.Index(index))
		digest, err := index.Digest()
		must(t, err)
		if want := fmt.Sprintf("--set image.repository=%s --set image.tag=%s@%s", repository, tag, digest); !strings.Contains(printed, want) {
			t.Errorf("printed %q, want %q", printed, want)
		}
		for arch, want := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
			image, err := remote.Image(ref, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
			must(t, err)
			if got := binaryOf(t, image).Machine; got != want {
				t.Errorf("the image for %s holds a binary for %s", arch, got)
			}
		}
	}
}

func TestTheSameSourceGivesTheSameImage(t *testing.T) {
	var digests [2]v1.Hash
	out := t.TempDir()
	for i := range digests {
		_, err := tiny(t, "-out", out, "image")
		must(t, err)
		index, err := layout.ImageIndexFromPath(filepath.Join(out, "image"))
		must(t, err)
		must(t, validate.Index(index))
		digests[i], err = index.Digest()
		must(t, err)
	}
	if digests[0] != digests[1] {
		t.Errorf("digests differ: %v", digests)
	}
}

func TestDistHasChecksumsAndThePlugin(t *testing.T) {
	out := t.TempDir()
	_, err := tiny(t, "-out", out, "dist")
	must(t, err)
	var want []byte
	for _, archive := range []string{"bellows_v1.2.3_linux_amd64.tar.gz", "bellows_v1.2.3_linux_arm64.tar.gz"} {
		content, err := os.ReadFile(filepath.Join(out, archive))
		must(t, err)
		want = fmt.Appendf(want, "%x  %s\n", sha256.Sum256(content), archive)

		dir := t.TempDir()
		must(t, exec.CommandContext(t.Context(), "tar", "-xzf", filepath.Join(out, archive), "-C", dir).Run())
		for _, program := range []string{"bellows", "kubectl-bellows", "kubectl_complete-bellows"} {
			_, err := exec.LookPath(filepath.Join(dir, program))
			must(t, err)
		}
	}
	got, err := os.ReadFile(filepath.Join(out, "checksums.txt"))
	if must(t, err); !bytes.Equal(got, want) {
		t.Errorf("checksums:\n%s\nwant:\n%s", got, want)
	}
}

func TestMistakesAreNamedBeforeAnythingIsCompiled(t *testing.T) {
	for args, want := range map[string]string{
		"push":                            "make push IMAGE=",
		"-image=bellows push":             "make push IMAGE=",
		"-image=127.0.0.1:1/Bellows push": "make push IMAGE=",
		"-platforms=arm64 dist":           "PLATFORMS",
		"-platforms=darwin/arm64 image":   "PLATFORMS",
		"-version=release/1 image":        "VERSION",
		"publish":                         "usage",
	} {
		if printed, err := tiny(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) || printed != "" {
			t.Errorf("%s: printed %q, error %v; want only an error with %q", args, printed, err, want)
		}
	}
}
