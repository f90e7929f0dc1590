package main

import (
	"crypto/x509"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// This is the one test of the real binary. It builds for this machine alone, which the build cache already holds.
func TestTheImageRunsUnderEveryName(t *testing.T) {
	out, root := t.TempDir(), t.TempDir()
	build := exec.CommandContext(t.Context(), "make", "-C", "../..", "image", "DIST="+out, "VERSION=v9.8.7", "PLATFORMS=linux/"+runtime.GOARCH)
	if printed, err := build.CombinedOutput(); err != nil {
		t.Fatalf("make image: %v\n%s", err, printed)
	}
	image, err := tarball.ImageFromPath(filepath.Join(out, "image-"+runtime.GOARCH+".tar"), nil)
	must(t, err)
	file, err := image.ConfigFile()
	must(t, err)
	config := file.Config
	if config.User != "65532:65532" {
		t.Errorf("user = %q, want one that is not root, by number", config.User)
	}
	if slices.ContainsFunc(binaryOf(t, image).Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}

	unpack := exec.CommandContext(t.Context(), "tar", "-xpf", "-", "-C", root)
	unpack.Stdin = mutate.Extract(image)
	must(t, unpack.Run())
	must(t, os.Chmod(root, 0o755))
	certificates, err := os.ReadFile(filepath.Join(root, "etc/ssl/certs/ca-certificates.crt"))
	if must(t, err); !x509.NewCertPool().AppendCertsFromPEM(certificates) {
		t.Error("the image trusts no authority")
	}

	inImage := func(program string, args ...string) string {
		if !strings.Contains(program, "/") {
			program = filepath.Join(strings.TrimPrefix(config.Env[0], "PATH="), program)
		}
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Env, cmd.Dir = config.Env, config.WorkingDir
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: 65532, Gid: 65532}}
		} else if cmd.Dir = filepath.Join(root, cmd.Dir); filepath.IsAbs(program) {
			cmd.Path = filepath.Join(root, program)
		}
		printed, err := cmd.CombinedOutput()
		if err != nil {
			t.Errorf("%s %s: %v\n%s", program, args, err, printed)
		}
		return string(printed)
	}
	for _, program := range []string{config.Cmd[0], "./cluster-autoscaler", "cluster-autoscaler", "/bin/descheduler", "bellows"} {
		if got := inImage(program, "version"); !strings.HasPrefix(got, "bellows v9.8.7 ") {
			t.Errorf("%s version = %q, want the stamped one", program, got)
		}
	}
	if got := inImage("./cluster-autoscaler", "--help"); !strings.Contains(got, "--cloud-provider") {
		t.Errorf("./cluster-autoscaler is not bellows run:\n%s", got)
	}
}
