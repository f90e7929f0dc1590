package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	watchapi "k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// loneReplica is a Deployment behind a Service, whose one pod is all that keeps the second of two nodes.
type loneReplica struct {
	*rig.Cluster

	group      *rig.MachineGroup
	deployment *appsv1.Deployment
	old        string // the pod's name
}

func newLoneReplica(t *testing.T, startTime string) loneReplica {
	t.Helper()
	controllers := append(slices.Clone(rig.DefaultControllers), "endpointslice", "garbagecollector")
	c := loneReplica{Cluster: rig.NewOwn(t, rig.Options{Controllers: controllers})}
	c.group = c.Machines(rig.ClusterAPI).Add(rig.Group{Name: "std", Max: 5, Replicas: 2})
	c.Place(rig.Pod("db", "2500m", "1Gi"), c.group.Nodes()[0])
	web := rig.Pod("web", "500m", "1Gi")
	web.Annotations = map[string]string{cluster.ReplaceFirstAnnotation: "true", rig.StartTime: startTime}
	set := rig.ReplicaSet(web, 1)
	c.deployment = &appsv1.Deployment{
		ObjectMeta: set.ObjectMeta, Spec: appsv1.DeploymentSpec{Selector: set.Spec.Selector, Template: set.Spec.Template},
	}
	pdb := rig.Budget(web, 0)
	pdb.Spec.MinAvailable, pdb.Spec.MaxUnavailable = nil, new(intstr.FromInt32(0))
	c.Create(c.deployment, pdb, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: web.Name},
		Spec:       corev1.ServiceSpec{Selector: web.Labels, Ports: []corev1.ServicePort{{Port: 80}}},
	})
	c.WaitRunning("web", 1)
	c.old = c.Pods("web")[0].Name
	same(t, "the pod's node", c.Pods("web")[0].Spec.NodeName, c.group.Nodes()[1])
	return c
}

func replaceFirstRole() rig.Role {
	rules, _ := rbac.Rules(rbac.ReplacingFirst(true))
	return rules
}

// watchEndpoints sees every version of the Service's EndpointSlice, from the first that has a ready endpoint. It
// returns the most ready endpoints that one had, and fails the test if one had none.
func watchEndpoints(t *testing.T, c *rig.Cluster) (most func() int32) {
	t.Helper()
	slicesOfWeb, err := c.Kube.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Watch(t.Context(),
		metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=web", ResourceVersion: "0"})
	if err != nil {
		t.Fatal(err)
	}
	var peak atomic.Int32
	var outage atomic.Bool
	go func() {
		for e := range slicesOfWeb.ResultChan() {
			slice, ok := e.Object.(*discoveryv1.EndpointSlice)
			if t.Context().Err() != nil {
				return
			}
			if !ok {
				outage.Store(true) // a broken watch proves nothing
				return
			}
			var ready int32
			for _, endpoint := range slice.Endpoints {
				if e.Type != watchapi.Deleted && ptr.Deref(endpoint.Conditions.Ready, false) {
					ready++
				}
			}
			if ready == 0 && peak.Load() > 0 {
				outage.Store(true)
			}
			peak.Store(max(peak.Load(), ready))
		}
	}()
	t.Cleanup(func() { same(t, "the Service had no ready endpoint", outage.Load(), false) })
	c.Eventually("a ready endpoint", func() error { return rig.Equal(peak.Load(), 1) })
	return peak.Load
}

func (c loneReplica) released() error {
	isReleased := func(p corev1.Pod) bool { return p.Labels[cluster.ReleasedLabel] != "" }
	if pods := c.Pods("web"); len(pods) != 2 || !slices.ContainsFunc(pods, isReleased) {
		return fmt.Errorf("%d pods, and none that is released beside its replacement", len(pods))
	}
	return nil
}

func TestLifecycleALoneReplicaMovesWithNoDowntimeThroughAKillAtEachStep(t *testing.T) {
	t.Parallel()
	c := newLoneReplica(t, "3s")
	mostEndpoints := watchEndpoints(t, c.Cluster)

	writes := killAfterEachWrite(t, c.Cluster, rig.ClusterAPI, settled(c.Cluster, c.group, 1), replaceFirstRole()...)
	settles(t, c.Cluster, c.group, 1)

	someEnd(t, writes, "/pods/"+c.old, "/"+c.old+"/eviction", "/scale")
	same(t, "the most ready endpoints", mostEndpoints(), 2)
	same(t, "pods", len(c.Pods("web")), 1)
	now, err := c.Kube.AppsV1().Deployments(c.deployment.Namespace).Get(t.Context(), "web", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	same(t, "the Deployment's generation", now.Generation, 1)
}

func TestLifecycleAReleaseWaitsForItsPermissionAndIsUndoneByAPause(t *testing.T) {
	t.Parallel()
	c := newLoneReplica(t, "6s")
	watchEndpoints(t, c.Cluster)
	id := upstreamIdentity(t, c.Cluster, rig.ClusterAPI.Role())
	bellows := c.Autoscale(id, provider(rig.ClusterAPI))
	bellows.WaitEntries("found group", 1)
	c.Consistently("the node to stay", aWhile, settled(c.Cluster, c.group, 2))
	bellows.Stop()

	id.Grant(append(rig.ClusterAPI.Role(), replaceFirstRole()...))
	bellows = c.Autoscale(id, provider(rig.ClusterAPI))
	c.Eventually("the release", c.released)
	bellows.Kill()
	home := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}
	c.Update(home, func() { home.Annotations = map[string]string{cluster.PauseAnnotation: "true"} })
	c.Autoscale(id, provider(rig.ClusterAPI)).WaitEntries("restore done", 1)

	settles(t, c.Cluster, c.group, 2)
	c.WaitRunning("web", 1)
	same(t, "evictions", slices.ContainsFunc(id.Writes(), func(w rig.Call) bool {
		return strings.Contains(w.String(), "eviction")
	}), false)
}

func TestLifecycleAReleasedPodGoesWithItsDeployment(t *testing.T) {
	t.Parallel()
	c := newLoneReplica(t, "6s")
	id := upstreamIdentity(t, c.Cluster, append(rig.ClusterAPI.Role(), replaceFirstRole()...))
	bellows := c.Autoscale(id, provider(rig.ClusterAPI))
	c.Eventually("the release", c.released)
	bellows.Kill()

	c.Delete(c.deployment)
	c.Eventually("both pods to go", func() error { return rig.Equal(len(c.Pods("web")), 0) })
}
