package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func serving(pods []corev1.Pod) int {
	return len(slices.DeleteFunc(pods, func(p corev1.Pod) bool { return p.Status.Phase != corev1.PodRunning || p.DeletionTimestamp != nil }))
}

func TestAFailedDrainGivesTheNodeBack(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 2})
	nodes := group.Nodes()
	c.Place(rig.Pod("db", "3", "1Gi"), nodes[0])
	web := rig.Pod("web", "500m", "1Gi")
	c.Place(web, nodes[1])
	budget := c.Protect(web, 0)

	bellows := autoscale(t, c, api, "--node-delete-delay-after-taint=4s", "--max-pod-eviction-time=1s")
	bellows.WaitEntries("remove started", 1)
	c.Update(budget, func() { budget.Spec.MinAvailable = new(intstr.FromInt(1)) })
	bellows.WaitEntries("remove failed", 1)

	settles(t, c, group, 2)
	same(t, "targets", group.Sizes(), []int{2})
	same(t, "the protected pod", c.Pods("web")[0].Name, "web-0")
}

func TestDeletesAMachineOnlyOnceItsVolumeIsDetached(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.ClusterAPI
	group := c.Machines(api).Add(rig.Group{Name: "std", Max: 5, Replicas: 1})
	attachment := &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: "disk.example.com", NodeName: group.Nodes()[0], Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("data")}}}
	c.Create(attachment)
	attachment.Status.Attached = true
	if err := c.Client.Status().Update(t.Context(), attachment); err != nil {
		t.Fatal(err)
	}

	autoscale(t, c, api).WaitEntries("remove started", 1)
	c.Consistently("the machine to stay", aWhile, func() error { return rig.Equal(group.Replicas(), 1) })
	c.Delete(attachment)
	c.Eventually("the machine to go", settled(c, group, 0))
}
