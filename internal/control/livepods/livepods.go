// Package livepods turns the API server's list of a node's pods into the model's.
package livepods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// List is the latest read of one node's pods. The zero value is empty.
type List struct {
	Pods     []*cluster.Pod
	versions []string // the resourceVersion of each
}

// Take replaces the List by another read. It keeps the pods that have not changed since the last, and shares the
// classes of the watched node's where it can, since the planner works by class.
func (l *List) Take(live []corev1.Pod, watched *cluster.Node, v cluster.Version) {
	earlier := *l
	*l = List{}
	for i := range live {
		version := live[i].ResourceVersion
		if k := slices.Index(earlier.versions, version); k >= 0 && version != "" && earlier.Pods[k].UID == live[i].UID {
			l.Pods, l.versions = append(l.Pods, earlier.Pods[k]), append(l.versions, version)
			continue
		}
		p := cluster.NewPod(&live[i], v)
		if p == nil {
			continue
		}
		if known := watched.Pod(p.UID); known != nil && known.Hash == p.Hash {
			if p.Holds == &p.Requests {
				p.Holds = &known.Requests
			}
			p.Class = known.Class
		}
		l.Pods, l.versions = append(l.Pods, p), append(l.versions, version)
	}
}
