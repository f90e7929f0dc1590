package dump

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

const (
	nodeBody = `"metadata": {"name": "a"}, "status": {"allocatable": {"cpu": "4"}}`
	podBody  = `"metadata": {"name": "p"}, "spec": {"nodeName": "a", "containers": [{"resources": {"limits": {"cpu": 0.5}}}]}`
	nodeJSON = `{"apiVersion": "v1", "kind": "Node", ` + nodeBody + "}\n"
	podJSON  = `{"apiVersion": "v1", "kind": "Pod", ` + podBody + "}\n"
	nodeYAML = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\nstatus:\n  allocatable: {cpu: 4}\n"
	podYAML  = `apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations:
    note: |
      ---
      kind: Node
      - x
spec:
  nodeName: a
  containers:
  - resources:
      limits: {cpu: 500m}
`
	// oneOfEach is the summary of the node and the pod above.
	oneOfEach = "a: 500m of 4000m, 1 of 110 pods"
)

func item(object, indent string) string {
	return indent + "- " + strings.ReplaceAll(strings.TrimSpace(object), "\n", "\n  "+indent) + "\n"
}

func listYAML(objects ...string) string {
	var b strings.Builder
	for _, o := range objects {
		b.WriteString(item(o, ""))
	}
	return "apiVersion: v1\nitems:\n" + b.String() + "kind: List\nmetadata:\n  resourceVersion: \"\"\n"
}

func read(input string) (*Dump, error) {
	return Options{Namespace: "kube-system"}.Read([]string{"-"}, strings.NewReader(input))
}

