package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestDryRunWritesNothingAndLogsEachActionOnce(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		machines := c.Machines(api)
		idle := machines.Add(rig.Group{Name: "idle", Max: 5, Replicas: 2, CPU: "2"})
		big := machines.Add(rig.Group{Name: "big", Max: 5, CPU: "8"})
		c.Place(rig.Pod("db", "1500m", "1Gi"), idle.Nodes()[0])
		c.Place(rig.Pod("web", "100m", "1Gi"), idle.Nodes()[1])
		c.Create(rig.ReplicaSet(rig.Pod("job", "6", "1Gi"), 2))
		c.WaitUnschedulable("job", 2)

		id := upstreamIdentity(t, c, api.Role())
		bellows := c.Autoscale(id, provider(api), "--dry-run", "--leader-elect=true")
		added, removed := bellows.WaitEntries("scale-up dry-run", 1)[0], bellows.WaitEntries("remove dry-run", 1)[0]
		c.Consistently("one line for each action", aWhile, func() error {
			return rig.Equal(len(bellows.Entries("scale-up dry-run"))+len(bellows.Entries("remove dry-run")), 2)
		})

		same(t, "purchase", fmt.Sprint(added.Group, " to ", added.To), big.ID+" to 2")
		same(t, "removal", fmt.Sprint(removed.Node, removed.Pods), idle.Nodes()[1]+"[default/web-0]")
		same(t, "exit code", bellows.Stop(), 0)
		same(t, "writes", id.Writes(), []rig.Call{})
	})
}

// OpenShift's operator used to start it like this: no subcommand, and the Machine API through the clusterapi provider.
func TestStandsInForClusterAutoscaler(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.MachineAPI
	group := c.Machines(api).Add(rig.Group{Name: "worker", Max: 3})
	id, address := upstreamIdentity(t, c, api.Role()), c.FreeAddress()
	bellows := c.Start(rig.Command{
		Name: "cluster-autoscaler",
		Args: []string{"--logtostderr", "--v=1", "--cloud-provider=clusterapi", "--namespace=kube-system", "--max-nodes-total=10",
			"--leader-elect-lease-duration=137s", "--leader-elect-renew-deadline=107s", "--leader-elect-retry-period=26s",
			"--kubeconfig=" + id.Kubeconfig, "--address=" + address},
		Env: []string{"CAPI_GROUP=" + api.Group, "CAPI_VERSION=" + api.Version},
	})

	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1))
	c.WaitRunning("web", 1)

	c.Eventually("the group in the status", func() error { return statusHas(t, c, group.ID) })
	c.Eventually("the health check", func() error { return pageHas(t, "http://"+address+"/health-check", "") })
	c.Eventually("the metrics", func() error {
		return pageHas(t, "http://"+address+"/metrics", "cluster_autoscaler_scaled_up_nodes_total")
	})
	lease, err := c.Kube.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "cluster-autoscaler", metav1.GetOptions{})
	if err != nil || lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity == "" {
		t.Errorf("lease = %v, %v, want it held", lease, err)
	}
	same(t, "exit code", bellows.Stop(), 0)
}

func TestMachinesMayLiveInAManagementCluster(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPIV1beta1
	management := rig.New(t)
	machines := management.MachinesOf(c, api)
	ours := machines.Add(rig.Group{Name: "ours", Max: 3, Annotations: priced("0.20")})
	theirs := machines.Add(rig.Group{Name: "theirs", Max: 3, Annotations: priced("0.05")})
	c.Autoscale(upstreamIdentity(t, c, rig.WorkloadRole()), provider(api),
		"--cloud-config="+upstreamIdentity(t, management, api.ManagementRole()).Kubeconfig,
		"--node-group-auto-discovery=clusterapi:namespace="+api.Namespace+","+rig.GroupLabel+"=ours")

	web := rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 2)
	c.Create(web)
	c.WaitRunning("web", 2)
	c.Scale(web, 0)
	c.Eventually("the nodes to go", settled(c, ours, 0))

	same(t, "largest target", slices.Max(ours.Sizes()), 2)
	same(t, "targets of the group that the filter leaves out", theirs.Sizes(), []int{0})
}

func TestAClusterWithoutTheMachineAPIGetsOneClearLine(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	id := c.Identity(api.Role())
	result := c.Run(rig.Command{Args: []string{"run", provider(api), "--kubeconfig=" + id.Kubeconfig, "--address=" + c.FreeAddress()}})
	failsInOneLine(t, result, api.Group)
}

func TestPlanNamesThePermissionThatItLacks(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.MachineAPI
	node := c.Machines(api).Add(rig.Group{Name: "worker", Max: 3, Replicas: 1}).Nodes()[0]

	kept(t, c.Plan(c.Identity(api.Role().Without("machines"))).Nodes.Of(node), "MachinesUnreadable", "forbidden")

	result := c.Run(rig.Command{As: c.Identity(nil), Args: []string{"plan"}})
	failsInOneLine(t, result, "forbidden")
}

func failsInOneLine(t *testing.T, result rig.Result, cause string) {
	t.Helper()
	if result.Code == 0 || strings.Count(result.Stderr, "\n") != 1 || !strings.Contains(result.Stderr, cause) {
		t.Errorf("result = %+v, want a failure and one line with %q", result, cause)
	}
}

func statusHas(t *testing.T, c *rig.Cluster, text string) error {
	status, err := c.Kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), "cluster-autoscaler-status", metav1.GetOptions{})
	// YAML folds long lines.
	if err == nil && !strings.Contains(strings.Join(strings.Fields(status.Data["status"]), " "), text) {
		err = fmt.Errorf("no %q in:\n%s", text, status.Data["status"])
	}
	return err
}

func pageHas(t *testing.T, url, text string) error {
	body, err := pageOf(t, url)
	if err == nil && !strings.Contains(body, text) {
		err = fmt.Errorf("no %q in:\n%s", text, body)
	}
	return err
}

func pageOf(t *testing.T, url string) (string, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s:\n%s", response.Status, body)
	}
	return string(body), err
}
