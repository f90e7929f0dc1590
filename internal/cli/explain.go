package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/report/terminal"
	"github.com/bellows-autoscaler/bellows/internal/web"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain node/NAME | pod/NAMESPACE/NAME | group/NAME [DUMP...]",
		Short: "Say why a node stays, a pod waits or a group does not grow",
		Long: `Give the verdict on one node, pod or group, all the evidence, and the change
that would alter it. It changes nothing.

With no DUMP, explain asks the running controller, by port-forward. If it
cannot, it plans from the live cluster as plan does, and says so.`,
		Example: `  bellows explain node/worker-2
  bellows explain pod/data/train-1 dump.yaml
  bellows explain node/worker-1 --local --scale-down-utilization-threshold=0.8`,
	}
	format := textOrJSON(cmd)
	local := cmd.Flags().Bool("local", false, "Plan here with the flags given, and do not ask the controller")
	set := flags.Register(cmd, flags.Offline)
	refuseAddedGroups(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		asJSON, err := format()
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return errors.New("name what to explain: node/NAME, pod/NAMESPACE/NAME or group/NAME")
		}
		if len(args) > 1 && !strings.Contains(args[0], "/") { // node NAME, as kubectl allows
			if _, err := explain.ParseSubject(args[0] + "/" + args[1]); err == nil {
				args = slices.Replace(args, 0, 2, args[0]+"/"+args[1])
			}
		}
		subject, err := explain.ParseSubject(args[0])
		if err != nil {
			return err
		}
		var answer *explain.Answer
		if len(args) > 1 {
			answer, err = explainHere(cmd, set, subject, args[1:], nil)
		} else {
			answer, err = explainLive(cmd, set, subject, *local)
		}
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if asJSON {
			return explain.WriteJSON(out, answer)
		}
		return terminal.WriteAnswer(out, answer, layout(out, false))
	}
	return cmd
}

func explainHere(
	cmd *cobra.Command, set *flags.Set, subject explain.Subject, paths []string, history journal.Journal,
) (*explain.Answer, error) {
	view, in, err := makePlan(cmd, set, paths, extras{})
	if err != nil {
		return nil, err
	}
	source := explain.FromCluster
	if len(paths) > 0 {
		source = explain.FromDump
		history, err = journal.Parse(in.Journal)
		if err != nil {
			in.Warnings = append(in.Warnings, err.Error())
		}
	}
	answer, err := explain.Ask(view, history, subject, source)
	if err != nil {
		return nil, err
	}
	answer.Warnings = append(answer.Warnings, in.Warnings...)
	return answer, nil
}

func explainLive(cmd *cobra.Command, set *flags.Set, subject explain.Subject, local bool) (*explain.Answer, error) {
	s, err := set.Settings()
	if err != nil {
		return nil, err
	}
	cfg, err := clusterConfig(s.Client)
	if err != nil {
		return nil, fmt.Errorf("%w; to explain without a cluster, name a dump", err)
	}
	namespace := ""
	if cmd.Flags().Changed("namespace") {
		namespace = s.Control.Namespace
	}
	in, err := findInstallation(cmd.Context(), cfg, namespace)
	if err != nil {
		return nil, err
	}
	if !s.Given("leader-elect-resource-name") {
		s.Lease.Name = cmp.Or(in.Lease, s.Lease.Name)
	}
	if !s.Given("status-config-map-name") {
		s.Reporting.StatusName = cmp.Or(in.StatusName, s.Reporting.StatusName)
	}
	var warnings []string
	if !local {
		answer, err := in.ask(cmd.Context(), s, subject)
		if _, unknown := errors.AsType[*explain.UnknownError](err); unknown {
			return nil, err
		} else if err == nil {
			answer.Warnings = append(answer.Warnings, unusedFlags(cmd.Flags())...)
			return answer, nil
		}
		warnings = []string{
			"the running controller cannot be asked, so its timers and back-offs are not known: " + err.Error(),
		}
	}
	// A local plan must see the pause and the priorities where the controller does.
	if in.Namespace != s.Control.Namespace {
		if err := cmd.Flags().Set("namespace", in.Namespace); err != nil {
			return nil, err
		}
	}
	// The journal only adds to an answer, and there is none where Bellows has never run.
	journal, _ := kube.ReadJournal(cmd.Context(), in.client.CoreV1(), in.Namespace, s.Reporting.StatusName)
	answer, err := explainHere(cmd, set, subject, nil, journal)
	if err != nil {
		return nil, err
	}
	answer.Warnings = slices.Insert(answer.Warnings, 0, warnings...)
	return answer, nil
}

// ask gets the leader's own answer, which may be a *explain.UnknownError.
func (in *installation) ask(ctx context.Context, s *flags.Settings, subject explain.Subject) (*explain.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	pod, err := kube.Leader(ctx, in.client, in.Namespace, s.Lease.Name)
	if err != nil {
		return nil, err
	}
	_, port, err := net.SplitHostPort(webAddress(pod, s.Server.WebAddress))
	if err != nil {
		return nil, fmt.Errorf("pod %s has no --web-address", pod.Name)
	}
	status, body, err := kube.GetFromPod(ctx, in.config, pod, port, web.ExplainPath(subject))
	if err != nil {
		return nil, fmt.Errorf("forwarding to port %s of pod %s: %w", port, pod.Name, err)
	}
	answer, unknown := new(explain.Answer), new(explain.UnknownError)
	switch {
	case status == http.StatusOK && json.Unmarshal(body, answer) == nil && answer.Kind == subject.Kind:
		return answer, nil
	case status == http.StatusNotFound && json.Unmarshal(body, unknown) == nil && unknown.Subject == subject:
		return nil, unknown
	}
	return nil, fmt.Errorf("port %s of pod %s answers %d: %.200s", port, pod.Name, status, strings.TrimSpace(string(body)))
}

// webAddress returns the --web-address that a pod was started with, if any.
func webAddress(pod *corev1.Pod, address string) string {
	const flag = "--web-address"
	for _, c := range pod.Spec.Containers {
		words := slices.Concat(c.Command, c.Args)
		for i, word := range words {
			if value, ok := strings.CutPrefix(word, flag+"="); ok {
				address = value
			} else if word == flag && i+1 < len(words) {
				address = words[i+1]
			}
		}
	}
	return address
}

// unusedFlags warns of the flags that only a local plan would heed.
func unusedFlags(fs *pflag.FlagSet) []string {
	var unused []string
	fs.Visit(func(f *pflag.Flag) {
		if !slices.Contains([]string{"output", "local", "kubeconfig", "context", "kubernetes", "namespace",
			"leader-elect-resource-name", "web-address"}, f.Name) {
			unused = append(unused, "--"+f.Name)
		}
	})
	if len(unused) == 0 {
		return nil
	}
	return []string{"the controller answered with its own flags; to plan with " + strings.Join(unused,
		", ") + ", add --local"}
}
