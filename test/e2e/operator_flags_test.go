package e2e

import (
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestOperatorPassesAnnotatedFlagsWithTheirPermissions(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	api := rig.MachineAPI
	c.Machines(api)
	c.Create(rig.Node("n", "4", "16Gi"))
	o := installOperator(t, c, api.Namespace, "rbac.replacePodsFirst=true")
	o.start()
	mayPatchPods := func(want bool) {
		t.Helper()
		c.Eventually("the role to follow the flags", func() error {
			var role rbacv1.ClusterRole
			if err := c.Client.Get(t.Context(), client.ObjectKey{Name: "bellows-operand-cluster-autoscaler"}, &role); err != nil {
				return err
			}
			return rig.Equal(slices.ContainsFunc(role.Rules, func(r rbacv1.PolicyRule) bool {
				return slices.Contains(r.Resources, "pods") && slices.Contains(r.Verbs, "patch")
			}), want)
		})
	}
	ca := o.clusterAutoscaler("default", "")
	c.Create(ca)
	mayPatchPods(false)

	o.edit(ca, `metadata: {annotations: {bellows.io/flags: "--replace-pods-first --never-disrupt-during=Sat,Sun Asia/Tokyo"}}`)
	o.operand(api.Namespace, autoscalerDeployment, "--replace-pods-first", "--never-disrupt-during=Sat,Sun Asia/Tokyo")
	mayPatchPods(true)

	o.edit(ca, `metadata: {annotations: {bellows.io/flags: "--never-disrupt-during=at noon"}}`)
	o.stands(ca, "FailedValidation", "bellows.io/flags")
	o.operand(api.Namespace, autoscalerDeployment, "--replace-pods-first")
	mayPatchPods(true)

	o.edit(ca, `metadata: {annotations: {bellows.io/flags: null}}`)
	mayPatchPods(false)
}
