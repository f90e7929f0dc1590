package fit_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
)

const ebs = "ebs.csi.aws.com"

func delayedClass(provisioner string) *storagev1.StorageClass {
	return &storagev1.StorageClass{ObjectMeta: clustertest.Meta("standard"), Provisioner: provisioner, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
}

func newClaim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: clustertest.Meta("shop/" + name), Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new("standard"),
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}},
	}}
}

func boundClaim(name string) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	c := newClaim(name)
	c.Spec.VolumeName, c.Status.Phase = name, corev1.ClaimBound
	pv := &corev1.PersistentVolume{ObjectMeta: clustertest.Meta(name), Spec: corev1.PersistentVolumeSpec{StorageClassName: "standard", Capacity: c.Spec.Resources.Requests}}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: ebs, VolumeHandle: name}
	return c, pv
}

func pin(pv *corev1.PersistentVolume, key, value string) *corev1.PersistentVolume {
	pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
	}}}}
	return pv
}

func using(p *corev1.Pod, claim string) *corev1.Pod {
	p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
	}})
	return p
}

func withScratch(p *corev1.Pod) *corev1.Pod {
	p.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{
		Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: newClaim("").Spec}},
	}}}
	return p
}

func limited(node string, count int32) *storagev1.CSINode {
	return &storagev1.CSINode{ObjectMeta: clustertest.Meta(node), Spec: storagev1.CSINodeSpec{
		Drivers: []storagev1.CSINodeDriver{{Name: ebs, Allocatable: &storagev1.VolumeNodeResources{Count: &count}}},
	}}
}

func TestMigratedVolumesFillANode(t *testing.T) {
	full := web("full", "a")
	objects := []runtime.Object{node("a"), limited("a", 25), delayedClass(ebs), newClaim("new"), using(web("new", ""), "new"), full}
	for i := range 25 {
		claim, pv := boundClaim(fmt.Sprint("vol-", i))
		pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: pv.Name}}
		objects = append(objects, claim, pv)
		using(full, claim.Name)
	}
	e, s := start(objects...)
	expect(t, e, s.Pending[0], 0, "needs 1 more of the node's 25 attachments for ebs.csi.aws.com and 25 are in use")
}

func TestAttachLimitsHoldOnAddedNodes(t *testing.T) {
	e, s := start(delayedClass(ebs), withScratch(web("a", "")))
	template := cluster.NewNode(node("template"))
	template.CSI = &cluster.CSINode{Drivers: []cluster.CSIDriver{{Name: ebs, Limit: new(int32(2))}}}
	id, p := e.Add(template), &cluster.Pod{Class: s.Pending[0].Class}
	for range 2 {
		expect(t, e, p, id, "")
		e.Place(p, id)
	}
	expect(t, e, p, id, "needs 1 more of the node's 2 attachments for ebs.csi.aws.com and 2 are in use")
}

func TestAMovedPodKeepsNamedClaimsAndGetsNewEphemeralOnes(t *testing.T) {
	named, namedVolume := boundClaim("data")
	named.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	scratch, scratchVolume := boundClaim("db-scratch")
	e, s := start(inZone(node("a"), "x"), inZone(node("b"), "x"), inZone(node("c"), "y"), delayedClass(ebs),
		named, pin(namedVolume, zone, "x"), scratch, pin(scratchVolume, host, "a"), using(withScratch(web("db", "a")), "data"))
	p := e.Evict(s.Nodes[0].Pods[0], 0)
	expect(t, e, p, 1, "")
	expect(t, e, p, 2, "the volume of PersistentVolumeClaim shop/data needs "+zone+" In (x) and the node has "+zone+"=y")
	e.Undo(0)
	expect(t, e, p, 1, "PersistentVolumeClaim shop/data is ReadWriteOncePod and another pod uses it")
}

func TestPlacingAPodReservesItsVolumes(t *testing.T) {
	_, free := boundClaim("free")
	free.Status.Phase = corev1.VolumeAvailable
	e, s := start(node("a"), delayedClass("kubernetes.io/no-provisioner"), free,
		newClaim("a"), newClaim("b"), using(web("a", ""), "a"), using(web("b", ""), "b"), using(web("c", ""), "a"))
	e.Place(s.Pending[0], 0)
	expect(t, e, s.Pending[1], 0, "no free volume there suits PersistentVolumeClaim shop/b, and StorageClass standard makes none")
	expect(t, e, s.Pending[2], 0, "")

	e, s = start(node("a"), node("b"), delayedClass(ebs), newClaim("a"), using(web("a", ""), "a"), using(web("b", ""), "a"))
	e.Place(s.Pending[0], 0)
	expect(t, e, s.Pending[1], 1, "PersistentVolumeClaim shop/a is being provisioned for the node a")
}

func TestNodeLocalCapacityDoesNotRefuseANodeThatIsYetToCome(t *testing.T) {
	const key = "topology.topolvm.io/node"
	n := node("a")
	n.Labels[key] = "a"
	e, s := start(n, node("b"), delayedClass("topolvm.io"), newClaim("a"), using(web("a", ""), "a"),
		&storagev1.CSIDriver{ObjectMeta: clustertest.Meta("topolvm.io"), Spec: storagev1.CSIDriverSpec{StorageCapacity: new(true)}},
		&storagev1.CSIStorageCapacity{
			ObjectMeta: clustertest.Meta("shop/a"), StorageClassName: "standard", Capacity: new(resource.MustParse("1Gi")),
			NodeTopology: &metav1.LabelSelector{MatchLabels: map[string]string{key: "a"}},
		})
	expect(t, e, s.Pending[0], 0, "PersistentVolumeClaim shop/a needs 10Gi and StorageClass standard has 1Gi there")
	expect(t, e, s.Pending[0], 1, "PersistentVolumeClaim shop/a needs 10Gi and StorageClass standard has 0 there")
	expect(t, e, s.Pending[0], e.Add(s.Nodes[0]), "")
}

func TestADriverMayKeepPodsOffNodesWithoutIt(t *testing.T) {
	e, s := start(node("a"), node("b"), limited("b", 1), delayedClass(ebs), withScratch(web("a", "")),
		&storagev1.CSIDriver{ObjectMeta: clustertest.Meta(ebs), Spec: storagev1.CSIDriverSpec{PreventPodSchedulingIfMissing: new(true)}})
	expect(t, e, s.Pending[0], 0, "needs the CSI driver ebs.csi.aws.com, which the node lacks")
	expect(t, e, s.Pending[0], 1, "")
	expect(t, e, s.Pending[0], e.Add(cluster.NewNode(node("template"))), "")
}
