package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
)

const (
	clusterOperatorPeriod = 15 * time.Second
	// degradeAfter is three checks in a row.
	degradeAfter = 2 * clusterOperatorPeriod
)

// clusterOperator keeps the status for which OpenShift's upgrades wait.
type clusterOperator struct{ failingSince time.Time }

type operatorState struct {
	Status struct {
		Conditions     []metav1.Condition `json:"conditions,omitempty"`
		Versions       []operandVersion   `json:"versions,omitempty"`
		RelatedObjects []relatedObject    `json:"relatedObjects,omitempty"`
	} `json:"status"`
}

type operandVersion struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type relatedObject struct {
	Group     string `json:"group"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (c *clusterOperator) keep(ctx context.Context, p *pass) error {
	kind, err := p.served(ctx, clusterOperators)
	if kind.Empty() {
		return err
	}
	if err := p.watch(p.operator.local, deploymentKind, named(p.operator.autoscalerName())); err != nil {
		return err
	}
	u, err := p.operator.get(ctx, kind, "", autoscalerProgram)
	if u == nil && err == nil {
		u = &unstructured.Unstructured{Object: fields{"spec": fields{}}}
		u.SetGroupVersionKind(kind)
		u.SetName(autoscalerProgram)
		err = p.operator.client.Create(ctx, u)
	}
	if err != nil {
		return err
	}
	state, err := api.Decode[operatorState](u)
	if err != nil {
		return err
	}
	status := &state.Status
	available := condition("Available", true,
		"AsExpected", "at version "+cmp.Or(p.operator.Version, "unknown: RELEASE_VERSION is unset"))
	progressing := condition("Progressing", false, "AsExpected", "")
	degraded := condition("Degraded", false, "AsExpected", "")
	rolling, fault := p.health(ctx, kind)
	if fault == nil {
		c.failingSince = time.Time{}
	} else if c.failingSince.IsZero() {
		c.failingSince = time.Now()
	}
	switch {
	case fault != nil && time.Since(c.failingSince) < degradeAfter:
		available.Message = "available, but observed potential degradations."
	case fault != nil:
		degraded = condition(degraded.Type, true, fault.Reason, fault.Message)
	case rolling:
		progressing = condition(progressing.Type, true, "SyncingResources", "updating to "+p.operator.Version)
	case p.operator.Version != "":
		if len(status.Versions) > 0 && minorOf(status.Versions[0].Version) != minorOf(p.operator.Version) {
			progressing = condition(progressing.Type, true,
				"SyncingResources", "upgrading operator version to "+p.operator.Version)
		}
		status.Versions = []operandVersion{{"operator", p.operator.Version}}
	}
	for _, next := range []metav1.Condition{available, progressing, degraded,
		condition("Upgradeable", true, "AsExpected", "")} {
		meta.SetStatusCondition(&status.Conditions, next)
	}
	status.RelatedObjects = []relatedObject{
		{Group: api.MachineAutoscalers.Group, Resource: api.MachineAutoscalers.Plural, Namespace: p.operator.Watched},
		{Group: api.ClusterAutoscalers.Group, Resource: api.ClusterAutoscalers.Plural},
		{Group: api.MachineAPISets.Group, Resource: api.MachineAPISets.Plural, Namespace: p.operator.Namespace},
		{Group: api.MachineAPISets.Group, Resource: "machines", Namespace: p.operator.Namespace},
		{Group: rbacv1.GroupName, Resource: "clusterroles", Name: rolePrefix + autoscalerProgram},
		{Group: rbacv1.GroupName, Resource: "clusterrolebindings", Name: rolePrefix + autoscalerProgram},
		{Resource: "namespaces", Name: p.operator.Namespace},
	}
	if p.operator.Home != p.operator.Namespace {
		status.RelatedObjects = append(status.RelatedObjects, relatedObject{
			Resource: "namespaces", Name: p.operator.Home,
		})
	}
	return p.setStatus(ctx, u, status)
}

// minorOf cuts a release to its first two numbers. It is empty for one that is not a semantic version.
func minorOf(release string) string {
	v, err := version.ParseSemantic(release)
	if err != nil {
		return ""
	}
	return fmt.Sprint(v.Major(), ".", v.Minor())
}

// health reports whether the autoscaler is on its way to this version, or why that cannot be told.
func (p *pass) health(ctx context.Context, kind schema.GroupVersionKind) (rolling bool, fault *api.Refusal) {
	if p.operator.Version != "" && minorOf(p.operator.Version) == "" {
		return false, api.Refuse("InvalidReleaseVersion", "RELEASE_VERSION is %q, which is not a semantic version",
			p.operator.Version)
	}
	machineAPI := new(operatorState)
	u, err := p.operator.get(ctx, kind, "", "machine-api")
	if u != nil {
		machineAPI, err = api.Decode[operatorState](u)
	}
	if err != nil {
		return false, api.Refuse("MissingDependency", "error checking machine-api status: %v", err)
	}
	if c := machineAPI.Status.Conditions; !meta.IsStatusConditionTrue(c, "Available") ||
		meta.IsStatusConditionTrue(c, "Degraded") {
		return false, api.Refuse("MissingDependency", "machine-api not ready")
	}
	var d appsv1.Deployment
	autoscalers, err := p.list(ctx, api.ClusterAutoscalers, "")
	if slices.ContainsFunc(autoscalers, func(u unstructured.Unstructured) bool {
		return u.GetName() == p.operator.Name
	}) {
		err = client.IgnoreNotFound(p.operator.client.Get(ctx,
			client.ObjectKey{Namespace: p.operator.Namespace, Name: p.operator.autoscalerName()}, &d))
		rolling = !rolledOut(&d) || d.Annotations[versionAnnotation] != p.operator.Version
	}
	if err != nil {
		return false, &api.Refusal{
			Reason: "UnableToCheckAutoscalers", Message: fmt.Sprint("error checking autoscaler status: ", err),
		}
	}
	return rolling, nil
}
