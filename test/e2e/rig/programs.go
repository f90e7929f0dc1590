package rig

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// scratch holds what outlives one test: the binary, and the files of every control plane.
var scratch string

// Main runs a package's tests, and then stops the control planes that they shared.
func Main(m *testing.M) {
	// The tests mostly wait, so by default more run at once than there are cores.
	parallel := min(3*runtime.GOMAXPROCS(0), 12)
	var err error
	scratch, err = os.MkdirTemp("", "bellows-e2e-")
	if err := errors.Join(err, flag.Set("test.parallel", strconv.Itoa(parallel))); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	pool.stop()
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}

// Program returns the path of a program from KUBEBUILDER_ASSETS, PATH or the folder that make test installs into.
// Without it the test is skipped, or fails if CI is true.
func Program(t testing.TB, name string) string {
	t.Helper()
	places := []string{name, filepath.Join(Root(t), ".tools", "control-plane", "bin", name)}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		places = append([]string{filepath.Join(assets, name)}, places...)
	}
	for _, place := range places {
		if path, err := exec.LookPath(place); err == nil {
			return path
		}
	}
	const absent = "%s is in neither KUBEBUILDER_ASSETS nor PATH; make test installs the control plane with micromamba, mamba or conda, and .ci/run installs chromium"
	if os.Getenv("CI") == "true" {
		t.Fatalf(absent, name)
	}
	t.Skipf(absent, name)
	return ""
}

// Root returns the top folder of the repository.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatalf("finding the repository: %v", err)
	}
	return dir
}

var root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// Binary returns the path of bellows, which the first call builds.
func Binary(t testing.TB) string {
	t.Helper()
	return built(t, binary)
}

var (
	binary      = sync.OnceValues(func() (string, error) { return build("cmd/bellows", "internal", "go.mod") })
	controllers = sync.OnceValues(func() (string, error) { return build(controllersFolder) })
)

const controllersFolder = "test/controllers"

func built(t testing.TB, program func() (string, error)) string {
	t.Helper()
	path, err := program()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build builds the command in a folder of the repository, which is also made from some other sources.
func build(folder string, sources ...string) (string, error) {
	dir, err := root()
	if err != nil {
		return "", err
	}
	// go test reuses a result until a file that the test looked at changes, and it cannot see what the compiler reads.
	for _, source := range append(sources, folder) {
		if err := filepath.WalkDir(filepath.Join(dir, source), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return "", err
		}
	}
	path := filepath.Join(scratch, filepath.Base(folder))
	cmd := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-s", "-o", path)
	cmd.Dir = filepath.Join(dir, folder)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", folder, err, out)
	}
	return path, nil
}
