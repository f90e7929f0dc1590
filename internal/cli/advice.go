package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/newgroup"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner/advice"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// parseBy reads --by. A label's key keeps its case.
func parseBy(value string) (string, error) {
	what, key, _ := strings.Cut(value, "=")
	switch what = strings.ToLower(what); {
	case value == "":
		return "", nil
	case key == "" && slices.Contains([]string{"namespace", "namespaces", "ns"}, what):
		return "namespace", nil
	case what == "label" && len(validation.IsQualifiedName(key)) == 0:
		return "label=" + key, nil
	}
	return "", fmt.Errorf("invalid --by %q: want namespace or label=KEY", value)
}

// addGroups puts the groups of --add-group into the Input, and says what they change. Without any, it returns nil.
func addGroups(in *state.Input, groups []plan.NewGroup) (*plan.Alternative, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	baseline := advice.NewBaseline(*in)
	added, err := baseline.Try(groups)
	if err == nil {
		in.Snapshot, err = baseline.With(groups)
	}
	return &added, err
}

// suggestGroups weighs the machine types of the provider's catalogue. What keeps it from doing so becomes a warning.
func suggestGroups(
	ctx context.Context, s *flags.Settings, d *dump.Dump, live bool, in state.Input,
) (best []plan.Alternative, compared int) {
	baseline := advice.NewBaseline(in)
	catalogs, done, err := openCatalogs(ctx, s, d, live)
	defer done()
	best, compared = baseline.Suggest(func(group string) (all []plan.MachineType) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		for _, c := range catalogs {
			if err == nil {
				var types []plan.MachineType
				types, err = c.MachineTypes(ctx, group)
				all = append(all, types...)
			}
		}
		return all
	})
	switch {
	case err != nil:
		if f := kit.FailureOf(err); f.Fix != "" {
			err = fmt.Errorf("%w; fix: %s", err, f.Fix)
		}
		d.Warnings = append(d.Warnings, "--suggest-groups could not read the catalogue: "+err.Error())
	case len(in.Snapshot.Groups) == 0:
		d.Warnings = append(d.Warnings, "--suggest-groups had nothing to compare: no node groups are known")
	case compared == 0:
		d.Warnings = append(d.Warnings, "--suggest-groups had nothing to compare: it needs a group of ordinary "+
			"on-demand nodes with pods, on AWS or with --cloud-provider=gce or hetzner; try --add-group")
	}
	return best, compared
}

// openCatalogs returns the named provider's catalogue or, if it has none, those that are built in. They last until done.
func openCatalogs(
	ctx context.Context, s *flags.Settings, d *dump.Dump, live bool,
) (all []provider.Catalog, done func(), err error) {
	ctx, done = context.WithCancel(ctx)
	if r := provider.Lookup(s.Provider.Name); s.Provider.Name != "" && !r.MachineAPI && r.Catalog == nil {
		var cfg *rest.Config
		if live {
			if cfg, err = clusterConfig(s.Client); err != nil {
				return nil, done, err
			}
		}
		p, err := openProviderIn(ctx, d, s, cfg, new(kube.Fence))
		if c, ok := p.(provider.Catalog); ok || err != nil {
			return []provider.Catalog{c}, done, err
		}
	}
	for _, r := range provider.Registered() {
		if r.Catalog != nil {
			all = append(all, r.Catalog)
		}
	}
	return all, done, nil
}

// withAddedGroups returns the scenario with the groups of --add-group, which start empty.
func withAddedGroups(written *scenario.Scenario, s *flags.Settings) (*scenario.Scenario, error) {
	if len(s.AddedGroups) == 0 {
		return written, nil
	}
	with := new(*written)
	for _, added := range s.AddedGroups {
		var names []string
		for _, g := range with.Groups {
			names = append(names, g.Name)
		}
		i, err := newgroup.Resolve(added, names)
		if err != nil {
			return nil, err
		}
		g := scenario.Group{Name: added.Name}
		g.SetDefaults()
		g.Max, g.Price, g.Spot = added.Max, added.Hourly, added.Spot
		var like *cluster.Node
		if i >= 0 {
			model := &with.Groups[i]
			g.Boot, g.Billing, g.Joins.VolumeLimits = model.Boot, model.Billing, model.Joins.VolumeLimits
			like = cluster.NewNode(model.NewNode(added.Name))
		}
		n := newgroup.Node(added, like).Object()
		g.Resources, g.Labels, g.Zone = n.Status.Allocatable, n.Labels, n.Labels[corev1.LabelTopologyZone]
		for _, t := range n.Spec.Taints {
			g.Taints = append(g.Taints, scenario.Taint(t))
		}
		with.Groups = append(slices.Clip(with.Groups), g)
	}
	return with, nil
}

// refuseAddedGroups is for a command that takes the flags of plan, and would ignore this one.
func refuseAddedGroups(cmd *cobra.Command) {
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("add-group") {
			return errors.New("--add-group is only for plan and simulate")
		}
		return nil
	}
}
