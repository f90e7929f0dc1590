package explain

import (
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// residents are the pods of a card. The name of each is the prefix of its podSet, and then its suffix.
type residents struct {
	Sets     []int    `json:"sets,omitempty"` // in Shared.PodSets
	Suffixes []string `json:"suffixes,omitempty"`
}

// podSet is what the replicas of a workload have in common. Its numbers are positions in Shared.Texts.
type podSet struct {
	Prefix   int `json:"prefix"`
	Requests int `json:"requests"`
	// Kind and Name are those of the object that a person edits. A pod without a controller has none.
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
}

// setKey finds a pod's podSet without working it out.
type setKey struct {
	class  *cluster.Class
	prefix string
}

func (s *Shared) residents(in *cluster.Snapshot, pods []*cluster.Pod) (r residents) {
	for _, p := range pods {
		key := setKey{p.Class, p.Key[:strings.LastIndexByte(p.Key, '-')+1]}
		at, known := s.setOf[key]
		if !known {
			set := podSet{Prefix: s.text(key.prefix), Requests: s.text(requestsOf(p.Requests))}
			set.Kind, set.Name = workloadOf(in, p)
			// The pods of a StatefulSet are each of a class of their own.
			if at, known = s.setAt[set]; !known {
				at = len(s.PodSets)
				s.setAt[set], s.PodSets = at, append(s.PodSets, set)
			}
			s.setOf[key] = at
		}
		r.Sets, r.Suffixes = append(r.Sets, at), append(r.Suffixes, p.Key[len(key.prefix):])
	}
	return r
}

func requestsOf(r cluster.Resources) string {
	var parts []string
	for name, value := range r.All {
		if name != "pods" && value > 0 {
			parts = append(parts, cluster.Amount(name, value)+" "+string(name))
		}
	}
	return strings.Join(parts, ", ")
}

func workloadOf(in *cluster.Snapshot, p *cluster.Pod) (kind, name string) {
	if p.Owner.Kind == "" || p.Owner.Kind == "Node" { // which owns its static pods
		return "", ""
	}
	if kind, name, found := strings.Cut(in.Workloads.Get(p.Owner).Controller, "/"); found {
		return kind, p.Namespace + "/" + name
	}
	return p.Owner.Kind, p.Namespace + "/" + p.Owner.Name
}

func podOf(v *plan.PodVerdict) *cluster.Pod { return v.Pod }
