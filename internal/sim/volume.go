package sim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	csitranslation "k8s.io/csi-translation-lib"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// registerDrivers writes a node's CSINode. Each driver that replaces an in-tree plugin has taken its volumes over.
func (s *Simulation) registerDrivers(m *machine) {
	limits := m.spec.Joins.VolumeLimits
	if len(limits) == 0 {
		return
	}
	n := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: m.name}}
	var migrated []string
	for _, driver := range slices.Sorted(maps.Keys(limits)) {
		n.Spec.Drivers = append(n.Spec.Drivers, storagev1.CSINodeDriver{
			Name: driver, NodeID: m.name, Allocatable: &storagev1.VolumeNodeResources{Count: new(limits[driver])},
		})
		if plugin, err := csitranslation.New().GetInTreeNameFromCSIName(driver); err == nil {
			migrated = append(migrated, plugin)
		}
	}
	n.Annotations = map[string]string{corev1.MigratedPluginsAnnotationKey: strings.Join(migrated, ",")}
	s.api.put(n)
}

// completeStorage adds what the API server and the volume controller would to a manifest.
func completeStorage(o scenario.APIObject) {
	switch o := o.(type) {
	case *corev1.PersistentVolumeClaim:
		o.Status.Phase = corev1.ClaimPending
		if o.Spec.VolumeName != "" {
			o.Status.Phase = corev1.ClaimBound
			metav1.SetMetaDataAnnotation(&o.ObjectMeta, "pv.kubernetes.io/bind-completed", "yes")
		}
	case *corev1.PersistentVolume:
		if o.Spec.ClaimRef != nil {
			o.Status.Phase = cmp.Or(o.Status.Phase, corev1.VolumeBound)
		}
		o.Status.Phase = cmp.Or(o.Status.Phase, corev1.VolumeAvailable)
	}
}

// giveVolume mounts the claim data-POD, which it makes and binds the first time.
func (s *Simulation) giveVolume(p *corev1.Pod, spec *corev1.PersistentVolumeSpec) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: "data-" + p.Name}}
	p.Spec.Volumes = append(slices.Clip(p.Spec.Volumes), corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
	}})
	if s.api.objects[cluster.VolumeClaims][keyOf(claim)] == nil {
		s.provision(claim, spec.DeepCopy())
	}
}

// provision makes the volume pv-CLAIM, with a disk of its own, and binds the claim to it.
func (s *Simulation) provision(claim *corev1.PersistentVolumeClaim, spec *corev1.PersistentVolumeSpec) {
	name := "pv-" + claim.Name
	for s.api.objects[cluster.Volumes][name] != nil {
		name += "x"
	}
	switch {
	case spec.CSI != nil:
		spec.CSI.VolumeHandle = name
	case spec.AWSElasticBlockStore != nil:
		spec.AWSElasticBlockStore.VolumeID = "vol-" + name
	case spec.GCEPersistentDisk != nil:
		spec.GCEPersistentDisk.PDName = name
	}
	if len(spec.AccessModes) == 0 {
		spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	}
	claim.Spec.VolumeName, claim.Spec.AccessModes = name, spec.AccessModes
	completeStorage(claim)
	s.api.put(claim)
	spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: *spec}
	completeStorage(volume)
	s.api.put(volume)
}

// provisionNear gives a claim that waited for its first consumer a volume in the zone of that pod's node.
func (s *Simulation) provisionNear(claim *corev1.PersistentVolumeClaim, m *machine) {
	spec := &corev1.PersistentVolumeSpec{AccessModes: claim.Spec.AccessModes}
	if name := claim.Spec.StorageClassName; name != nil {
		if class := get[*storagev1.StorageClass](s.api, cluster.StorageClasses, *name); class != nil {
			spec.StorageClassName = class.Name
			spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: class.Provisioner}
		}
	}
	if m.spec.Zone != "" {
		spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{m.spec.Zone}},
			}}},
		}}
	}
	s.provision(claim.DeepCopy(), spec)
}

