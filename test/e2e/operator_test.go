package e2e

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const quickScan = "extraEnv.CLUSTER_AUTOSCALER_EXTRA_ARGS=--scan-interval=250ms"

func TestOperatorRunsAnAutoscalerThatGrowsAndShrinks(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		group := c.Machines(api).Add(rig.Group{Name: "w", Min: 1, Max: 1, Replicas: 1})
		o := installOperator(t, c, api.Namespace, quickScan, "extraEnv.CLUSTER_AUTOSCALER_VERBOSITY=3")
		own := rig.Pod("own", "0", "0")
		own.Namespace, own.Spec.Containers[0].Image, own.Spec.NodeSelector = operatorHome, "registry.example/own", map[string]string{"no": "node"}
		c.Create(own)
		o.start("POD_NAME=own", "CLUSTER_AUTOSCALER_IMAGE=")
		ca, ma := o.clusterAutoscaler("default", "scaleDown: {enabled: true, unneededTime: 1s, delayAfterAdd: 1s}"), o.machineAutoscaler("w", 1, 3, refTo(group))
		c.Create(ca, ma)
		d := o.operand(api.Namespace, autoscalerDeployment, "--cloud-provider=clusterapi", "--v=3", "--scale-down-unneeded-time=1s")
		same(t, "the node selector", d.Spec.Template.Spec.NodeSelector, map[string]string{corev1.LabelOSStable: "linux"})
		same(t, "the image", d.Spec.Template.Spec.Containers[0].Image, "registry.example/own")
		o.told(ca, "SuccessfulCreate", "Created ClusterAutoscaler deployment: "+api.Namespace+"/"+autoscalerDeployment)
		o.stands(ca, "Running", autoscalerDeployment)
		o.limits(group, "1 3 w")

		bellows, _ := o.run(d)
		jobs := rig.ReplicaSet(rig.Pod("job", "3", "1Gi"), 2)
		c.Create(jobs)
		c.WaitRunning("job", 2)
		o.stands(ma, "LimitsApplied", "the limits 1 to 3, and the size 2")
		c.Scale(jobs, 0)
		c.Eventually("the minimum", settled(c, group, 1))
		same(t, "targets", group.Sizes(), []int{1, 2, 1})
		doctor := c.Run(rig.Command{Args: []string{"doctor", "--kubeconfig=" + c.Kubeconfig}})
		same(t, "whether doctor finds the target:\n"+doctor.Stdout+doctor.Stderr, strings.Contains(doctor.Stdout, "1 found, and none aims at nothing"), true)
		same(t, "exit code", bellows.Stop(), 0)
		same(t, "needless updates", len(c.Events("SuccessfulUpdate")), 1) // the group's

		plan := c.Run(rig.Command{Args: []string{"plan", "-o=json", "--kubeconfig=" + c.Kubeconfig}})
		same(t, "whether a live plan reads the resource: "+plan.Stderr, strings.Contains(plan.Stdout, "using these flags of ClusterAutoscaler default"), true)

		want := d.Spec.Template.DeepCopy()
		c.Update(d, func() {
			d.Spec.Template.Spec.Containers[0].Args, d.Spec.Template.Spec.HostPID = []string{"--v=9"}, true
		})
		same(t, "the pod after drift", &o.operand(d.Namespace, d.Name, "--v=3").Spec.Template, want)
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name}}
		c.Delete(service)
		c.Eventually("the Service to come back", func() error { return c.Client.Get(t.Context(), client.ObjectKeyFromObject(service), service) })

		c.Delete(ca, ma)
		o.gone(d, service, ma, &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "bellows-operand-cluster-autoscaler"}})
		o.limits(group, "")
	})
}

