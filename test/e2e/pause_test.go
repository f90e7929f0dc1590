package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestPauseGivesNodesBackOutlastsARestartAndLetsGrowthGoOn(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	group := c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 5, Replicas: 2})
	c.Place(rig.Pod("web", "100m", "100Mi"), group.Nodes()...)
	c.WaitRunning("web", 2)
	id := c.Identity(rig.ClusterAPI.Role())
	operator := c.Identity(slices.Concat(rig.Allow("", []string{"patch"}, "namespaces"), rig.Allow("", []string{"list"}, "configmaps")))
	command := func(args ...string) {
		t.Helper()
		if r := c.Run(rig.Command{As: operator, Args: args}); r.Code != 0 || r.Stderr != "" || !strings.Contains(r.Stdout, "kube-system") {
			t.Fatalf("bellows %s: %+v", args[0], r)
		}
	}
	closed := func(want int) func() error {
		return func() error {
			got := 0
			for _, n := range c.Nodes() {
				if slices.Contains(rig.Marks(&n), "cordoned") {
					got++
				}
			}
			return rig.Equal(got, want)
		}
	}

	// The long delay holds the removal between its taint and its first eviction.
	p := c.Autoscale(id, "--cloud-provider=clusterapi", "--node-delete-delay-after-taint=10m")
	c.Eventually("a removal to start", closed(1))
	command("pause")
	c.Eventually("the node to be given back", closed(0))
	same(t, "the pause is in the status once the command has ended", statusHas(t, c, "paused: true"), nil)
	p.Stop()

	p = c.Autoscale(id, "--cloud-provider=clusterapi")
	c.Eventually("the pause in the metrics", func() error { return pageHas(t, "http://"+p.Address+"/metrics", "\nbellows_paused 1") })
	c.Consistently("no removal", 3*time.Second, closed(0))
	big := rig.ReplicaSet(rig.Pod("big", "3950m", "1Gi"), 1)
	c.Create(big)
	c.WaitRunning("big", 1)
	if got := fmt.Sprint(group.Sizes()); got != "[2 3]" {
		t.Errorf("sizes = %s, want [2 3]", got)
	}

	command("resume")
	c.WaitNodes(2)

	command("pause", "--for=15s")
	c.Eventually("the second pause", func() error { return pageHas(t, "http://"+p.Address+"/metrics", "\nbellows_paused 1") })
	c.Scale(big, 0)
	c.WaitNodes(1)
}

func TestTheBrakeFindsTheLeaderPastAStatusThatWasLeftBehind(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Min: 1, Max: 5, Replicas: 1})
	c.Namespace("old")
	c.Namespace("new")
	admin := c.Identity(rig.Allow("*", []string{"*"}, "*"))
	run := func(code int, says string, args ...string) {
		t.Helper()
		r := c.Run(rig.Command{As: admin, Args: args})
		if r.Code != code || !strings.Contains(strings.Join(strings.Fields(r.Stdout+r.Stderr), " "), says) {
			t.Fatalf("bellows %s: want status %d and %q, got %+v", args, code, says, r)
		}
	}
	start := func(namespace string, flags ...string) *rig.Process {
		p := c.Autoscale(admin, append(flags, "--cloud-provider=clusterapi", "--namespace="+namespace)...)
		p.WaitEntries("found group", 1)
		return p
	}
	start("old").Stop()
	p := start("new", "--leader-elect=true", "--leader-elect-resource-name=mine", "--status-config-map-name=my-status")
	doctor := []string{"doctor", "--service-account=new/any", "-o", "json", "--", "--cloud-provider=clusterapi", "--namespace=new"}

	run(0, "Paused Bellows in namespace new", "pause", "--for=2d")
	p.WaitEntries("pause done", 1)
	run(2, `"check": "pause", "result": "warning"`, doctor...) // the account has no permissions
	run(1, "no Bellows leads in namespace old", "pause", "-n", "old")
	run(0, "but no Bellows leads in namespace old", "resume", "-n", "old")
	run(1, "and one does in new", "pause", "-n", "default")
	run(0, "Removed", "resume", "-n", "default")
	run(0, "Lease new/mine", "explain", "group/std")
	run(0, "Resumed Bellows in namespace new", "resume")
	p.WaitEntries("resume done", 1)
	run(0, "pause done Paused: no pod is evicted", "history")
	run(0, "resume done the pause was lifted", "history")

	// A descheduler writes no status, and may obey a namespace of its own.
	c.CreateYAML(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: mover, namespace: default}
spec:
  replicas: 0
  selector: {matchLabels: {app: mover}}
  template:
    metadata: {labels: {app: mover}}
    spec: {containers: [{name: main, image: bellows, command: [bellows, deschedule, --namespace=old]}]}`)
	annotation := func() string {
		old, err := c.Kube.CoreV1().Namespaces().Get(t.Context(), "old", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return old.Annotations["bellows.io/paused"]
	}
	run(0, "Deployment default/mover is not affected", "resume", "-n", "new")
	run(0, "on namespace old for Deployment default/mover", "pause")
	same(t, "the descheduler's pause", annotation(), "true")
	run(0, "Resumed", "resume")
	same(t, "the descheduler's pause", annotation(), "")

	home := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "new"}}
	c.Update(home, func() { metav1.SetMetaDataAnnotation(&home.ObjectMeta, "bellows.io/paused", "2h") })
	p.WaitEntries("pause warned", 1)
	run(2, "run bellows pause --for 2h", doctor...)
	run(0, "Resumed", "resume")
}
