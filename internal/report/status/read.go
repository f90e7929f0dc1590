package status

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// Reported is what a status says of the provider, the groups and the nodes.
type Reported struct {
	Time    time.Time
	Running bool
	// Groups has the name of each and, unless the writer is cluster-autoscaler, its verdict.
	Groups []report.NamedFinding
	// Own means that Bellows wrote it. The fields below are empty otherwise.
	Own                      bool
	Faults, ProviderWarnings []cluster.Finding
	Ungrouped, GroupWarnings []report.NamedFinding
	// Pause is the one that was in force.
	Pause cluster.Pause
}

// Read reads the text that Status renders, or cluster-autoscaler's YAML.
func Read(text string) (*Reported, error) {
	var doc statusDoc
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil || doc.AutoscalerStatus == "" {
		return nil, errors.New("it is not the YAML that Bellows and recent cluster-autoscalers write")
	}
	written, err := time.Parse(TimeLayout, doc.Time)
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
		r.Groups = append(r.Groups, report.NamedFinding{Name: g.Name, Finding: g.Finding})
		for _, w := range g.Warnings {
			r.GroupWarnings = append(r.GroupWarnings, report.NamedFinding{Name: g.Name, Finding: w})
		}
	}
	r.Pause.Set = own.Paused
	if own.PausedUntil != nil {
		r.Pause.Until = own.PausedUntil.UTC()
	}
	return r, nil
}

// WrittenAt is when a status ConfigMap was last written, or zero if it does not say.
func WrittenAt(status *corev1.ConfigMap) time.Time {
	written, _ := time.Parse(TimeLayout, status.Annotations[TimeAnnotation])
	return written
}