func TestOperatorDeniesOrReportsEveryMistake(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	machines := c.Machines(rig.MachineAPI)
	c.Create(rig.Node("n", "4", "16Gi"))
	o := installOperator(t, c, rig.MachineAPI.Namespace)
	second, upsideDown := o.clusterAutoscaler("default1", ""), o.machineAutoscaler("upside-down", 2, 1, "kind: MachineSet, name: a")
	huge, hugeLimit := o.clusterAutoscaler("huge", "maxPodGracePeriod: 5000000000"), o.machineAutoscaler("huge", 0, 5000000000, machineSet+"a")
	hugeLimit.SetFinalizers([]string{"machinetarget.autoscaling.openshift.io"})
	c.Create(second, upsideDown, huge, hugeLimit)
	o.start()
	o.stands(huge, "FailedValidation", "5000000000")
	o.stands(hugeLimit, "FailedValidation", "5000000000")
	o.stands(second, "Ignored", `only "default" is allowed`)
	o.stands(upsideDown, "FailedValidation", "MachineAutoscaler validation error: max replicas must be greater than or equal to min")
	o.gone(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: o.namespace, Name: "cluster-autoscaler-default1"}})
	c.Delete(second, upsideDown, hugeLimit)
	o.gone(hugeLimit)

	checkDenials(o)
	checkIdleMachineAutoscalers(o, machines)
	checkClaims(o, machines)
	checkClusterAutoscalerTraps(o)
}

// checkDenials has those that the schema lets through to the webhooks. Package api tests the others.
func checkDenials(o *operated) {
	const down, threshold = "scaleDown: {enabled: false, ", "ScaleDown.UtilizationThreshold must be a value between 0 and 1."
	denied := func(u *unstructured.Unstructured, want string) {
		same(o.t, "the denial", fmt.Sprint(o.Client.Create(o.t.Context(), u)),
			fmt.Sprintf(`admission webhook "%ss.autoscaling.openshift.io" denied the request: %s`, strings.ToLower(u.GetKind()), want))
	}
	denied(o.clusterAutoscaler("default1", ""), `Name "default1" is invalid, only "default" is allowed`)
	denied(o.machineAutoscaler("m", 2, 1, "kind: MachineSet, name: a"), "max replicas must be greater than or equal to min")
	for spec, want := range map[string]string{
		"resourceLimits: {cores: {min: 2, max: 1}}":           "ResourceLimits.Cores: Max must be greater than or equal to Min",
		"resourceLimits: {memory: {min: 0, max: -1}}":         "ResourceLimits.Memory: [Min and Max must be greater than zero, Max must be greater than or equal to Min]",
		"resourceLimits: {gpus: [{type: a, min: 2, max: 1}]}": "ResourceLimits.GPUS.a: Max must be greater than or equal to Min",
		down + "delayAfterAdd: soon}":                         `ScaleDown.DelayAfterAdd: time: invalid duration "soon"`,
		down + "unneededTime: -1s}":                           "ScaleDown.UnneededTime: cannot use a negative time",
		"scaleUp: {newPodScaleUpDelay: -1s}":                  "ScaleUp.NewPodScaleUpDelay: cannot use a negative time",
		down + "utilizationThreshold: '10.5'}":                threshold,
		down + "utilizationThreshold: 0.5x}":                  "[ScaleDown.UtilizationThreshold must be a string representing float value., " + threshold + "]",
	} {
		denied(o.clusterAutoscaler("default", spec), want)
	}
	if !o.theirs {
		old := o.clusterAutoscaler("default1", "")
		old.SetAPIVersion("autoscaling.openshift.io/v1alpha1")
		denied(old, `Name "default1" is invalid, only "default" is allowed`)
	}
}

const machineSet = "apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: "

func checkIdleMachineAutoscalers(o *operated, machines *rig.Machines) {
	group := machines.Add(rig.Group{Name: "idle", Max: 9})
	outside, bare, early := o.machineAutoscaler("outside", 1, 2, refTo(group)), o.machineAutoscaler("bare", 1, 2, "kind: MachineSet, name: idle"), o.machineAutoscaler("early", 0, 2, machineSet+"late")
	outside.SetNamespace("default")
	o.Create(outside, bare, early)
	o.stands(outside, "Ignored", "only those in the namespace openshift-machine-api")
	o.stands(bare, "FailedGetTarget", "apiVersion is missing")
	o.stands(early, "FailedGetTarget", "picked up once it exists")
	o.limits(group, "0 9")
	if !o.theirs {
		table := tool(o.t, o.Cluster, "kubectl", "", "get", "ma", "--namespace=default")
		same(o.t, "kubectl get", strings.Join(strings.Fields(table)[:19], " "),
			"NAME REF KIND REF NAME MIN MAX SIZE READY REASON AGE MESSAGE outside MachineSet idle 1 2 False Ignored")
	}

	// Its owner is long gone, and its capacity cannot be read.
	late := machines.Add(rig.Group{Name: "late", Max: 9, Annotations: map[string]string{"autoscaling.openshift.io/machineautoscaler": o.namespace + "/gone",
		"machine.openshift.io/GPU": "many", "machine.openshift.io/memoryMb": "1.5"}})
	o.limits(late, "0 2 early")
	o.told(early, "InvalidCapacity", "machine.openshift.io/GPU")
	o.told(early, "InvalidCapacity", "machine.openshift.io/memoryMb")
	o.told(early, "NoClusterAutoscaler", "")
	o.has(late.Object(), "capacity.cluster-autoscaler.kubernetes.io/cpu:4")
}

