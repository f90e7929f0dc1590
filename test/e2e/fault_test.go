//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// acts reports whether a request changes a node, a pod or a machine.
func acts(r *http.Request) bool {
	reports := func(resource string) bool { return strings.Contains(r.URL.Path, resource) }
	return r.Method != http.MethodGet && !slices.ContainsFunc([]string{"/events", "/configmaps", "/selfsubject"}, reports)
}

// killAfterEachWrite starts one process after another until a check holds. Each gets SIGKILL once one of its writes
// has taken effect, and before it has heard so. It returns those writes, and leaves a last process running.
func killAfterEachWrite(t *testing.T, c *rig.Cluster, api rig.API, done func() error, extra ...rbacv1.PolicyRule) []string {
	t.Helper()
	const mostKills = 20
	id := upstreamIdentity(t, c, append(api.Role(), extra...))
	link := id.Link()
	marked := false // each process writes a Machine's mark afresh, which changes nothing after the first time
	link.Withhold(func(r *http.Request) bool {
		if acts(r) && strings.Contains(r.URL.Path, "/machines/") {
			defer func() { marked = true }()
			return !marked
		}
		return acts(r)
	})
	for seen := 0; done() != nil; seen = len(link.Withheld()) {
		if seen > mostKills {
			t.Fatalf("the processes get nowhere: %q", link.Withheld())
		}
		p := c.Autoscale(id, provider(api))
		lastUndone := time.Now()
		c.Eventually("one more write", func() error {
			if len(link.Withheld()) > seen {
				return nil
			}
			if err := done(); err != nil {
				lastUndone = time.Now()
				return err
			}
			// A write can show before its reply has reached the link.
			return rig.Equal(time.Since(lastUndone) > 5*time.Second, true)
		})
		p.Kill()
	}
	link.Withhold(nil)
	c.Autoscale(id, provider(api)).WaitEntries("found group", 1)
	return link.Withheld()
}

// someEnd checks that writes hold one whose path has each of the endings.
func someEnd(t *testing.T, writes []string, endings ...string) {
	t.Helper()
	for _, ending := range endings {
		if !slices.ContainsFunc(writes, func(w string) bool { return strings.HasSuffix(w, ending) }) {
			t.Errorf("no process was killed after a write to %s: %q", ending, writes)
		}
	}
}

func unmarked(c *rig.Cluster) error {
	var errs []error
	for _, n := range c.Nodes() {
		if marks, removal := rig.Marks(&n), n.Annotations["bellows.io/removal"]; len(marks) > 0 || removal != "" {
			errs = append(errs, fmt.Errorf("node %s has %v %s", n.Name, marks, removal))
		}
	}
	return errors.Join(errs...)
}

// Someone took the taint of a removal off two nodes while Bellows was down, and cluster-autoscaler left its taint on two
// more. Only the API server's record of who set which field tells an autoscaler's cordon from an administrator's.
func TestRealControllersALeftoverCordonIsLiftedOnlyIfItIsStillOurs(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	api := bothAPIs[0]
	group := c.Machines(api).Add(rig.Group{Name: "std", Min: 4, Max: 5, Replicas: 4})
	ours, theirs, upstreams, cordonedFirst := group.Nodes()[0], group.Nodes()[1], group.Nodes()[2], group.Nodes()[3]
	patch := func(node, manager, body string) {
		t.Helper()
		n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}
		change := client.RawPatch(types.MergePatchType, []byte(body))
		if err := c.Client.Patch(t.Context(), n, change, client.FieldOwner(manager)); err != nil {
			t.Fatal(err)
		}
	}
	const mark = `{"version":1,"taint":"1700000000","stage":"closed","cordon":true}`
	marked := fmt.Sprintf(`{"metadata":{"annotations":{"bellows.io/removal":%q}},"spec":{"unschedulable":true}}`, mark)
	patch(ours, "bellows", marked)
	patch(theirs, "bellows", marked)
	patch(theirs, "kubectl", `{"spec":{"unschedulable":false}}`)
	patch(theirs, "kubectl", `{"spec":{"unschedulable":true}}`)
	const tainted = `{"spec":{"unschedulable":true,"taints":[{"key":"ToBeDeletedByClusterAutoscaler","value":"1700000000","effect":"NoSchedule"}]}}`
	patch(upstreams, "cluster-autoscaler", tainted)
	patch(cordonedFirst, "kubectl", `{"spec":{"unschedulable":true}}`)
	patch(cordonedFirst, "cluster-autoscaler", tainted)

	c.Autoscale(upstreamIdentity(t, c, api.Role()), provider(api))

	c.Eventually("every mark gone, and only the administrator's cordons left", func() error {
		var errs []error
		for _, n := range c.Nodes() {
			errs = append(errs, rig.Equal(n.Annotations["bellows.io/removal"], ""))
			errs = append(errs, rig.Equal(slices.ContainsFunc(n.Spec.Taints, closing), false))
			errs = append(errs, rig.Equal(n.Spec.Unschedulable, n.Name == theirs || n.Name == cordonedFirst))
		}
		return errors.Join(errs...)
	})
}

