package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

func newReplaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace NODE | GROUP",
		Short: "Have a node, or each node of a group, replaced gracefully",
		Long: `Ask the running Bellows to replace nodes: it adds a node, waits until that is
usable, and then drains and deletes the old one. The request is an annotation
on each Node, and the command does not wait.

A name that both have means the node; write group/NAME for the group.`,
		Example: `  bellows replace worker-2
  bellows replace group/workers
  bellows replace group/workers --cancel`,
		Args: cobra.ExactArgs(1),
	}
	cancel := cmd.Flags().Bool("cancel", false, "Take the request back, which also ends a drain that it has begun")
	set := flags.Register(cmd, flags.Offline)
	refuseAddedGroups(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return runReplace(cmd, set, args[0], *cancel) }
	return cmd
}

func runReplace(cmd *cobra.Command, set *flags.Set, name string, cancel bool) error {
	s, err := set.Settings()
	if err != nil {
		return err
	}
	cfg, err := clusterConfig(s.Client)
	if err != nil {
		return err
	}
	cfg.Timeout = 10 * time.Second
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return fmt.Errorf("setting up the API client: %w", err)
	}
	subject, err := nodeOrGroup(cmd.Context(), client, name)
	if err != nil {
		return err
	}
	answer, err := explainLive(cmd, set, subject, false)
	if err != nil {
		return err
	}
	nodes := answer.Members
	if subject.Kind == cluster.SubjectNode {
		nodes = []string{answer.Name}
	}
	// A plan that is made here may lack the controller's provider, and so its groups.
	switch ungrouped := subject.Kind == cluster.SubjectNode && answer.Group == "" && !cancel; {
	case len(nodes) == 0:
		return fmt.Errorf("%s has no node that Bellows could replace", answer.Subject)
	case ungrouped && answer.Source == explain.FromController:
		return fmt.Errorf("%s is in no autoscaled group: %s", answer.Subject, answer.Message)
	case ungrouped:
		tell(cmd.ErrOrStderr(), fmt.Sprintf("%s seems to be in no autoscaled group, and if so will stay: %s",
			answer.Subject, answer.Message))
	}
	value, outcome := new(time.Now().UTC().Format(time.RFC3339)), "is to be replaced"
	if cancel {
		value, outcome = nil, "is no longer asked to be replaced"
	}
	for _, node := range nodes {
		switch err := annotateNode(cmd.Context(), client, node, value); {
		case apierrors.IsNotFound(err) && subject.Kind == cluster.SubjectGroup: // it has just gone
		case err != nil:
			return fmt.Errorf("annotating node %s: %w", node, err)
		default:
			fmt.Fprintln(cmd.OutOrStdout(), text.Escape("node/"+node), outcome)
		}
	}
	if !cancel {
		fmt.Fprintln(cmd.OutOrStdout(), text.Escape("Follow it with: bellows explain "+answer.Subject.String()))
	}
	return nil
}

// nodeOrGroup reads node/NAME, group/NAME or a bare name.
func nodeOrGroup(ctx context.Context, client kubernetes.Interface, name string) (explain.Subject, error) {
	if subject, err := explain.ParseSubject(name); err == nil {
		if subject.Kind != cluster.SubjectNode && subject.Kind != cluster.SubjectGroup {
			return subject, fmt.Errorf("cannot replace %s: name a node or a group", subject)
		}
		return subject, nil
	}
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		_, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			return explain.Subject{Kind: cluster.SubjectNode, Name: name}, err
		}
	}
	return explain.ParseSubject(cluster.SubjectGroup + "/" + name)
}

// annotateNode sets the request for a node's replacement or, for nil, removes it.
func annotateNode(ctx context.Context, client kubernetes.Interface, node string, value *string) error {
	annotations := map[string]*string{cluster.ReplaceAnnotation: value}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
