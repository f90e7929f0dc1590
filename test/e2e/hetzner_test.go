package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/provider/hetzner/hetznertest"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const k3sConfig = `{"imagesForArch": {"arm64": "ubuntu-24.04", "amd64": "ubuntu-24.04"}, "nodeConfigs": {
	"prod-cheap": {"cloudInit": "K3S_TOKEN=secret-join-token", "labels": {}, "taints": []},
	"prod-spare": {"cloudInit": "K3S_TOKEN=secret-join-token", "labels": {}, "taints": []}}}`

const hetznerVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: csi.hetzner.cloud, volumeHandle: "7"}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: csi.hetzner.cloud/location, operator: In, values: [nbg1]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: default
spec: {volumeName: data, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
`

// hetznerProject returns a fake whose servers join the cluster, and the environment that hetzner-k3s would set for it.
// Its network and firewall do not exist, as when they are turned off.
func hetznerProject(t *testing.T, c *rig.Cluster) (*hetznertest.Cloud, []string) {
	t.Helper()
	cloud := hetznertest.New(t)
	cloud.ActionTime, cloud.SSHKeys = 100*time.Millisecond, []schema.SSHKey{{ID: 1, Name: "prod"}}
	cloud.Booted = func(s schema.Server) {
		n := rig.Node(s.Name, "4", "7700Mi")
		n.Spec.ProviderID, n.Labels["csi.hetzner.cloud/location"] = fmt.Sprint("hcloud://", s.ID), s.Location.Name
		if err := c.MachineBooted(n); err != nil {
			t.Error(err)
		}
	}
	cloud.Deleted = func(s schema.Server) {
		if err := c.MachineDeleted(s.Name); err != nil {
			t.Error(err)
		}
	}
	config := filepath.Join(t.TempDir(), "config.json")
	if err := os.WriteFile(config, []byte(k3sConfig), 0o600); err != nil {
		t.Fatal(err)
	}
	return cloud, []string{
		"HCLOUD_ENDPOINT=" + cloud.Listen(t), "HCLOUD_TOKEN=" + hetznertest.Token, "HCLOUD_CLUSTER_CONFIG_FILE=" + config,
		"HCLOUD_FIREWALL=prod", "HCLOUD_NETWORK=prod", "HCLOUD_SSH_KEY=prod", "HCLOUD_PUBLIC_IPV4=true", "HCLOUD_PUBLIC_IPV6=true",
	}
}

var hetznerPools = []string{"--cloud-provider=hetzner", "--nodes=0:3:CX33:FSN1:prod-cheap", "--nodes=0:3:CX33:NBG1:prod-spare"}

// olderK3sRole is what hetzner-k3s granted before it added volumeattachments. Its rules for ConfigMaps hold in kube-system alone.
func olderK3sRole() rig.Role {
	named := rig.Allow("", []string{"get"}, "configmaps")
	named[0].ResourceNames = []string{"cluster-autoscaler-status", "cluster-autoscaler-priority-expander"}
	role := slices.DeleteFunc(rig.WorkloadRole().Without("volumeattachments", "resourceslices", "resourceclaims", "deviceclasses", "podtemplates", "cronjobs"),
		func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Resources, "namespaces") })
	return slices.Concat(role, named, rig.Allow("", []string{"list", "watch"}, "configmaps"), rig.Allow("", []string{"get", "list", "watch"},
		"nodes", "pods", "namespaces", "services", "replicationcontrollers", "persistentvolumes", "persistentvolumeclaims"))
}

func setAttached(t *testing.T, c *rig.Cluster, node, volumes string) {
	t.Helper()
	patch := []byte(`{"status": {"volumesAttached": ` + volumes + `}}`)
	if _, err := c.Kube.CoreV1().Nodes().Patch(t.Context(), node, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		t.Fatal(err)
	}
}

