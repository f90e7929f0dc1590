package cli

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/fit"
	"github.com/bellows-autoscaler/bellows/internal/flags"
)

func TestTheInputsSchedulerSetsTheProfile(t *testing.T) {
	scheduler := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "config.openshift.io/v1", "kind": "Scheduler", "metadata": map[string]any{"name": "cluster"},
		"spec": map[string]any{"profile": fit.HighNodeUtilization},
	}}
	for name, c := range map[string]struct {
		installed *dump.Autoscaler
		args      []string
		want      string
	}{
		"alone":                  {nil, nil, fit.HighNodeUtilization},
		"beside an autoscaler":   {&dump.Autoscaler{Args: []string{"--scheduler-profile=NoScoring"}}, nil, fit.HighNodeUtilization},
		"under the command line": {nil, []string{"--scheduler-profile=NoScoring"}, fit.NoScoring},
	} {
		s, err := flags.Parse(c.args)
		if err != nil {
			t.Fatal(err)
		}
		configure(s, &dump.Dump{Resources: []*unstructured.Unstructured{scheduler}, Autoscaler: c.installed})
		if got := s.Control.Plan.Scheduler.Preset; got != c.want {
			t.Errorf("%s, the profile is %q, want %q", name, got, c.want)
		}
	}
}
