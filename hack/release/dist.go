package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// dist writes an archive for each platform, and their checksums in the form that sha256sum --check reads.
func (r release) dist(ctx context.Context) error {
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range r.platforms {
		packed, err := r.pack(ctx, platform)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("bellows_%s_%s_%s.tar.gz", r.tag(), platform.OS, platform.Architecture)
		if err := r.write(name, packed); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(packed), name)
	}
	return r.write("checksums.txt", sums)
}

func (r release) write(name string, content []byte) error {
	path := filepath.Join(r.out, name)
	if err := os.WriteFile(path, content, 0o644); err != nil {
		return err
	}
	fmt.Fprintln(r.log, "Wrote", path)
	return nil
}

func (r release) pack(ctx context.Context, platform v1.Platform) ([]byte, error) {
	binary, err := r.compile(ctx, platform)
	if err != nil {
		return nil, err
	}
	license, err := os.ReadFile(filepath.Join(r.root, "LICENSE"))
	if err != nil {
		return nil, err
	}
	files, err := archive(file("LICENSE", 0o644, license), file("bellows", 0o755, binary),
		link("kubectl-bellows", "bellows"), link("kubectl_complete-bellows", "bellows"))
	if err != nil {
		return nil, err
	}
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err = w.Write(files)
	err = errors.Join(err, w.Close())
	return b.Bytes(), err
}
