package e2e

import (
	"encoding/pem"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/provider/azure/azuretest"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// serveAzure points the sign-in and Resource Manager at a fake.
func serveAzure(t *testing.T, cloud *azuretest.Cloud) sizedCloud {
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
	return sizedCloud{flags: []string{"--cloud-provider=azure", "--node-group-auto-discovery=" + azuretest.Discovery}, env: env}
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
			cloud.Add(azuretest.Set{Name: "another-clusters", Cluster: "staging", Tags: tags})
			serveAzure(t, cloud).growsAndShrinksByID(t, c,
				func(set string) (int, []string) { return cloud.Get(set).Capacity, cloud.Get(set).IDs() },
				func() []string { return bootVMs(t, c, cloud, workers, 3) })
			same(t, "VMs that Azure chose", len(cloud.Get(workers).Victims), 0)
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
	azure := serveAzure(t, cloud)
	pod := rig.Pod("web", "1500m", "1Gi")
	pod.Spec.NodeSelector = map[string]string{"node.kubernetes.io/instance-type": "Standard_D2s_v3"}
	c.Create(rig.ReplicaSet(pod, 3))
	c.WaitUnschedulable("web", 3)

	laptop := azure.install(t, c)
	c.Eventually("a scale-up", func() error { return rig.Equal(cloud.Get(cheap).Capacity, 3) })
	cloud.Edit(cheap, func(s *azuretest.Set) { s.Slow = false })
	failed := time.Now()
	c.Eventually("the fallback", func() error { return rig.Equal(len(cloud.Get(regular).VMs), 2) })
	t.Logf("from the failed allocation to two VMs in another set: %s", time.Since(failed))

	azure.waitSaid(c, laptop, "do not have sufficient", "history")
	azure.waitSaid(c, laptop, "0.096", append([]string{"explain", "group/" + regular}, azure.flags...)...)
	azure.waitSaid(c, laptop, "agentPools/read", "doctor")
}
