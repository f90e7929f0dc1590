package cluster_test

import (
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

func TestAFixSplitsIntoItsWordsAndItsCommand(t *testing.T) {
	var none cluster.Finding
	both := none.WithFix("drain it").WithCommand("kubectl drain %s", "a")
	cutShort := both
	cutShort.Fix = "drain it: kubectl dr..."
	for _, tc := range []struct {
		finding             cluster.Finding
		fix, words, command string
	}{
		{none, "", "", ""},
		{both, "drain it: kubectl drain a", "drain it", "kubectl drain a"},
		{none.WithCommand("kubectl drain a"), "kubectl drain a", "", "kubectl drain a"},
		{both.WithFix("see: kubectl drain a"), "see: kubectl drain a", "see: kubectl drain a", ""},
		{cutShort, cutShort.Fix, cutShort.Fix, ""},
	} {
		words, command := tc.finding.SplitFix()
		if tc.finding.Fix != tc.fix || words != tc.words || command != tc.command {
			t.Errorf("%+v splits into %q and %q, want %q and %q of %q", tc.finding, words, command, tc.words, tc.command, tc.fix)
		}
	}
}