func TestHetznerUnderTheOlderRoleOfHetznerK3s(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	cloud, env := hetznerProject(t, c)
	cloud.Change(func() { cloud.Stock["cx33/fsn1"] = 0 })
	id := upstreamIdentity(t, c, olderK3sRole())
	start := func() *rig.Process {
		address := c.FreeAddress()
		p := c.Start(rig.Command{Name: "cluster-autoscaler", As: id, Env: env, Args: slices.Concat(hetznerPools, []string{
			"--enforce-node-group-min-size", "--scan-interval=10s", "--scale-down-delay-after-add=10m", "--scale-down-delay-after-delete=10s",
			"--scale-down-delay-after-failure=3m", "--max-node-provision-time=15m", "--kubeconfig=" + id.Kubeconfig, "--address=" + address,
		}, rig.QuickFlags())})
		p.Address = address
		return p
	}
	servers := func(n int) func() error {
		return func() error { return rig.Equal(len(cloud.Servers("prod-spare")), n) }
	}
	p := start()

	web := rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1)
	c.Create(web)
	c.WaitRunning("web", 1)
	c.Eventually("the stock-out in the status", func() error { return statusHas(t, c, "resource_unavailable") })
	same(t, "creates, one refused", cloud.Count("POST /servers"), 2)

	c.CreateYAML(hetznerVolume)
	db := rig.Pod("db", "1500m", "1Gi")
	db.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	c.Create(rig.ReplicaSet(db, 1))
	c.WaitRunning("db", 1)
	holder := c.Pods("db")[0].Spec.NodeName
	setAttached(t, c, holder, `[{"name": "kubernetes.io/csi/csi.hetzner.cloud^7", "devicePath": ""}]`)

	// A pod without a controller keeps the first node, which now has room for the database.
	anchor := rig.Pod("anchor", "500m", "1Gi")
	anchor.Spec.NodeName = c.Pods("web")[0].Spec.NodeName
	c.Create(anchor)
	c.Scale(web, 0)
	c.Consistently("both servers to stay for their paid hour", aWhile, servers(2))
	if err := pageHas(t, "http://"+p.Address+"/metrics", "hcloud_api_requests_total"); err != nil {
		t.Error(err)
	}
	log := p.Log()
	same(t, "lines on volumeattachments", strings.Count(log, "resources: ['volumeattachments']"), 1)
	same(t, "secrets in the log", strings.Count(log, "secret-"), 0)

	same(t, "exit code", p.Stop(), 0)
	cloud.Age(55 * time.Minute)
	start()
	c.Eventually("the database to move", func() error {
		pods := c.Pods("db")
		return rig.Equal(len(pods) == 1 && pods[0].Spec.NodeName == anchor.Spec.NodeName, true)
	})
	c.Consistently("the server to stay while its volume is attached", aWhile, servers(2))
	setAttached(t, c, holder, "null")
	c.WaitNodes(1)
	same(t, "the server that is left", cloud.Servers("prod-spare")[0].Name, anchor.Spec.NodeName)
	same(t, "creates and deletes", []int{cloud.Count("POST"), cloud.Count("DELETE")}, []int{3, 1})
}

func TestHetznerSharesAPoolsNameWithAnotherCluster(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	cloud, env := hetznerProject(t, c)
	for i := range 4 {
		cloud.AddServer(fmt.Sprint("foreign-", i), "prod-cheap")
	}
	cloud.AddServer("upstreams", "prod-spare")
	cloud.Age(62 * 24 * time.Hour)
	cloud.Booted(cloud.Servers("prod-spare")[0])
	anchor := rig.Pod("anchor", "3", "1Gi")
	anchor.Spec.NodeName = "upstreams"
	c.Create(anchor)
	c.WaitRunning("anchor", 1)
	system, err := c.Kube.CoreV1().Namespaces().Get(t.Context(), metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}

	id := upstreamIdentity(t, c, olderK3sRole())
	p := c.Start(rig.Command{Name: "cluster-autoscaler", As: id, Env: env, Args: slices.Concat(
		hetznerPools, []string{"--kubeconfig=" + id.Kubeconfig, "--address=" + c.FreeAddress()}, rig.QuickFlags())})
	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1))
	c.WaitRunning("web", 1)
	c.Eventually("our two servers, and no other, to have the cluster's label", func() error {
		var owners []string
		for _, s := range slices.Concat(cloud.Servers("prod-cheap"), cloud.Servers("prod-spare")) {
			owners = append(owners, s.Labels["bellows.io/cluster"])
		}
		return rig.Equal(strings.Join(owners, ","), fmt.Sprintf(",,,,%s,%[1]s", system.UID))
	})
	same(t, "exit code", p.Stop(), 0)
	same(t, "deletes", cloud.Count("DELETE"), 0)
}

func TestHetznerPlanOnlyReads(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	cloud, env := hetznerProject(t, c)
	c.Create(rig.Pod("web", "3", "1Gi"))
	c.WaitUnschedulable("web", 1)
	command := rig.Command{As: c.Identity(olderK3sRole()), Env: env, Args: append([]string{"plan", "-o", "json"}, hetznerPools...)}
	result := c.Run(command)
	var plan rig.Plan
	if err := json.Unmarshal([]byte(result.Stdout), &plan); err != nil {
		t.Fatalf("%v: %+v", err, result)
	}
	same(t, "purchase", fmt.Sprint(plan.ScaleUp, plan.Summary.PlannedHourlyCost), "[{prod-cheap 1}] 0.008")
	same(t, "requests that are not reads", cloud.Count("")-cloud.Count("GET"), 0)

	command.Env = append(command.Env, "HCLOUD_TOKEN=secret-but-wrong")
	result = c.Run(command)
	if result.Code == 0 || strings.Count(result.Stderr, "\n") != 1 || !strings.Contains(result.Stderr, "HCLOUD_TOKEN") || strings.Contains(result.Stderr, "secret") {
		t.Errorf("with a wrong token: %+v, want one line that names HCLOUD_TOKEN", result)
	}
}