func checkClaims(o *operated, machines *rig.Machines) {
	a, b := machines.Add(rig.Group{Name: "a", Max: 9}), machines.Add(rig.Group{Name: "b", Max: 9})
	first, rival, heir := o.machineAutoscaler("first", 0, 1, refTo(a)), o.machineAutoscaler("rival", 0, 2, refTo(a)), o.machineAutoscaler("heir", 0, 3, refTo(a))
	o.Create(first)
	o.limits(a, "0 1 first")
	twin := machines.Add(rig.Group{Name: "twin", Max: 5, Annotations: map[string]string{"autoscaling.openshift.io/machineautoscaler": o.namespace + "/first"}})
	o.told(first, "CopiedClaim", "MachineSet twin")
	o.Create(rival, heir)
	o.stands(rival, "FailedSetOwner", "Error setting target owner: already owned by another MachineAutoscaler")
	o.Delete(rival)
	o.gone(rival)
	o.limits(a, "0 1 first")

	o.edit(a.Object(), "metadata: {annotations: {machine.openshift.io/cluster-api-autoscaler-node-group-max-size: '7'}}")
	o.limits(a, "0 1 first")

	o.edit(first, "spec: {scaleTargetRef: {name: b}}")
	o.limits(b, "0 1 first")
	o.limits(a, "0 3 heir")
	o.has(first, "lastTargetRef:map[apiVersion:machine.openshift.io/v1beta1 kind:MachineSet name:b]", "machinetarget.autoscaling.openshift.io")

	// A kind that cannot be a target holds up neither the next change nor deletion.
	const unsupported = "spec: {scaleTargetRef: {kind: Machine}}"
	o.edit(first, unsupported)
	o.stands(first, "FailedGetTarget", "unsupported MachineAutoscaler target")
	o.limits(b, "")
	o.edit(first, "spec: {scaleTargetRef: {kind: MachineSet}}")
	o.limits(b, "0 1 first")
	o.edit(first, unsupported)
	o.Delete(first)
	o.gone(first)
	o.limits(b, "")
	o.limits(twin, "0 5 first")
}

func checkClusterAutoscalerTraps(o *operated) {
	ca := o.clusterAutoscaler("default", "")
	o.Create(ca)
	o.told(ca, "DefaultApplies", "leaves scale-down on")
	o.told(ca, "DefaultApplies", "Random applies only if it is listed")
	line := strings.Join(o.operand(o.namespace, autoscalerDeployment).Spec.Template.Spec.Containers[0].Args, " ")
	same(o.t, "whether a default changed in "+line, strings.Contains(line, "--scale-down") || strings.Contains(line, "--expander"), false)

	o.edit(ca, "spec: {scaleDown: {enabled: false, unneededTime: 1m}}")
	o.told(ca, "SettingIgnored", "the rest of spec.scaleDown")
	before := o.operand(o.namespace, autoscalerDeployment, "--scale-down-enabled=false")

	o.Delete(o.object("{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: autoscaling.openshift.io}}"))
	o.Eventually("a mistake to slip in", func() error {
		return o.Client.Patch(o.t.Context(), ca, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"scaleDown":{"enabled":true,"unneededTime":"soon"}}}`)))
	})
	o.stands(ca, "FailedValidation", "ClusterAutoscaler validation error: ScaleDown.UnneededTime")
	same(o.t, "the generation of the Deployment", deployed(o.t, o.Cluster, o.namespace, autoscalerDeployment).Generation, before.Generation)
}
