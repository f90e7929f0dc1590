package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/sim"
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
		"absent.yaml":        "absent.yaml",
		"- -o xml":           "want text, json or html",
		"- --expander=cheap": "--expander",
		"a.yaml b.yaml":      "at most 1",
	} {
		if out, err := simulate(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%s: got %v and output %q, want an error with %q", args, err, out, want)
		}
	}
}
