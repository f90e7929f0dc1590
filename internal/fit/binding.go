package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// bindFault is the delayed claim that can have no volume on a node. The zero value is none.
type bindFault struct {
	claim *delayedClaim
	full  bool  // its driver lacks the space
	room  int64 // the most that it has there
}

// bind finds each delayed claim a volume on the node: the smallest free one that suits, or else a new one.
// If give is not nil, it is told of each choice.
func (e *Engine) bind(d *disks, id NodeID, give func(claim, gift)) bindFault {
	if len(d.delayed) == 0 {
		return bindFault{}
	}
	n := e.nodes[id].def
	var chosen []*volume
	var fresh []*delayedClaim
	for i := range d.delayed {
		if c := &d.delayed[i]; c.node == n.Name {
			fresh = append(fresh, c)
		} else if c.node != "" {
			return bindFault{claim: c}
		}
	}
	for i := range d.delayed {
		c := &d.delayed[i]
		if c.node != "" {
			continue
		}
		matching := e.matchingVolumes(c.claim)
		k := slices.IndexFunc(matching, func(v *volume) bool {
			return v.reach.has(id) && !e.storage.taken[v] && !slices.Contains(chosen, v)
		})
		if k < 0 {
			fresh = append(fresh, c)
			continue
		}
		chosen = append(chosen, matching[k])
		if give != nil {
			give(c.claim, gift{volume: matching[k]})
		}
	}
	for _, c := range fresh {
		if !provisions(c.class, n) {
			return bindFault{claim: c}
		}
		if room, limited := e.capacity(c.class, id); limited && room < c.size() {
			return bindFault{claim: c, full: true, room: room}
		}
		if give != nil {
			give(c.claim, gift{node: n.Name})
		}
	}
	return bindFault{}
}

// reserveVolumes keeps what the pod's delayed claims would be given from every other claim.
func (e *Engine) reserveVolumes(p *cluster.Pod, id NodeID) {
	d, _ := e.disks(p)
	s := &e.storage
	e.bind(d, id, func(c claim, g gift) {
		if g.volume != nil {
			s.taken[g.volume] = true
			e.onUndo(func() { delete(s.taken, g.volume) })
		}
		if !c.imagined {
			before := s.given[c.pvc]
			s.given[c.pvc] = g
			e.onUndo(func() { s.given[c.pvc] = before })
		}
	})
}

// matchingVolumes returns the existing volumes that suit a claim on some node, smallest first.
func (e *Engine) matchingVolumes(c claim) []*volume {
	s := &e.storage
	found, ok := s.matching[c.pvc]
	if ok {
		return found
	}
	for _, pv := range e.unclaimed(c.className()) {
		// Without a node, the library checks all but node affinity and access modes.
		if match, _ := volumehelpers.FindMatchingVolume(c.pvc, []*corev1.PersistentVolume{pv}, nil, nil, false,
			true); match == nil {
			continue
		}
		if pv.Spec.ClaimRef != nil { // set aside for this claim
			found = []*volume{e.volume(pv)}
			break
		}
		if volumehelpers.CheckAccessModes(c.pvc, pv) {
			found = append(found, e.volume(pv))
		}
	}
	s.matching[c.pvc] = found
	return found
}

// unclaimed returns a class's volumes that no claim is bound to, smallest first.
func (e *Engine) unclaimed(class string) []*corev1.PersistentVolume {
	s := &e.storage
	if s.unclaimed != nil {
		return s.unclaimed[class]
	}
	s.unclaimed = map[string][]*corev1.PersistentVolume{}
	for _, pv := range e.snap.Storage.Volumes {
		if ref := pv.Spec.ClaimRef; ref != nil {
			if c := e.snap.Storage.Claims[ref.Namespace+"/"+ref.Name]; c == nil || c.Spec.VolumeName != "" {
				continue
			}
		}
		name := volumehelpers.GetPersistentVolumeClass(pv)
		s.unclaimed[name] = append(s.unclaimed[name], pv)
	}
	for _, list := range s.unclaimed {
		slices.SortFunc(list, func(a, b *corev1.PersistentVolume) int {
			return cmp.Or(a.Spec.Capacity.Storage().Cmp(*b.Spec.Capacity.Storage()), cmp.Compare(a.Name, b.Name))
		})
	}
	return s.unclaimed[class]
}

// provisions reports whether the class can make a volume for the node.
func provisions(class *storagev1.StorageClass, n *cluster.Node) bool {
	if class.Provisioner == "" || class.Provisioner == volumehelpers.NotSupportedProvisioner {
		return false
	}
	return len(class.AllowedTopologies) == 0 ||
		slices.ContainsFunc(class.AllowedTopologies, func(t corev1.TopologySelectorTerm) bool {
			for _, r := range t.MatchLabelExpressions {
				if value, ok := n.Labels[r.Key]; !ok || !slices.Contains(r.Values, value) {
					return false
				}
			}
			return len(t.MatchLabelExpressions) > 0
		})
}

// pools indexes one class's CSIStorageCapacity objects, of which a node-local driver has one for each node.
type pools struct {
	keys    []string
	byLabel map[anchor][]pool // under the zero anchor are those that need no one label
}

type pool struct {
	nodes   requirements
	largest int64
}

func tracksCapacity(s *cluster.Storage, class *storagev1.StorageClass) bool {
	driver := s.Drivers[class.Provisioner]
	return driver != nil && ptr.Deref(driver.Spec.StorageCapacity, false)
}

// capacity returns the largest volume that the class's driver reports it can make for the node. A driver reports
// nothing for a node, or a zone, where it does not run yet: such a node is taken to have the space.
func (e *Engine) capacity(class *storagev1.StorageClass, id NodeID) (largest int64, limited bool) {
	if !tracksCapacity(&e.snap.Storage, class) {
		return 0, false
	}
	if e.storage.pools == nil {
		e.storage.pools = indexPools(e.snap.Storage.Capacities)
	}
	limited = !e.promised(id)
	if x := e.storage.pools[class.Name]; x != nil {
		labels := e.nodes[id].def.Labels
		for _, key := range x.keys {
			for _, p := range x.byLabel[anchor{key: key, value: labels[key]}] {
				if p.nodes.match(labels) {
					largest = max(largest, p.largest)
					limited = true
				}
			}
		}
	}
	return largest, limited
}

// promised reports whether the node's storage drivers are a what-if's, and have yet to start.
func (e *Engine) promised(id NodeID) bool {
	return int(id) >= len(e.snap.Nodes) || e.nodes[id].def.CSI != e.snap.Nodes[id].CSI
}

func indexPools(capacities map[string]*storagev1.CSIStorageCapacity) map[string]*pools {
	byClass := map[string]*pools{}
	for _, c := range capacities {
		if c.NodeTopology == nil {
			continue
		}
		p := pool{nodes: requirementsOf(c.NodeTopology)}
		if size := cmp.Or(c.MaximumVolumeSize, c.Capacity); size != nil {
			p.largest = size.Value()
		}
		var a anchor
		for _, r := range p.nodes {
			if r.Operator == metav1.LabelSelectorOpIn && len(r.Values) == 1 && (a.key == "" || namesNode(r.Key)) {
				a = anchor{key: r.Key, value: r.Values[0]}
			}
		}
		x := byClass[c.StorageClassName]
		if x == nil {
			x = &pools{byLabel: map[anchor][]pool{}}
			byClass[c.StorageClassName] = x
		}
		if !slices.Contains(x.keys, a.key) {
			x.keys = append(x.keys, a.key)
		}
		x.byLabel[a] = append(x.byLabel[a], p)
	}
	return byClass
}
