package rbac_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

func TestWhatHoldsBackTheMostComesFirst(t *testing.T) {
	missing := slices.DeleteFunc(rbac.Needs(rbac.Setup{}), func(p rbac.Permission) bool {
		return p.Optional || p.Kind == cluster.Nodes || p.Kind == cluster.Pods || p.Kind == cluster.PDBs
	})
	slices.Reverse(missing)
	general, somePods := rbac.Findings(missing)
	if got := general[0].Message; !strings.Contains(got, "namespaces: no node is removed and no pod is moved") {
		t.Errorf("the first is %q", got)
	}
	if len(somePods) != 3 {
		t.Errorf("volumes, attachments and devices take %d findings: %v", len(somePods), somePods)
	}
	for _, p := range missing {
		grants := func(f cluster.Finding) bool { return strings.Contains(f.Fix, "['"+p.Resource+"']") }
		if !slices.ContainsFunc(slices.Concat(general, somePods), grants) {
			t.Errorf("no fix grants %s", p.Resource)
		}
	}
}
