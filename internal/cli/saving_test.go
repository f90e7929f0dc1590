package cli

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
)

func TestTheHeadlineSavingIsTheDifferenceBetweenTheTwoPlans(t *testing.T) {
	output := func(args ...string) string {
		var out strings.Builder
		root := newRoot()
		root.SetArgs(append([]string{"plan"}, args...))
		root.SetOut(&out)
		if err := root.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	type planned struct {
		Summary       explain.Summary
		Consolidation explain.Saving
	}
	saved := 0.0
	for _, nodes := range []int{12, 20, 25} {
		dump := generate(t, nodes).dump("json")
		var without, with planned
		for flag, into := range map[string]*planned{"--consolidate=false": &without, "--consolidate": &with} {
			if err := json.Unmarshal([]byte(output(dump, flag, "-o", "json")), into); err != nil {
				t.Fatal(err)
			}
		}
		want := without.Summary.PlannedHourlyCost - with.Summary.PlannedHourlyCost
		saved += want
		for _, got := range []explain.Saving{without.Consolidation, with.Consolidation} {
			if math.Abs(got.Hourly-want) > 1e-5 || got.Partial != (with.Summary.Partial || without.Summary.Partial) {
				t.Errorf("%d nodes: the headline is %+v, and the plans differ by %v", nodes, got, want)
			}
		}
		if want == 0 {
			continue
		}
		monthly := report.Monthly(without.Consolidation.Hourly, true)
		for format, said := range map[string]string{"text": "would save " + monthly, "html": `save","value":"` + monthly} {
			if !strings.Contains(output(dump, "-o", format), said) {
				t.Errorf("%d nodes: -o %s does not say %s", nodes, format, said)
			}
		}
	}
	if saved == 0 {
		t.Error("consolidation saves nothing on any of the clusters, which shows nothing")
	}
}
