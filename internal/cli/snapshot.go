package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
)

const lacksKubeDescheduler = "a snapshot does not hold the KubeDescheduler; " +
	"to plan with it, name its manifest beside the snapshot"

func newSnapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot [DUMP...]",
		Short: "Save a cluster as one file, free of secrets, for plan and simulate",
		Long: `Save what Bellows reads of the current kubeconfig's cluster, or of some dumps, as
one compressed file with the provider's groups. It holds names, labels and
images, but no environment values, commands or secrets.

Of the flags of run, only those that find the cluster and its groups matter here.
Give the others to plan or simulate.`,
		Example: `  bellows snapshot -o prod.json.gz
  bellows plan prod.json.gz
  bellows simulate prod.json.gz --scale-down-utilization-threshold=0.7`,
	}
	output := cmd.Flags().StringP("output", "o", "",
		"The `FILE` to write, or - for standard output. Unset, standard output or, on a terminal, a new file")
	set := flags.Register(cmd, flags.Offline)
	refuseAddedGroups(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		s, err := set.Settings()
		if err != nil {
			return err
		}
		write := func(out io.Writer) error {
			return writeSnapshot(cmd.Context(), s, paths, cmd.InOrStdin(), out, cmd.ErrOrStderr())
		}
		name := *output
		if f, ok := cmd.OutOrStdout().(*os.File); ok && name == "" && term.IsTerminal(int(f.Fd())) {
			name = time.Now().UTC().Format("bellows-snapshot-20060102-150405") + ".json.gz"
		}
		if name == "" || name == "-" {
			return write(cmd.OutOrStdout())
		}
		if err := replaceFile(name, write); err != nil {
			return err
		}
		tell(cmd.ErrOrStderr(), "wrote "+name)
		return nil
	}
	return cmd
}

func writeSnapshot(ctx context.Context, s *flags.Settings, paths []string, stdin io.Reader, out, stderr io.Writer) error {
	w := dump.NewWriter(out)
	in, _, err := gather(ctx, s, paths, stdin, w.Add)
	if err != nil {
		return err
	}
	if s.Control.Policy != nil && s.Policy.File == "" {
		in.Warnings = append(in.Warnings, lacksKubeDescheduler)
	}
	for _, warning := range in.Warnings {
		tell(stderr, warning)
	}
	return w.Close(in, s.Control.Namespace)
}

// replaceFile leaves a regular file as it was unless all of the new one could be written.
func replaceFile(name string, write func(io.Writer) error) error {
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_TRUNC, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(f), f.Close())
	}
	f, err := os.CreateTemp(filepath.Dir(name), ".bellows-snapshot-")
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, cmp.Or(errors.Unwrap(err), err))
	}
	defer func() { _ = os.Remove(f.Name()) }() // it is gone if all went well
	if err := cmp.Or(write(f), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), name)
}
