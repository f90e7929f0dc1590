package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// storage is the Engine's working state for volumes.
type storage struct {
	volumes   map[*corev1.PersistentVolume]*volume
	templates map[*corev1.EphemeralVolumeSource]*corev1.PersistentVolumeClaim
	matching  map[*corev1.PersistentVolumeClaim][]*volume
	unclaimed map[string][]*corev1.PersistentVolume // by class; nil until needed
	pools     map[string]*pools                     // by class; nil until needed
	loads     map[NodeID]*load

	users   map[string][]*class // by claim, of podIndex.all[:indexed]
	indexed int

	// What Place has reserved.
	given map[*corev1.PersistentVolumeClaim]gift
	taken map[*volume]bool
}

// gift is what a delayed claim was given: an existing volume, or else a new one on a node.
type gift struct {
	volume *volume
	node   string
}

func newStorage() storage {
	return storage{
		volumes:   map[*corev1.PersistentVolume]*volume{},
		templates: map[*corev1.EphemeralVolumeSource]*corev1.PersistentVolumeClaim{},
		matching:  map[*corev1.PersistentVolumeClaim][]*volume{},
		loads:     map[NodeID]*load{},
		users:     map[string][]*class{},
		given:     map[*corev1.PersistentVolumeClaim]gift{},
		taken:     map[*volume]bool{},
	}
}

// claim is a pod's use of a PersistentVolumeClaim.
type claim struct {
	pvc       *corev1.PersistentVolumeClaim
	ephemeral bool
	imagined  bool // made from the pod's template, and standing for a claim of its own in each pod
}

func (c claim) String() string {
	if c.imagined {
		return "its ephemeral volume " + c.pvc.Name
	}
	return "PersistentVolumeClaim " + c.pvc.Namespace + "/" + c.pvc.Name
}

func (c claim) className() string {
	return volumehelpers.GetPersistentVolumeClaimClass(c.pvc)
}

func (c claim) size() int64 { return c.pvc.Spec.Resources.Requests.Storage().Value() }

// bound also accepts a claim written by hand, with a volume and no status.
func (c claim) bound() bool {
	return c.pvc.Spec.VolumeName != "" && (metav1.HasAnnotation(c.pvc.ObjectMeta, volumehelpers.AnnBindCompleted) ||
		c.pvc.Status.Phase != corev1.ClaimPending)
}

// madeUp reports whether the pod exists only in a what-if, so that no claim has been made for it.
func madeUp(p *cluster.Pod) bool { return p.Key == "" || p.UID == replacementUID }

// claimOf finds the claim behind a volume. It holds nil for an inline disk, and for a named claim that is missing.
// An ephemeral claim that does not exist yet soon will, so it is imagined.
func (e *Engine) claimOf(p *cluster.Pod, v *corev1.Volume) claim {
	switch {
	case v.PersistentVolumeClaim != nil:
		return claim{pvc: e.snap.Storage.Claims[p.Namespace+"/"+v.PersistentVolumeClaim.ClaimName]}
	case v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil:
		return claim{}
	}
	if made := e.snap.Storage.Claims[p.Key+"-"+v.Name]; made != nil && !madeUp(p) {
		return claim{pvc: made, ephemeral: true}
	}
	c := e.storage.templates[v.Ephemeral]
	if c == nil {
		t := v.Ephemeral.VolumeClaimTemplate
		c = &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: v.Name, Annotations: t.Annotations}, Spec: t.Spec,
		}
		if c.Spec.StorageClassName == nil {
			c.Spec.StorageClassName = new(e.defaultStorageClass())
		}
		e.storage.templates[v.Ephemeral] = c
	}
	return claim{pvc: c, ephemeral: true, imagined: true}
}

// defaultStorageClass is the one that admission gives to a new claim: the newest that is marked.
func (e *Engine) defaultStorageClass() string {
	var best *storagev1.StorageClass
	for _, c := range e.snap.Storage.Classes {
		if c.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" &&
			(best == nil || newer(&c.ObjectMeta, &best.ObjectMeta)) {
			best = c
		}
	}
	if best == nil {
		return ""
	}
	return best.Name
}

// newer breaks a tie by name.
func newer(a, b *metav1.ObjectMeta) bool {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name)) > 0
}

// disks is what one pod's volumes ask of a node.
type disks struct {
	exclusive []string // its ReadWriteOncePod claims
	attaches  []attachment
	bound     []boundClaim
	delayed   []delayedClaim // smallest first
}

type boundClaim struct {
	claim
	volume *volume // nil if it is missing
}

type delayedClaim struct {
	claim
	class *storagev1.StorageClass
	node  string // the one already chosen for it
}

// disks sorts out a pod's volumes, or says why no node will do.
func (e *Engine) disks(p *cluster.Pod) (*disks, *Rejection) {
	d := &disks{attaches: e.attachments(p)}
	var rejected *Rejection
	for i := range p.Disks {
		v := &p.Disks[i]
		c := e.claimOf(p, v)
		if c.pvc != nil {
			rejected = cmp.Or(rejected, unusable(p, c), e.sortClaim(d, c))
		} else if named := v.PersistentVolumeClaim; named != nil {
			return d, rejection(fmt.Sprintf("persistentvolumeclaim %q not found", named.ClaimName),
				"PersistentVolumeClaim %s/%s does not exist", p.Namespace, named.ClaimName)
		}
	}
	slices.SortStableFunc(d.delayed, func(a, b delayedClaim) int { return cmp.Compare(a.size(), b.size()) })
	return d, rejected
}

