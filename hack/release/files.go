package main

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// stamped is the variable that holds the binary's version.
const stamped = "github.com/bellows-autoscaler/bellows/internal/cli.release"

// compile returns a static binary.
func (r release) compile(ctx context.Context, p v1.Platform) ([]byte, error) {
	fmt.Fprintln(r.log, "Compiling", r.version, "for", p)
	dir, err := os.MkdirTemp("", "bellows-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "bellows")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w -X "+stamped+"="+r.version, "-o", binary, "./cmd/bellows")
	build.Dir, build.Env = r.root, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.OS, "GOARCH="+p.Architecture)
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling for %s: %w\n%s", p, err, out)
	}
	return os.ReadFile(binary)
}

// entry is a member of an archive.
type entry struct {
	tar.Header

	content []byte
}

func file(name string, mode int64, content []byte) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}, content}
}

func folder(name string, mode int64) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode}}
}

func link(name, target string) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Mode: 0o777, Linkname: target}}
}

// epoch is the time of every file, so that the same source gives the same bytes. Some tars warn about 1970.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func archive(entries ...entry) ([]byte, error) {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, e := range entries {
		e.ModTime = epoch
		if err := w.WriteHeader(&e.Header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return b.Bytes(), err
}
