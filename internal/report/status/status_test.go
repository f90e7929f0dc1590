package status

import (
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func FuzzStatus(f *testing.F) {
	view := reporttest.SmallView()
	text, _, err := new(Renderer).Render(view.View, nil, view.Time)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	f.Add("time: 2026-03-02 12:00:00.5 +0000 UTC\nautoscalerStatus: Running\nnodeGroups: [null, {name: a}]\n")
	f.Add("Cluster-autoscaler status at 2026-03-02:")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := Read(text); (r == nil) == (err == nil) || err != nil && strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("got %+v and %q, want a status or one safe line", r, err)
		}
	})
}

func render(t *testing.T, s *Renderer, v *report.View, now time.Time, faults ...cluster.Finding) (text string, doc statusDoc, changed bool) {
	t.Helper()
	text, changed, err := s.Render(v, faults, now)
	if err == nil {
		err = yaml.UnmarshalStrict([]byte(text), &doc)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text, doc, changed
}

var forbidden = reporttest.Because("MissingPermission", "forbidden to list nodes", "add the rule")

func TestStatusIsClusterAutoscalersWithReasons(t *testing.T) {
	s := reporttest.SmallView()
	s.Snapshot.Pause = cluster.Pause{Set: true, Until: reporttest.Noon.Add(time.Hour)}
	text, _, _ := render(t, new(Renderer), s.View, reporttest.Noon, forbidden)
	reporttest.Golden(t, "testdata/status-v1.yaml", text)
}

func TestStatusShowsFaultsBeforeTheFirstPlan(t *testing.T) {
	_, doc, changed := render(t, new(Renderer), nil, reporttest.Noon, forbidden)
	if !changed || doc.AutoscalerStatus != "Initializing" || len(doc.Bellows.Faults) != 1 || doc.Bellows.Faults[0] != forbidden {
		t.Errorf("got %+v", doc)
	}
}

func TestStatusTellsTransitionsFromProbes(t *testing.T) {
	var status Renderer
	render(t, &status, reporttest.SmallView().View, reporttest.Noon)

	later := reporttest.Noon.Add(time.Minute)
	_, doc, changed := render(t, &status, reporttest.SmallView().View, later)
	if up := doc.ClusterWide.ScaleUp; changed || !up.LastProbeTime.Time.Equal(later) || !up.LastTransitionTime.Time.Equal(reporttest.Noon) {
		t.Errorf("an unchanged plan gives changed = %t and %+v", changed, up)
	}

	done := reporttest.SmallView()
	done.Plan.ScaleUps = nil
	_, doc, changed = render(t, &status, done.View, later)
	if c := doc.ClusterWide; !changed || !c.ScaleUp.LastTransitionTime.Time.Equal(later) || !c.Health.LastTransitionTime.Time.Equal(reporttest.Noon) {
		t.Errorf("the end of a scale-up gives changed = %t and %+v", changed, c)
	}
}

func TestStatusFitsInAConfigMap(t *testing.T) {
	s := reporttest.LargeView()
	for i := range s.Plan.Groups {
		s.Plan.Groups[i].Message = strings.Repeat("é", 2000)
	}
	text, doc, _ := render(t, new(Renderer), s.View, reporttest.Noon)
	if listed := len(doc.NodeGroups); len(text) > maxStatus || listed < 200 || listed+doc.Bellows.GroupsLeftOut != len(s.Plan.Groups) {
		t.Errorf("%d bytes, with %d groups and %d left out", len(text), listed, doc.Bellows.GroupsLeftOut)
	}
}
