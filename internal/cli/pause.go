package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/kube"
)

func newPauseCommand() *cobra.Command {
	var b brake
	var lasts length
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop all evictions and node removals now",
		Long: "Pause stops evictions and node removals, and gives back the nodes that are being\n" +
			"drained. Growth goes on. The pause is an annotation on Bellows' Namespace, so it\noutlasts restarts.",
		Example: "  bellows pause --for 2h",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			value, until := "true", "you run: "+cmd.Root().DisplayName()+" resume"
			if lasts > 0 {
				value = time.Now().Add(time.Duration(lasts)).Add(time.Second - 1).UTC().Format(time.RFC3339)
				until = value
			}
			if err := b.set(cmd, &value); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Paused Bellows in namespace %s. Growth goes on, but nothing is evicted or removed until %s\n", b.namespace, until)
			return err
		},
	}
	cmd.Flags().Var(&lasts, "for", "Resume after this long (default: only when told to)")
	b.register(cmd)
	return cmd
}

func newResumeCommand() *cobra.Command {
	var b brake
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "End a pause",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := b.set(cmd, nil); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Resumed Bellows in namespace %s\n", b.namespace)
			return err
		},
	}
	b.register(cmd)
	return cmd
}

// brake is the installation that pause and resume aim at.
type brake struct{ kubeconfig, context, namespace string }

func (b *brake) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&b.namespace, "namespace", "n", "", "Bellows' own --namespace (default: where its status is, or else kube-system)")
	cmd.Flags().StringVar(&b.kubeconfig, "kubeconfig", "", "The kubeconfig file (default: as kubectl)")
	cmd.Flags().StringVar(&b.context, "context", "", "The kubeconfig's context")
}

// set writes the annotation, or removes it if the value is nil.
func (b *brake) set(cmd *cobra.Command, value *string) error {
	cfg, err := kube.UserConfig(b.kubeconfig, b.context)
	if err != nil {
		return err
	}
	if _, err := kube.ServerVersion(cmd.Context(), cfg); err != nil {
		return err
	}
	cfg.Timeout = 10 * time.Second
	client, err := coreclient.NewForConfig(cfg)
	if err != nil {
		return fmt.Errorf("setting up the API client: %w", err)
	}
	found, lookErr := kube.Installations(cmd.Context(), client, b.namespace)
	switch {
	case len(found) > 1:
		return fmt.Errorf("there is a Bellows in each of the namespaces %s: choose one with --namespace", strings.Join(found, ", "))
	case len(found) == 1:
		b.namespace = found[0]
	case b.namespace == "":
		b.namespace = metav1.NamespaceSystem
	}
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": {cluster.PauseAnnotation: value}}})
	if err != nil {
		return err
	}
	if _, err := client.Namespaces().Patch(cmd.Context(), b.namespace, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("annotating namespace %q: %w", b.namespace, err)
	}
	// A pause in the wrong namespace stops nothing, and must not pass for one that does.
	const doubt = "if Bellows runs with another --namespace, repeat this with that one"
	if lookErr != nil {
		cmd.PrintErrf("warning: cannot look for Bellows' status (%v); %s\n", lookErr, doubt)
	} else if len(found) == 0 {
		cmd.PrintErrf("warning: namespace %s holds no status of Bellows; %s\n", b.namespace, doubt)
	}
	return nil
}
