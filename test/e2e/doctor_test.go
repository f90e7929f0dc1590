package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/provider/hetzner/hetznertest"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestDoctorGrantsWhatARoleLacks(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		w := newWard(t, c)
		c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 1})
		w.install("kube-system", api.Role().Without("volumeattachments"), "./cluster-autoscaler", provider(api), "--leader-elect=false")
		w.cure("permissions", "MissingPermission", "list or watch volumeattachments")

		// A second grant keeps the first.
		c.Update(w.deployment, func() { w.container().Args = []string{"--status-config-map-name=other"} })
		w.cure("permissions", "MissingPermission", "named other")

		// A grant of everything is enough for the controller.
		c.Delete(w.deployment)
		id := w.install("default", nil, "cluster-autoscaler", provider(api))
		w.cure("permissions", "MissingPermission", "create pods/eviction")
		w.cure("permissions", "MissingPermission", "can do without", "resourceslices")
		c.Autoscale(id, provider(api), "--leader-elect")
		c.Eventually("a status", func() error { return statusHas(t, c, "autoscalerStatus: Running") })
		if statusHas(t, c, "MissingPermission") == nil || len(id.Forbidden()) > 0 {
			t.Errorf("the controller lacks something that doctor did not grant; refused: %v", id.Forbidden())
		}
	})
}

func TestDoctorNamesThePermissionThatAnAnnotatedPodNeeds(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	w := newWard(t, c)
	w.install("kube-system", api.Role(), "./cluster-autoscaler", provider(api))
	c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 1})
	w.healthy("permissions", "patch")

	web := rig.Pod("web", "100m", "100Mi")
	web.Annotations = map[string]string{"bellows.io/replace-first": "True"}
	c.Create(rig.ReplicaSet(web, 1))
	c.WaitRunning("web", 1)
	w.cure("permissions", "MissingPermission", "patch or delete pods")
}

func TestDoctorChecksADeschedulerAgainstItsPolicy(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	w := newWard(t, c)
	read := []string{"get", "list", "watch"}
	stock := slices.Concat(rig.Allow("", read, "nodes", "pods", "namespaces", "persistentvolumeclaims"), rig.Allow("", []string{"create"}, "pods/eviction"),
		rig.Allow("events.k8s.io", []string{"create", "update"}, "events"), rig.Allow("scheduling.k8s.io", read, "priorityclasses"))
	w.account("kube-system", "descheduler-sa", stock.Without("namespaces"))
	policy := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "policy"},
		Data: map[string]string{"policy.yaml": "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n" +
			"profiles: [{name: p, pluginConfig: [{name: RemoveDuplicates}], plugins: {balance: {enabled: [RemoveDuplicates]}}}]\n"}}
	job := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "tidy"}, Spec: batchv1.CronJobSpec{Schedule: "*/2 * * * *"}}
	job.Spec.JobTemplate.Spec.Template.Spec = corev1.PodSpec{
		ServiceAccountName: "descheduler-sa", RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{{
			Name: "main", Image: "registry.example/descheduler:v0.36.0", Command: []string{"/bin/descheduler"},
			Args:         []string{"--policy-config-file", "/policy-dir/policy.yaml", "--v", "3"},
			VolumeMounts: []corev1.VolumeMount{{Name: "policy", MountPath: "/policy-dir"}},
		}},
		Volumes: []corev1.Volume{{Name: "policy", VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "policy"}}}}},
	}
	c.Create(policy, job)
	w.cure("permissions", "MissingPermission", "list or watch namespaces")

	c.Update(policy, func() {
		policy.Data["policy.yaml"] = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\nmetricsProviders: [{source: KubernetesMetrics}]\n" +
			"profiles: [{name: p, plugins: {balance: {enabled: [LowNodeUtilization]}}, pluginConfig: [{name: LowNodeUtilization, args: " +
			"{thresholds: {cpu: 20}, targetThresholds: {cpu: 50}, metricsUtilization: {source: KubernetesMetrics}}}]}]\n"
	})
	w.cure("permissions", "MissingPermission", "metrics.k8s.io")
}

