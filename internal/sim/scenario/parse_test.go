package scenario

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

//go:embed testdata/version1.yaml
var versionOne string

func mustParse(t *testing.T, content string) *Scenario {
	t.Helper()
	s, err := Parse("test.yaml", strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestVersionOneStaysReadable(t *testing.T) {
	s := mustParse(t, versionOne)
	later, spare, web := s.Events[0].Becomes, s.Groups[1], s.Workloads[1]
	for what, ok := range map[string]bool{
		"days in a duration":       s.Duration == 26*time.Hour && s.Events[6].At == 25*time.Hour,
		"a time of day":            web.Traffic[9*time.Hour+30*time.Minute] == 12,
		"merged fields":            spare.Price == 0.25 && spare.Zone == "b" && spare.Stock == Unlimited,
		"defaults":                 s.Groups[2].Max == 10 && web.Kind == Deployment && s.Workloads[2].Namespace == "default",
		"changes in order of time": later.Max == 9 && later.Stock == Unlimited && s.Events[1].Becomes.Max == 8,
		"a change keeps the rest":  later.Joins.TaintsFor == 5*time.Second && later.Joins.CPU.MilliValue() == 3900,
		"the original is as given": s.Groups[0].Stock == 6 && s.Groups[0].Joins.TaintsFor == 20*time.Second,
		"a raw pod spec":           s.Workloads[2].Spec.Containers[0].Ports[0].HostPort == 5432,
	} {
		if !ok {
			t.Errorf("misread: %s", what)
		}
	}
}

const minimal = "version: 1\ngroups:\n  - name: a\n    cpu: 4\n    memory: 16Gi\n"

func TestScenarioAsPeopleSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(minimal)
	if err != nil {
		t.Fatal(err)
	}
	compact, err := yaml.YAMLToJSON([]byte(minimal))
	if err != nil {
		t.Fatal(err)
	}
	var tabbed bytes.Buffer
	if err := json.Indent(&tabbed, compact, "", "\t"); err != nil {
		t.Fatal(err)
	}
	for form, content := range map[string]string{
		"BOM": "\ufeff" + minimal, "CRLF": strings.ReplaceAll(minimal, "\n", "\r\n"), "UTF-16": utf16,
		"JSON": string(compact), "JSON with tabs": tabbed.String(),
		"empty documents": "---\n# mine\n---\n" + minimal + "---\n", "empty list": minimal + "events:\n",
	} {
		if diff := cmp.Diff(mustParse(t, minimal), mustParse(t, content)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", form, diff)
		}
	}
}

func TestBadScenarioNamesFileLineAndCause(t *testing.T) {
	web := minimal + "workloads:\n  - name: web\n"
	for content, want := range map[string]string{
		"":                                        "s.yaml: is empty",
		"version: 1\n  groups: [":                 "s.yaml: not valid YAML or JSON: line 2: ",
		"- a\n":                                   "s.yaml:1: want fields written as name: value, not a list",
		"apiVersion: v1\nkind: List\n":            `s.yaml:1: not a scenario: it lacks "version: 1"`,
		"novelty: 1\nversion: 2\n":                "s.yaml:2: version: this release reads version 1, not 2",
		"version: 1\n":                            "s.yaml:1: groups: want at least one group",
		"version: 1\ngroups:\n  - name: a\n":      "s.yaml:3: groups[0].cpu: is required",
		minimal + "---\nkind: Pod\n":              "s.yaml: line 7: a second document",
		minimal + "    Max: 3\n":                  "s.yaml:6: groups[0].Max: unknown field; did you mean max?",
		minimal + "    \"\\e[2J\": 3\n":           `s.yaml:6: groups[0].\x1b[2J: unknown field`,
		minimal + "    cpu: 8\n":                  "s.yaml:6: groups[0].cpu: is given twice",
		minimal + "    max: 2.5\n":                `s.yaml:6: groups[0].max: want a whole number, not "2.5"`,
		minimal + "    max:\n":                    "s.yaml:6: groups[0].max: has no value",
		minimal + "    min: 11\n":                 "s.yaml:6: groups[0].min: 11 is above the max of 10",
		minimal + "    size: 5001\n":              "s.yaml:6: groups[0].size: want 0 to 5000",
		minimal + "    price: 0,17\n":             "s.yaml:6: groups[0].price: want a number",
		minimal + "    managed: maybe\n":          "s.yaml:6: groups[0].managed: want true or false",
		minimal + "    boot: 60\n":                "s.yaml:6: groups[0].boot: want a time such as 90s",
		minimal + "    disk: 80\n":                "s.yaml:6: groups[0].disk: 80 counts bytes",
		minimal + "    disk: 1e999999999\n":       "s.yaml:6: groups[0].disk: want an amount",
		minimal + "    taints: [a=b]\n":           "s.yaml:6: groups[0].taints[0]: want a taint",
		minimal + "    soldOut: Silent\n":         "did you mean silent?",
		minimal + "    resources: {gpu: 1}\n":     "s.yaml:6: groups[0].resources.gpu: want pods",
		minimal + "  - {name: a}\n":               `s.yaml:6: groups[1].name: "a" is used twice`,
		minimal + "duration: 32d\n":               "s.yaml:6: duration: want 1s to 31d",
		minimal + "flags:\n- --v\n- 2\n- --nope":  "s.yaml:9: flags[2]: unknown flag --nope",
		minimal + "objects: [{kind: Pod}]\n":      `s.yaml:6: objects[0].kind: "Pod" cannot be given as an object`,
		minimal + "objects: [{kind: Service}]\n":  "s.yaml:6: objects[0].metadata.name: is required",
		minimal + "events: [{at: 2h, note: x}]\n": "s.yaml:6: events[0].at: 2h is after the scenario's duration of 1h",
		minimal + "events: [{at: 1m}]\n":          "s.yaml:6: events[0]: want exactly one of",

		minimal + "events: [{every: 1ms, restart: 0s}]\n":                                         "at most 10000 times",
		minimal + "workloads: [{name: b, kind: Pod}]\nevents: [{workload: b, rollout: true}]\n":   "events[0].rollout: is only for",
		minimal + "workloads: [{name: b}]\nevents: [{workload: b, rollout: true, replicas: 2}]\n": "either replicas or rollout",

		minimal + "events: [{group: b, set: {max: 1}}]\n":                    `s.yaml:6: events[0].group: there is no group "b"; use one of a`,
		minimal + "events:\n- group: a\n  set:\n    stok: 0\n":               "s.yaml:9: events[0].set.stok: unknown field",
		minimal + "events:\n- group: a\n  set:\n    min: 11\n":               "s.yaml:9: events[0].set.min: 11 is above",
		minimal + "events: [{node: n1, ready: false}]\n":                     `no node can be called "n1"`,
		web + "    replicas: 150001\n":                                       "s.yaml:8: workloads[0].replicas: want 0 to 150000",
		web + "    kind: Job\n":                                              "s.yaml:7: workloads[0].runs: a Job needs",
		web + "    budget: {minAvailable: half}\n":                           "s.yaml:8: workloads[0].budget: want a count or a percentage",
		web + "    traffic: {1h: 1, 60m: 2}\n":                               "s.yaml:8: workloads[0].traffic.60m: is given twice",
		web + "    spec:\n      containers:\n      - resource: {}\n":         "s.yaml:10: workloads[0].spec.containers[0].resource: unknown field; did you mean resources?",
		web + "    spec: {volumes: [{name: v, ephemeral: {}}]}\n":            "is not simulated",
		"version: 1\ngroups: [&g {<<: *g}]\n":                                "the limit is",
		minimal + "# " + strings.Repeat("x", 1<<20):                          "s.yaml: is larger than the limit of 1 MiB",
		minimal + "objects: [{kind: Service, metadata: {name: a}, name: b}]": "s.yaml:6: objects[0].name: unknown field",
	} {
		_, err := Parse("s.yaml", strings.NewReader(content))
		if err == nil || !strings.Contains(err.Error(), want) || strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("%.200q:\n got %v\nwant %s", content, err, want)
		}
	}
}
