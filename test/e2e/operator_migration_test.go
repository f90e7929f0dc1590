package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// TestOperatorMigrationPageGoesForwardAndBack runs the page's own commands, with kubectl for oc. OpenShift's operators
// do not run: what they leave in a cluster is made here.
func TestOperatorMigrationPageGoesForwardAndBack(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.MachineAPI
	o := &operated{Cluster: c, t: t, namespace: api.Namespace, release: "bellows", theirs: true}
	c.Define(o.standIn("ClusterVersion", "config.openshift.io", "Cluster", anyObject),
		o.standIn("ClusterAutoscaler", "autoscaling.openshift.io", "Cluster", "{type: object}"),
		o.standIn("KubeDescheduler", "operator.openshift.io", "Namespaced", anyObject),
		o.standIn("ServiceMonitor", "monitoring.coreos.com", "Namespaced", anyObject),
		o.standIn("PrometheusRule", "monitoring.coreos.com", "Namespaced", anyObject))
	c.Namespace(api.Namespace)
	c.Namespace(deschedulerNamespace)
	zonedNodes(c, "a")
	version := o.object("{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, status: {desired: {version: 4.20.1}}}")
	o.createWithStatus(version)
	ca, kd := o.clusterAutoscaler("default", "maxPodGracePeriod: 77"), o.kubeDescheduler("deschedulingIntervalSeconds: 60, profiles: [AffinityAndTaints]")
	c.Create(ca, kd)
	deployment := func(namespace, name, selector string, owner *unstructured.Unstructured) *unstructured.Unstructured {
		d := o.object(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s}, spec: {selector: {matchLabels: {%[3]s}},
  template: {metadata: {labels: {%[3]s}}, spec: {containers: [{name: c, image: theirs, args: [--cloud-provider=openshift, --max-graceful-termination-sec=77]}]}}}}`,
			namespace, name, selector)
		if owner != nil {
			d.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
		}
		c.Create(d)
		return d
	}
	theirs := deployment(api.Namespace, "cluster-autoscaler-operator", "app: operator", nil)
	autoscaler := deployment(api.Namespace, autoscalerDeployment, "k8s-app: cluster-autoscaler, cluster-autoscaler: default", ca)
	descheduler := deployment(deschedulerNamespace, "descheduler", "app: descheduler", kd)
	tainter := deployment(deschedulerNamespace, "softtainer", "app: softtainer", kd)
	webhooks := o.object(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
  metadata: {name: autoscaling.openshift.io, annotations: {service.beta.openshift.io/inject-cabundle: 'true'}}}`)
	c.Create(webhooks)

	play := migrationPage(t, c)
	beside := o.object("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: bellows, name: bellows}}")
	play("Shadow")
	o.has(beside, "--max-graceful-termination-sec=77", "--dry-run=true")
	play("Switch")
	o.has(beside, "--dry-run=false")
	o.gone(o.clusterAutoscaler("default", ""))
	play("Roll back")
	o.gone(beside)
	o.has(ca, "maxPodGracePeriod:77")

	play("Replacing the operators")
	o.has(theirs, "replicas:0")
	o.has(version, "unmanaged:true")
	operator := o.start()
	o.has(autoscaler, "image:registry.example/bellows", "--max-graceful-termination-sec=77", "4.20.1")
	o.has(autoscaler, "--policy-dry-run=true")
	o.gone(descheduler, tainter)
	// Uninstalling is enough where the garbage collector runs.
	o.has(webhooks, "kind:ClusterRole name:bellows-operator")

	operator.Stop()
	play("Back to OpenShift's operators")
	// OpenShift's operator asks for its authority only in a configuration that it creates.
	o.gone(webhooks, autoscaler)
	o.has(theirs, "replicas:1")
	o.has(ca, "maxPodGracePeriod:77")
	o.has(kd, "AffinityAndTaints")
	same(t, "overrides", tool(t, c, "kubectl", "", "get", "clusterversion", "version", "-o=jsonpath={.spec.overrides}"), "")
	same(t, "what is left of the operator", tool(t, c, "kubectl", "", "get", "--all-namespaces", "-o=name",
		"clusterroles,clusterrolebindings,roles,rolebindings,deployments,services,prometheusrules",
		"--selector=app.kubernetes.io/managed-by=bellows-operator"), "")
}

// migrationPage returns a way to run the commands under one of the page's headings. Those that only look at a running
// pod are left out.
func migrationPage(t *testing.T, c *rig.Cluster) func(heading string) {
	t.Helper()
	dir := t.TempDir()
	page, err := os.ReadFile(filepath.Join(rig.Root(t), "docs/start/migrate-openshift.md"))
	if err = errors.Join(err, os.Symlink(filepath.Join(rig.Root(t), "charts"), filepath.Join(dir, "charts")),
		os.Symlink(rig.Program(t, "kubectl"), filepath.Join(dir, "oc")), os.Symlink(rig.Program(t, "helm"), filepath.Join(dir, "helm"))); err != nil {
		t.Fatal(err)
	}
	blocks, looks := regexp.MustCompile("(?s)```sh\n(.*?)```"), regexp.MustCompile("(?m)^(bellows doctor .*|.* --follow)$")
	return func(heading string) {
		t.Helper()
		_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n#")
		found := blocks.FindAllStringSubmatch(section, -1)
		if found == nil {
			t.Fatalf("the page has no commands under %q", heading)
		}
		for _, block := range found {
			cmd := exec.CommandContext(t.Context(), "/bin/sh", "-ec", looks.ReplaceAllString(block[1], ""))
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir, "HOME=" + dir, "KUBECONFIG=" + c.Kubeconfig}
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s%v\n%s", block[1], err, out)
			}
		}
	}
}
