package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/fleet"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/status"
	"github.com/bellows-autoscaler/bellows/internal/run"
)

// staleAfter is a few of the status' heartbeats.
const staleAfter = 5 * time.Minute

// opened is what the provider said when doctor asked it. All is nil if doctor may not ask.
type opened struct {
	provider provider.Provider
	fleet    *cluster.Fleet
	err      error
}

func (e *exam) machineAPI() bool {
	return provider.Lookup(e.settings.Provider.Name).MachineAPI
}

// openProvider opens any provider in the pod. Elsewhere it opens only machines that are in this very cluster.
func (e *exam) openProvider(ctx context.Context) (o opened) {
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(2*time.Minute, cancel).Stop()
	p := e.settings.Provider
	switch {
	case e.inPod():
		o.provider, o.err = e.config.OpenProvider(ctx, e.settings, e.workloadConfig)
	case e.machineAPI() && p.Config == "":
		o.provider, o.err = machines.New(ctx, new(kube.Fence).Guard(e.config.Cluster),
			machines.ConfigFromEnv(machines.Flavour(p.Name), p.Discovery, e.in.Getenv))
	default:
		return o
	}
	if o.err != nil {
		return opened{err: o.err}
	}
	o.fleet, o.err = o.provider.Fleet(ctx)
	if o.err == nil && !e.inPod() && slices.ContainsFunc(o.fleet.Warnings, forbidden) {
		return opened{} // the user may not see the machines, which says nothing of the controller
	}
	return o
}

func forbidden(f cluster.Finding) bool { return f.Forbidden }

// checkFleet covers credentials, groups and nodes, from the provider itself or else from the controller's status.
func (e *exam) checkFleet(ctx context.Context, o opened) {
	status, statusErr := e.readStatus(ctx)
	switch {
	case o.err != nil:
		e.providerFailed(o.err)
	case o.fleet != nil && e.settings.Provider.Name == "" && len(o.fleet.Groups)+len(o.fleet.Strays) == 0:
		e.skip("its --cloud-provider is unknown", checkCredentials, checkGroups, checkNodes)
	case o.fleet != nil:
		// A read cannot show that a write would be refused, and the controller may have tried one.
		cloud := !e.machineAPI() || e.settings.Provider.Config != ""
		if cloud && (statusErr != nil || !e.reportedFaults(status)) {
			e.pass(checkCredentials, "%s answers reads; doctor tries no write", e.settings.Provider.Name)
		}
		e.judgeFleet(ctx, o.fleet, status)
	case statusErr != nil:
		e.skip(statusErr.Error(), checkCredentials, checkGroups, checkNodes)
	default:
		e.judgeStatus(ctx, status)
	}
}

func (e *exam) providerFailed(err error) {
	f := cluster.Finding{Reason: fleet.ReasonProviderUnreadable, Message: err.Error()}
	name := checkGroups
	if failure, ok := errors.AsType[*cluster.Failure](err); ok {
		f.Message = failure.Message
		f.Fix = failure.Fix
		if failure.Kind == cluster.Denied {
			f.Reason = run.ReasonProviderDenied
		}
	}
	if e.inPod() {
		name = checkCredentials
		defer e.skip("the provider does not answer", checkGroups)
	}
	e.add(report.Fault, name, f, e.renewCredentials(f))
	e.skip("the provider does not answer", checkNodes)
}

// judgeFleet adds what only the controller knows of the groups, unless the status is nil.
func (e *exam) judgeFleet(ctx context.Context, read *cluster.Fleet, status *status.Reported) {
	var groups, said []report.NamedFinding
	for _, g := range read.Groups {
		groups = append(groups, report.NamedFinding{Name: g.ID})
		for _, f := range []*cluster.Finding{g.Fault, g.NoGrow, g.NoShrink} {
			if f != nil {
				said = e.relayGroup(report.NamedFinding{Name: g.ID, Finding: *f}, said, true)
			}
		}
	}
	if status != nil {
		e.relayReportedGroups(status, said)
	}
	e.judgeGroups(ctx, groups, read.Warnings, true)

	store := cluster.NewStore(e.settings.Control.Namespace)
	store.Apply(cluster.FleetSeen{Fleet: read})
	if err := e.eachNode(ctx, func(n *corev1.Node) { store.Apply(cluster.Put{Object: n}) }); err != nil {
		e.skip(cause(err), checkNodes)
		return
	}
	e.judgeNodes(report.Ungrouped(store.Snapshot(), e.now), true)
}

