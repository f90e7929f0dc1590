package fit

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// copies are the nodes made from one template. Those past used were undone, and are kept because a planner adds
// and undoes the same template many times over.
type copies struct {
	nodes []*cluster.Node
	used  int
}

func (e *Engine) copyOf(template *cluster.Node) *cluster.Node {
	c := e.copies[template]
	if c == nil {
		c = &copies{}
		e.copies[template] = c
	}
	if c.used == len(c.nodes) {
		e.serial++
		name := cmp.Or(template.Name, "node") + "-new-" + strconv.Itoa(e.serial)
		n := e.renamed(template, name, name)
		n.Attached, n.Images = nil, nil
		c.nodes = append(c.nodes, n)
	}
	c.used++
	return c.nodes[c.used-1]
}

// renamed copies a node under another name, with the labels and device pools that go by the name.
func (e *Engine) renamed(from *cluster.Node, name, host string) *cluster.Node {
	n := *from
	n.Name = name
	n.Labels = make(labels.Set, len(from.Labels)+1)
	maps.Copy(n.Labels, from.Labels)
	for key, value := range from.Labels {
		if namesNode(key) &&
			(value == from.Name || value == from.Labels[corev1.LabelHostname] || e.snap.Node(value) != nil) {
			n.Labels[key] = name
		}
	}
	n.Labels[corev1.LabelHostname] = cmp.Or(host, name)
	n.Slices = make([]*resourcev1.ResourceSlice, len(from.Slices))
	for i, s := range from.Slices {
		own := *s
		own.Name = name + "/" + s.Name
		own.Spec.NodeName = &n.Name
		own.Spec.Pool.Name = name + "/" + s.Spec.Pool.Name
		n.Slices[i] = &own
	}
	return &n
}

// namesNode reports whether a label is one by which a driver of node-local storage tells nodes apart, such as
// topology.topolvm.io/node or openebs.io/nodename.
func namesNode(key string) bool {
	switch key[strings.LastIndexByte(key, '/')+1:] {
	case "node", "nodename", "nodeid", "hostname":
		return true
	}
	return false
}
