package e2e

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// tool runs helm or kubectl from the top of the repository, as the administrator.
func tool(t *testing.T, c *rig.Cluster, name, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), rig.Program(t, name), args...)
	cmd.Dir, cmd.Env, cmd.Stdin = rig.Root(t), []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + c.Kubeconfig}, strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, out)
	}
	return string(out)
}

func helmInstall(t *testing.T, c *rig.Cluster, release string, args ...string) {
	t.Helper()
	// go test reuses a result until a file that the test looked at changes, and it cannot see what helm reads.
	if err := filepath.WalkDir(filepath.Join(rig.Root(t), "charts"), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
		t.Fatal(err)
	}
	tool(t, c, "helm", "", append([]string{"install", release, "charts/bellows", "--set", "image.repository=registry.example/bellows"}, args...)...)
}

func deployed(t *testing.T, c *rig.Cluster, namespace, name string) *appsv1.Deployment {
	t.Helper()
	d, err := c.Kube.AppsV1().Deployments(namespace).Get(t.Context(), name, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// runAsPod does the kubelet's part: it starts a Deployment's command under its service account, with shorter waits.
// The test fails if the account's roles forbid a call, or if Bellows finds them short of anything.
func runAsPod(t *testing.T, c *rig.Cluster, d *appsv1.Deployment, env []string, flags ...string) (*rig.Process, *rig.Identity) {
	t.Helper()
	pod := d.Spec.Template.Spec
	container, id, address := pod.Containers[0], c.ServiceAccount(d.Namespace, pod.ServiceAccountName), c.FreeAddress()
	var given []string
	for _, v := range container.Env {
		given = append(given, v.Name+"="+v.Value)
	}
	p := c.Start(rig.Command{Name: filepath.Base(container.Command[0]), As: id, Env: append(given, env...),
		Args: slices.Concat(container.Command[1:], container.Args, rig.QuickFlags(), []string{"--address=" + address}, flags)})
	p.Address = address
	t.Cleanup(func() {
		same(t, "forbidden calls", id.Forbidden(), []rig.Call{})
		if strings.Contains(p.Log(), "forbidden to") {
			t.Error("the log names a missing permission")
		}
	})
	return p, id
}

func TestAReleaseGrowsAndShrinksUnderItsOwnRoles(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		machines := c.Machines(api)
		group := machines.Add(rig.Group{Name: "preferred", Max: 5, Replicas: 2})
		cheaper := machines.Add(rig.Group{Name: "cheaper", Max: 5, CPU: "4", Memory: "4Gi"})
		c.Place(rig.Pod("web", "500m", "1Gi"), group.Nodes()...)
		helmInstall(t, c, "ca", "--namespace=ops", "--create-namespace", "--set", "replicaCount=0,cloudProvider="+api.Provider,
			"--set", "extraArgs.expander=priority,expanderPriorities.10={.*preferred.*},expanderPriorities.1={.*}")

		bellows, id := runAsPod(t, c, deployed(t, c, "ops", "ca-"+api.Provider+"-cluster-autoscaler"), nil)
		c.Eventually("a drain", settled(c, group, 1))
		c.Create(rig.ReplicaSet(rig.Pod("job", "3500m", "1Gi"), 2))
		c.WaitRunning("job", 2)
		c.WaitRunning("web", 2)
		same(t, "targets of the group of lower priority", cheaper.Sizes(), []int{0})
		c.Eventually("every kind of write", func() error {
			left := slices.DeleteFunc([]string{"leases", "configmaps", "events", "nodes", "pods/eviction", "machines"}, func(resource string) bool {
				return slices.ContainsFunc(id.Writes(), func(call rig.Call) bool { return call.Resource == resource })
			})
			return rig.Equal(strings.Join(left, " "), "")
		})
		same(t, "exit code after SIGTERM", bellows.Stop(), 0)
	})
}