func (e *exam) eachNode(ctx context.Context, see func(*corev1.Node)) error {
	return pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return e.workload.CoreV1().Nodes().List(ctx, o)
	}).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(o runtime.Object) error {
		if n, ok := o.(*corev1.Node); ok {
			see(n)
		}
		return nil
	})
}

// readStatus returns the status only if this installation wrote it lately. Its error completes "not checked:".
func (e *exam) readStatus(ctx context.Context) (*status.Reported, error) {
	s := e.settings
	what := "its status " + s.Control.Namespace + "/" + s.Reporting.StatusName
	switch {
	case !s.Reporting.WriteStatus || s.Control.DryRun:
		return nil, errors.New("it writes no status; run doctor in its pod")
	case e.rival:
		return nil, errors.New("it does not lead, so the status is another's; run doctor in its pod")
	}
	stored, err := e.workload.CoreV1().ConfigMaps(s.Control.Namespace).Get(ctx, s.Reporting.StatusName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, errors.New(what + " has not been written")
	} else if err != nil {
		return nil, errors.New(cause(err))
	}
	status, err := status.Read(stored.Data[status.Key])
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s cannot be read: %w", what, err)
	case e.now.Sub(status.Time) > staleAfter:
		return nil, fmt.Errorf("%s was last written %s", what, e.ago(status.Time))
	case e.podsKnown && !e.inPod() && !slices.ContainsFunc(e.pods, func(p corev1.Pod) bool {
		return p.Status.Phase == corev1.PodRunning && !p.CreationTimestamp.After(status.Time)
	}):
		return nil, errors.New(what + " is from before its present pods")
	}
	return status, nil
}

func (e *exam) judgeStatus(ctx context.Context, status *status.Reported) {
	failing := e.reportedFaults(status)
	switch {
	case failing:
	case !status.Running:
		e.skip("it is still starting, says its status", checkCredentials)
	case !status.Own:
		e.skip("cluster-autoscaler's status does not say", checkCredentials)
	default:
		e.pass(checkCredentials, "%s had refused it nothing as of its status, %s",
			cmp.Or(e.settings.Provider.Name, "the provider"), e.ago(status.Time))
	}
	if !status.Running || failing && len(status.Groups) == 0 {
		e.skip("it has not read its groups", checkGroups, checkNodes)
		return
	}
	if !status.Own {
		e.judgeGroups(ctx, status.Groups, e.unmatchedDiscovery(status.Groups), false)
		e.skip("cluster-autoscaler's status does not say", checkNodes)
		return
	}
	e.relayReportedGroups(status, nil)
	e.judgeGroups(ctx, status.Groups, status.ProviderWarnings, false)
	e.judgeNodes(status.Ungrouped, false)
}

// reportedFaults passes on what the controller says of its provider, and reports whether there was anything.
func (e *exam) reportedFaults(status *status.Reported) bool {
	with := func(reason cluster.Reason) []cluster.Finding {
		return slices.DeleteFunc(slices.Clone(status.Faults), func(f cluster.Finding) bool { return f.Reason != reason })
	}
	// A refused read stands there twice, once as a refusal and once as groups that cannot be read.
	faults := with(run.ReasonProviderDenied)
	if len(faults) == 0 {
		faults = with(fleet.ReasonProviderUnreadable)
	}
	for _, f := range faults {
		f.Message = "the controller reports: " + f.Message
		e.add(report.Fault, checkCredentials, f, e.renewCredentials(f))
	}
	return len(faults) > 0
}

// renewCredentials replaces a provider's token in the Secret that the manifest names. The token comes from the user's
// shell, and stays out of kubectl's arguments.
func (e *exam) renewCredentials(f cluster.Finding) string {
	for _, v := range e.in.Container().Env {
		if isTokenVariable(v.Name) && f.Reason == run.ReasonProviderDenied && v.ValueFrom != nil &&
			v.ValueFrom.SecretKeyRef != nil {
			secret := v.ValueFrom.SecretKeyRef
			format := quote(fmt.Sprintf(`{"stringData":{%q:"%%s"}}`, secret.Key))
			patch := e.kubectl("-n", e.in.Namespace, "patch", "secret", secret.Name, "--patch-file=/dev/stdin")
			return then(fmt.Sprintf("printf %s \"${%s:?}\" |\n%s", format, v.Name, patch), e.restart())
		}
	}
	return ""
}
