package fittest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/csi-translation-lib/plugins"

	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
)

const (
	blockDriver = "block.example.com"
	localDriver = "local.example.com"
)

func (g *generator) addStorage() {
	g.add(&storagev1.CSIDriver{
		ObjectMeta: clustertest.Meta(localDriver), Spec: storagev1.CSIDriverSpec{StorageCapacity: new(true)},
	})
	for _, c := range [][2]string{
		{"block", blockDriver}, {"zonal", blockDriver}, {"instant", blockDriver}, {"local", localDriver},
		{"legacy", plugins.AWSEBSInTreePluginName}, {"static", volumehelpers.NotSupportedProvisioner},
	} {
		class := &storagev1.StorageClass{
			ObjectMeta: clustertest.Meta(c[0]), Provisioner: c[1],
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		}
		switch class.Name {
		case "instant":
			class.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
		case "zonal":
			class.AllowedTopologies = []corev1.TopologySelectorTerm{{
				MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: zone, Values: zones[:2]}},
			}}
		}
		g.add(class)
	}
	for _, n := range g.nodes {
		if g.chance(85) {
			g.add(g.csiNode(n.Name))
		}
		if g.chance(70) {
			c := &storagev1.CSIStorageCapacity{
				ObjectMeta: clustertest.Meta("red/" + n.Name), StorageClassName: "local", Capacity: new(g.volumeSize()),
				NodeTopology: &metav1.LabelSelector{MatchLabels: map[string]string{host: n.Name}},
			}
			if g.chance(30) {
				c.MaximumVolumeSize = new(g.volumeSize())
			}
			g.add(c)
		}
		if g.chance(60) {
			pv := g.volume("static")
			pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{
				Local: &corev1.LocalVolumeSource{Path: "/mnt/disk"},
			}
			pv.Spec.NodeAffinity, pv.Status.Phase = volumeAffinity(host, n.Name), corev1.VolumeAvailable
			g.add(pv)
		}
		if g.chance(30) {
			pv := g.volume("instant")
			g.add(pv)
			g.attach(pv, n.Name)
		}
	}
}

func (g *generator) csiNode(name string) *storagev1.CSINode {
	n := &storagev1.CSINode{ObjectMeta: clustertest.Meta(name)}
	if g.chance(60) {
		n.Annotations = map[string]string{corev1.MigratedPluginsAnnotationKey: plugins.AWSEBSInTreePluginName}
	}
	for _, driver := range []string{blockDriver, plugins.AWSEBSDriverName, localDriver} {
		d := storagev1.CSINodeDriver{Name: driver, NodeID: name}
		if g.chance(80) {
			d.Allocatable = &storagev1.VolumeNodeResources{Count: new(1 + g.Int32N(4))}
		}
		n.Spec.Drivers = append(n.Spec.Drivers, d)
	}
	return n
}

func (g *generator) attach(pv *corev1.PersistentVolume, node string) {
	g.add(&storagev1.VolumeAttachment{ObjectMeta: clustertest.Meta(g.name("attachment")),
		Spec: storagev1.VolumeAttachmentSpec{
			Attacher: blockDriver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &pv.Name},
		}})
}

// volumeSize is never the same twice, since the scheduler breaks ties between volumes by chance.
func (g *generator) volumeSize() resource.Quantity {
	g.serial++
	return resource.MustParse(fmt.Sprint(int64(1+g.IntN(10))<<30 + int64(g.serial)))
}

func volumeAffinity(key string, values ...string) *corev1.VolumeNodeAffinity {
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}},
	}}}}
}

func (g *generator) volume(class string) *corev1.PersistentVolume {
	name := g.name("pv")
	return &corev1.PersistentVolume{ObjectMeta: clustertest.Meta(name), Spec: corev1.PersistentVolumeSpec{
		StorageClassName: class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Capacity:               corev1.ResourceList{corev1.ResourceStorage: g.volumeSize()},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: blockDriver, VolumeHandle: name}},
	}}
}

func (g *generator) claim(key, class string) *corev1.PersistentVolumeClaim {
	c := &corev1.PersistentVolumeClaim{ObjectMeta: clustertest.Meta(key), Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
	}}
	c.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: g.volumeSize()}
	g.add(c)
	return c
}

// bind gives a claim a volume, which is attached to the node unless that is "".
func (g *generator) bind(c *corev1.PersistentVolumeClaim, node string) {
	pv := g.volume("instant")
	pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: c.Namespace, Name: c.Name}
	c.Spec.VolumeName, c.Annotations = pv.Name, map[string]string{volumehelpers.AnnBindCompleted: "yes"}
	switch g.IntN(4) {
	case 0, 1:
		pv.Spec.NodeAffinity = volumeAffinity(zone, pick(g, zones), pick(g, zones))
	case 2:
		pv.Labels = map[string]string{oneOf(g, zone, corev1.LabelFailureDomainBetaZone): oneOf(g, "a", "b__c")}
	}
	if g.chance(30) {
		pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{
			AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: g.name("vol")},
		}
	} else if node != "" && g.chance(50) {
		g.attach(pv, node)
	}
	if g.chance(97) {
		g.add(pv)
	}
}

func (g *generator) addVolume(p *corev1.Pod) {
	v := corev1.Volume{Name: g.name("v")}
	use := func(name string) {
		v.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
	}
	key, shared := p.Namespace+"/"+v.Name, g.sharedClaims[p.Namespace]
	delayed := oneOf(g, "block", "zonal", "local", "local", "legacy", "static", "static", oneOf(g, "block", "instant"))
	switch kind := g.IntN(100); {
	case kind < 20:
		v.VolumeSource = oneOf(g,
			corev1.VolumeSource{
				AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: oneOf(g, "vol-a", "vol-b")},
			},
			corev1.VolumeSource{
				GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: "disk", ReadOnly: g.chance(60)},
			},
		)
	case kind < 35 && len(shared) > 0:
		use(pick(g, shared))
	case kind < 48:
		c := g.claim(p.Namespace+"/"+p.Name+"-"+v.Name, delayed)
		c.OwnerReferences = ownedBy(p)
		v.Ephemeral = &corev1.EphemeralVolumeSource{
			VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: c.Spec},
		}
		if p.Spec.NodeName != "" {
			g.bind(c, p.Spec.NodeName)
		}
	case kind < 70 || p.Spec.NodeName != "":
		c := g.claim(key, "instant")
		if g.chance(25) {
			c.Spec.AccessModes[0] = corev1.ReadWriteOncePod
		}
		g.bind(c, p.Spec.NodeName)
		g.sharedClaims[p.Namespace] = append(shared, c.Name)
		use(c.Name)
	case kind < 99:
		c := g.claim(key, delayed)
		if g.chance(10) {
			c.Annotations = map[string]string{volumehelpers.AnnSelectedNode: pick(g, g.nodes).Name}
		}
		use(c.Name)
	default:
		use("missing")
	}
	p.Spec.Volumes = append(p.Spec.Volumes, v)
}

func ownedBy(p *corev1.Pod) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(p, corev1.SchemeGroupVersion.WithKind("Pod"))}
}
