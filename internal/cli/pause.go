package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// confirmTime is enough for a standby to take over from a leader that has crashed, and to write its status.
const confirmTime, confirmPoll = 40 * time.Second, 500 * time.Millisecond

func newPauseCommand() *cobra.Command {
	var b brake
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
	var b brake
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "End a pause",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return b.run(cmd, cluster.Pause{}, 0) },
	}
	b.register(cmd)
	return cmd
}

// brake holds the flags that pause and resume share.
type brake struct{ kubeconfig, context, namespace string }

func (b *brake) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&b.namespace, "namespace", "n", "", namespaceHelp)
	cmd.Flags().StringVar(&b.kubeconfig, "kubeconfig", "", "The kubeconfig file (default: as kubectl)")
	cmd.Flags().StringVar(&b.context, "context", "", "The kubeconfig's context")
}

func (b *brake) run(cmd *cobra.Command, pause cluster.Pause, lasts time.Duration) error {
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
	outcome, err := in.setPause(cmd.Context(), pause)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Escape(outcome))
	return err
}

// setPause annotates the Namespace, and says in words what came of it. A pause in the wrong namespace or cluster stops
// nothing, so only the leader's own status passes for success. The annotation stays in any case, for a later leader.
func (in *installation) setPause(ctx context.Context, pause cluster.Pause) (outcome string, _ error) {
	err := in.annotate(ctx, pause)
	if err != nil {
		return "", fmt.Errorf("annotating namespace %q: %w", in.Namespace, err)
	}
	done := "Removed " + cluster.PauseAnnotation + " from namespace " + in.Namespace
	if pause.Set {
		done = "Set " + cluster.PauseAnnotation + " on namespace " + in.Namespace
	}
	switch {
	case in.unseen != nil:
		return done + ", but cannot confirm that Bellows runs there: " + in.unseen.Error(), nil
	case !in.Live && in.runsWithoutStatus(ctx):
		return done + ", but cannot confirm it: what is installed there writes no status. Its log will show it", nil
	}
	// A leader that has only just gone may have a standby.
	awaited := in.Live || in.Recent && len(in.elsewhere) == 0 && pause.Set
	confirmed := awaited && in.confirms(ctx, pause)
	switch {
	case confirmed && pause.Set:
		return fmt.Sprintf("Paused Bellows in namespace %s: %s. Scale-up goes on", in.Namespace, report.PauseFinding(pause).Message), nil
	case confirmed:
		return "Resumed Bellows in namespace " + in.Namespace, nil
	case in.Live:
		return "", fmt.Errorf("the annotation on namespace %s is changed, but its leader has not confirmed that; run bellows doctor", in.Namespace)
	case pause.Set:
		return "", errors.New("nothing is known to be paused: " + in.absence() + "; the annotation stays for any Bellows that starts there, " +
			"until you run bellows resume --namespace " + in.Namespace)
	}
	return done + ", but " + in.absence(), nil
}

func (in *installation) annotate(ctx context.Context, pause cluster.Pause) error {
	var value *string // null removes the annotation
	switch {
	case !pause.Until.IsZero():
		value = new(pause.Until.Format(time.RFC3339))
	case pause.Set:
		value = new("true")
	}
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": {cluster.PauseAnnotation: value}}})
	if err != nil {
		return err
	}
	_, err = in.client.CoreV1().Namespaces().Patch(ctx, in.Namespace, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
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

// runsWithoutStatus reports whether something is installed in the namespace that obeys a pause and cannot say so.
func (in *installation) runsWithoutStatus(ctx context.Context) bool {
	found, _ := kube.FindInstalled(ctx, in.client, in.Namespace) // what the user may not list is no evidence
	return slices.ContainsFunc(found, func(f *kube.Installed) bool {
		bellows := strings.Contains(f.Container().Image, "bellows")
		return bellows && (f.Job == kube.Descheduler || slices.Contains(f.Args, "--write-status-configmap=false"))
	})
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
