package e2e

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/provider/azure/azuretest"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func azureFlags() []string {
	return []string{"--cloud-provider=azure", "--node-group-auto-discovery=" + azuretest.Discovery}
}

// serveAzure returns the environment that points the sign-in and Resource Manager at a fake.
func serveAzure(t *testing.T, cloud *azuretest.Cloud) []string {
	server := httptest.NewTLSServer(cloud)
	t.Cleanup(server.Close)
	env := []string{
		"ARM_CLOUD=AzureStackCloud", "ARM_SUBSCRIPTION_ID=" + azuretest.Subscription, "ARM_RESOURCE_GROUP=" + azuretest.ResourceGroup,
		"ARM_USE_WORKLOAD_IDENTITY_EXTENSION=true", "AZURE_TENANT_ID=test", "AZURE_CLIENT_ID=test",
		"HTTPS_PROXY=http://127.0.0.1:1", "HTTP_PROXY=http://127.0.0.1:1", // for any address but the loopback
	}
	for variable, content := range map[string][]byte{
		"SSL_CERT_FILE":              pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		"AZURE_FEDERATED_TOKEN_FILE": []byte("test"),
		"AZURE_ENVIRONMENT_FILEPATH": fmt.Appendf(nil,
			`{"resourceManagerEndpoint": %[1]q, "activeDirectoryEndpoint": %[1]q, "tokenAudience": %[1]q}`, server.URL),
	} {
		path := filepath.Join(t.TempDir(), variable)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		env = append(env, variable+"="+path)
	}
	return env
}

// bootVMs makes nodes of a set's VMs, once it has so many. It returns their names.
func bootVMs(t *testing.T, c *rig.Cluster, cloud *azuretest.Cloud, set string, n int) (names []string) {
	c.Eventually("the VMs to be made", func() error { return rig.Equal(len(cloud.Get(set).Live()), n) })
	for i, m := range cloud.Get(set).Live() {
		node := rig.Node(fmt.Sprintf("%s%06d", set, i), "1900m", "5Gi")
		node.Spec.ProviderID = m.ProviderID
		maps.Copy(node.Labels, kit.NodeSpec{
			InstanceType: m.Size, Arch: "amd64", Region: azuretest.Location, Zone: "0",
		}.StandardLabels(node.Name))
		node.Labels["team"] = "shop"
		if err := c.MachineBooted(node); err != nil {
			t.Fatal(err)
		}
		names = append(names, node.Name)
	}
	return names
}

func TestAzureDiscoversGrowsFromZeroAndShrinksByID(t *testing.T) {
	t.Parallel()
	for mode, flexible := range map[string]bool{"uniform": false, "flexible": true} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			c, cloud := rig.New(t), azuretest.New()
			tags := map[string]string{"k8s.io_cluster-autoscaler_node-template_label_team": "shop"}
			workers := cloud.Add(azuretest.Set{Name: "workers", Flexible: flexible, Tags: tags})
			other := cloud.Add(azuretest.Set{Name: "another-clusters", Cluster: "staging", Tags: tags})
			env := serveAzure(t, cloud)
			pod := rig.Pod("web", "1500m", "1Gi")
			pod.Spec.NodeSelector = map[string]string{"team": "shop"}
			web := rig.ReplicaSet(pod, 3)
			c.Create(web)
			c.WaitUnschedulable("web", 3)

			var plan rig.Plan
			result := c.Run(rig.Command{
				As: c.Identity(rig.WorkloadRole()), Env: env, Args: append([]string{"plan", "-o", "json"}, azureFlags()...),
			})
			err := json.Unmarshal([]byte(result.Stdout), &plan)
			if err != nil || len(plan.ScaleUp) != 1 || plan.ScaleUp[0].Group != workers || plan.ScaleUp[0].Add != 3 {
				t.Fatalf("plan: %+v, want three workers", result)
			}
			same(t, "capacity after plan", cloud.Get(workers).Capacity, 0)

			as := upstreamIdentity(t, c, rig.WorkloadRole())
			c.Start(rig.Command{As: as, Env: env, Args: slices.Concat(
				[]string{"run", "--kubeconfig=" + as.Kubeconfig, "--address=" + c.FreeAddress(), "--web-address=", "--leader-elect=false"},
				rig.QuickFlags(), azureFlags())})
			nodes := bootVMs(t, c, cloud, workers, 3)
			c.WaitRunning("web", 3)

			// The middle VM stays busy, which neither end of the set's list would be if a lower capacity chose.
			kept := cloud.Get(workers).IDs()[1]
			busy := rig.Pod("busy", "300m", "128Mi")
			busy.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
			c.Place(busy, nodes[1])
			c.WaitRunning("busy", 1)
			c.Scale(web, 0)
			c.Eventually("two VMs to go", func() error { return rig.Equal(strings.Join(cloud.Get(workers).IDs(), " "), kept) })
			same(t, "VMs that Azure chose", len(cloud.Get(workers).Victims), 0)
			same(t, "the other cluster's", cloud.Get(other).Capacity, 0)
		})
	}
}

// Every interval has its default here. With -v, the test shows how long the fallback took.
func TestAzureFallsBackFromAStockOutToWhatFitsAQuota(t *testing.T) {
	t.Parallel()
	c, cloud := rig.New(t), azuretest.New()
	cheap := cloud.Add(azuretest.Set{
		Name: "cheap", Slow: true, Stock: azuretest.CapacityFallsBack, Tags: map[string]string{"bellows.io_hourly-price": "0.01"},
	})
	regular := cloud.Add(azuretest.Set{Name: "regular", Quota: 2, Tags: map[string]string{"aks-managed-poolName": "regular"}})
	env := serveAzure(t, cloud)
	pod := rig.Pod("web", "1500m", "1Gi")
	pod.Spec.NodeSelector = map[string]string{"node.kubernetes.io/instance-type": "Standard_D2s_v3"}
	c.Create(rig.ReplicaSet(pod, 3))
	c.WaitUnschedulable("web", 3)

	w := newWard(t, c)
	flags := append(azureFlags(), "--leader-elect=false")
	as := w.install("kube-system", rig.WorkloadRole(), append([]string{"./cluster-autoscaler"}, flags...)...)
	c.Start(rig.Command{As: as, Env: env, Args: append(
		[]string{"run", "--kubeconfig=" + as.Kubeconfig, "--address=" + c.FreeAddress(), "--web-address="}, flags...)})
	c.Eventually("a scale-up", func() error { return rig.Equal(cloud.Get(cheap).Capacity, 3) })
	cloud.Edit(cheap, func(s *azuretest.Set) { s.Slow = false })
	failed := time.Now()
	c.Eventually("the fallback", func() error { return rig.Equal(len(cloud.Get(regular).VMs), 2) })
	t.Logf("from the failed allocation to two VMs in another set: %s", time.Since(failed))

	for words, args := range map[string][]string{
		"do not have sufficient": {"history"},
		"0.096":                  append([]string{"explain", "group/" + regular}, azureFlags()...),
		"agentPools/read":        {"doctor"},
	} {
		c.Eventually(args[0]+" to say "+words, func() error {
			said := c.Run(rig.Command{As: w.laptop.As, Args: args, Env: env}).Stdout
			if !strings.Contains(strings.Join(strings.Fields(said), " "), words) {
				return errors.New(said)
			}
			return nil
		})
	}
}
