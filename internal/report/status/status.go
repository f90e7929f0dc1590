// Package status writes the text of the status ConfigMap, which is cluster-autoscaler's document with a section of
// Bellows' own. [Renderer] writes it, and [Read] reads it back for bellows doctor.
package status

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Where cluster-autoscaler puts things in the status ConfigMap.
const (
	Key            = "status"
	TimeAnnotation = "cluster-autoscaler.kubernetes.io/last-updated"
	TimeLayout     = "2006-01-02 15:04:05.999999999 -0700 MST"
)

const (
	// maxStatus leaves half of a ConfigMap's 1 MiB for the controller's saved state.
	maxStatus = 512 << 10
	// statusItems caps each of our own lists, and statusText each message in them.
	statusItems = 40
	statusText  = 500
	// statusVersion is the format of our own section.
	statusVersion = 1
)

// Renderer renders the status ConfigMap's text, and remembers when each condition last changed. The zero value is
// ready. It belongs to one goroutine.
type Renderer struct {
	last       []byte // the last document, without its probe times
	conditions map[string]condition
}

// Render returns cluster-autoscaler's document with Bellows' additions, and whether anything but its probe times
// differs from the last one. With no View the autoscaler is Initializing. Faults are those that the process knows
// of and a Plan does not, such as missing permissions.
func (s *Renderer) Render(v *report.View, faults []cluster.Finding, now time.Time) (_ string, changed bool, err error) {
	c := clock{now: metav1.NewTime(now), probe: new(metav1.Time), before: s.conditions, after: map[string]condition{}}
	doc := statusDoc{AutoscalerStatus: "Initializing", Bellows: ownStatusOf(v, faults)}
	if v != nil {
		doc.AutoscalerStatus = "Running"
		doc.fill(v, c)
	}
	timeless, err := json.Marshal(doc)
	if err != nil {
		return "", false, fmt.Errorf("rendering the status: %w", err)
	}
	changed = !bytes.Equal(timeless, s.last)
	s.last, s.conditions = timeless, c.after

	*c.probe = c.now
	doc.Time = now.UTC().Format(TimeLayout)
	// YAML is slow to write and longer than JSON, so the JSON's size makes the first cut.
	for size := len(timeless); ; {
		if size > maxStatus {
			keep := int(0.9 * float64(len(doc.NodeGroups)) * maxStatus / float64(size))
			doc.Bellows.GroupsLeftOut += len(doc.NodeGroups) - keep
			doc.NodeGroups = doc.NodeGroups[:keep]
		}
		out, err := doc.yaml()
		if err != nil {
			return "", false, fmt.Errorf("rendering the status: %w", err)
		}
		size = len(out)
		if size <= maxStatus || len(doc.NodeGroups) == 0 {
			return string(out), changed, nil
		}
	}
}

func (doc *statusDoc) yaml() ([]byte, error) {
	out, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	out, err = text.EscapeStrings(out)
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(out)
}

type statusDoc struct {
	Time             string        `json:"time"`
	AutoscalerStatus string        `json:"autoscalerStatus"`
	Message          string        `json:"message,omitempty"`
	ClusterWide      clusterStatus `json:"clusterWide"`
	NodeGroups       []groupStatus `json:"nodeGroups,omitempty"`
	Bellows          ownStatus     `json:"bellows"`
}

type condition struct {
	Status             string       `json:"status,omitempty"`
	LastProbeTime      *metav1.Time `json:"lastProbeTime"`
	LastTransitionTime metav1.Time  `json:"lastTransitionTime"`
}

type clusterStatus struct {
	Health    healthCondition `json:"health"`
	ScaleUp   condition       `json:"scaleUp"`
	ScaleDown downCondition   `json:"scaleDown"`
}

type healthCondition struct {
	condition

	NodeCounts nodeCounts `json:"nodeCounts"`
}

type downCondition struct {
	condition

	Candidates int `json:"candidates,omitempty"`
}

type groupStatus struct {
	cluster.Finding

	Name     string            `json:"name"`
	Warnings []cluster.Finding `json:"warnings,omitempty"`
	Health   struct {
		healthCondition

		Target  int `json:"cloudProviderTarget"`
		MinSize int `json:"minSize"`
		MaxSize int `json:"maxSize"`
	} `json:"health"`
	ScaleUp struct {
		condition

		BackoffInfo struct {
			ErrorCode    string `json:"errorCode,omitempty"`
			ErrorMessage string `json:"errorMessage,omitempty"`
		} `json:"backoffInfo"`
	} `json:"scaleUp"`
	ScaleDown downCondition `json:"scaleDown"`
}

