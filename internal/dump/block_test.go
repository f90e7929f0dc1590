package dump

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// awkward has scalars and scraps of syntax that are easy to misread.
var awkward = []string{
	"web", "a b", "y", "No", "oN", "true", "True", "null", "~", "", "0", "7", "007", "08", "-1", "+1", "1_000", "1.5", "1.",
	"1e3", "1E-3", "1e", "0x1f", "0o17", "0b1", "0b-1", "250m", "1Gi", "0m", "10.0.0.7", "0b9c1f0e-5f5b-4c0e", "12:30",
	"123456789012345678", "99999999999999999999", "2026-03-01", "2026-03-01T12:00:00Z", "2026-03-01 12:00:00", ".", ".5",
	".inf", "-", "--", "---", "...", "--v=2", "-v", "- a", "? a", "a: b", "a:", "a:b", ":", "a #b", "a#b", "#", "a ", " a",
	`"`, `'`, `""`, `''`, `"a"`, `'a'`, `'a''b'`, `"a\"b"`, `"a\nb"`, `'a\b'`, `"a: b"`, `"a" b`, `a"b`, `a\b`, "{}", "[]",
	"{a: 1}", "[a,", "b]", `k:{"type":"Ready"}`, "|", "|-", "|+", "|2", ">", "&x a", "&x", "*x", "<<", "=", "!!str 1", "%a",
	"@a", "/bin/sh", "é", "\t", "a\tb", "\x01", "\xff", "a\u2028b", "a\u0085b: c", "\ufeffa", "a\nb\n", "\n a\n\n",
	strings.Repeat("a long sentence ", 9) + "ends", strings.Repeat("it's: folded ", 12), strings.Repeat("k", 1030),
}

func randomValue(r *rand.Rand, depth int) any {
	switch kind := r.IntN(5); {
	case depth == 0, depth < 4 && kind == 0:
		entries := map[string]any{}
		for range 1 + r.IntN(3) {
			key := string(rune('a' + r.IntN(5)))
			if r.IntN(12) == 0 {
				key = awkward[r.IntN(len(awkward))]
			}
			entries[key] = randomValue(r, depth+1)
		}
		return entries
	case depth < 4 && kind == 1:
		items := make([]any, r.IntN(3))
		for i := range items {
			items[i] = randomValue(r, depth+1)
		}
		return items
	}
	return awkward[r.IntN(len(awkward))]
}

// edited changes one line, as an editor might.
func edited(r *rand.Rand, document string) string {
	lines := strings.Split(strings.TrimSuffix(document, "\n"), "\n")
	at, scrap := r.IntN(len(lines)), awkward[r.IntN(len(awkward))]
	line := lines[at]
	switch r.IntN(8) {
	case 0:
		lines[at] = " " + line
	case 1:
		lines[at] = strings.TrimPrefix(line, " ")
	case 2:
		lines = slices.Insert(lines, at, lines[r.IntN(len(lines))])
	case 3:
		lines = slices.Insert(lines, at+1, strings.Repeat(" ", r.IntN(6))+scrap)
	case 4:
		lines[at] += scrap
	case 5:
		lines[at] = line[:len(line)-len(strings.TrimLeft(line, " -"))] + scrap + ": v"
	default:
		lines[at] = line[:strings.LastIndexByte(line, ' ')+1] + scrap
	}
	return strings.Join(lines, "\n") + "\n"
}

// agreesWithTheLibrary reports whether the converter took the document.
func agreesWithTheLibrary(t *testing.T, c *blockConverter, document string) bool {
	t.Helper()
	fast, ok := c.convert([]byte(document))
	if !ok {
		return false
	}
	slow, err := yaml.YAMLToJSONStrict([]byte(document))
	var got, want any
	if err != nil || json.Unmarshal(fast, &got) != nil || json.Unmarshal(slow, &want) != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q\ngives %s\n want %s, %v", document, fast, slow, err)
	}
	return true
}

func TestBlockYAMLIsReadAsTheLibraryReadsIt(t *testing.T) {
	const documents = 10_000
	r := rand.New(rand.NewPCG(1, 2))
	var c blockConverter
	taken := 0
	for range documents {
		written, err := yaml.Marshal(randomValue(r, 0))
		if err != nil {
			continue
		}
		document := string(written)
		for range r.IntN(4) {
			document = edited(r, document)
		}
		if agreesWithTheLibrary(t, &c, document) {
			taken++
		}
	}
	if taken < documents/3 {
		t.Errorf("only %d of %d documents took the fast path", taken, documents)
	}
}

func TestWhatKubectlWritesTakesTheFastPath(t *testing.T) {
	pod, err := os.ReadFile("testdata/pod.yaml")
	if err != nil {
		t.Fatal(err)
	}
	const more = `metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"kind":"Node"}
  managedFields:
  - fieldsV1:
      .: {}
      k:{"type":"Ready"}:
        f:status: {}
status:
  message: '0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are
    available'
`
	if !agreesWithTheLibrary(t, new(blockConverter), "items:\n"+item(string(pod), "")+item(more, "")) {
		t.Error("the converter gave up")
	}
}
