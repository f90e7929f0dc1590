package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestOperatorMovesPodsOnlyInAutomatic(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).Add(rig.Group{Name: "big", Max: 1, CPU: "16"})
	zonedNodes(c, "a", "b")
	o := installOperator(t, c, api.Namespace, quickScan)
	o.start()
	kd := o.kubeDescheduler("deschedulingIntervalSeconds: 1, profiles: [AffinityAndTaints]")
	// Another's object of the same name is neither overwritten nor deleted.
	foreign := o.object("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: cluster}, data: {a: theirs}}", deschedulerNamespace)
	c.Create(foreign, kd)
	o.stands(kd, "FailedCreate", "is left alone")
	o.has(foreign, "a:theirs")
	o.gone(o.object("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: descheduler}}", deschedulerNamespace))
	c.Delete(foreign)
	predicts := func(p *rig.Process, app string) {
		t.Helper()
		c.Eventually("a move in the log", func() error {
			return rig.Equal(strings.Contains(p.Log(), `"Evicted pod in dry run mode" pod="default/`+app), true)
		})
	}
	moved := func(app string) {
		t.Helper()
		c.Eventually("a pod of "+app+" to move", func() error {
			nodes := strings.Fields(placement(c, app))
			return rig.Equal(len(nodes) == 2 && nodes[0] != nodes[1], true)
		})
	}

	d := o.operand(deschedulerNamespace, "descheduler", "--dry-run=true")
	o.stands(kd, "Running", "descheduler")
	o.told(kd, "Predictive", "set spec.mode to Automatic")
	c.Namespace("openshift-new")
	protected := onePerNode(rig.Pod("protected", "100m", "100Mi"))
	protected.Namespace = "openshift-new"
	c.Place(protected, "a", "a")
	c.Place(onePerNode(rig.Pod("db", "100m", "100Mi")), "a", "a")
	plan := c.Run(rig.Command{Args: []string{"plan", "-o=json", "--kubeconfig=" + c.Kubeconfig}})
	same(t, "whether a live plan shows the move:\n"+plan.Stdout+plan.Stderr, strings.Contains(plan.Stdout, `"pod": "default/db-`), true)
	alone, id := o.run(d)
	predicts(alone, "db")
	same(t, "evictions in Predictive", evictionsBy(id), 0)
	alone.Stop()

	o.edit(kd, "spec: {mode: Automatic, logLevel: Debug}")
	alone, id = o.run(o.operand(d.Namespace, d.Name, "--v=4"))
	moved("db")
	alone.Stop()
	same(t, "evictions in Automatic", evictionsBy(id), 1)

	// With a ClusterAutoscaler there is one process, which scales in either mode.
	o.edit(kd, "spec: {mode: Predictive}")
	c.Create(o.clusterAutoscaler("default", "scaleDown: {enabled: false}"))
	o.gone(d)
	c.Place(onePerNode(rig.Pod("web", "100m", "100Mi")), "a", "a")
	both, id := o.run(o.operand(api.Namespace, autoscalerDeployment, "--policy-dry-run=true"))
	c.Create(rig.ReplicaSet(rig.Pod("job", "8", "1Gi"), 1))
	c.WaitRunning("job", 1)
	predicts(both, "web")
	same(t, "the group's size and evictions", []int{group.Replicas(), evictionsBy(id)}, []int{1, 0})
	both.Stop()

	o.edit(kd, "spec: {mode: Automatic}")
	both, _ = o.run(o.operand(api.Namespace, autoscalerDeployment, "--policy-dry-run=false"))
	moved("web")
	both.Stop()
	same(t, "the nodes of protected pods", placement(c, "protected"), "a a")

	checkPolicySources(o)
}

func checkPolicySources(o *operated) {
	kd, other := o.kubeDescheduler(""), o.kubeDescheduler("deschedulingIntervalSeconds: 1, profiles: [LongLifecycle, CompactAndScale]")
	denied := func(want string) {
		got := fmt.Sprint(o.Client.Create(o.t.Context(), other))
		same(o.t, fmt.Sprintf("whether %q is in %q", want, got), strings.Contains(got, want), true)
	}
	other.SetNamespace("default")
	denied("cannot declare CompactAndScale and LongLifecycle profiles simultaneously")
	other = o.kubeDescheduler("")
	other.SetName("second")
	denied("kubedescheduler is a singleton, .metadata.name must be 'cluster'")
	other.SetName("cluster")
	other.SetNamespace("default")
	o.Create(other)
	o.stands(other, "Ignored", deschedulerNamespace)

	// A profile that cannot run stops only itself.
	mounted := o.object("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s-policy}}", o.namespace, autoscalerDeployment)
	o.edit(kd, "spec: {profiles: [KubeVirtRelieveAndMigrate, TopologyAndDuplicates]}")
	o.stands(kd, "NoKubeVirt", "the profile KubeVirtRelieveAndMigrate is left out")
	o.has(kd, "status:True type:TargetConfigControllerDegraded", "status:True type:Ready")
	o.has(mounted, "TopologyAndDuplicates")

	// A refusal stops the moves, and not the scaling.
	o.edit(kd, "spec: {profiles: []}")
	o.stands(kd, "FailedValidation", "at least one")
	o.has(kd, "status:True type:TargetConfigControllerDegraded")
	o.gone(mounted)
	scaler := o.operand(o.namespace, autoscalerDeployment, "--scale-down-enabled=false").Spec
	same(o.t, "volumes", len(scaler.Template.Spec.Volumes), 0)
	same(o.t, "how the pod that evicted is replaced", scaler.Strategy.Type, "Recreate")

	policy := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: deschedulerNamespace, Name: "descheduler-policy"},
		Data: map[string]string{"policy.cfg": policyOf("RemoveDuplicates")}}
	o.Create(policy)
	const how = "-n " + deschedulerNamespace + " annotate --overwrite kubedescheduler cluster bellows.io/policy-configmap=descheduler-policy"
	o.told(policy, "PolicyNotUsed", "kubectl "+how)
	tool(o.t, o.Cluster, "kubectl", "", strings.Fields(how)...)
	o.has(mounted, "RemoveDuplicates")
	o.Update(policy, func() { policy.Data["policy.cfg"] = policyOf(spreadStrategy) })
	o.has(mounted, spreadStrategy)
	o.has(kd, "status:False type:TargetConfigControllerDegraded")

	o.Delete(kd)
	o.gone(mounted)
}