func TestDoctorFindsWhoHoldsTheLease(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	w := newWard(t, c)
	c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 1})
	id := w.install("kube-system", api.Role(), "./cluster-autoscaler", provider(api))
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "cluster-autoscaler"}}
	c.Create(lease)
	hold := func(holder string) {
		c.Update(lease, func() {
			lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(600)), RenewTime: new(metav1.NowMicro())}
		})
	}
	hold(w.pod().Name + "_abcd2345")
	w.wantResult(w.examine(w.laptop), "lease", "ok", "held by")

	rival := w.deployment.DeepCopy()
	rival.ObjectMeta = metav1.ObjectMeta{Namespace: "default", Name: "old"}
	rival.Spec.Template.Labels["app"], rival.Spec.Selector.MatchLabels["app"] = "old", "old"
	c.Create(rival)
	c.WaitRunning("old", 1)
	hold(c.Pods("old")[0].Name)
	w.paste(w.fault("lease", "LeaseHeldByAnother", "default/old"))
	c.WaitRunning("old", 0)
	c.Delete(rival)

	hold("gke-0123456789abcdef0123-4567-89ab-vm")
	w.cure("lease", "LeaseHeldByAnother", "GKE's own")
	c.Update(w.deployment, func() {}) // reads the patched arguments
	c.Autoscale(id, slices.Concat(w.container().Command[1:], w.container().Args, []string{"--leader-elect"})...).WaitEntries("Acquired the lease", 1)
	c.Eventually("a status of its own", func() error {
		_, err := c.Kube.CoreV1().ConfigMaps("kube-system").Get(t.Context(), "bellows-status", metav1.GetOptions{})
		return err
	})
}

// Only a server that is started as GKE's is refuses the class, so this test has its own.
func TestDoctorAddsTheQuotaForCriticalPods(t *testing.T) {
	t.Parallel()
	admission := filepath.Join(t.TempDir(), "admission.yaml")
	mustSucceed(t, os.WriteFile(admission, []byte(`
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins: [
  {name: ResourceQuota, configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: ResourceQuotaConfiguration, limitedResources: [
    {resource: pods, matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}]}]}}]`), 0o600))
	c := rig.NewOwn(t, rig.Options{APIServerFlags: []string{"--admission-control-config-file=" + admission},
		Controllers: []string{"deployment", "replicaset", "resourcequota"}})
	w := newWard(t, c)
	w.account("default", "scaler", rig.WorkloadRole())
	w.deployment = deploymentOf("default", "./cluster-autoscaler")
	w.deployment.Spec.Template.Spec.PriorityClassName = "system-cluster-critical"
	c.Create(w.deployment)
	w.cure("pod", "NoCriticalPodQuota", "system-cluster-critical")
	c.WaitRunning("scaler-default", 1)
}

func TestDoctorFindsNodesInNoGroupAndMachineAutoscalersThatAimAtNothing(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.MachineAPI
	w := newWard(t, c)
	const size = "machine.openshift.io/cluster-api-autoscaler-node-group-"
	c.Machines(api).Add(rig.Group{Name: "worker", Max: 5, Replicas: 1, Annotations: map[string]string{size + "min-size": "", size + "max-size": ""}})
	w.install(api.Namespace, api.Role(), "cluster-autoscaler", provider(api), "--leader-elect=false")
	c.CreateYAML(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: machineautoscalers.autoscaling.openshift.io}
spec:
  group: autoscaling.openshift.io
  scope: Namespaced
  names: {kind: MachineAutoscaler, plural: machineautoscalers}
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	w.fault("machineautoscalers", "")
	c.CreateYAML(`
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata: {name: worker, namespace: openshift-machine-api}
spec: {minReplicas: 1, maxReplicas: 3, scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: wroker}}`)
	w.paste(w.fault("machineautoscalers", "MachineAutoscalerIgnored", `"wroker"`))
	w.fault("groups", "NoGroups")
	w.cure("nodes", "NoSizeLimits", "worker")

	stranger := rig.Node("stranger", "4", "16Gi")
	stranger.Spec.ProviderID = "elsewhere:///stranger"
	c.Create(stranger)
	w.cure("nodes", "NoMachine", "elsewhere:///stranger")
}

