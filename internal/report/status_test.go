package report

import (
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func render(t *testing.T, s *Status, v *View, now time.Time, faults ...cluster.Finding) (text string, doc statusDoc, changed bool) {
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

var forbidden = because("MissingPermission", "forbidden to list nodes", "add the rule")

func TestStatusIsClusterAutoscalersWithReasons(t *testing.T) {
	s := smallView()
	s.Snapshot.Pause = cluster.Pause{Set: true, Until: noon.Add(time.Hour)}
	text, _, _ := render(t, new(Status), s.View, noon, forbidden)
	reporttest.Golden(t, "testdata/status-v1.yaml", text)
}

func TestStatusShowsFaultsBeforeTheFirstPlan(t *testing.T) {
	_, doc, changed := render(t, new(Status), nil, noon, forbidden)
	if !changed || doc.AutoscalerStatus != "Initializing" || len(doc.Bellows.Faults) != 1 || doc.Bellows.Faults[0] != forbidden {
		t.Errorf("got %+v", doc)
	}
}

func TestStatusTellsTransitionsFromProbes(t *testing.T) {
	var status Status
	render(t, &status, smallView().View, noon)

	later := noon.Add(time.Minute)
	_, doc, changed := render(t, &status, smallView().View, later)
	if up := doc.ClusterWide.ScaleUp; changed || !up.LastProbeTime.Time.Equal(later) || !up.LastTransitionTime.Time.Equal(noon) {
		t.Errorf("an unchanged plan gives changed = %t and %+v", changed, up)
	}

	done := smallView()
	done.Plan.ScaleUps = nil
	_, doc, changed = render(t, &status, done.View, later)
	if c := doc.ClusterWide; !changed || !c.ScaleUp.LastTransitionTime.Time.Equal(later) || !c.Health.LastTransitionTime.Time.Equal(noon) {
		t.Errorf("the end of a scale-up gives changed = %t and %+v", changed, c)
	}
}

func TestStatusFitsInAConfigMap(t *testing.T) {
	s := largeView()
	for i := range s.Plan.Groups {
		s.Plan.Groups[i].Message = strings.Repeat("é", 2000)
	}
	text, doc, _ := render(t, new(Status), s.View, noon)
	if listed := len(doc.NodeGroups); len(text) > maxStatus || listed < 200 || listed+doc.Bellows.GroupsLeftOut != len(s.Plan.Groups) {
		t.Errorf("%d bytes, with %d groups and %d left out", len(text), listed, doc.Bellows.GroupsLeftOut)
	}
}
