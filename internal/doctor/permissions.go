package doctor

import (
	"context"
	"errors"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/run"
)

// checkPermissions reviews the rows of the table and, if the provider keeps machines in a cluster, its own.
func (e *exam) checkPermissions(ctx context.Context, p provider.Provider) {
	annotated := sync.OnceValue(func() bool { return e.podsAskToBeReplacedFirst(ctx) })
	needs := slices.DeleteFunc(run.Needs(e.settings), func(p rbac.Permission) bool {
		return p.Optional && (p.Feature != rbac.ReplaceFirst || !annotated())
	})
	who := kube.Account{Namespace: e.in.Namespace, Name: e.in.ServiceAccount()}
	if who == e.self() {
		who = kube.Account{}
	}
	lacking, err := kube.Lacking(ctx, e.workload, who, needs)
	if err != nil {
		e.skip(cause(err), checkPermissions)
		return
	}
	before, home := len(e.checks), e.workload == e.client
	if e.policyUnknown != "" {
		e.skip("those that its policy adds are left out: "+e.policyUnknown, checkPermissions)
	}
	if e.in.Job == kube.Autoscaler && e.machineAPI() {
		onMachines, err := e.lackingOnMachines(ctx, who, p)
		switch {
		case err != nil:
			e.skip("those on machines are left out: "+cause(err), checkPermissions)
		case !home && e.settings.Provider.Authoritative:
			e.lacks(report.Fault, onMachines, true)
		default:
			lacking = append(lacking, onMachines...)
		}
	}
	var vital, useful []rbac.Permission
	devices := sync.OnceValue(func() bool { return e.hasDevices(ctx) })
	for _, p := range lacking {
		if e.in.Job == kube.Descheduler && deschedulesWithout(p) || p.Feature == rbac.Devices && !devices() {
			useful = append(useful, p)
		} else {
			vital = append(vital, p)
		}
	}
	e.lacks(report.Fault, vital, home)
	e.lacks(report.Warning, useful, home)
	if len(e.checks) == before {
		e.pass(checkPermissions, "the account has all that it needs")
	}
}

func (e *exam) lackingOnMachines(ctx context.Context, who kube.Account, p provider.Provider) ([]rbac.Permission, error) {
	live, ok := p.(*machines.Provider)
	switch {
	case e.settings.Provider.Config != "":
		return nil, errors.New("they are in another cluster")
	case !ok:
		return nil, errors.New("doctor cannot see the machines")
	}
	client := e.workload
	if e.settings.Provider.Authoritative {
		client = e.client
	}
	var lacking []rbac.Permission
	for _, ways := range live.Needs(!e.settings.Control.DryRun) {
		refused, err := kube.Lacking(ctx, client, who, ways)
		if err != nil {
			return nil, err
		}
		if len(refused) == len(ways) {
			lacking = append(lacking, refused[0])
		}
	}
	return lacking, nil
}

// deschedulesWithout is true of the rows that the descheduler's own role has never had.
func deschedulesWithout(p rbac.Permission) bool {
	return p.Kind != "" && p.Feature != rbac.PriorityThreshold &&
		!slices.Contains([]cluster.Kind{cluster.Nodes, cluster.Pods, cluster.Namespaces, cluster.VolumeClaims}, p.Kind)
}

// lacks offers a command only in the cluster that knows the account. A kubeconfig's user is some other.
func (e *exam) lacks(result report.Result, lacking []rbac.Permission, home bool) {
	if len(lacking) == 0 {
		return
	}
	f := cluster.Finding{Reason: rbac.ReasonMissingPermission, Message: "the account lacks " + count(len(lacking), "rule")}
	lacking = rbac.ByReach(lacking)
	if result == report.Warning {
		f.Message += " that Bellows would use, and can do without"
	} else {
		f.Message = lacking[0].Without + ": " + f.Message
	}
	var command string
	if home {
		f.Fix = "grant what is missing, in a role beside the present ones"
		command = e.grant(lacking)
	}
	check := e.add(result, checkPermissions, f, command)
	for _, p := range lacking {
		detail := p.Describe()
		if !home {
			detail += "; " + p.Missing().Fix
		}
		check.Details = append(check.Details, detail)
	}
}

// hasDevices is true in doubt.
func (e *exam) hasDevices(ctx context.Context) bool {
	list, err := e.workload.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{Limit: 1})
	return err != nil || len(list.Items) > 0
}

// podsAskToBeReplacedFirst is false in doubt.
func (e *exam) podsAskToBeReplacedFirst(ctx context.Context) (found bool) {
	_ = pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return e.workload.AppsV1().ReplicaSets("").List(ctx, o)
	}).EachListItem(ctx, metav1.ListOptions{}, func(o runtime.Object) error {
		if set, ok := o.(*appsv1.ReplicaSet); ok && set.Status.Replicas > 0 {
			found = found || ptr.Deref(cluster.ReadReplaceFirst(set.Spec.Template.Annotations), false)
		}
		return nil
	})
	return found
}
