// Release builds Bellows' image and archives, with no container engine. The Makefile runs it.
// It is a module of its own, so that the product does not depend on a registry client.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// release is what to build.
type release struct {
	root      string // holds ./cmd/bellows and LICENSE
	out       string
	version   string
	platforms []v1.Platform
	log       io.Writer
}

// tag is the version without its build metadata, which a tag cannot hold.
func (r release) tag() string {
	tag, _, _ := strings.Cut(r.version, "+")
	return tag
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, log io.Writer) error {
	r := release{log: log}
	flags := flag.NewFlagSet("release", flag.ContinueOnError)
	flags.StringVar(&r.root, "root", ".", "the top of the repository")
	flags.StringVar(&r.out, "out", "dist", "where files go")
	flags.StringVar(&r.version, "version", "", "the version to stamp")
	platforms := flags.String("platforms", "", "OS/ARCH, separated by commas")
	image := flags.String("image", "", "for push, REGISTRY/REPOSITORY[:TAG]")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if !regexp.MustCompile(`^\w[\w.-]*(\+[\w.-]+)?$`).MatchString(r.version) {
		return fmt.Errorf("VERSION is %q: give one such as v1.2.3", r.version)
	}
	for platform := range strings.SplitSeq(*platforms, ",") {
		system, arch, ok := strings.Cut(strings.TrimSpace(platform), "/")
		if !ok || flags.Arg(0) != "dist" && system != "linux" {
			return fmt.Errorf("PLATFORMS has %q: give a list such as linux/amd64,linux/arm64", platform)
		}
		r.platforms = append(r.platforms, v1.Platform{OS: system, Architecture: arch})
	}
	switch flags.Arg(0) {
	case "image":
		return r.saveImage(ctx)
	case "push":
		return r.push(ctx, *image)
	case "dist":
		return r.dist(ctx)
	}
	return errors.New("usage: release FLAGS image|push|dist")
}
