// Package release tests what users install, short of a cluster: the chart as helm renders it, and the examples.
package release

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const chart = "../../charts/bellows"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// template renders a chart as the release ca in the namespace ops.
func template(t *testing.T, chart, values string, args ...string) (string, error) {
	t.Helper()
	return helm(t, "template", chart, values, args...)
}

func helm(t *testing.T, verb, chart, values string, args ...string) (string, error) {
	t.Helper()
	// go test reuses a result until a file that the test looked at changes, and it cannot see what helm reads.
	must(t, filepath.WalkDir(chart, func(_ string, _ fs.DirEntry, err error) error { return err }))
	cmd := exec.CommandContext(t.Context(), rig.Program(t, "helm"),
		append([]string{verb, "ca", chart, "--namespace=ops", "--values=-"}, args...)...)
	var stderr strings.Builder
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{"HOME=" + t.TempDir()}, strings.NewReader(values), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(out), nil
}

// objects are keyed by "Kind namespace/name".
type objects map[string]*unstructured.Unstructured

func render(t *testing.T, values string, args ...string) objects {
	t.Helper()
	return renderChart(t, chart, values, args...)
}

func renderChart(t *testing.T, chart, values string, args ...string) objects {
	t.Helper()
	manifest, err := template(t, chart, values, append(args, "--set=image.repository=registry.example/bellows")...)
	must(t, err)
	all := objects{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var o *unstructured.Unstructured
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return all
		}
		if must(t, err); o != nil {
			all[fmt.Sprintf("%s %s/%s", o.GetKind(), o.GetNamespace(), o.GetName())] = o
		}
	}
}

// find decodes the one object whose key starts so, and refuses fields that its type lacks.
func find[T any](t *testing.T, all objects, prefix string) (found T) {
	t.Helper()
	n := 0
	for key, o := range all {
		if strings.HasPrefix(key, prefix) {
			n++
			must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(o.Object, &found, true))
		}
	}
	if n != 1 {
		t.Fatalf("%d objects are %q, want 1", n, prefix)
	}
	return found
}

func deployment(t *testing.T, all objects) appsv1.Deployment {
	t.Helper()
	return find[appsv1.Deployment](t, all, "Deployment ")
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}