func TestRealControllersKillDuringAScaleUpAddsNodesOnce(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		group := c.Machines(api).Add(rig.Group{Name: "std", Max: 9, Supply: rig.Silent})
		c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 3))
		c.WaitUnschedulable("web", 3)

		writes := killAfterEachWrite(t, c, api, func() error { return rig.Equal(group.Replicas(), 3) })
		c.Consistently("no second scale-up while the machines boot", aWhile, func() error { return rig.Equal(group.Replicas(), 3) })
		group.SetSupply(rig.InStock)
		c.WaitRunning("web", 3)

		someEnd(t, writes, "/scale")
		same(t, "targets", group.Sizes(), []int{0, 3})
	})
}

// Hetzner has no target to write, so a scale-up can be cut off half way.
func TestFaultKillBetweenTwoServersAddsOnlyTheRest(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	cloud, env := hetznerProject(t, c)
	var creates atomic.Int32
	killed := make(chan struct{})
	release := sync.OnceFunc(func() { close(killed) })
	defer release()
	cloud.Change(func() {
		cloud.ActionTime = 2 * aWhile // the first server is still starting when the second process decides
		cloud.Before = func(r *http.Request) {
			if r.Method == http.MethodPost && creates.Add(1) > 1 {
				<-killed
				panic(http.ErrAbortHandler)
			}
		}
	})
	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 3))
	c.WaitUnschedulable("web", 3)
	id := upstreamIdentity(t, c, rig.WorkloadRole())
	start := func() *rig.Process {
		return c.Start(rig.Command{As: id, Env: env, Args: append([]string{"run", "--cloud-provider=hetzner", "--nodes=0:9:CX33:FSN1:prod-cheap",
			"--leader-elect=false", "--address=" + c.FreeAddress(), "--web-address="}, rig.QuickFlags()...)})
	}

	first := start()
	c.Eventually("one server, and two requests that hang", func() error {
		return errors.Join(rig.Equal(len(cloud.Creates()), 1), rig.Equal(creates.Load(), 3))
	})
	first.Kill()
	release()
	cloud.Change(func() { cloud.Before = nil })
	start()

	c.WaitRunning("web", 3)
	same(t, "servers made and deleted", []int{len(cloud.Creates()), cloud.Count("DELETE")}, []int{3, 0})
}

