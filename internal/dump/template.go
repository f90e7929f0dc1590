package dump

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// takeTemplate keeps what a /snapshotz says that a group's new node would be. Without sizes and limits it makes no group.
func (r *reader) takeTemplate(value jsontext.Value) error {
	var o struct {
		Group    string
		Template struct {
			Node *corev1.Node
			Pods []corev1.Pod
		}
	}
	if err := json.Unmarshal(value, &o, decoding); err != nil || o.Template.Node == nil {
		return err
	}
	n := cluster.NewNode(o.Template.Node)
	for i := range o.Template.Pods {
		// The planner adds daemons itself.
		if p := cluster.NewPod(&o.Template.Pods[i], r.version); p != nil && p.Mirror {
			n.Pods = append(n.Pods, p)
		}
	}
	if n.Allocatable.CPU > 0 {
		r.templates[identify(&cluster.Group{ID: o.Group})] = n
	}
	return nil
}

// LendTemplates gives each group of the Fleet that has no machine the template that a /snapshotz has for it. That is
// the autoscaler's own, so it outranks any that was worked out here.
func (d *Dump) LendTemplates() {
	for _, g := range d.Fleet.Groups {
		if t := d.templates[identify(&cluster.Group{ID: g.ID})]; t != nil && len(g.Instances) == 0 {
			g.Template = t
		}
	}
}
