//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const (
	capacityGroup = "autoscaling.x-k8s.io"
	atomicClass   = "best-effort-atomic-scale-up." + capacityGroup
	nvidiaGPU     = "nvidia.com/gpu"
)

var capacityKinds = map[string]struct{ version, scope string }{
	"ProvisioningRequest": {"v1", "Namespaced"}, "CapacityBuffer": {"v1beta1", "Namespaced"}, "CapacityQuota": {"v1beta1", "Cluster"},
}

// capacityCluster is a cluster with an external gRPC provider, and a Bellows that serves all three kinds. Ordinary
// scale-down waits for an hour, so a node that goes was rolled back.
type capacityCluster struct {
	*rig.Cluster

	t     *testing.T
	cloud *grpctest.Server
	id    *rig.Identity
	flags []string
	last  *rig.Process
}

func newCapacityCluster(t *testing.T, groups ...grpctest.Group) *capacityCluster {
	t.Helper()
	c := &capacityCluster{Cluster: rig.New(t), t: t}
	c.cloud = grpctest.Start(t, grpctest.Options{Booted: c.MachineBooted, Deleted: c.MachineDeleted})
	for _, g := range groups {
		if err := c.cloud.Add(g, 0); err != nil {
			t.Fatal(err)
		}
	}
	read := []string{"list", "watch"}
	c.id = upstreamIdentity(t, c.Cluster, slices.Concat(rig.WorkloadRole(),
		rig.Allow(capacityGroup, read, "provisioningrequests", "capacitybuffers", "capacityquotas"),
		rig.Allow(capacityGroup, []string{"update"}, "provisioningrequests/status", "capacitybuffers/status"),
		rig.Allow(capacityGroup, []string{"patch"}, "capacityquotas/status"),
		rig.Allow(capacityGroup, []string{"delete"}, "provisioningrequests"),
		rig.Allow("", read, "resourcequotas"), rig.Allow("apps", read, "deployments")))
	c.flags = []string{"--cloud-provider=externalgrpc", "--cloud-config=" + c.cloud.Config, "--scale-down-unneeded-time=1h",
		"--enable-provisioning-requests", "--capacity-quotas-enabled",
		"--capacity-buffer-controller-enabled", "--capacity-buffer-pod-injection-enabled"}
	return c
}

// define installs a kind with no schema or, if BELLOWS_E2E_CRDS has it, cluster-autoscaler's own definition.
func (c *capacityCluster) define(kind string) {
	c.t.Helper()
	type object = map[string]any
	plural := strings.ToLower(kind) + "s"
	c.Define(&unstructured.Unstructured{Object: object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": object{"name": plural + "." + capacityGroup},
		"spec": object{
			"group": capacityGroup, "scope": capacityKinds[kind].scope, "names": object{"kind": kind, "plural": plural},
			"versions": []any{object{
				"name": capacityKinds[kind].version, "served": true, "storage": true, "subresources": object{"status": object{}},
				"schema": object{"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
			}},
		},
	}})
}

func (c *capacityCluster) add(kind, name, spec string) {
	c.t.Helper()
	c.CreateYAML(fmt.Sprintf("apiVersion: %s/%s\nkind: %s\nmetadata: {name: %s, namespace: default}\nspec: {%s}",
		capacityGroup, capacityKinds[kind].version, kind, name, spec))
}

type capacityStatus struct {
	Conditions []metav1.Condition `json:"conditions"`
	Used       struct {
		Resources map[string]string `json:"resources"`
	} `json:"used"`
}

func (c *capacityCluster) status(kind, name string) (status capacityStatus) {
	c.t.Helper()
	o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": capacityGroup + "/" + capacityKinds[kind].version, "kind": kind}}
	err := c.Client.Get(c.t.Context(), client.ObjectKey{Namespace: "default", Name: name}, o)
	fields, _ := o.Object["status"].(map[string]any)
	if err = errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status)); err != nil {
		c.t.Fatal(err)
	}
	return status
}

// hasReason is a check that an object has a condition with a reason.
func (c *capacityCluster) hasReason(kind, name, condition, reason string) error {
	all := c.status(kind, name).Conditions
	if found := meta.FindStatusCondition(all, condition); found == nil || found.Reason != reason {
		return fmt.Errorf("%s %s lacks %s=%s: %v", kind, name, condition, reason, all)
	}
	return nil
}