func mustRead(t *testing.T, input string) *Dump {
	t.Helper()
	d, err := read(input)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func summary(d *Dump) string {
	var all []string
	for _, n := range d.Store.Snapshot().Nodes {
		all = append(all, fmt.Sprintf("%s: %dm of %dm, %d of %d pods", n.Name, n.Requested.CPU, n.Allocatable.CPU, len(n.Pods), n.Allocatable.Pods))
	}
	return strings.Join(all, "; ")
}

func check[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

var forms = map[string]string{
	"YAML documents":            "%YAML 1.1\n---\n# a comment\n---\n" + podYAML + "...\n--- # the node\n" + nodeYAML + "---\n",
	"YAML joined bare":          podYAML + nodeYAML,
	"YAML joined with a mark":   podYAML + "\ufeff" + nodeYAML,
	"a YAML List":               listYAML(podYAML, nodeYAML),
	"YAML Lists joined bare":    listYAML(nodeYAML) + listYAML() + listYAML(podYAML),
	"an indented List":          "kind: List\nitems:\n" + item(nodeYAML, "  ") + "\n# next\n" + item(podYAML, "  "),
	"a YAML sequence":           item(nodeYAML, "") + item(podYAML, ""),
	"YAML typed lists":          "apiVersion: v1\nitems:\n- {" + nodeBody + "}\nkind: NodeList\napiVersion: v1\nitems: [{" + podBody + "}]\nkind: PodList\n",
	"flow YAML":                 "{kind: List, items: [" + nodeJSON + ", " + podJSON + "]}",
	"anchors and merges":        "kind: List\nitems:\n- &n {kind: Node, " + nodeBody + "}\n- <<: *n\n  kind: Pod\n  status: {}\n  " + strings.Replace(podBody, `, "spec"`, "\n  spec", 1),
	"JSON joined bare":          podJSON + nodeJSON,
	"JSON with separators":      podJSON + "---\n" + nodeJSON,
	"JSON and then YAML":        podJSON + nodeYAML,
	"a JSON List":               `{"apiVersion": "v1", "items": [` + nodeJSON + `, null, ` + podJSON + `], "kind": "List"}`,
	"JSON typed lists":          `{"kind": "NodeList", "apiVersion": "v1", "items": [{` + nodeBody + `}]}{"items": [{` + podBody + `}], "kind": "PodList"}`,
	"an array of Lists":         `[{"items": [` + nodeJSON + `], "kind": "List"}, {"items": [` + podJSON + `], "kind": "List"}]`,
	"another letter case":       strings.NewReplacer("kind: Pod", "Kind: pod", "nodeName", "nodename").Replace(podYAML) + "---\n" + nodeYAML,
	"a second copy":             nodeYAML + podYAML + podYAML,
	"kinds that are only alike": nodeYAML + podYAML + "---\nkind: Role\n---\n{apiVersion: serving.knative.dev/v1, kind: Service}\n---\n{apiVersion: batch/v1, kind: CronJob}\n",
	"a Node of another group":   nodeYAML + podYAML + "apiVersion: longhorn.io/v1\nkind: Node\nmetadata: {name: b}\nspec: 7\n",
}

func TestEveryFormGivesTheSameCluster(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, input := range forms {
		t.Run(name, func(t *testing.T) {
			windows := strings.ReplaceAll(input, "\n", "\r\n")
			powerShell, err := utf16.String(windows)
			if err != nil {
				t.Fatal(err)
			}
			for saved, text := range map[string]string{
				"plain": input, "BOM": "\ufeff" + input, "CRLF": windows, "CR": strings.ReplaceAll(input, "\n", "\r"), "UTF-16": powerShell,
			} {
				d, err := Options{}.Read([]string{"-"}, iotest.OneByteReader(strings.NewReader(text)))
				if err != nil {
					t.Fatalf("%s: %v", saved, err)
				}
				check(t, saved, summary(d), oneOfEach)
			}
		})
	}
}

// longList is a YAML List of several batches that ends with the given item.
func longList(last string) (text string, pods int) {
	padded := strings.Replace(podYAML, "- x", strings.Repeat("x", pieceSize/10), 1)
	items := []string{nodeYAML}
	for i := range 25 {
		items = append(items, strings.Replace(padded, "name: p", fmt.Sprint("name: p", i), 1))
	}
	return listYAML(append(items, last)...), 25
}

func TestALongYAMLListIsReadInBatches(t *testing.T) {
	text, pods := longList(podYAML)
	check(t, "pods", len(mustRead(t, text).Store.Snapshot().Nodes[0].Pods), pods+1)

	for _, bad := range []string{"kind: Pod", "kind: a: b"} {
		text, _ = longList(bad)
		want := fmt.Sprintf("line %d: ", 1+strings.Count(text[:strings.LastIndex(text, bad)], "\n"))
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", bad, err, want)
		}
	}
}

var faults = map[string]string{
	"":                              "no nodes, pods or machines found; save them with: kubectl get nodes,pods,poddisruptionbudgets -A -o yaml",
	listYAML():                      "no nodes, pods or machines found",
	"NAME STATUS\na Ready\n":        "line 1: expected a Kubernetes object in YAML or JSON, but found plain text",
	"\x1f\x8b\x08\x00":              "it is damaged or cut short",
	nodeYAML + "---\nreplicas: 3\n": "line 8: not a Kubernetes object: it has no kind",
	nodeYAML + "---\n\na: b: c\n":   "line 9: not valid YAML: mapping values are not allowed",
	nodeYAML + "status: {}\n":       `line 7: not valid YAML: key "status" already set`,
	"kind: Node.\n":                 `line 1: "Node." is not the name of a kind`,
	`{"kind": "Pod", "spec": {"priority": 1.5}}`:                 "line 1: Pod: spec.priority: expected a whole number, but found 1.5",
	"apiVersion: v1\nkind: Ndoe\n":                               "line 1: there is no kind Ndoe: did you mean Node?",
	"kind: Pods\n":                                               "line 1: there is no kind Pods: did you mean Pod?",
	"apiVersion: v1\nkind: PodDisruptionBudget\n":                `line 1: apiVersion "v1" has no kind PodDisruptionBudget: it is in the API group policy`,
	"apiVersion: cluster.x-k8s.io/v1beta1\nkind: MachineSets\n":  "line 1: there is no kind MachineSets: did you mean MachineSet?",
	"apiVersion: machines.openshift.io/v1beta1\nkind: Machine\n": `line 1: apiVersion "machines.openshift.io/v1beta1" has no kind Machine: it is in the API group machine.openshift.io`,
	"a:\n\tb: c\n":                    "line 2: not valid YAML: found a tab as indentation",
	"kind: Pod\n":                     "line 1: Pod: metadata.name is missing",
	nodeJSON + podJSON[:50]:           "line 2: the JSON is cut short",
	nodeJSON + "{\"a\": [\n1,\nx]}":   "line 4: invalid character 'x'",
	nodeJSON + "}\n":                  "line 2: not valid YAML",
	`{"items": [` + nodeJSON + ",7]}": "line 2: not a Kubernetes object",

	listYAML(nodeYAML, strings.Replace(podYAML, "500m", "lots", 1)): `line 9: Pod p: spec.containers.0.resources.limits.cpu: "lots" is not a quantity`,
	strings.Replace(nodeJSON, `"4"`, `"1e-999999999"`, 1):           `line 1: Node a: status.allocatable.cpu: "1e-999999999" is not a quantity`,
	"kind: Pod\nmetadata: {name: \"\\e[2J\", labels: {v: 1}}":       `line 1: Pod \u001b[2J: metadata.labels.v: expected text in quotes, but found a number`,
	`{"a": ` + strings.Repeat("[", 20_000):                          "line 1: exceeded max depth",
	"a: " + strings.Repeat("[", 20_000):                             "line 1: not valid YAML: exceeded max depth",
}

func TestFaultsNameTheFileThePlaceAndTheCause(t *testing.T) {
	for input, want := range faults {
		if _, err := read(input); err == nil || !strings.HasPrefix(err.Error(), "standard input: "+want) {
			t.Errorf("%.60q gives %v\nwant %s", input, err, want)
		}
	}
}

// endless repeats a text for ever.
type endless struct{ text, rest string }

func (e *endless) Read(p []byte) (n int, _ error) {
	if e.rest == "" {
		e.rest = strings.Repeat(e.text, 4096)
	}
	n = copy(p, e.rest)
	e.rest = e.rest[n:]
	return n, nil
}

func TestAnEndlessObjectIsRefused(t *testing.T) {
	for start, fill := range map[string]string{"": "\x00", `{"items": [{"a": "`: "x", `{"kind": "Pod"`: `,"a":"bcdefghij"`, "a:\n": "  - bcdefghijkl\n"} {
		_, err := Options{}.Read([]string{"-"}, io.MultiReader(strings.NewReader(start), &endless{text: fill}))
		if err == nil || !strings.HasSuffix(err.Error(), "an object is larger than the limit of 16 MiB") {
			t.Errorf("%q gives %.200v", start, err)
		}
	}
}

func TestEndlessTextWithoutAnObjectIsRefused(t *testing.T) {
	const wide = "                                                            "
	for start, fill := range map[string]string{nodeYAML + "---\n": "#" + wide + "\n", "": "{}" + wide, `{"items": [`: "null," + wide} {
		_, err := Options{}.Read([]string{"-"}, io.MultiReader(strings.NewReader(start), &endless{text: fill}))
		if !strings.HasSuffix(fmt.Sprint(err), errFiller.Error()) {
			t.Errorf("%q gives %.200v", fill, err)
		}
	}
	check(t, "after a log of many lines", summary(mustRead(t, nodeJSON+logOf(strings.Repeat("\n", maxFiller+1<<20))+podJSON)), oneOfEach)
}

func TestASmallObjectThatWouldFillTheMemoryIsRefused(t *testing.T) {
	for input, want := range map[string]error{
		`{"kind": "Pod", "spec": {"containers": [` + strings.Repeat("{},", maxTokens) + "{}]}}":                                                    errManyValues,
		"kind: Pod\na: [" + strings.Repeat("1,", maxYAMLMarks) + "1]":                                                                              errManyValues,
		"kind: Pod\na: &a " + strings.Repeat("x", 1<<16) + "\nb: &b [" + strings.Repeat("*a,", 20) + "1]\nc: [" + strings.Repeat("*b,", 20) + "1]": errAliases,
	} {
		if _, err := read(input); !strings.HasSuffix(fmt.Sprint(err), want.Error()) {
			t.Errorf("%.40q gives %.200v, want %v", input, err, want)
		}
	}
}

func TestOneTimestampThroughoutIsWarnedOf(t *testing.T) {
	const node = "{kind: Node, metadata: {name: a, creationTimestamp: '2026-01-01T00:00:00Z'}, status: {conditions: [{lastHeartbeatTime: '2026-01-0%dT00:00:00Z'}]}}"
	check(t, "with one time", strings.Contains(fmt.Sprint(mustRead(t, fmt.Sprintf(node, 1)).Warnings), "lastHeartbeatTime"), true)
	check(t, "warnings with two", len(mustRead(t, fmt.Sprintf(node, 2)).Warnings), 0)
}

func TestKindsThatWereSeenAreKnown(t *testing.T) {
	d := mustRead(t, nodeJSON+`{"apiVersion": "apps/v1", "items": null, "kind": "DaemonSetList"}
		{"apiVersion": "policy/v1beta1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": {"selector": {}}}
		{"apiVersion": "resource.k8s.io/v1beta1", "kind": "ResourceSlice", "metadata": {"name": "s"}}`)
	s := d.Store.Snapshot()
	check(t, "access", s.Access, map[cluster.Kind]cluster.Access{cluster.Nodes: cluster.Known, cluster.DaemonSets: cluster.Known, cluster.PDBs: cluster.Known})
	check(t, "pods under an empty v1beta1 selector", len(s.PDBsOf(&cluster.Class{Namespace: "default"})), 0)
	check(t, "warnings", d.Warnings, []string{"objects of resource.k8s.io/v1beta1 were skipped: only v1 and v1beta2 of that API can be read"})
	check(t, "kinds with a type", len(builtins), len(cluster.Kinds()))
}

func TestMachines(t *testing.T) {
	const set = "{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, metadata: {name: s, namespace: ns}, spec: {replicas: %d}}\n---\n"
	d := mustRead(t, fmt.Sprintf(set+set, 1, 2)+"{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineList, items: [{metadata: {name: m}}]}\n---\n"+
		"{apiVersion: other.io/v1, kind: Machine, metadata: {name: x}}")
	var got []string
	for _, m := range d.Machines {
		got = append(got, fmt.Sprintf("%s %s %s/%s %#v", m.GetAPIVersion(), m.GetKind(), m.GetNamespace(), m.GetName(), m.Object["spec"]))
	}
	check(t, "machines", got, []string{
		"cluster.x-k8s.io/v1beta2 Machine default/m <nil>", `machine.openshift.io/v1beta1 MachineSet ns/s map[string]interface {}{"replicas":2}`,
	})
}

func TestTimeIsTheNewestThatHasPassed(t *testing.T) {
	const node = "{kind: Node, metadata: {name: a, creationTimestamp: '2026-01-01T00:00:00Z'}, status: {nodeInfo: {kubeletVersion: v1.31.4+k3s1}}}\n---\n"
	for object, minutes := range map[string]int{
		"": 0,
		"{kind: Pod, metadata: {name: p, creationTimestamp: 2026-01-01 00:02:00+00:00}}":                                              2,
		"{apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, metadata: {name: m, creationTimestamp: '2026-01-01T01:03:00+0100'}}":   3,
		"{kind: Node, metadata: {name: b}, status: {conditions: [{lastHeartbeatTime: '2026-01-01T01:05:00+01:00'}]}}":                 5,
		"{kind: Pod, metadata: {name: p, deletionTimestamp: '2026-01-01T01:07:00Z', deletionGracePeriodSeconds: 3600}}":               7,
		"{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: l}, spec: {renewTime: '2026-01-01T00:09:00.000000Z'}}":    9,
		"{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: c}, status: {notAfter: '2030-01-01T00:00:00.000000Z'}}": 0,
	} {
		d := mustRead(t, node+object)
		check(t, object, d.Time, time.Date(2026, 1, 1, 0, minutes, 0, 0, time.UTC))
		check(t, "version", d.Store.Snapshot().Version, 31)
	}
}

func TestFilesAndFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"node.txt": nodeYAML, "in/deep/pods.YML": "kind: Pod\n---\n" + podYAML, "in/cut.json": podJSON[:50], "in/logs.txt": "\x00", "in/.git/x.json": "{",
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	d, err := Options{}.Read([]string{"in", "node.txt"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	check(t, "cluster", summary(d), oneOfEach)
	check(t, "warnings", d.Warnings, []string{
		filepath.FromSlash("in/cut.json: line 1: the JSON is cut short; the rest of this file was not read"),
		filepath.FromSlash("in/deep/pods.YML: line 1: Pod: metadata.name is missing"),
	})
	if d, err = (Options{}).Read([]string{"in/cut.json", "node.txt"}, nil); err != nil || len(d.Warnings) != 1 {
		t.Errorf("a bad file beside a good one gives %v, %v", d, err)
	}
	if err := os.CopyFS("x/config/node", fstest.MapFS{"a.json": {Data: []byte("{" + nodeBody + "}")}}); err != nil {
		t.Fatal(err)
	}
	for _, inside := range []string{"x/config/node", "x/config/node/a.json"} {
		if _, err := (Options{}).Read([]string{inside}, nil); err != nil {
			t.Errorf("a part of an Insights archive: %v", err)
		}
	}
	for _, bad := range []string{filepath.FromSlash("in/cut.json"), "missing.yaml"} {
		if _, err := (Options{}).Read([]string{bad}, nil); err == nil || !strings.Contains(err.Error(), bad) {
			t.Errorf("%s gives %v", bad, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, input := range forms {
		f.Add(input)
	}
	for input := range faults {
		f.Add(input[:min(len(input), 1000)])
	}
	f.Fuzz(func(t *testing.T, input string) {
		d, err := read(input)
		if err != nil {
			if message := err.Error(); !strings.HasPrefix(message, "standard input: ") || strings.ContainsAny(message, "\n\x1b") {
				t.Errorf("the error is not one line that names the input: %q", message)
			}
		} else if slices.ContainsFunc(d.Store.Snapshot().Nodes, func(n *cluster.Node) bool { return n.Name == "" || n.Requested.CPU < 0 }) {
			t.Errorf("an impossible node: %s", summary(d))
		}
	})
}