func TestAShadowReleaseNeedsOnlyToRead(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	group := c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 5})
	c.Create(rig.ReplicaSet(rig.Pod("job", "3", "1Gi"), 1))
	helmInstall(t, c, "shadow", "--set", "replicaCount=0,cloudProvider=clusterapi,extraArgs.dry-run=true")

	bellows, id := runAsPod(t, c, deployed(t, c, "default", "shadow-clusterapi-cluster-autoscaler"), nil)
	c.Eventually("the scale-up in the log", func() error { return rig.Equal(strings.Contains(bellows.Log(), `"msg":"scale-up`), true) })
	same(t, "writes", id.Writes(), []rig.Call{})
	same(t, "targets", group.Sizes(), []int{0})
}

// gkeAdmission is how GKE keeps system priority classes out of namespaces that have no quota for them.
const gkeAdmission = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: ResourceQuota
  configuration:
    apiVersion: apiserver.config.k8s.io/v1
    kind: ResourceQuotaConfiguration
    limitedResources:
    - resource: pods
      matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}]
`

func TestAReleaseIsAdmittedAndScalesOnGKE(t *testing.T) {
	t.Parallel()
	admission := filepath.Join(t.TempDir(), "admission.yaml")
	if err := os.WriteFile(admission, []byte(gkeAdmission), 0o600); err != nil {
		t.Fatal(err)
	}
	c := rig.NewOwn(t, rig.Options{APIServerFlags: []string{"--admission-control-config-file=" + admission},
		Controllers: []string{"deployment", "replicaset", "disruption", "resourcequota"}})
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	c.Update(namespace, func() { namespace.Labels["pod-security.kubernetes.io/enforce"] = "restricted" })

	helmInstall(t, c, "custom-ca", "--namespace=default", "--set", "cloudProvider=gce", "--set", "autoDiscovery.clusterName=cluster-1",
		"--set", "autoscalingGroupsnamePrefix[0].name=gke-cluster-1,autoscalingGroupsnamePrefix[0].minSize=1,autoscalingGroupsnamePrefix[0].maxSize=10",
		"--set", `rbac.serviceAccount.annotations.iam\.gke\.io/gcp-service-account=ca@p.iam.gserviceaccount.com`)
	const name = "custom-ca-gce-cluster-autoscaler"
	c.Eventually("the pod to be admitted", func() error { return rig.Equal(deployed(t, c, "default", name).Status.Replicas, 1) })
	same(t, "the Workload Identity", tool(t, c, "kubectl", "", "get", "serviceaccount", name,
		`--output=jsonpath={.metadata.annotations.iam\.gke\.io/gcp-service-account}`), "ca@p.iam.gserviceaccount.com")

	c.Update(namespace, func() { delete(namespace.Labels, "pod-security.kubernetes.io/enforce") })
	cloud := gkeCloud(t, c)
	cloud.HostCluster = "cluster-1"
	group := cloud.Add(gcetest.Group{Name: "gke-cluster-1-default-pool-grp", Cluster: "cluster-1"})
	host, config := cloud.Serve(t)
	web := rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 3)
	c.Create(web)
	runAsPod(t, c, deployed(t, c, "default", name), []string{"GCE_METADATA_HOST=" + host}, "--cloud-config="+config)
	c.WaitRunning("web", 3)
	c.Scale(web, 0)
	c.WaitNodes(1)
	same(t, "the group's size", cloud.Size(group), 1)
}

// k3sApply applies a manifest as hetzner-k3s create does, with the volume that it adds.
func k3sApply(t *testing.T, c *rig.Cluster, manifest string) *appsv1.Deployment {
	t.Helper()
	manifest = strings.Replace(manifest, "      volumes:\n", "      volumes:\n        - {name: cluster-config, configMap: {name: cluster-autoscaler-config}}\n", 1)
	tool(t, c, "kubectl", manifest, "apply", "--server-side", "--force-conflicts", "--filename=-")
	return deployed(t, c, "kube-system", "cluster-autoscaler")
}

func TestTheManifestForHetznerK3sTakesOverAndScales(t *testing.T) {
	t.Parallel()
	c, examples := rig.New(t), os.DirFS(filepath.Join(rig.Root(t), "examples", "hetzner-k3s"))
	var snippet struct {
		Addons map[string]struct {
			Enabled  bool   `json:"enabled"`
			Manifest string `json:"local_manifest_path"`
		}
	}
	content, err := fs.ReadFile(examples, "cluster-config.yaml")
	if err = errors.Join(err, yaml.UnmarshalStrict(content, &snippet)); err != nil || !snippet.Addons["cluster_autoscaler"].Enabled {
		t.Fatalf("the snippet is %+v, %v; want the add-on on, so that its ConfigMap is kept current", snippet, err)
	}
	if content, err = fs.ReadFile(examples, path.Clean(snippet.Addons["cluster_autoscaler"].Manifest)); err != nil {
		t.Fatal(err)
	}
	manifest := strings.NewReplacer("CPX32:FSN1:mycluster-workers", "CX33:FSN1:prod-cheap", "mycluster", "prod").Replace(string(content))

	// The container that hetzner-k3s rewrites must go, even if its image was once changed by hand.
	k3sApply(t, c, strings.Replace(manifest, "- name: bellows", "- name: cluster-autoscaler", 1))
	tool(t, c, "kubectl", "", "--namespace=kube-system", "set", "image", "deployment/cluster-autoscaler", "cluster-autoscaler=tried")
	d := k3sApply(t, c, manifest)
	containers := d.Spec.Template.Spec.Containers
	if len(containers) != 1 || containers[0].Name == "cluster-autoscaler" {
		t.Fatalf("containers = %+v, want one that hetzner-k3s leaves alone", containers)
	}
	if config := (corev1.EnvVar{Name: "HCLOUD_CLUSTER_CONFIG_FILE", Value: containers[0].VolumeMounts[0].MountPath + "/config.json"}); !slices.Contains(containers[0].Env, config) {
		t.Errorf("the environment lacks %v", config)
	}

	cloud, env := hetznerProject(t, c)
	env = slices.DeleteFunc(env, func(v string) bool { // all but the address, the Secret and the mount are the manifest's
		name, _, _ := strings.Cut(v, "=")
		return !slices.Contains([]string{"HCLOUD_ENDPOINT", "HCLOUD_TOKEN", "HCLOUD_CLUSTER_CONFIG_FILE"}, name)
	})
	web := rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1)
	c.Create(web)
	bellows, _ := runAsPod(t, c, d, env)
	c.WaitRunning("web", 1)
	same(t, "exit code", bellows.Stop(), 0)

	c.Scale(web, 0)
	cloud.Age(55 * time.Minute)
	runAsPod(t, c, d, env)
	c.WaitNodes(0)
	same(t, "servers made and deleted", []int{cloud.Count("POST /servers"), cloud.Count("DELETE")}, []int{1, 1})
}

func TestUninstallingTheOperatorLeavesNoWebhookOrKey(t *testing.T) {
	t.Parallel()
	c := rig.NewOwn(t, rig.Options{Controllers: []string{"garbagecollector"}})
	operator := installOperator(t, c, "default").start()
	left := func() string {
		return tool(t, c, "kubectl", "", "--namespace="+operatorHome, "get", "--ignore-not-found", "--output=name",
			"secret/bellows-operator-cert", "validatingwebhookconfiguration/autoscaling.openshift.io")
	}
	same(t, "objects before", len(strings.Fields(left())), 2)
	operator.Kill() // no kubelet does, and it would go on without its role
	tool(t, c, "helm", "", "uninstall", "b", "--namespace="+operatorHome)
	c.Eventually("both to go", func() error { return rig.Equal(left(), "") })
}

func TestAnUpgradeKeepsADeschedulersDeploymentAndItsSelector(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	const values = "image.repository=registry.example/bellows,podLabels.team=x,cmdOptions.dry-run=true,replicas=0"
	helmInstall(t, c, "descheduler", "--set", values, "--set", "kind=Deployment,deployment.selector.team=x")
	tool(t, c, "helm", "", "upgrade", "descheduler", "charts/bellows", "--reset-values", "--set", values)
	same(t, "the selector", deployed(t, c, "default", "descheduler").Spec.Selector.MatchLabels, map[string]string{"team": "x"})
}
