package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// confirmTime is enough for a standby to take over from a leader that has crashed, and to write its status.
const confirmTime, confirmPoll = 40 * time.Second, 500 * time.Millisecond

func newPauseCommand() *cobra.Command {
	var b pauseFlags
	var lasts length
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop all evictions and node removals now",
		Long: "Pause stops evictions and node removals, and cancels the drains that are under\n" +
			"way. Scale-up goes on. The pause is an annotation on Bellows' Namespace, so it\n" +
			"outlasts restarts. The command waits until the leader confirms it.",
		Example: "  bellows pause --for 2h",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return b.run(cmd, cluster.Pause{Set: true}, time.Duration(lasts))
		},
	}
	cmd.Flags().Var(&lasts, "for", "Resume after this long, such as 30m or 2d (default: only when told to)")
	b.register(cmd)
	return cmd
}

func newResumeCommand() *cobra.Command {
	var b pauseFlags
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "End a pause",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return b.run(cmd, cluster.Pause{}, 0) },
	}
	b.register(cmd)
	return cmd
}

// pauseFlags holds the flags that pause and resume share.
type pauseFlags struct{ kubeconfig, context, namespace string }

func (b *pauseFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&b.namespace, "namespace", "n", "", namespaceHelp)
	cmd.Flags().StringVar(&b.kubeconfig, "kubeconfig", "", "The kubeconfig file (default: as kubectl)")
	cmd.Flags().StringVar(&b.context, "context", "", "The kubeconfig's context")
}

func (b *pauseFlags) run(cmd *cobra.Command, pause cluster.Pause, lasts time.Duration) error {
	cfg, err := kube.UserConfig(b.kubeconfig, b.context)
	if err != nil {
		return err
	}
	cfg.Timeout = 10 * time.Second
	in, err := findInstallation(cmd.Context(), cfg, b.namespace)
	if err != nil {
		return err
	}
	if lasts > 0 {
		pause.Until = time.Now().Add(lasts).Add(time.Second - 1).Truncate(time.Second).UTC()
	}
	say := func(line string) { fmt.Fprintln(cmd.OutOrStdout(), text.Escape(line)) }
	// The leader comes first, since the search for the others may be slow.
	err = in.annotate(cmd.Context(), in.Namespace, pause)
	if err != nil {
		return err
	}
	reached, othersErr := b.reachSilent(cmd.Context(), in, pause, say)
	outcome, err := in.verify(cmd.Context(), pause, reached)
	if err == nil {
		say(outcome)
	}
	return errors.Join(err, othersErr)
}

// reachSilent also pauses or resumes the programs that write no status, such as a descheduler, and so cannot confirm.
// With --namespace it only names those that watch another namespace. It reports whether it reached any.
func (b *pauseFlags) reachSilent(
	ctx context.Context, in *installation, pause cluster.Pause, say func(string),
) (reached bool, failures error) {
	found, err := kube.FindInstalled(ctx, in.client, "")
	if err != nil && b.namespace == "" {
		say("Cannot list Deployments and CronJobs. If a descheduler runs with another --namespace, repeat this " +
			"with that one")
	}
	for _, f := range found {
		namespace, silent := silentIn(f)
		if !silent {
			continue
		}
		if b.namespace != "" && b.namespace != namespace {
			say(fmt.Sprintf("%s is not affected: it obeys namespace %s", f, namespace))
			continue
		}
		err := in.annotate(ctx, namespace, pause)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s is not affected: %w", f, err))
			continue
		}
		reached = true
		say(fmt.Sprintf("%s for %s. It writes no status to confirm that; if it runs Bellows, its log will",
			changed(namespace, pause), f))
	}
	return reached, failures
}

// silentIn returns the namespace whose pause an installed program obeys, if it may act and writes no status.
func silentIn(f *kube.Installed) (namespace string, silent bool) {
	mode := flags.Live
	if f.Job == kube.Descheduler {
		mode = flags.Descheduler
	}
	s := flags.ParseInstalled(mode, f.Args).Settings
	if s == nil {
		return metav1.NamespaceSystem, f.Job == kube.Descheduler
	}
	return s.Control.Namespace, !s.Control.DryRun && (f.Job == kube.Descheduler || !s.Reporting.WriteStatus)
}

func changed(namespace string, pause cluster.Pause) string {
	if pause.Set {
		return "Set " + cluster.PauseAnnotation + " on namespace " + namespace
	}
	return "Removed " + cluster.PauseAnnotation + " from namespace " + namespace
}

// verify says what came of the annotation. A pause in the wrong namespace or cluster stops nothing, so only the leader's
// own status passes for success, and one that has reached neither a leader nor anything else is an error.
func (in *installation) verify(ctx context.Context, pause cluster.Pause, reachedOthers bool) (outcome string, _ error) {
	if in.unseen != nil {
		return changed(in.Namespace, pause) + ", but cannot confirm that Bellows runs there: " + in.unseen.Error(), nil
	}
	// A leader that has only just gone may have a standby.
	awaited := in.Live || in.Recent && len(in.elsewhere) == 0 && pause.Set
	confirmed := awaited && in.confirms(ctx, pause)
	switch {
	case confirmed && pause.Set:
		return fmt.Sprintf("Paused Bellows in namespace %s: %s. Scale-up goes on",
			in.Namespace, report.PauseFinding(pause).Message), nil
	case confirmed:
		return "Resumed Bellows in namespace " + in.Namespace, nil
	case in.Live:
		return "", fmt.Errorf("the annotation on namespace %s is changed, but its leader has not confirmed that; "+
			"run bellows doctor", in.Namespace)
	case pause.Set && !reachedOthers:
		return "", fmt.Errorf("nothing is known to be paused: %s; the annotation stays for any Bellows that starts there, "+
			"until you run bellows resume --namespace %s", in.absence(), in.Namespace)
	}
	return changed(in.Namespace, pause) + ", but " + in.absence(), nil
}

func (in *installation) annotate(ctx context.Context, namespace string, pause cluster.Pause) error {
	var value *string // null removes the annotation
	switch {
	case !pause.Until.IsZero():
		value = new(pause.Until.Format(time.RFC3339))
	case pause.Set:
		value = new("true")
	}
	annotations := map[string]*string{cluster.PauseAnnotation: value}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err != nil {
		return err
	}
	_, err = in.client.CoreV1().Namespaces().Patch(ctx, namespace, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("annotating namespace %q: %w", namespace, err)
	}
	return nil
}

// confirms follows the installation until a live leader's status shows the pause, or its absence.
func (in *installation) confirms(ctx context.Context, pause cluster.Pause) bool {
	return wait.PollUntilContextTimeout(ctx, confirmPoll, confirmTime, true, func(ctx context.Context) (bool, error) {
		found, _ := kube.Installations(ctx, in.client, in.Namespace, time.Now()) // the next try may do better
		if len(found) > 0 {
			in.Installation = found[0]
		}
		shown := in.Status.Pause
		return in.Live && in.Status.Running && shown.Set == pause.Set && shown.Until.Equal(pause.Until), nil
	}) == nil
}

// absence says that no Bellows leads in the namespace, and where one does.
func (in *installation) absence() string {
	words := "no Bellows leads in namespace " + in.Namespace
	if !in.Written.IsZero() {
		words += " (its status is of " + report.Stamp(in.Written) + ")"
	}
	if len(in.elsewhere) > 0 {
		words += ", and one does in " + strings.Join(in.elsewhere, ", ")
	}
	return words
}
