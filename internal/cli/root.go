// Package cli holds Bellows' commands and wires the other packages together for them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Main runs a command line, which starts with the program's name, and returns the exit code.
func Main(argv []string) int {
	defer klog.Flush()

	root := newRoot()
	root.SetArgs(dispatch(root, argv))
	// Only run keeps a log. The other commands end in one line, which client-go's own logging would bury.
	if err := root.ExecuteContext(klog.NewContext(context.Background(), logr.Discard())); errors.Is(err, errFaults) {
		return 2
	} else if err != nil {
		tell(os.Stderr, strings.Join(strings.Fields(err.Error()), " "))
		return 1
	}
	return 0
}

// tell writes an error or a remark, on one line.
func tell(stderr io.Writer, message string) { fmt.Fprintln(stderr, "bellows:", text.Escape(message)) }

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: "bellows",
		Long: "Bellows keeps a Kubernetes cluster the right size, and says why for everything\n" +
			"it does or declines to do.",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return flags.Explain(cmd.Flags(), err) })
	root.AddCommand(
		newRunCommand(),
		newDescheduleCommand(),
		newOperatorCommand(),
		newSimulateCommand(),
		newPlanCommand(),
		newDoctorCommand(),
		newSnapshotCommand(),
		newRecordCommand(),
		newExplainCommand(),
		newHistoryCommand(),
		newPauseCommand(),
		newResumeCommand(),
		newReplaceCommand(),
		newVersionCommand(),
		&cobra.Command{Use: "flags", Short: "Every flag of run, plan and simulate", Long: flags.Listing()},
	)
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	return root
}

// dispatch gives the arguments that the program's name stands for. Under the name of a program that Bellows
// replaces, it is that program's command, unless the first argument names another.
func dispatch(root *cobra.Command, argv []string) []string {
	name := strings.TrimSuffix(filepath.Base(argv[0]), ".exe")
	args := argv[1:]
	named := len(args) > 0 && slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool {
		return c.Name() == args[0]
	})
	switch {
	case slices.Equal(args, []string{"--version"}):
		return []string{"version"}
	case name == "cluster-autoscaler" && !named:
		return append([]string{"run"}, args...)
	case name == "descheduler" && !named:
		return append([]string{"deschedule"}, args...)
	case name == "kubectl_complete-bellows":
		return append([]string{cobra.ShellCompRequestCmd}, args...)
	case name == "kubectl-bellows":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl bellows"}
	}
	return args
}