func TestDoctorSaysNotCheckedOfWhatItsUserMayNotSee(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	w := newWard(t, c)
	c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 1})
	w.install("kube-system", api.Role().Without("volumeattachments"), "./cluster-autoscaler", provider(api))

	viewer := rig.Command{As: c.Identity(rig.Allow("apps", []string{"list"}, "deployments"))}
	got := w.examine(viewer)
	for _, name := range []string{"pod", "permissions", "lease", "credentials", "groups", "nodes"} {
		w.wantResult(got, name, "not checked", "you may not")
	}
	same(t, "exit status", got.code, 0)

	nobody := rig.Command{As: c.Identity(nil)}
	w.wantResult(w.examine(nobody, "--service-account=kube-system/scaler"), "pod", "not checked", "you may not list deployments")
	nobody.Args = []string{"doctor", "-n", "default"}
	failsInOneLine(t, c.Run(nobody), "you may not list deployments")

	inPod := w.examine(w.inPod())
	same(t, "in the pod", inPod.Installations[0].InPod, true)
	same(t, "its name", inPod.Installations[0].Name, "scaler")
	w.wantResult(inPod, "permissions", "fault", "volumeattachments")
	w.wantResult(inPod, "groups", "ok", "std")
}

func TestDoctorReadsClusterAutoscalersStatus(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	w := newWard(t, c)
	node := rig.Node("gke-a-long-cluster-na-pool-1a2b3c4d-x7k2", "4", "16Gi")
	node.Spec.ProviderID = "gce://p/us-central1-a/" + node.Name
	c.Create(node)
	w.install("default", rig.WorkloadRole(), "./cluster-autoscaler", "--leader-elect=false",
		"--node-group-auto-discovery=mig:namePrefix=gke-a-long-cluster-name-,min=1,max=9")
	status := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "cluster-autoscaler-status"}}
	c.Create(status)
	write := func(age time.Duration, groups string) {
		c.Update(status, func() {
			status.Data = map[string]string{"status": fmt.Sprintf("time: %s\nautoscalerStatus: Running\nnodeGroups: [%s]\n", time.Now().Add(-age).UTC(), groups)}
		})
	}
	write(time.Hour, "")
	w.wantResult(w.examine(w.laptop), "groups", "not checked", "last written 60m ago")

	write(0, "")
	w.paste(w.fault("groups", "PrefixMatchesNothing", "gke-a-long-cluster-name-"))
	w.pod()
	write(0, "{name: 'https://compute.example/projects/p/zones/us-central1-a/instanceGroups/gke-a-long-cluster-na-pool-1a2b3c4d-grp'}")
	got := w.examine(w.laptop)
	same(t, "exit status", got.code, 0)
	w.wantResult(got, "groups", "ok", "1 group")
	w.wantResult(got, "credentials", "not checked", "does not say")
}

func TestDoctorAsksACloudOnlyInThePod(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	w := newWard(t, c)
	cloud, env := hetznerProject(t, c)
	args := []string{"--cloud-provider=hetzner", "--leader-elect=false", "--nodes=0:3:CX33:FSN1:prod-cheap"}
	id := w.install("kube-system", rig.WorkloadRole(), append([]string{"./cluster-autoscaler"}, args...)...)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "hcloud"},
		StringData: map[string]string{"token": hetznertest.ReadOnlyToken, "network": "prod"}}
	c.Create(secret)
	c.Update(w.deployment, func() {
		w.container().Env = []corev1.EnvVar{{Name: "HCLOUD_TOKEN", ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "hcloud"}, Key: "token"}}}}
	})
	w.pod()
	with := func(token string) []string { return append(slices.Clone(env), "HCLOUD_TOKEN="+token) }
	w.laptop.Env = env
	w.wantResult(w.examine(w.laptop), "credentials", "not checked")
	same(t, "requests from the laptop", cloud.Count(""), 0)

	w.wantResult(w.examine(w.inPod(with(strings.Repeat("x", 64))...)), "credentials", "fault", "ProviderDenied")
	w.wantResult(w.examine(w.inPod(env...)), "credentials", "ok")
	same(t, "reads among the requests from the pod", cloud.Count("GET"), cloud.Count(""))

	start := func(token string) *rig.Process {
		return c.Start(rig.Command{As: id, Env: with(token), Args: slices.Concat([]string{"run", "--address=" + c.FreeAddress()}, args)})
	}
	refused := start(hetznertest.ReadOnlyToken)
	web := rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 2)
	c.Create(web)
	w.paste(w.fault("credentials", "ProviderDenied", "the controller reports"), "HCLOUD_TOKEN="+hetznertest.Token)
	refused.Stop()
	c.Scale(web, 0)
	c.Update(secret, func() {}) // reads the patched Secret
	same(t, "the other key", string(secret.Data["network"]), "prod")
	w.pod()
	start(string(secret.Data["token"]))
	w.healthy("credentials")
}
