package release

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// samples are values by their paths, such as service.type.
type samples = map[string]any

// installed returns the objects and the notes of an install with the base and some samples.
func installed(t *testing.T, base map[string]any, with samples) (manifest, notes string, err error) {
	t.Helper()
	values := runtime.DeepCopyJSON(base)
	values["image"] = map[string]any{"repository": "registry.example/bellows"}
	for path, sample := range with {
		must(t, unstructured.SetNestedField(values, sample, strings.Split(path, ".")...))
	}
	text, err := yaml.Marshal(values)
	must(t, err)
	out, err := helm(t, "install", chart, string(text), "--dry-run=client")
	_, out, _ = strings.Cut(out, "\nMANIFEST:\n")
	manifest, notes, _ = strings.Cut(out, "\nNOTES:\n")
	return manifest, notes, err
}

func TestNoValueOfAnUpstreamChartIsDropped(t *testing.T) {
	var groups []struct{ Base, Used, Refused, Unused samples }
	must(t, yaml.UnmarshalStrict([]byte(read(t, "testdata/upstream-values.yaml")), &groups))
	for i, g := range groups {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			plain, notes, err := installed(t, g.Base, nil)
			must(t, err)
			if strings.Contains(notes, "no effect") {
				t.Errorf("the base has unused values: %s", notes)
			}
			for path, sample := range g.Used {
				manifest, _, err := installed(t, g.Base, samples{path: sample})
				if err != nil || manifest == plain {
					t.Errorf("%s changes nothing; error = %v", path, err)
				}
			}
			for path, sample := range g.Refused {
				_, _, err := installed(t, g.Base, samples{path: sample})
				key := path[strings.LastIndex(path, ".")+1:]
				if err == nil || !strings.Contains(err.Error(), key) {
					t.Errorf("%s is not refused by name; error = %v", path, err)
				}
			}
			manifest, notes, err := installed(t, g.Base, g.Unused)
			must(t, err)
			same(t, "objects with the unused values", manifest, plain)
			words := strings.Fields(strings.NewReplacer(",", "", ". ", " ", ".\n", " ").Replace(notes + "\n"))
			for path := range g.Unused {
				if !slices.Contains(words, path) {
					t.Errorf("the notes do not name %s: %s", path, notes)
				}
			}
		})
	}
}
