package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/sim/backtest"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
	"github.com/bellows-autoscaler/bellows/internal/sim/summary"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/web"
)

func newSimulateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate [SCENARIO | SNAPSHOT | RECORDING]",
		Short: "Run the autoscaler on a simulated cluster and cloud",
		Long: "Runs the real controller on an embedded cluster and cloud in virtual time, and\n" +
			"prints its decisions, demand against capacity, and totals. SCENARIO is a YAML or\n" +
			"JSON file, or - for standard input. Without one, it plays a built-in day of\n" +
			"traffic. The flags of run apply, and override the scenario's. A file from bellows\n" +
			"snapshot is played forward with its demand held as it was. One from bellows\n" +
			"record is replayed, and what happened is set beside what would have.",
		Example: "  bellows simulate\n" +
			"  bellows simulate --scale-down-unneeded-time=2m --seed=2\n" +
			"  bellows simulate week.json.gz --compare=--consolidate\n" +
			"  bellows simulate examples/sold-out.yaml -o json",
		Args: cobra.MaximumNArgs(1),
	}
	seed := cmd.Flags().Uint64("seed", 1, "seed for boot times, traffic noise and the scheduler's ties")
	output := cmd.Flags().StringP("output", "o", "text", "text, json or html")
	duration := length(2 * time.Hour)
	cmd.Flags().Var(&duration, "duration", "how far to play a snapshot forward, such as 6h or 7d")
	compare := cmd.Flags().StringArray("compare", nil, "play again with these `FLAGS` too, as a further column; repeatable")
	set := flags.Register(cmd, flags.Offline)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *output != "text" && *output != "json" && *output != "html" {
			return fmt.Errorf("invalid --output %q: want text, json or html", *output)
		}
		subject, settings, err := simulationInput(cmd, set, args, time.Duration(duration))
		if err != nil {
			return err
		}
		if os.Getenv("GOGC") == "" { // a simulation makes much garbage and keeps little
			debug.SetGCPercent(300)
		}
		first, err := subject.trial(settings)
		if err != nil {
			return err
		}
		trials := []backtest.Trial{first}
		for _, line := range *compare {
			trial, err := subject.compared(set, settings, line)
			if err != nil {
				return err
			}
			trials = append(trials, trial)
		}
		progress, done := showShare(os.Stderr, "Simulating")
		result, err := backtest.Compare(cmd.Context(), subject.history, trials, *seed, progress)
		done()
		if err != nil {
			return err
		}
		if *output == "text" {
			return summary.WriteComparison(cmd.OutOrStdout(), result)
		}
		if *output == "html" {
			return simulationPage(cmd.OutOrStdout(), result)
		}
		return explain.WriteJSON(cmd.OutOrStdout(), result)
	}
	return cmd
}

func simulationPage(out io.Writer, r *backtest.Comparison) error {
	if r.View == nil {
		return errors.New("the scenario ends before the controller's first decision, so there is no page to show")
	}
	title := text.Either(r.Recorded != nil, "Backtest: ", "Simulation: ") + r.Scenario
	c := web.Content{Title: title, View: r.View, Samples: r.Samples, Recorded: r.Recorded, Run: runOf(r)}
	for _, d := range r.Decisions {
		if e, kept := journal.EntryOf(d); kept {
			c.Journal = append(c.Journal, e)
		}
	}
	return web.Page(out, c)
}

func runOf(r *backtest.Comparison) *web.Run {
	run := &web.Run{
		Title:       fmt.Sprintf("Over %s of virtual time, seed %d", text.Span(r.End.Sub(r.Start)), r.Seed),
		Description: r.Description,
		NotModelled: r.NotModelled,
		Tables:      []web.Table{{Title: "Groups over the run", Rows: summary.GroupRows(r.Result)}},
	}
	if r.Columns != nil {
		rows, _ := summary.ComparisonRows(r, math.MaxInt)
		run.Tables = slices.Insert(run.Tables, 0, web.Table{Title: "Side by side", Rows: rows})
	}
	var recorded map[string]string
	if r.Recorded != nil {
		was := r.Columns[0]
		recorded = map[string]string{
			"Cost":      fmt.Sprintf("%.2f", was.Cost),
			"Waiting":   strconv.Itoa(was.Waited),
			"Evictions": strconv.Itoa(was.Evictions),
		}
	}
	for _, total := range summary.Totals(r.Result) {
		value, note, _ := strings.Cut(total.Text, " ")
		run.Figures = append(run.Figures, web.Figure{
			Label: total.Label, Value: strings.TrimSuffix(value, ","), Note: note, Recorded: recorded[total.Label],
		})
	}
	for _, note := range r.Notes {
		run.Notes = append(run.Notes, web.Note(note))
	}
	return run
}

func readScenario(args []string, in io.Reader) (*scenario.Scenario, error) {
	if len(args) == 0 {
		return scenario.Day()
	}
	if args[0] == "-" {
		return scenario.Parse("standard input", in)
	}
	return scenario.Parse(args[0], in)
}

func simulationSettings(stderr io.Writer, set *flags.Set, sc *scenario.Scenario) (*flags.Settings, error) {
	if err := set.Underlay(sc.Flags); err != nil {
		return nil, err
	}
	settings, err := set.Settings()
	if err != nil {
		return nil, err
	}
	if own := sc.Policy.Policy; own != nil && settings.Control.Policy == nil {
		settings.AdoptPolicy(own, nil)
	}
	if settings.Notice != "" {
		tell(stderr, settings.Notice)
	}
	for _, warning := range settings.Policy.Warnings {
		tell(stderr, warning)
	}
	if settings.Provider.Name == "" && settings.Given("nodes") {
		tell(stderr, "--nodes has no effect here: the groups are the scenario's")
	}
	if settings.Provider.Name != "" {
		tell(stderr, "--cloud-provider has no effect here: the groups are the scenario's")
	}
	return settings, nil
}
