package main

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// saveImage writes each platform's image as a file that docker, containerd and kind can load, and all of them as one
// OCI layout.
func (r release) saveImage(ctx context.Context) error {
	tag, err := name.NewTag("bellows:" + r.tag())
	if err != nil {
		return err
	}
	index, images, err := r.index(ctx)
	if err != nil {
		return err
	}
	dir := filepath.Join(r.out, "image")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	top := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index,
		Descriptor: v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": r.tag()}}})
	if _, err := layout.Write(dir, top); err != nil {
		return err
	}
	fmt.Fprintln(r.log, "Wrote", dir)
	for i, image := range images {
		path := filepath.Join(r.out, "image-"+r.platforms[i].Architecture+".tar")
		if err := tarball.WriteToFile(path, tag, image); err != nil {
			return err
		}
		fmt.Fprintln(r.log, "Wrote", path)
	}
	return nil
}

// push sends the image to a registry, with the credentials of docker login.
func (r release) push(ctx context.Context, image string) error {
	tag, err := name.NewTag(image, name.WithDefaultTag(r.tag()), name.WithDefaultRegistry(""))
	if err != nil || tag.RegistryStr() == "" {
		return fmt.Errorf("IMAGE is %q: name a registry and a repository, as in make push IMAGE=registry.example/bellows", image)
	}
	index, _, err := r.index(ctx)
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s with the credentials of docker login, if any: %w", tag.Name(), err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Fprintf(r.log, "Pushed %s. Give the chart:\n\n    --set image.repository=%s --set image.tag=%s@%s\n", tag.Name(), tag.Context().Name(), tag.TagStr(), digest)
	return nil
}

// index returns the image of each platform, and the list that names them all.
func (r release) index(ctx context.Context) (index v1.ImageIndex, images []v1.Image, err error) {
	index = empty.Index
	for _, platform := range r.platforms {
		image, err := r.image(ctx, platform)
		if err != nil {
			return nil, nil, err
		}
		images = append(images, image)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, images, nil
}

func (r release) image(ctx context.Context, platform v1.Platform) (v1.Image, error) {
	binary, err := r.compile(ctx, platform)
	if err != nil {
		return nil, err
	}
	license, err := os.ReadFile(filepath.Join(r.root, "LICENSE"))
	if err != nil {
		return nil, err
	}
	files, err := archive(filesystem(binary, license)...)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(6), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			// As in cluster-autoscaler's image there is no entrypoint, so a pod's args may start with the program.
			Cmd:        []string{"/cluster-autoscaler"},
			WorkingDir: "/",
			User:       "65532:65532", // a number, or runAsNonRoot could not be checked
			Env:        []string{"PATH=/bin"},
			Labels: map[string]string{
				"org.opencontainers.image.title":    "bellows",
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(base, types.OCIManifestSchema1), types.OCIConfigJSON), layer)
}

// filesystem has the binary under every name by which installers start the programs that it replaces.
func filesystem(binary, license []byte) []entry {
	return []entry{
		file("LICENSE", 0o644, license),
		folder("bin", 0o755),
		file("bin/bellows", 0o755, binary),
		link("bin/cluster-autoscaler", "bellows"),
		link("bin/descheduler", "bellows"),
		link("cluster-autoscaler", "bin/bellows"),
		folder("etc", 0o755),
		file("etc/group", 0o644, []byte("root:x:0:\nnonroot:x:65532:\n")),
		file("etc/passwd", 0o644, []byte("root:x:0:0:root:/:/sbin/nologin\nnonroot:x:65532:65532:nonroot:/tmp:/sbin/nologin\n")),
		folder("etc/ssl", 0o755),
		folder("etc/ssl/certs", 0o755),
		file("etc/ssl/certs/ca-certificates.crt", 0o644, authorities()),
		folder("tmp", 0o1777),
	}
}

// authorities are Mozilla's, as of go.mod, and never those of the machine that builds. One that is trusted only in
// part is left out, since PEM cannot say so.
func authorities() (certificates []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return certificates
}
