package fit_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/fit"
)

const (
	header  = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
	packing = header + `leaderElection: {leaderElect: true}
profiles:
- schedulerName: default-scheduler
- schedulerName: packer
  pluginConfig:
  - {name: NodeResourcesFit, args: {kind: NodeResourcesFitArgs, scoringStrategy: {type: MostAllocated}}}
`
)

func parse(t *testing.T, text string) fit.Config {
	t.Helper()
	c, err := fit.ParseConfig([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEachPodIsScoredByItsOwnProfile(t *testing.T) {
	packed := web("b", "")
	packed.Spec.SchedulerName = "packer"
	_, s := start(node("a"), node("b"), web("old", "b"), web("a", ""), packed)
	config := parse(t, packing)
	for i, p := range s.Pending {
		if id, _ := fit.New(s, config).Best(p, firstNodes(2), 0); int(id) != i {
			t.Errorf("a pod for %s goes to node %d", p.Scheduler, id)
		}
	}
	if !config.Schedules("packer") || config.Schedules("other") || !(fit.Config{}).Schedules("default-scheduler") {
		t.Error("Schedules does not follow the profiles")
	}
}

func TestAConfigReadsTheSameHoweverItWasSaved(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(packing)
	json, _ := yaml.YAMLToJSON([]byte(packing))
	for name, text := range map[string]string{
		"BOM": "\ufeff" + packing, "CRLF": strings.ReplaceAll(packing, "\n", "\r\n"), "UTF-16": wide, "JSON": string(json),
		"empty documents": "# ours\n---\n---\n" + packing + "---\n", "lower case": strings.ToLower(packing),
	} {
		if !reflect.DeepEqual(parse(t, text), parse(t, packing)) {
			t.Errorf("%s reads differently", name)
		}
	}
}

func TestAWrongConfigIsRefusedWithTheCause(t *testing.T) {
	args := func(plugin, args string) string {
		return header + "profiles: [{pluginConfig: [{name: " + plugin + ", args: " + args + "}]}]"
	}
	for text, want := range map[string]string{
		"":                           "it is empty",
		"kind: ConfigMap":            `kind is "ConfigMap"`,
		"a: [":                       "line 1",
		header + "---\n" + header:    "more than one document",
		header + "profile: []":       `unknown field "profile"`,
		header + "profiles: 3":       "cannot be this number",
		header + "profiles: [{},{}]": "profiles[1]: another profile",
		strings.Repeat("#", 2<<20):   "larger than 1 MiB",

		header + "percentageOfNodesToScore: 101":                                        "not 0 to 100",
		args("NodeResourcesFit", "{scoringStrategy: {resources: [{name: cpu}]}}"):       "needs a type",
		args("NodeResourcesFit", "{scoringStrategy: {type: Most}}"):                     `NodeResourcesFit: scoringStrategy.type is "Most"`,
		args("NodeResourcesFit", "{scoringStrategy: {type: RequestedToCapacityRatio}}"): "at least one point",
		args("PodTopologySpread", "{defaultConstraints: [{maxSkew: 1}]}"):               "need defaultingType: List",
		args("NodeAffinity", "{addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Is}]}]}}}"): "addedAffinity",
	} {
		if _, err := fit.ParseConfig([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSettingsThatAreNotFollowedAreNamed(t *testing.T) {
	got := parse(t, header+`extenders: [{urlPrefix: "http://127.0.0.1"}]
profiles:
- plugins: {multiPoint: {enabled: [{name: Coscheduling}], disabled: [{name: NodePorts}, {name: ImageLocality}]}}`).Unfollowed
	want := []string{
		"the scheduler's extenders",
		`the scheduler's plugin "Coscheduling"`,
		`turning off the scheduler's filter NodePorts`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
