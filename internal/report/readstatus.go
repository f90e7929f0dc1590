package report

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Reported is what a status says of the provider, the groups and the nodes.
type Reported struct {
	Time    time.Time
	Running bool
	// Groups has the name of each and, unless the writer is cluster-autoscaler, its verdict.
	Groups []NamedFinding
	// Own means that Bellows wrote it. The fields below are empty otherwise.
	Own                      bool
	Faults, ProviderWarnings []cluster.Finding
	Ungrouped, GroupWarnings []NamedFinding
	// Pause is the one that was in force.
	Pause cluster.Pause
}

// ReadStatus reads the text that Status renders, or cluster-autoscaler's YAML.
func ReadStatus(text string) (*Reported, error) {
	var doc statusDoc
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil || doc.AutoscalerStatus == "" {
		return nil, errors.New("it is not the YAML that Bellows and recent cluster-autoscalers write")
	}
	written, err := time.Parse(StatusTimeLayout, doc.Time)
	if err != nil {
		return nil, fmt.Errorf("its time: %w", err)
	}
	own := doc.Bellows
	if own.Version > statusVersion {
		return nil, fmt.Errorf("its format is version %d, which takes a newer Bellows", own.Version)
	}
	r := &Reported{
		Time: written, Running: doc.AutoscalerStatus == "Running", Own: own.Version > 0,
		Faults: own.Faults, ProviderWarnings: own.ProviderWarnings, Ungrouped: own.UngroupedNodes,
	}
	for _, g := range doc.NodeGroups {
		r.Groups = append(r.Groups, NamedFinding{g.Name, g.Finding})
		for _, w := range g.Warnings {
			r.GroupWarnings = append(r.GroupWarnings, NamedFinding{g.Name, w})
		}
	}
	r.Pause.Set = own.Paused
	if own.PausedUntil != nil {
		r.Pause.Until = own.PausedUntil.UTC()
	}
	return r, nil
}

// StatusTime is when a status ConfigMap was last written, or zero if it does not say.
func StatusTime(status *corev1.ConfigMap) time.Time {
	written, _ := time.Parse(StatusTimeLayout, status.Annotations[StatusTimeAnnotation])
	return written
}

// Ungrouped lists the nodes that are in no group, apart from the control plane's and those that opt out of scale-down.
func Ungrouped(s *cluster.Snapshot) []NamedFinding {
	var all []NamedFinding
	for _, n := range s.Nodes {
		if m, ok := s.Members[n.Name]; ok && m.Group == nil && m.Why.Reason != cluster.ReasonControlPlane && !n.ScaleDownDisabled {
			all = append(all, NamedFinding{n.Name, m.Why})
		}
	}
	return all
}