func TestRealControllersKillAtEachStepOfADrainLosesNothing(t *testing.T) {
	forEach(t, bothAPIs, func(t *testing.T, c *rig.Cluster, api rig.API) {
		// The controller left to itself would take the oldest, so that is the one that must stay.
		group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 2})
		nodes := group.Nodes()
		c.Place(rig.Pod("db", "2500m", "1Gi"), nodes[0])
		web := rig.Pod("web", "500m", "1Gi")
		web.Annotations = map[string]string{rig.StopTime: "1s"}
		c.Place(web, nodes[1], nodes[1])
		c.Protect(web, 1)

		writes := killAfterEachWrite(t, c, api, settled(c, group, 1))
		settles(t, c, group, 1)
		c.WaitRunning("web", 2)

		someEnd(t, writes, "/nodes/"+nodes[1], "/web-0/eviction", "/web-1/eviction", "/machines/"+nodes[1], "/scale")
		same(t, "evictions", len(slices.DeleteFunc(writes, func(w string) bool { return !strings.HasSuffix(w, "/eviction") })), 2)
		same(t, "targets", group.Sizes(), []int{2, 1})
		same(t, "nodes", group.Nodes(), nodes[:1])
	})
}

// grpcCloud has groups whose nodes have the label pool=ID. Unlike a machine API, it can be reached while the API
// server cannot.
func grpcCloud(t *testing.T, c *rig.Cluster, sizes map[string]int) (_ *grpctest.Server, flags []string) {
	t.Helper()
	server := grpctest.Start(t, grpctest.Options{Booted: c.MachineBooted, Deleted: c.MachineDeleted})
	for id, size := range sizes {
		shape := rig.Node("", "4", "16Gi")
		shape.Labels["pool"] = id
		if err := server.Add(grpctest.Group{ID: id, Max: 5, Template: shape}, size); err != nil {
			t.Fatal(err)
		}
	}
	return server, []string{"--cloud-provider=externalgrpc", "--cloud-config=" + server.Config}
}

func inPool(pool, name string) *corev1.Pod {
	p := rig.Pod(name, "3", "1Gi")
	p.Spec.NodeSelector = map[string]string{"pool": pool}
	return p
}

func waitClosed(c *rig.Cluster) (node string) {
	c.Eventually("a node to be closed", func() error {
		for _, n := range c.Nodes() {
			if slices.ContainsFunc(n.Spec.Taints, closing) {
				node = n.Name
				return nil
			}
		}
		return errors.New("none has the taint")
	})
	return node
}

// The empty node falls due while the server is away, and by then it is no longer empty.
func TestFaultAPIServerAwayForAMinute(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	cloud, flags := grpcCloud(t, c, map[string]int{"a": 1, "b": 0})
	id := upstreamIdentity(t, c, rig.WorkloadRole())
	link := id.Link()
	p := c.Autoscale(id, slices.Concat(electing, flags, []string{
		"--leader-elect-renew-deadline=5m", "--leader-elect-retry-period=2s", "--node-delete-delay-after-taint=5s"})...)
	node := waitClosed(c)

	link.Cut()
	back := time.Now().Add(time.Minute)
	late := rig.Pod("late", "3", "1Gi")
	late.Spec.NodeName = node
	c.Create(late, rig.ReplicaSet(inPool("b", "web"), 1))
	c.Eventually("it to say that it is blind", func() error {
		_, err := pageOf(t, "http://"+p.Address+"/readyz")
		return rig.Equal(strings.Contains(fmt.Sprint(err), "nodes or pods cannot be read"), true)
	})
	c.Consistently("no call to the cloud while it is blind", time.Until(back), func() error { return rig.Equal(len(cloud.Writes()), 0) })
	if err := pageHas(t, "http://"+p.Address+"/health-check", "OK"); err != nil {
		t.Errorf("it would have been restarted: %v", err)
	}
	if lines := strings.Count(p.Log(), "\n"); lines > 100 {
		t.Errorf("%d lines of log, want each fault said once", lines)
	}

	link.Restore()
	c.WaitRunning("web", 1)
	c.Eventually("the node to be given back", func() error { return unmarked(c) })
	c.Eventually("it to be ready", func() error { return pageHas(t, "http://"+p.Address+"/readyz", "OK") })
	same(t, "calls to the cloud", cloud.Writes(), []string{"b +1"})
}

