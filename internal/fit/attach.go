package fit

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// attachment is a volume as a driver's limit counts it. One with neither handle nor claim is unlike any other.
type attachment struct {
	driver string
	handle string
	claim  *corev1.PersistentVolumeClaim // until there is a handle
}

func (a attachment) shareable() bool { return a.handle != "" || a.claim != nil }

// attachments returns the distinct volumes of a pod that count against a limit.
func (e *Engine) attachments(p *cluster.Pod) (list []attachment) {
	for i := range p.Disks {
		if a := e.attachment(p, &p.Disks[i]); a.driver != "" && (!a.shareable() || !slices.Contains(list, a)) {
			list = append(list, a)
		}
	}
	return list
}

func (e *Engine) attachment(p *cluster.Pod, v *corev1.Volume) attachment {
	translator := csitranslation.New()
	var pv *corev1.PersistentVolume
	if c := e.claimOf(p, v); c.pvc == nil {
		if plugin, _ := translator.GetInTreePluginNameFromSpec(nil, v); slices.Contains(migratedPlugins, plugin) {
			pv, _ = translator.TranslateInTreeInlineVolumeToCSI(logr.Discard(), v, p.Namespace)
		}
	} else if pv = e.snap.Storage.Volumes[c.pvc.Spec.VolumeName]; pv == nil {
		var a attachment
		if class := e.snap.Storage.Classes[c.className()]; class != nil {
			a.driver = class.Provisioner
		}
		if slices.Contains(migratedPlugins, a.driver) {
			a.driver, _ = translator.GetCSINameFromInTreeName(a.driver)
		}
		if !c.imagined {
			a.claim = c.pvc
		}
		return a
	} else if pv.Spec.CSI == nil {
		pv, _ = asCSI(pv)
	}
	if pv == nil || pv.Spec.CSI == nil {
		return attachment{}
	}
	return attachment{driver: pv.Spec.CSI.Driver, handle: pv.Spec.CSI.VolumeHandle}
}

// load is the volumes that count against a node's limits.
type load struct {
	asOf     uint64
	used     map[attachment]bool // by its pods
	byDriver map[string]int      // those, and the ones that are only attached
}

func (e *Engine) load(id NodeID) *load {
	l := e.storage.loads[id]
	if l != nil && l.asOf == e.loaded.nodes[id] {
		return l
	}
	l = &load{asOf: e.loaded.nodes[id], used: map[attachment]bool{}, byDriver: map[string]int{}}
	e.storage.loads[id] = l
	for _, p := range e.nodes[id].pods {
		for _, a := range e.attachments(p) {
			if !l.used[a] {
				l.used[a] = a.shareable()
				l.byDriver[a.driver]++
			}
		}
	}
	for _, a := range e.nodes[id].def.Attached {
		if e.version >= 30 && a.Handle != "" && !l.used[attachment{driver: a.Driver, handle: a.Handle}] {
			l.byDriver[a.Driver]++
		}
	}
	return l
}

// excess is a driver whose limit a pod would break.
type excess struct {
	driver             string
	used, added, limit int
}

func (e *Engine) overLimit(want []attachment, id NodeID) (excess, bool) {
	csi := e.nodes[id].def.CSI
	if csi == nil {
		return excess{}, false
	}
	for _, d := range csi.Drivers {
		x := excess{driver: d.Name}
		for _, a := range want {
			if a.driver == d.Name && d.Limit != nil && !e.load(id).used[a] {
				x.added++
			}
		}
		if x.added > 0 {
			x.used, x.limit = e.load(id).byDriver[d.Name], int(*d.Limit)
			if x.used+x.added > x.limit {
				return x, true
			}
		}
	}
	return excess{}, false
}

// missingDriver returns a driver that the pod needs, that keeps pods off nodes without it, and that the node lacks.
// A template whose drivers are unknown is taken to have them all.
func (e *Engine) missingDriver(want []attachment, id NodeID) string {
	csi := e.nodes[id].def.CSI
	if csi == nil && e.promised(id) {
		return ""
	}
	for _, a := range want {
		if d := e.snap.Storage.Drivers[a.driver]; d != nil && ptr.Deref(d.Spec.PreventPodSchedulingIfMissing, false) &&
			(csi == nil || !slices.ContainsFunc(csi.Drivers, func(have cluster.CSIDriver) bool {
				return have.Name == a.driver
			})) {
			return a.driver
		}
	}
	return ""
}
