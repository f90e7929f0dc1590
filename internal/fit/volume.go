package fit

import (
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/csi-translation-lib/plugins"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// volume is what the Engine has worked out about a PersistentVolume.
type volume struct {
	*corev1.PersistentVolume
	reach *sieve // by its node affinity
	zoned *sieve // by its zone and region labels
	// An in-tree volume has its CSI form's affinity on the nodes where its plugin is migrated.
	plugin   string
	migrated *sieve
}

// migratedPlugins are the in-tree plugins whose volumes the scheduler counts under their CSI driver.
var migratedPlugins = []string{
	plugins.AWSEBSInTreePluginName, plugins.GCEPDInTreePluginName, plugins.AzureDiskInTreePluginName,
	plugins.CinderInTreePluginName, plugins.PortworxVolumePluginName,
}

// asCSI returns the CSI form of an in-tree volume and its plugin's name, or nil.
func asCSI(pv *corev1.PersistentVolume) (*corev1.PersistentVolume, string) {
	translator := csitranslation.New()
	plugin, _ := translator.GetInTreePluginNameFromSpec(pv, nil)
	if !slices.Contains(migratedPlugins, plugin) {
		return nil, ""
	}
	translated, _ := translator.TranslateInTreePVToCSI(logr.Discard(), pv)
	return translated, plugin
}

func (e *Engine) volume(pv *corev1.PersistentVolume) *volume {
	v := e.storage.volumes[pv]
	if v == nil {
		v = &volume{PersistentVolume: pv, reach: e.reach(pv), zoned: e.zoned(pv)}
		if pv.Spec.CSI == nil {
			if translated, plugin := asCSI(pv); translated != nil {
				v.plugin = plugin
				v.migrated = e.reach(translated)
			}
		}
		e.storage.volumes[pv] = v
	}
	return v
}

// reach is the sieve of a volume's node affinity. The scheduler shows it labels alone, so matchFields always pass.
func (e *Engine) reach(pv *corev1.PersistentVolume) *sieve {
	if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return nil
	}
	terms := slices.Clone(pv.Spec.NodeAffinity.Required.NodeSelectorTerms)
	for i, t := range terms {
		if len(t.MatchExpressions) == 0 && len(t.MatchFields) > 0 {
			return nil
		}
		terms[i].MatchFields = nil
	}
	return e.selected(nil, &corev1.NodeSelector{NodeSelectorTerms: terms})
}

func (v *volume) migratedOn(n *cluster.Node) bool {
	return v.plugin != "" && n.CSI != nil && slices.Contains(n.CSI.Migrated, v.plugin)
}

func (v *volume) reaches(id NodeID, n *cluster.Node) bool {
	if v.migratedOn(n) {
		return v.migrated.has(id)
	}
	return v.reach.has(id)
}

// zoneLabels are the labels that tie a volume to a place, each with the node label to fall back on.
var zoneLabels = [...]struct{ key, fallback string }{
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
}

func (e *Engine) zoned(pv *corev1.PersistentVolume) *sieve {
	values := make([]string, 0, len(zoneLabels))
	for _, l := range zoneLabels {
		values = append(values, pv.Labels[l.key])
	}
	if slices.Max(values) == "" {
		return nil
	}
	return e.sieve(appendKey([]byte("zoned"), values...), &e.defined, func() func(*node) bool {
		return func(n *node) bool { return wrongZone(pv, n.def) == "" }
	})
}

// wrongZone returns the volume's zone or region label that rules the node out, or "".
func wrongZone(pv *corev1.PersistentVolume, n *cluster.Node) string {
	placed := false
	for _, l := range zoneLabels {
		placed = placed || n.Labels.Has(l.key)
	}
	for _, l := range zoneLabels {
		allowed := strings.Split(pv.Labels[l.key], "__")
		if !placed || slices.Contains(allowed, "") { // the scheduler skips a list that it cannot read
			continue
		}
		value, ok := n.Labels[l.key]
		if !ok {
			value = n.Labels[l.fallback]
		}
		if !slices.Contains(allowed, value) {
			return l.key
		}
	}
	return ""
}

// diskClash returns a pod on the node whose inline disk cannot be shared with one of these, and that one's name.
func diskClash(want []corev1.Volume, n *node) (*cluster.Pod, string) {
	for i := range want {
		if want[i].PersistentVolumeClaim != nil || want[i].Ephemeral != nil {
			continue
		}
		for _, p := range n.pods {
			for k := range p.Disks {
				if sameDisk(&want[i], &p.Disks[k]) {
					return p, want[i].Name
				}
			}
		}
	}
	return nil, ""
}

func sameDisk(v, w *corev1.Volume) bool {
	if a, b := v.AWSElasticBlockStore, w.AWSElasticBlockStore; a != nil && b != nil {
		return a.VolumeID == b.VolumeID
	}
	if a, b := v.GCEPersistentDisk, w.GCEPersistentDisk; a != nil && b != nil {
		return a.PDName == b.PDName && (!a.ReadOnly || !b.ReadOnly)
	}
	if a, b := v.ISCSI, w.ISCSI; a != nil && b != nil {
		return a.IQN == b.IQN && (!a.ReadOnly || !b.ReadOnly)
	}
	if a, b := v.RBD, w.RBD; a != nil && b != nil {
		shared := slices.ContainsFunc(a.CephMonitors, func(m string) bool { return slices.Contains(b.CephMonitors, m) })
		return shared && a.RBDPool == b.RBDPool && a.RBDImage == b.RBDImage && (!a.ReadOnly || !b.ReadOnly)
	}
	return false
}
