package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/state"
	"github.com/bellows-autoscaler/bellows/internal/planner"
	"github.com/bellows-autoscaler/bellows/internal/planner/advice"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/terminal"
	"github.com/bellows-autoscaler/bellows/internal/web"
)

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [DUMP...]",
		Short: "Show what would happen to a cluster or a dump, and why",
		Long: `Show which nodes Bellows would add and remove, and why every other node stays
and every pending pod waits. It changes nothing.

A DUMP is the output of kubectl get or cluster-info dump, a must-gather, a
support bundle or the like: a file, a folder, an archive, or - for standard
input. With none, plan reads the current kubeconfig's cluster.`,
		Example: `  bellows plan
  bellows plan dump.yaml --scale-down-utilization-threshold=0.7
  bellows plan --by namespace --suggest-groups
  bellows plan -o json | jq .remove`,
	}
	formats := []string{"text", "wide", "json", "html"}
	format := cmd.Flags().StringP("output", "o", "text", "The `FORMAT`: text, wide (a line for every object), json or html")
	_ = cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	by := cmd.Flags().String("by", "", "Divide the cost by `WHAT`: namespace or label=KEY")
	suggest := cmd.Flags().Bool("suggest-groups", false, "Name the cloud's machine types that would cut the cost most")
	set := flags.Register(cmd, flags.Offline)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if !slices.Contains(formats, *format) {
			return fmt.Errorf("invalid --output %q: want text, wide, json or html", *format)
		}
		costsBy, err := parseBy(*by)
		if err != nil {
			return err
		}
		view, in, err := makePlan(cmd, set, paths, extras{advise: true, suggest: *suggest})
		if err != nil {
			return err
		}
		view.CostsBy = costsBy
		out := cmd.OutOrStdout()
		switch *format {
		case "json":
			return explain.WritePlanJSON(out, view, in.Warnings)
		case "html":
			return web.Page(out, web.Content{Title: "Plan", View: view, Warnings: in.Warnings})
		}
		return terminal.WritePlan(out, view, in.Warnings, layout(out, *format == "wide"))
	}
	return cmd
}

// extras are what is worked out beside a plan.
type extras struct {
	advise  bool // what consolidation would save, the risks, and all that keeps each node that has a fix
	suggest bool // cheaper machine types
}

// makePlan plans the dumps or, if there are none, the live cluster. It also returns what it has read.
func makePlan(cmd *cobra.Command, set *flags.Set, paths []string, with extras) (*report.View, *dump.Dump, error) {
	s, err := set.Settings()
	if err != nil {
		return nil, nil, err
	}
	if _, err := s.Logging.Start(); err != nil {
		return nil, nil, err
	}
	in, err := readInput(cmd.Context(), s, paths, cmd.InOrStdin())
	if err != nil {
		return nil, nil, err
	}
	view := &report.View{Time: in.Time, Snapshot: in.Store.Snapshot(), Options: &s.Control.Plan}
	input := state.Input{Snapshot: view.Snapshot, Memory: new(state.Memory), Options: view.Options, Now: view.Time,
		Policy: s.Control.Policy, Eventually: true}
	// A policy that was merely found has no say in whom we call.
	if s.Policy.File != "" && len(paths) == 0 {
		input.Usage, err = measure(cmd.Context(), s)
		if err != nil {
			return nil, nil, err
		}
	}
	if with.suggest || len(s.AddedGroups) > 0 {
		input.Shared = new(sync.Map)
	}
	added, err := addGroups(&input, s.AddedGroups)
	if err != nil {
		return nil, nil, err
	}
	view.Snapshot = input.Snapshot
	view.Plan = planner.Default().Make(input)
	view.Inquire = planner.Default().Inquirer(view.Snapshot, view.Options, view.Time, view.Plan)
	if with.advise {
		view.Plan.Saving = new(planner.Default().Weigh(input, view.Plan))
		view.Plan.Advice = plan.Advice{Risks: advice.Risks(input, view.Plan), Added: added}
		advice.CompleteFixes(view.Plan, view.Inquire)
	}
	if with.suggest {
		view.Plan.Advice.Suggested, view.Plan.Advice.Compared = suggestGroups(cmd.Context(), s, in, len(paths) == 0, input)
	}
	in.Warnings = append(in.Warnings, s.Policy.Warnings...)
	if s.Notice != "" {
		in.Warnings = append(in.Warnings, s.Notice)
	}
	return view, in, nil
}

// measure asks the policy's metrics sources about the live cluster, once.
func measure(ctx context.Context, s *flags.Settings) (*policy.Usage, error) {
	cfg, err := clusterConfig(s.Client)
	if err != nil {
		return nil, err
	}
	meter, err := kube.NewMeter(cfg)
	if err != nil {
		return nil, err
	}
	return meter.Measure(ctx, s.Control.Policy, time.Now()), nil
}

// layout fits text to a terminal. Anything else gets 80 columns and no colour.
func layout(out io.Writer, wide bool) terminal.Layout {
	l := terminal.Layout{Width: 80, Wide: wide}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		l.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width >= 60 {
			l.Width = min(width, 120)
		}
	}
	return l
}
