package control

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// spotReplacement offers a new pod to the evictions of drains and of descheduling. It must see a delta before the Store
// does.
func (c *Controller) spotReplacement(d cluster.Delta) {
	o := podIn(d)
	if o == nil || len(c.drains.turn.expected)+len(c.moves.tracked) == 0 {
		return
	}
	known := c.storedPod(o)
	if known != nil && known.UID == o.UID {
		return
	}
	p := cluster.NewPod(o, c.store.Snapshot().Version)
	if p == nil {
		return
	}
	if f := c.moves.byOwner[p.Owner]; f != nil && !p.Terminating() {
		f.Claim(p)
	}
	for _, s := range c.drains.turn.expected {
		if s.Claim(p) {
			s.until = c.now.Add(creationTime)
			return
		}
	}
}

// podIn returns the pod that a delta puts, or nil.
func podIn(d cluster.Delta) *corev1.Pod {
	put, _ := d.(cluster.Put)
	o, _ := put.Object.(*corev1.Pod)
	return o
}

// storedPod returns the Store's pod of the same name, or nil.
func (c *Controller) storedPod(o *corev1.Pod) *cluster.Pod {
	return c.store.Pod(cmp.Or(o.Namespace, metav1.NamespaceDefault) + "/" + o.Name)
}
