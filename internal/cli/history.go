package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/report/terminal"
)

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [DUMP...]",
		Short: "List what the controller has done lately, and why",
		Long: "History lists scale-ups, removals, moves, pauses and failures, oldest first. It\n" +
			"reads the journal in the status ConfigMap, so it works while the controller is\n" +
			"down, and on a DUMP that has that ConfigMap.",
		Example: "  bellows history --since 6h",
	}
	var age length
	cmd.Flags().Var(&age, "since", "Leave out what is older than this `AGE`, such as 90m, 6h or 2d")
	format := textOrJSON(cmd)
	namespace := cmd.Flags().StringP("namespace", "n", "", namespaceHelp)
	name := cmd.Flags().String("status-config-map-name", "",
		"Bellows' own flag of that name (default: that of the status which is found)")
	kubeconfig := cmd.Flags().String("kubeconfig", "", "The kubeconfig file (default: as kubectl)")
	kubeContext := cmd.Flags().String("context", "", "The kubeconfig's context")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		asJSON, err := format()
		if err != nil {
			return err
		}
		var journal journal.Journal
		now := time.Now()
		if len(paths) > 0 {
			journal, now, err = dumpedJournal(cmd, paths)
		} else {
			journal, err = liveJournal(cmd.Context(), *kubeconfig, *kubeContext, *namespace, *name)
		}
		if err != nil {
			return err
		}
		var from time.Time
		if age > 0 {
			from = now.Add(-time.Duration(age))
		}
		out, recent := cmd.OutOrStdout(), journal.Since(from)
		switch {
		case asJSON:
			return explain.WriteJSON(out, recent)
		case len(journal) == 0:
			_, err = fmt.Fprintln(out, "The journal is empty.")
		case len(recent) == 0:
			_, err = fmt.Fprintf(out, "Nothing was done in that time. The last entry is of %s.\n",
				journal[len(journal)-1].Time.UTC().Format(time.DateTime+" UTC"))
		default:
			err = terminal.WriteJournal(out, recent, layout(out, false))
		}
		return err
	}
	return cmd
}

func liveJournal(ctx context.Context, kubeconfig, kubeContext, namespace, name string) (journal.Journal, error) {
	cfg, err := kube.UserConfig(kubeconfig, kubeContext)
	if err != nil {
		return nil, err
	}
	in, err := findInstallation(ctx, cfg, namespace)
	if err != nil {
		return nil, err
	}
	return kube.ReadJournal(ctx, in.client.CoreV1(), in.Namespace, cmp.Or(name, in.StatusName, "cluster-autoscaler-status"))
}

// dumpedJournal also returns the dump's time, which is no earlier than the last entry.
func dumpedJournal(cmd *cobra.Command, paths []string) (journal.Journal, time.Time, error) {
	progress, done := showProgress(os.Stderr)
	in, err := dump.Options{Progress: progress, NoCluster: true}.Read(paths, cmd.InOrStdin())
	done()
	if err != nil {
		return nil, time.Time{}, err
	}
	if in.Journal == "" {
		return nil, time.Time{}, errors.New("the dump has no journal; " +
			"save it with: kubectl get configmaps -A -l bellows.io/status -o yaml")
	}
	journal, err := journal.Parse(in.Journal)
	if len(journal) > 0 && journal[len(journal)-1].Time.After(in.Time) {
		in.Time = journal[len(journal)-1].Time
	}
	return journal, in.Time, err
}

// textOrJSON adds --output, and returns its reader.
func textOrJSON(cmd *cobra.Command) func() (asJSON bool, err error) {
	format := cmd.Flags().StringP("output", "o", "text", "The `FORMAT`: text or json")
	_ = cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return func() (bool, error) {
		if *format != "text" && *format != "json" {
			return false, fmt.Errorf("invalid --output %q: want text or json", *format)
		}
		return *format == "json", nil
	}
}
