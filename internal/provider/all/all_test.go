package all_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	_ "github.com/bellows-autoscaler/bellows/internal/provider/all"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/internal/run"
)

func init() {
	provider.Register(provider.Registration{
		Name:        "another",
		Flags:       []provider.Flag{{Name: "another-zone", Form: "ZONE", Default: "a"}, {Name: "another-spot"}},
		Defaults:    func(o *plan.Options) { o.Health.ForceDeleteFailed = true },
		Permissions: []rbac.Permission{{Resource: "widgets", Verbs: []string{"list"}}},
	})
}

func TestANewProviderFollowsTheOthers(t *testing.T) {
	const want = "clusterapi openshift hetzner gce externalgrpc aws azure another"
	if got := strings.Join(provider.Names(), " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestARegistrationHoldsOnlyForItsProvider(t *testing.T) {
	for name, chosen := range map[string]bool{"another": true, "gce": false} {
		s, err := flags.Parse([]string{"--cloud-provider=" + name, "--another-spot=1", "--nodes=0:1:a"})
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Provider.Flags; got["another-zone"] != "a" || got["another-spot"] != "true" {
			t.Errorf("%s: the flags are %v", name, got)
		}
		for what, holds := range map[string]bool{
			"its flag is heeded": !strings.Contains(s.Notice, "--another-spot"),
			"--nodes is ignored": strings.Contains(s.Notice, "--nodes"),
			"its defaults hold":  s.Control.Plan.Health.ForceDeleteFailed,
			"its permission is needed": slices.ContainsFunc(run.Needs(s), func(p rbac.Permission) bool {
				return p.Resource == "widgets"
			}),
		} {
			if holds != chosen {
				t.Errorf("with %s, %q is %v", name, what, holds)
			}
		}
	}
}