func unusable(p *cluster.Pod, c claim) *Rejection {
	switch {
	case c.pvc.Status.Phase == corev1.ClaimLost:
		return rejection(fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", c.pvc.Name,
			c.pvc.Spec.VolumeName),
			"%s has lost its volume %s", c, c.pvc.Spec.VolumeName)
	case c.pvc.DeletionTimestamp != nil:
		return rejection(fmt.Sprintf("persistentvolumeclaim %q is being deleted", c.pvc.Name), "%s is being deleted", c)
	case c.ephemeral && !c.imagined && !metav1.IsControlledBy(c.pvc, &metav1.ObjectMeta{UID: p.UID}):
		return rejection(fmt.Sprintf("PVC %s/%s was not created for pod %s (pod is not owner)", c.pvc.Namespace,
			c.pvc.Name, p.Key),
			"%s has the name that its ephemeral volume needs, but belongs to another", c)
	}
	return nil
}

// sortClaim files a claim as bound or delayed. Any other waits for a volume, wherever the pod might go.
func (e *Engine) sortClaim(d *disks, c claim) *Rejection {
	if !c.ephemeral && slices.Contains(c.pvc.Spec.AccessModes, corev1.ReadWriteOncePod) {
		d.exclusive = append(d.exclusive, c.pvc.Namespace+"/"+c.pvc.Name)
	}
	class := e.snap.Storage.Classes[c.className()]
	given := e.storage.given[c.pvc]
	switch pv := e.snap.Storage.Volumes[c.pvc.Spec.VolumeName]; {
	case c.bound() && pv != nil:
		d.bound = append(d.bound, boundClaim{c, e.volume(pv)})
	case c.bound() && c.ephemeral:
		d.bound = append(d.bound, boundClaim{claim: c})
	case c.bound():
		return rejection(fmt.Sprintf("persistentvolume %q not found", c.pvc.Spec.VolumeName),
			"%s is bound to %s, which does not exist", c, c.pvc.Spec.VolumeName)
	case given.volume != nil:
		d.bound = append(d.bound, boundClaim{c, given.volume})
	case class != nil && c.pvc.Spec.VolumeName == "" &&
		ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer:
		d.delayed = append(d.delayed,
			delayedClaim{c, class, cmp.Or(given.node, c.pvc.Annotations[volumehelpers.AnnSelectedNode])})
	case class != nil && c.imagined && class.Provisioner != volumehelpers.NotSupportedProvisioner:
		// It will be provisioned at once, somewhere that the class allows.
		d.delayed = append(d.delayed, delayedClaim{claim: c, class: class})
	default:
		return rejection("pod has unbound immediate PersistentVolumeClaims",
			"%s is not bound, and does not wait for a node to be chosen", c)
	}
	return nil
}

// inUse returns a ReadWriteOncePod claim that some pod on a node uses, or "".
func (e *Engine) inUse(claims []string) string {
	if len(claims) == 0 {
		return ""
	}
	e.survey(func() [][]cluster.Trait {
		namespace, _, _ := strings.Cut(claims[0], "/")
		return [][]cluster.Trait{{cluster.InNamespace(namespace)}}
	})
	s := &e.storage
	for ; s.indexed < len(e.podIndex.all); s.indexed++ {
		c := e.podIndex.all[s.indexed]
		for i := range c.Disks {
			if named := c.Disks[i].PersistentVolumeClaim; named != nil {
				key := c.Namespace + "/" + named.ClaimName
				s.users[key] = append(s.users[key], c)
			}
		}
	}
	for _, key := range claims {
		if slices.ContainsFunc(s.users[key], func(c *class) bool { return c.pods > 0 }) {
			return key
		}
	}
	return ""
}

// diskObjection runs the four volume filters.
func (e *Engine) diskObjection(q *query, id NodeID) objection {
	n, d := &e.nodes[id], q.disks
	if holder, _ := diskClash(q.class.Disks, n); holder != nil {
		return diskTaken
	}
	if e.inUse(d.exclusive) != "" {
		return claimTaken
	}
	if e.missingDriver(d.attaches, id) != "" {
		return noDriver
	}
	if _, over := e.overLimit(d.attaches, id); over {
		return tooManyVolumes
	}
	if d.outOfReach(id, n.def) != nil || e.bind(d, id, nil) != (bindFault{}) {
		return unbindable
	}
	if d.outOfZone(id) != nil {
		return otherZone
	}
	return none
}

func (d *disks) outOfReach(id NodeID, n *cluster.Node) *boundClaim {
	for i := range d.bound {
		if c := &d.bound[i]; c.volume == nil || !c.volume.reaches(id, n) {
			return c
		}
	}
	return nil
}

func (d *disks) outOfZone(id NodeID) *boundClaim {
	for i := range d.bound {
		if c := &d.bound[i]; !c.ephemeral && !c.volume.zoned.has(id) {
			return c
		}
	}
	return nil
}
