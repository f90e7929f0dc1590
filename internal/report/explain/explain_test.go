package explain

import (
	"slices"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report/reporttest"
)

func TestAPodBlocksItsNodeByTheSubjectOfACauseAndNotByItsWords(t *testing.T) {
	s := reporttest.EmptyView()
	shop := &cluster.Class{Namespace: "shop"}
	cause := cluster.Findingf(plan.ReasonBlockedByPDB, "PodDisruptionBudget shop/db allows 0 disruptions")
	n := s.Node("a", cause.About(cluster.SubjectPod, "shop/web")).Node
	for _, name := range []string{"web", "db", "cache"} {
		n.Pods = append(n.Pods, reporttest.NewPod(shop, name))
	}
	s.Inquire = func() plan.Inquiry {
		return func(*plan.NodeVerdict) []plan.FurtherCause {
			return []plan.FurtherCause{{Finding: cluster.Findingf(plan.ReasonNoPlace, "no room"), Pods: []string{"shop/cache"}}}
		}
	}
	for pod, want := range map[string]string{"shop/web": "block", "shop/db": "stay", "shop/cache": "block"} {
		got, err := Ask(s.View, nil, Subject{Kind: cluster.SubjectPod, Name: pod}, FromDump)
		if err != nil || got.Verdict != want {
			t.Errorf("%s: got %+v and %v, want the verdict %s", pod, got, err, want)
		}
	}
}

func TestAnAnswerWarnsOfTheProvidersFaults(t *testing.T) {
	s := reporttest.EmptyView()
	s.Group("general", 1)
	s.Snapshot.FleetFault = &cluster.Finding{Message: "no reply"}
	s.Snapshot.FleetWarnings = []cluster.Finding{{Message: "a has a bad price", Fix: "correct it"}}
	got, err := Ask(s.View, nil, Subject{Kind: cluster.SubjectGroup, Name: "general"}, FromDump)
	want := []string{"the provider is failing, so nothing is removed: no reply", "a has a bad price; correct it"}
	if err != nil || !slices.Equal(got.Warnings, want) {
		t.Errorf("got %+v and %v, want the warnings %q", got, err, want)
	}
}
