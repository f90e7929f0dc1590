package run

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/policy"
)

func TestPolicyFileIsFollowedAsAConfigMapChanges(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	// project does as the kubelet does: it writes a new directory, and renames a link to it over the old link.
	project := func(strategy string) {
		next := t.TempDir()
		content := "apiVersion: descheduler/v1alpha1\nkind: DeschedulerPolicy\nstrategies:\n  " + strategy + ": {enabled: true}\n"
		must(os.WriteFile(filepath.Join(next, "policy.yaml"), []byte(content), 0o600))
		must(os.Symlink(next, filepath.Join(dir, "..next")))
		must(os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	}
	project("RemoveDuplicates")
	must(os.Symlink("..data/policy.yaml", filepath.Join(dir, "policy.yaml")))
	s, err := flags.Parse([]string{"--policy-config-file=" + filepath.Join(dir, "policy.yaml"), "--policy-dry-run"})
	must(err)

	var fault *cluster.Finding
	var lines []string
	log := funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{})
	f := newPolicyFile(s, prometheus.NewRegistry(), func(_ *policy.Policy, f *cluster.Finding) { fault = f })
	expect := func(polls int, inForce policy.Name, logged string, refused bool) {
		t.Helper()
		lines = nil
		for range polls {
			f.poll(log)
		}
		p := f.current.Load()
		if got := p.Profiles[0].Strategies[0].Args.Name(); got != inForce || !p.Predictive || refused != (fault != nil) {
			t.Errorf("%s is in force, with the fault %v; want %s", got, fault, inForce)
		}
		if len(lines) != min(len(logged), 1) || !strings.Contains(strings.Join(lines, ""), logged) {
			t.Errorf("logged %q, want %q once", lines, logged)
		}
	}
	expect(3, policy.ReasonDuplicates, "", false)
	project("RemoveFailedPods")
	expect(1, policy.ReasonDuplicates, "", false) // it may be half written
	expect(3, policy.ReasonFailedPods, "profile/RemoveFailedPods", false)
	project("RemoveEverything")
	expect(4, policy.ReasonFailedPods, "policy.yaml:4: strategies.RemoveEverything", true)
	must(os.Remove(filepath.Join(dir, "..data")))
	expect(4, policy.ReasonFailedPods, "no such file", true)
	project("RemoveDuplicates")
	expect(2, policy.ReasonDuplicates, "profile/RemoveDuplicates", false)
}