// deleteObject deletes what a manifest names. A claim releases its volume.
func (s *Simulation) deleteObject(o scenario.APIObject) {
	kind, key := scenario.KindOf(o), keyOf(o)
	if s.api.objects[kind][key] == nil {
		s.note("the deletion of " + key + " did nothing: there is no such object now")
	}
	if claim := get[*corev1.PersistentVolumeClaim](s.api, kind, key); claim != nil {
		if volume := get[*corev1.PersistentVolume](s.api, cluster.Volumes,
			claim.Spec.VolumeName).DeepCopy(); volume != nil {
			volume.Status.Phase = corev1.VolumeReleased
			s.api.put(volume)
		}
	}
	s.api.delete(kind, key)
}

func (s *Simulation) claimsOf(p *pod) (claims []*corev1.PersistentVolumeClaim) {
	for _, v := range p.object.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		key := p.object.Namespace + "/" + v.PersistentVolumeClaim.ClaimName
		if claim := get[*corev1.PersistentVolumeClaim](s.api, cluster.VolumeClaims, key); claim != nil {
			claims = append(claims, claim)
		}
	}
	return claims
}

// attachmentsOf returns the VolumeAttachments that a bound pod needs.
func (s *Simulation) attachmentsOf(p *pod) (needed []*storagev1.VolumeAttachment) {
	for _, claim := range s.claimsOf(p) {
		volume := get[*corev1.PersistentVolume](s.api, cluster.Volumes, claim.Spec.VolumeName)
		if driver := driverOf(volume); driver != "" {
			needed = append(needed, &storagev1.VolumeAttachment{
				ObjectMeta: metav1.ObjectMeta{Name: volume.Name + "-on-" + p.machine.name},
				Spec: storagev1.VolumeAttachmentSpec{
					Attacher: driver, NodeName: p.machine.name,
					Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume.Name},
				},
				Status: storagev1.VolumeAttachmentStatus{Attached: true},
			})
		}
	}
	return needed
}

// driverOf names the CSI driver that attaches a volume, if one does.
func driverOf(v *corev1.PersistentVolume) string {
	if v == nil {
		return ""
	}
	if v.Spec.CSI != nil {
		return v.Spec.CSI.Driver
	}
	translator := csitranslation.New()
	plugin, _ := translator.GetInTreePluginNameFromSpec(v, nil)
	driver, _ := translator.GetCSINameFromInTreeName(plugin)
	return driver
}

func (s *Simulation) attach(p *pod) {
	for _, claim := range s.claimsOf(p) {
		if claim.Spec.VolumeName == "" {
			s.provisionNear(claim, p.machine)
		}
	}
	for _, a := range s.attachmentsOf(p) {
		s.api.put(a)
	}
}

// detach lets go of the volumes of a pod that has ended, unless another pod on the node uses them by then.
func (s *Simulation) detach(p *pod) {
	for _, a := range s.attachmentsOf(p) {
		s.after(p.owner.spec.Detach, func() {
			used := slices.ContainsFunc(p.machine.pods, func(other *pod) bool {
				return slices.ContainsFunc(s.attachmentsOf(other), func(b *storagev1.VolumeAttachment) bool {
					return b.Name == a.Name
				})
			})
			if !used && s.api.objects[cluster.VolumeAttachments][a.Name] != nil {
				s.api.delete(cluster.VolumeAttachments, a.Name)
				s.tracef("volume %s detached from %s", *a.Spec.Source.PersistentVolumeName, a.Spec.NodeName)
			}
		})
	}
}

func (s *Simulation) dropAttachments(m *machine) {
	for _, a := range all[*storagev1.VolumeAttachment](s.api, cluster.VolumeAttachments) {
		if a.Spec.NodeName == m.name {
			s.api.delete(cluster.VolumeAttachments, a.Name)
			s.tracef("volume %s torn from %s", *a.Spec.Source.PersistentVolumeName, m.name)
		}
	}
}