// runUntil runs Bellows until a check holds. With kills, each of the first processes gets SIGKILL once one of its writes
// to the cluster or the cloud has taken effect, and before it has heard so.
func (c *capacityCluster) runUntil(kills bool, done func() error) {
	c.t.Helper()
	const mostKills = 14
	link := c.id.Link()
	var cloudWrites atomic.Int64
	writes := func() int { return len(link.Withheld()) + int(cloudWrites.Load()) }
	for i := 0; kills && i < mostKills && done() != nil; i++ {
		seen, killed := writes(), make(chan struct{})
		link.Withhold(acts)
		for _, method := range []string{"NodeGroupIncreaseSize", "NodeGroupDeleteNodes"} {
			c.cloud.Intercept(method, func(serve func() error) error {
				err := serve()
				cloudWrites.Add(1)
				select {
				case <-killed:
				case <-c.t.Context().Done():
				}
				return err
			})
		}
		p := c.Autoscale(c.id, c.flags...)
		c.Eventually("one more write", func() error { return rig.Equal(done() == nil || writes() > seen, true) })
		p.Kill()
		close(killed)
	}
	if kills && (len(link.Withheld()) < 3 || cloudWrites.Load() == 0) {
		c.t.Errorf("processes were killed only after %q and %d writes to the cloud", link.Withheld(), cloudWrites.Load())
	}
	link.Withhold(nil)
	c.last = c.Autoscale(c.id, c.flags...)
	c.Eventually("the end", done)
}

// waitPutBack waits until a sold-out group's failed machine has gone. A process that did not hear the reply to its
// resize has no proof that the machine is this cluster's, so after a kill it must be reported instead.
func (c *capacityCluster) waitPutBack(group string, kills bool) {
	c.t.Helper()
	c.Eventually("the failed machine of "+group+" to go", func() error {
		reported := kills && strings.Contains(c.last.Log(), `"group":"`+group+`","reason":"ForeignMachines"`)
		return rig.Equal(reported || c.cloud.Size(group) == 0, true)
	})
}

// kueue follows the steps of Kueue's admission check for a workload of one launcher and two GPU workers.
type kueue struct {
	*capacityCluster

	jobs  []*batchv1.Job
	check string // Pending, Ready or Retry
}

const kueueRequest = "train-provision-1"

// submit creates the suspended jobs, their PodTemplates and the request.
func submit(c *capacityCluster, parameters string) *kueue {
	c.t.Helper()
	k := &kueue{capacityCluster: c, check: "Pending"}
	launcher, worker := rig.Pod("launcher", "6", "1Gi"), rig.Pod("worker", "1", "1Gi")
	worker.Spec.Containers[0].Resources.Limits = corev1.ResourceList{nvidiaGPU: resource.MustParse("4")}
	var sets []string
	for i, p := range []*corev1.Pod{launcher, worker} {
		p.Spec.RestartPolicy = corev1.RestartPolicyNever
		template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: p.Labels}, Spec: p.Spec}
		name := "ppt-" + kueueRequest + "-" + p.Name
		job := &batchv1.Job{ObjectMeta: p.ObjectMeta,
			Spec: batchv1.JobSpec{Suspend: new(true), Parallelism: new(int32(i + 1)), Template: *template.DeepCopy()}}
		c.Create(job, &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: name}, Template: template})
		k.jobs = append(k.jobs, job)
		sets = append(sets, fmt.Sprintf("{podTemplateRef: {name: %s}, count: %d}", name, i+1))
	}
	c.add("ProvisioningRequest", kueueRequest,
		fmt.Sprintf("provisioningClassName: %s, podSets: [%s], parameters: {%s}", atomicClass, strings.Join(sets, ", "), parameters))
	return k
}

// reconcile reads the conditions in Kueue's order, and starts the jobs once the check is Ready.
func (k *kueue) reconcile() string {
	k.t.Helper()
	conditions := k.status("ProvisioningRequest", kueueRequest).Conditions
	holds := func(kind string) bool { return meta.IsStatusConditionTrue(conditions, kind) }
	switch {
	case k.check != "Pending":
	case holds("Failed"), holds("CapacityRevoked"), holds("BookingExpired"):
		k.check = "Retry"
	case holds("Provisioned"):
		k.check = "Ready"
		usable := slices.DeleteFunc(k.Nodes(), func(n corev1.Node) bool { return len(n.Spec.Taints) > 0 })
		same(k.t, "usable nodes at admission", len(usable), 3)
		for _, job := range k.jobs {
			k.Update(job, func() {
				job.Spec.Suspend = new(false)
				job.Spec.Template.Annotations = map[string]string{
					capacityGroup + "/consume-provisioning-request": kueueRequest,
					capacityGroup + "/provisioning-class-name":      atomicClass,
				}
			})
		}
	}
	return k.check
}

