package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/sim"
	"github.com/bellows-autoscaler/bellows/internal/sim/backtest"
)

const fivePodScenario = `
version: 1
duration: 5m
flags: [--max-nodes-total=2, --cores-total=0:16]
groups: [{name: a, cpu: 4, memory: 16Gi}]
workloads: [{name: web, replicas: 5, cpu: 3}]
`

func simulate(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := newRoot()
	root.SetArgs(append([]string{"simulate"}, args...))
	root.SetIn(strings.NewReader(fivePodScenario))
	root.SetOut(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestSimulateFlagsOverrideTheScenariosOneByOne(t *testing.T) {
	for args, want := range map[string]int{
		"":                     2,
		"--max-nodes-total=3":  3,
		"--max-nodes-total=10": 4, // the scenario's limit on cores still holds
	} {
		out, err := simulate(t, strings.Fields("- -o json "+args)...)
		if err != nil {
			t.Fatal(err)
		}
		var result struct{ Groups []sim.GroupTotals }
		if err := json.Unmarshal([]byte(out), &result); err != nil {
			t.Fatal(err)
		}
		if got := result.Groups[0].Added; got != want {
			t.Errorf("with %q, %d nodes were bought, want %d", args, got, want)
		}
	}
}

func TestSimulateRefusesBadInput(t *testing.T) {
	for args, want := range map[string]string{
		"absent.yaml":                      "absent.yaml",
		"- -o xml":                         "want text, json or html",
		"- --expander=cheap":               "--expander",
		"- --compare=--expander=cheap":     `invalid --compare "--expander=cheap"`,
		"- --compare=consolidate":          "consolidate",
		"- --compare=":                     "want flags",
		sampleRecording + " --duration=1h": "is for a snapshot",
		"a.yaml b.yaml":                    "at most 1",
	} {
		if out, err := simulate(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%s: got %v and output %q, want an error with %q", args, err, out, want)
		}
	}
}

func columns(t *testing.T, args ...string) []backtest.Column {
	t.Helper()
	out, err := simulate(t, append(args, "-o", "json")...)
	if err != nil {
		t.Fatal(err)
	}
	var result struct{ Comparison []backtest.Column }
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		t.Fatal(err)
	}
	return result.Comparison
}

func TestEachCompareLiesOverTheCommandLineAndTheScenario(t *testing.T) {
	got := columns(t, "-", "--max-nodes-total=3", "--compare", "--max-nodes-total 10",
		"--compare", "--cores-total='0:4' --scale-down-enabled=false", "--compare=--cores-total=0:100")
	for i, want := range []int{3, 4, 1, 3} {
		if got[i].NodesAdded != want {
			t.Errorf("with %q, %d nodes were added, want %d", got[i].Flags, got[i].NodesAdded, want)
		}
	}
}

// sampleRecording was written by bellows record, in version 1 of the format, on a real control plane.
const sampleRecording = "testdata/recording-v1.json.gz"

func TestARecordingOfVersion1StillOpens(t *testing.T) {
	got := columns(t, sampleRecording)
	if was := got[0]; !was.Recorded || was.NodesAdded != 61 || was.Waited != 151 || was.Evictions != 48 {
		t.Errorf("what happened is read as %+v", was)
	}
	if replayed := got[1]; replayed.NodesAdded == 0 || replayed.Cost == 0 {
		t.Errorf("the replay did nothing: %+v", replayed)
	}
}

func TestARecordingWithNoGroupsClaimsNoSaving(t *testing.T) {
	for _, more := range []string{"--compare=--consolidate", "--add-group=name=c8,cpu=8,memory=16Gi,price=1"} {
		out, err := simulate(t, "testdata/recording-no-groups.json.gz", more)
		above, _, _ := strings.Cut(out, "Cost")
		if err != nil || strings.Contains(out, "%") || !strings.Contains(above, "--cloud-provider") {
			t.Errorf("with %s: got %v, want the fix above the table and no percentage:\n%s", more, err, out)
		}
	}
}
