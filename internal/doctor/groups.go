package doctor

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/status"
)

func resultOf(f cluster.Finding) report.Result { return faultIf(f.Severity == cluster.SeverityFault) }

func faultIf(broken bool) report.Result {
	if broken {
		return report.Fault
	}
	return report.Warning
}

// prefixed leads a message with the name of the group or node that it is about, unless it has the name already.
func prefixed(subject string, f cluster.Finding) cluster.Finding {
	if f.Subject.Name != subject {
		f.Message = subject + ": " + f.Message
	}
	return f
}

// relay passes on a provider's finding. Its command is offered as one only if it is firsthand: whoever may write the
// status could put any there.
func (e *exam) relay(result report.Result, name string, f cluster.Finding, firsthand bool) *report.Check {
	words, command := f.SplitFix()
	rest, ok := strings.CutPrefix(command, "kubectl ")
	if !ok || !firsthand {
		return e.add(result, name, f, "")
	}
	f.Fix = cmp.Or(words, "run")
	return e.add(result, name, f, e.kubectl()+" "+rest)
}

// relayGroup passes on a group's finding unless its reason has been said, and returns all that has been.
func (e *exam) relayGroup(g report.NamedFinding, said []report.NamedFinding, firsthand bool) []report.NamedFinding {
	if slices.ContainsFunc(said, func(s report.NamedFinding) bool { return s.Name == g.Name && s.Reason == g.Reason }) {
		return said
	}
	e.relay(resultOf(g.Finding), checkGroups, prefixed(g.Name, g.Finding), firsthand)
	return append(said, g)
}

// relayReportedGroups passes on each verdict in the status that is not Healthy, and each warning.
func (e *exam) relayReportedGroups(status *status.Reported, said []report.NamedFinding) {
	for _, g := range slices.Concat(status.Groups, status.GroupWarnings) {
		if g.Reason != "" && g.Reason != plan.ReasonHealthy {
			said = e.relayGroup(g, said, false)
		}
	}
}

func (e *exam) judgeGroups(ctx context.Context, groups []report.NamedFinding, warnings []cluster.Finding, firsthand bool) {
	for _, w := range warnings {
		check := e.relay(resultOf(w), checkGroups, w, firsthand)
		e.suggest(ctx, w, check)
	}
	var names []string
	for _, g := range groups {
		names = append(names, path.Base(g.Name))
	}
	isFault := func(c report.Check) bool { return c.Name == checkGroups && c.Result == report.Fault }
	switch {
	case slices.ContainsFunc(e.checks, isFault):
	case len(groups) == 0:
		e.add(report.Fault, checkGroups, cluster.Finding{
			Reason: cluster.ReasonNoGroups, Message: "there is no group, so nothing is scaled",
			Fix: "fix what keeps the nodes out of one, or check --nodes and --node-group-auto-discovery",
		}, "")
	default:
		e.pass(checkGroups, "%s: %s", count(len(groups), "group"), some(names))
	}
}

// judgeNodes gives one answer for all the nodes that share a reason and a fix.
func (e *exam) judgeNodes(ungrouped []report.NamedFinding, firsthand bool) {
	if len(ungrouped) == 0 {
		e.pass(checkNodes, "each is in a group, is of the control plane or has opted out")
	}
	for len(ungrouped) > 0 {
		first := ungrouped[0]
		var names []string
		ungrouped = slices.DeleteFunc(ungrouped, func(n report.NamedFinding) bool {
			alike := n.Reason == first.Reason && n.Fix == first.Fix
			if alike {
				names = append(names, n.Name)
			}
			return alike
		})
		f := first.Finding
		f.Message = fmt.Sprintf("%s in no group: %s", count(len(names), "node"), some(names))
		check := e.relay(resultOf(f), checkNodes, f, firsthand)
		check.Details = []string{prefixed(first.Name, first.Finding).Message}
		if check.Result == report.Fault && check.Command == "" {
			if check.Fix != "" {
				check.Fix += "; "
			}
			check.Fix += "if such a node is not meant to be scaled, say so"
			check.Command = e.kubectl(slices.Concat([]string{"annotate", "node", "--overwrite"}, names,
				[]string{optOut})...)
		}
	}
}

const optOut = "cluster-autoscaler.kubernetes.io/scale-down-disabled=true"

// checkMachineAutoscalers says nothing on a cluster that has no such API.
func (e *exam) checkMachineAutoscalers(ctx context.Context) {
	autoscalers := schema.GroupVersionResource{Group: "autoscaling.openshift.io", Version: "v1beta1",
		Resource: "machineautoscalers"}
	sets := schema.GroupVersionResource{Group: machines.MachineAPIGroup, Version: "v1beta1", Resource: "machinesets"}
	_, err := e.client.Discovery().ServerResourcesForGroupVersion(autoscalers.GroupVersion().String())
	if apierrors.IsNotFound(err) {
		return
	}
	fleet, n, err := e.readAutoscalers(ctx, autoscalers, sets)
	if err != nil {
		e.skip(cause(err), checkAutoscalers)
		return
	}
	idle := slices.DeleteFunc(fleet.Warnings, func(f cluster.Finding) bool {
		return f.Reason != machines.ReasonMachineAutoscalerIgnored
	})
	for _, f := range idle {
		e.relay(report.Fault, checkAutoscalers, f, true)
	}
	if len(idle) == 0 {
		e.pass(checkAutoscalers, "%d found, and none aims at nothing", n)
	}
}

// readAutoscalers returns what the provider makes of them, and their number.
func (e *exam) readAutoscalers(
	ctx context.Context, autoscalers, sets schema.GroupVersionResource,
) (*cluster.Fleet, int, error) {
	client, err := dynamic.NewForConfig(e.config.Cluster)
	if err != nil {
		return nil, 0, err
	}
	list, err := client.Resource(autoscalers).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, 0, err
	}
	targets, err := client.Resource(sets).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		targets = &unstructured.UnstructuredList{}
	} else if err != nil {
		return nil, 0, err
	}
	// Those that aim at Cluster API name the version to ask for.
	asked := map[schema.GroupVersionResource]bool{}
	for _, o := range list.Items {
		ref, _, _ := unstructured.NestedStringMap(o.Object, "spec", "scaleTargetRef")
		resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(ref["apiVersion"], ref["kind"]))
		if resource.Group != machines.ClusterAPIGroup || asked[resource] {
			continue
		}
		asked[resource] = true
		if more, err := client.Resource(resource).List(ctx, metav1.ListOptions{}); err == nil {
			targets.Items = append(targets.Items, more.Items...)
		} else if !apierrors.IsNotFound(err) {
			return nil, 0, err
		}
	}
	var objects []*unstructured.Unstructured
	for _, o := range slices.Concat(list.Items, targets.Items) {
		objects = append(objects, &o)
	}
	fleet, err := machines.FleetOf(objects, machines.Config{})
	return fleet, len(list.Items), err
}