// The old leader wakes up with an empty node due, which its replacement has since given to a pod.
func TestFaultLeaderFrozenPastItsLeaseWritesNothing(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	cloud, flags := grpcCloud(t, c, map[string]int{"a": 1})
	first := upstreamIdentity(t, c, rig.WorkloadRole())
	leader := c.Autoscale(first, slices.Concat(electing, flags, []string{
		"--leader-elect-lease-duration=7s", "--leader-elect-renew-deadline=6s", "--node-delete-delay-after-taint=6s"})...)
	waitClosed(c)

	leader.Signal(syscall.SIGSTOP)
	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 2))
	c.WaitUnschedulable("web", 2)
	c.Autoscale(upstreamIdentity(t, c, rig.WorkloadRole()), slices.Concat(electing, flags, []string{"--node-delete-delay-after-taint=1m"})...)
	c.WaitRunning("web", 2)

	before := len(changes(first))
	leader.Signal(syscall.SIGCONT)
	if code := leader.Wait(); code == 0 || !strings.Contains(leader.Log(), "lost the lease") {
		t.Errorf("exit code %d, want the Lease lost", code)
	}
	same(t, "writes after the deadline", changes(first)[before:], []rig.Call{})
	same(t, "calls to the cloud", cloud.Writes(), []string{"a +1"})
	c.Eventually("no mark to be left", func() error { return unmarked(c) })
}

// hang holds the next call of a method until the function that it returns lets it take effect.
func hang(t *testing.T, cloud *grpctest.Server, method string) (hanging *atomic.Bool, letGo func()) {
	hanging, free := new(atomic.Bool), make(chan struct{})
	letGo = sync.OnceFunc(func() { close(free) })
	t.Cleanup(letGo)
	cloud.Intercept(method, func(serve func() error) error {
		hanging.Store(true)
		<-free
		return serve()
	})
	return hanging, letGo
}

func TestFaultHungCloudCallHoldsUpOnlyItsGroup(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	cloud, flags := grpcCloud(t, c, map[string]int{"a": 0, "b": 0})
	hanging, letGo := hang(t, cloud, "NodeGroupIncreaseSize")
	p := c.Autoscale(upstreamIdentity(t, c, rig.WorkloadRole()), flags...)
	c.Create(rig.ReplicaSet(inPool("a", "db"), 1))
	c.Eventually("the scale-up to hang", func() error { return rig.Equal(hanging.Load(), true) })

	c.Create(rig.ReplicaSet(inPool("b", "web"), 1))
	c.WaitRunning("web", 1)
	same(t, "the group whose call timed out", p.WaitEntries("scale-up unclear", 1)[0].Group, "a")
	c.Consistently("no second try", aWhile, func() error { return rig.Equal(cloud.Size("a"), 0) })
	letGo()
	c.WaitRunning("db", 1)

	hanging, _ = hang(t, cloud, "NodeGroups")
	c.Eventually("a read to hang", func() error { return rig.Equal(hanging.Load(), true) })
	c.Create(rig.ReplicaSet(inPool("b", "job"), 1))
	c.WaitRunning("job", 1)

	hanging, _ = hang(t, cloud, "NodeGroups")
	c.Eventually("another read to hang", func() error { return rig.Equal(hanging.Load(), true) })
	same(t, "exit code", p.Stop(), 0)
	same(t, "calls to the cloud", cloud.Writes(), []string{"b +1", "a +1", "b +1"})
}

func TestFaultMachineThatNeverBootsIsRemoved(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 1, Supply: rig.Silent})
	working := group.Nodes()
	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 2))
	c.WaitUnschedulable("web", 1)

	undone := autoscale(t, c, api, "--max-node-provision-time=2s").WaitEntries("roll-back done", 1)[0]
	settles(t, c, group, 1)

	same(t, "the roll-back", fmt.Sprint(undone.Group, " to ", undone.To), group.ID+" to 1")
	same(t, "targets", group.Sizes(), []int{1, 2, 1})
	same(t, "nodes", group.Nodes(), working)
}