func gpuGroup(id string, price float64, soldOut bool) grpctest.Group {
	shape := rig.Node("", "4", "16Gi")
	shape.Status.Capacity[nvidiaGPU] = resource.MustParse("4")
	shape.Status.Allocatable[nvidiaGPU] = resource.MustParse("4")
	return grpctest.Group{ID: id, Max: 1, Template: shape, Price: price, SoldOut: soldOut}
}

func cpuGroup() grpctest.Group {
	return grpctest.Group{ID: "cpu", Max: 5, Template: rig.Node("", "8", "16Gi"), Price: 0.2}
}

func withAndWithoutKills(t *testing.T, test func(t *testing.T, kills bool)) {
	t.Helper()
	for name, kills := range map[string]bool{"undisturbed": false, "killed": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, kills)
		})
	}
}

// The cheapest GPU group is sold out, and two others make up for it.
func TestCapacityForAMixedJobThatKueueAdmits(t *testing.T) {
	t.Parallel()
	withAndWithoutKills(t, func(t *testing.T, kills bool) {
		c := newCapacityCluster(t, cpuGroup(), gpuGroup("gpu-a", 1, true), gpuGroup("gpu-b", 2, false), gpuGroup("gpu-c", 3, false))
		c.define("ProvisioningRequest")
		k := submit(c, "")
		c.runUntil(kills, func() error {
			return errors.Join(rig.Equal(k.reconcile(), "Ready"),
				c.hasReason("ProvisioningRequest", kueueRequest, "BookingExpired", "CapacityBookingConsumed"))
		})
		c.WaitRunning("launcher", 1)
		c.WaitRunning("worker", 2)
		c.waitPutBack("gpu-a", kills)
		same(t, "nodes", len(c.Nodes()), 3)
	})
}

func TestCapacityIsGivenBackAfterAStockOutHalfway(t *testing.T) {
	t.Parallel()
	withAndWithoutKills(t, func(t *testing.T, kills bool) {
		c := newCapacityCluster(t, cpuGroup(), gpuGroup("gpu-a", 1, false), gpuGroup("gpu-b", 2, true))
		c.define("ProvisioningRequest")
		k := submit(c, `noRetry: "true"`)
		c.runUntil(kills, func() error {
			return errors.Join(rig.Equal(k.reconcile(), "Retry"), rig.Equal(len(c.Nodes()), 0),
				rig.Equal(c.cloud.Size("cpu")+c.cloud.Size("gpu-a"), 0))
		})
		c.waitPutBack("gpu-b", kills)
		writes := c.cloud.Writes()
		cpu, gpu := slices.Contains(writes, "cpu +1"), slices.Contains(writes, "gpu-a +1")
		// A kill may come between the groups' scale-ups, and the stock-out then ends the request before the last.
		if halfway := cpu && gpu || kills && (cpu || gpu); !halfway {
			t.Errorf("the request did not get halfway: %q", writes)
		}
		same(t, "pods", len(c.Pods("launcher"))+len(c.Pods("worker")), 0)
	})
}

// The cluster lacks the third kind, which holds back neither of these.
func TestCapacityBufferGrowsUpToAQuota(t *testing.T) {
	t.Parallel()
	c := newCapacityCluster(t, cpuGroup())
	c.define("CapacityBuffer")
	c.define("CapacityQuota")
	c.Create(rig.ReplicaSet(rig.Pod("web", "3", "1Gi"), 1))
	c.add("CapacityQuota", "all", "limits: {resources: {cpu: 16}}")
	const web = "scalableRef: {apiGroup: apps, kind: ReplicaSet, name: web}, "
	c.add("CapacityBuffer", "spare", web+"percentage: 500")
	c.add("CapacityBuffer", "huge", web+"replicas: 2000000000")
	told := func(reason string) error {
		return rig.Equal(slices.ContainsFunc(c.Events(reason), func(e corev1.Event) bool { return e.InvolvedObject.Name == "spare" }), true)
	}
	c.runUntil(false, func() error {
		return errors.Join(c.hasReason("CapacityBuffer", "spare", "CapacityReady", "RoomShort"),
			c.hasReason("CapacityBuffer", "huge", "CapacityReady", "TooManyPods"),
			rig.Equal(c.status("CapacityQuota", "all").Used.Resources["cpu"], "16"), told("TriggeredScaleUp"), told("NotTriggerScaleUp"))
	})
	c.WaitRunning("web", 1)
	same(t, "the group's size", c.cloud.Size("cpu"), 2)
}
