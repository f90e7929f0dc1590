package doctor

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// The checks.
const (
	checkArguments   = "arguments"
	checkPod         = "pod"
	checkPermissions = "permissions"
	checkLease       = "lease"
	checkPause       = "pause"
	checkCredentials = "credentials"
	checkGroups      = "groups"
	checkNodes       = "nodes"
	checkAutoscalers = "machineautoscalers"
)

// What only doctor finds.
const (
	ReasonBadArguments     cluster.Reason = "BadArguments"
	ReasonNoServiceAccount cluster.Reason = "NoServiceAccount"
	ReasonNoCriticalQuota  cluster.Reason = "NoCriticalPodQuota"
	ReasonPodNotCreated    cluster.Reason = "PodNotCreated"
	ReasonPodNotRunning    cluster.Reason = "PodNotRunning"
	ReasonTurnedOff        cluster.Reason = "TurnedOff"
	ReasonLeaseHeld        cluster.Reason = "LeaseHeldByAnother"
	ReasonNoLeader         cluster.Reason = "NoLeader"
)

// exam is the checks of one installation. Later checks use what earlier ones have read.
type exam struct {
	*doctor

	in     *kube.Installed
	checks []report.Check

	pods      []corev1.Pod
	podsKnown bool
	// policyUnknown says why the policy in the settings is not the real one, if it is not.
	policyUnknown string
	// workload is the cluster that the settings name.
	settings       *flags.Settings
	workload       kubernetes.Interface
	workloadConfig *rest.Config
	// rival means that another program holds the Lease, and so writes the status.
	rival bool
}

func (e *exam) inPod() bool { return e.in == e.own }

func (e *exam) run(ctx context.Context) {
	e.workload, e.workloadConfig = e.client, e.config.Cluster
	scales := e.in.Job == kube.Autoscaler
	e.checkPod(ctx)
	if err := e.checkArguments(ctx); err != nil {
		e.skip(err.Error(), checkPermissions, checkLease, checkPause)
		if scales {
			e.skip(err.Error(), checkCredentials, checkGroups, checkNodes)
		}
		return
	}
	ctx, stop := context.WithCancel(ctx) // ends the provider's watches
	defer stop()
	var source opened
	if scales {
		source = e.openProvider(ctx)
	}
	s := e.settings
	e.checkPermissions(ctx, source.provider)
	if s.Lease.Enabled && !s.Control.DryRun {
		e.checkLease(ctx, s.Lease.Namespace, s.Lease.Name)
	}
	e.checkPause(ctx)
	if scales {
		e.checkFleet(ctx, source)
		e.checkMachineAutoscalers(ctx)
	}
}

// add notes a warning or a fault, and returns it so that details can be added.
func (e *exam) add(result report.Result, name string, f cluster.Finding, command string) *report.Check {
	e.checks = append(e.checks,
		report.Check{Name: name, Result: result, Reason: f.Reason, Message: f.Message, Fix: f.Fix, Command: command})
	return &e.checks[len(e.checks)-1]
}

func (e *exam) pass(name, format string, args ...any) {
	e.add(report.OK, name, cluster.Finding{Message: fmt.Sprintf(format, args...)}, "")
}

func (e *exam) skip(why string, names ...string) {
	for _, name := range names {
		e.add(report.NotChecked, name, cluster.Finding{Message: why}, "")
	}
}

var refusal = regexp.MustCompile(`cannot (\w+) resource "([^"]+)"`)

// cause words the error of one of doctor's own calls.
func cause(err error) string {
	if m := refusal.FindStringSubmatch(err.Error()); m != nil && apierrors.IsForbidden(err) {
		return fmt.Sprintf("you may not %s %s", m[1], m[2])
	}
	return err.Error()
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some names the first few.
func some(names []string) string {
	const few = 3
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
