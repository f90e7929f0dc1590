package dump

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/report/status"
)

// wantWarning reads the input, and checks that it has the node and the pod, and one warning or, for "", none.
func wantWarning(t *testing.T, name, input, want string) {
	t.Helper()
	d, err := read(input)
	if err != nil {
		t.Errorf("%s: %v", name, err)
		return
	}
	nodes := d.Store.Snapshot().Nodes
	if len(nodes) != 1 || len(nodes[0].Pods) != 1 {
		t.Errorf("%s: the node or the pod is missing", name)
	}
	if len(d.Warnings) != min(1, len(want)) || !strings.Contains(strings.Join(d.Warnings, ""), want) {
		t.Errorf("%s: warnings are %q, want %q", name, d.Warnings, want)
	}
}

func TestAListThatIsCutShortGivesAWarning(t *testing.T) {
	whole := listYAML(nodeYAML, podYAML)
	cut, _, _ := strings.Cut(whole, "kind: List")
	page := func(token string) string {
		return `{"kind": "PodList", "apiVersion": "v1", "metadata": {"continue": "` + token + `"}, "items": [` + podJSON + "]}"
	}
	for name, c := range map[string]struct{ input, want string }{
		"whole":                 {whole, ""},
		"cut":                   {cut, "line 22: the list has no kind after its items"},
		"cut, and then a whole": {cut + whole, "line 22: the list has no kind after its items"},
		"a first page":          {nodeJSON + page("x"), "the PodList is cut short"},
		"every page":            {nodeJSON + page("x") + page(""), ""},
	} {
		wantWarning(t, name, c.input, c.want)
	}
	_, err := read(strings.TrimSuffix(cut, "m}\n"))
	if err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("a cut within a value gives %v", err)
	}
}

func TestAMessageFromKubectlIsSkippedAndNamed(t *testing.T) {
	const skipped = " is a message from kubectl, and was skipped: "
	for _, message := range []string{
		"Warning: v1beta1 Machine is deprecated; use: v1beta2",
		"Error from server (Forbidden): poddisruptionbudgets.policy is forbidden",
		`error: the server doesn't have a resource type "machines"`,
		"E0302 09:30:00.123456    4242 memcache.go:287] couldn't get resource list",
		"No resources found in default namespace.",
	} {
		wantWarning(t, "before JSON", message+"\r\n"+nodeJSON+podJSON, "line 1"+skipped+message)
		wantWarning(t, "within JSON", nodeJSON+message+"\n"+podJSON+podJSON, "line 2"+skipped+message)
		wantWarning(t, "before YAML", message+"\n"+listYAML(nodeYAML, podYAML), "line 1"+skipped+message)
		wantWarning(t, "after YAML", listYAML(nodeYAML, podYAML)+message, "line 26"+skipped+message)
	}
	// A message may lie across the end of what is read at once.
	for padding := 32<<10 - 40; padding <= 32<<10; padding++ {
		first := strings.TrimSpace(nodeJSON) + strings.Repeat(" ", padding-len(nodeJSON))
		wantWarning(t, "at a boundary", first+"\nWarning: x\n"+podJSON, "line 2"+skipped+"Warning: x")
	}
}

func TestTheJournalIsThatOfTheStatusWhichWasWrittenLast(t *testing.T) {
	status := func(namespace string, hour int) string {
		written := time.Date(2026, 3, 2, hour, 0, 0, 0, time.UTC).Format(status.TimeLayout)
		return `{"kind": "ConfigMap", "data": {"journal": "` + namespace + `"}, "metadata": {"name": "s", "namespace": "` + namespace +
			`", "labels": {"bellows.io/status": "true"}, "annotations": {"` + status.TimeAnnotation + `": "` + written + `"}}}`
	}
	objects := []string{status("live", 9), nodeJSON, status("left", 8)}
	for range 2 {
		d, err := read(strings.Join(objects, ""))
		if err != nil || d.Journal != "live" {
			t.Fatalf("got %+v (%v)", d, err)
		}
		slices.Reverse(objects)
	}
}