type nodeCounts struct {
	Registered struct {
		Total        int `json:"total"`
		Ready        int `json:"ready"`
		NotStarted   int `json:"notStarted"`
		Suspended    int `json:"suspended"`
		BeingDeleted int `json:"beingDeleted,omitempty"`
		Unready      struct {
			Total           int `json:"total"`
			ResourceUnready int `json:"resourceUnready"`
		} `json:"unready"`
	} `json:"registered"`
	LongUnregistered int `json:"longUnregistered"`
	Unregistered     int `json:"unregistered"`
}

// clock stamps conditions. They all share one probe time, so that it can be set after the comparison.
type clock struct {
	now           metav1.Time
	probe         *metav1.Time
	before, after map[string]condition
}

func (c clock) stamp(key, status string) condition {
	cond := condition{Status: status, LastProbeTime: c.probe, LastTransitionTime: c.now}
	if old := c.before[key]; old.Status == status {
		cond.LastTransitionTime = old.LastTransitionTime
	}
	c.after[key] = cond
	return cond
}

func (c clock) health(group string, healthy bool, n plan.Counts, resourceUnready int) healthCondition {
	h := healthCondition{condition: c.stamp("health/"+group, text.Either(healthy, "Healthy", "Unhealthy"))}
	h.NodeCounts.LongUnregistered = n.LongUnregistered
	h.NodeCounts.Unregistered = n.Unregistered
	r := &h.NodeCounts.Registered
	r.Ready = n.Ready
	r.NotStarted = n.Starting
	r.Suspended = n.Suspended
	r.BeingDeleted = n.Leaving
	r.Unready.Total = n.Unready
	r.Unready.ResourceUnready = resourceUnready
	r.Total = n.Ready + n.Starting + n.Suspended + n.Leaving + n.Unready
	return h
}

func (c clock) scaleDown(group string, candidates int) downCondition {
	state := text.Either(candidates > 0, "CandidatesPresent", "NoCandidates")
	return downCondition{c.stamp("down/"+group, state), candidates}
}

func (doc *statusDoc) fill(v *report.View, c clock) {
	p := v.Plan
	candidates, scalingUp := map[string]int{}, map[string]bool{}
	for _, r := range p.Disruptions {
		candidates[r.Group]++
	}
	for _, up := range p.ScaleUps {
		scalingUp[up.Group] = true
	}
	// An unready node whose conditions are in order lacks a GPU, a device or a driver.
	lacking, allLacking := map[string]int{}, 0
	for i := range p.Nodes {
		if n := &p.Nodes[i]; n.State == plan.NodeUnready && n.Node.Unready == "" {
			lacking[n.Group]++
			allLacking++
		}
	}
	for _, g := range p.Groups {
		id := g.Group.ID
		s := groupStatus{Finding: shortened(g.Finding), Name: id, ScaleDown: c.scaleDown(id, candidates[id])}
		s.Warnings = list.Map(report.GroupWarnings(g), shortened)
		s.Health.healthCondition = c.health(id, g.Healthy, g.Counts, lacking[id])
		s.Health.Target = g.Group.Target
		s.Health.MinSize = g.Group.Min
		s.Health.MaxSize = g.Group.Max
		s.ScaleUp.condition = c.stamp("up/"+id, scaleUpStatus(g, scalingUp[id]))
		if b := g.Backoff; b != nil {
			s.ScaleUp.BackoffInfo.ErrorCode = text.Cut(report.FailureCode(b.Failure), statusText)
			s.ScaleUp.BackoffInfo.ErrorMessage = text.Cut(b.Failure.Message, statusText)
		}
		doc.NodeGroups = append(doc.NodeGroups, s)
	}
	counts := report.ClusterCounts(p)
	doc.ClusterWide = clusterStatus{
		Health:    c.health("", p.Halted == nil, counts, allLacking),
		ScaleUp:   c.stamp("up/", text.Either(counts.Arriving+len(scalingUp) > 0, "InProgress", "NoActivity")),
		ScaleDown: c.scaleDown("", len(p.Disruptions)),
	}
	if p.Halted != nil {
		doc.Message = text.Cut(report.Sentence(*p.Halted), statusText)
	}
}

func scaleUpStatus(g plan.GroupVerdict, scalingUp bool) string {
	switch {
	case scalingUp || g.Counts.Arriving > 0:
		return "InProgress"
	case !g.Healthy:
		return "Unhealthy"
	case g.Backoff != nil:
		return "Backoff"
	}
	return "NoActivity"
}

func shortened(f cluster.Finding) cluster.Finding {
	f.Message, f.Fix = text.Cut(f.Message, statusText), text.Cut(f.Fix, statusText)
	f.Command = "" // whoever may write the status could put any there, so no reader offers it
	return f
}
