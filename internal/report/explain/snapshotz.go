package explain

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// loadedNode is turned into API objects only while it is written, so that a large cluster's never all exist at once.
type loadedNode struct{ node *cluster.Node }

func (l loadedNode) MarshalJSON() ([]byte, error) {
	pods := make([]*corev1.Pod, len(l.node.Pods))
	for i, p := range l.node.Pods {
		pods[i] = p.Object()
	}
	return json.Marshal(struct {
		Node *corev1.Node
		Pods []*corev1.Pod
	}{l.node.Object(), pods})
}

// Snapshotz writes a View in the layout of cluster-autoscaler's /snapshotz, a node at a time.
func Snapshotz(w io.Writer, v *report.View) error {
	rest := struct {
		TemplateNodes                 map[string]loadedNode
		UnscheduledPodsCanBeScheduled []*corev1.Pod
		StartTimestamp, EndTimestamp  time.Time
	}{map[string]loadedNode{}, []*corev1.Pod{}, v.Time.UTC(), v.Time.UTC()}
	for _, g := range v.Plan.Groups {
		if g.Template != nil {
			rest.TemplateNodes[g.Group.ID] = loadedNode{g.Template}
		}
	}
	for _, p := range v.Plan.Pods {
		if p.Outcome == plan.Fits {
			rest.UnscheduledPodsCanBeScheduled = append(rest.UnscheduledPodsCanBeScheduled, p.Pod.Object())
		}
	}
	head, err := json.Marshal(rest)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(w) // it keeps the first error for Flush
	out := text.JSONWriter(buffered)
	fmt.Fprintf(out, `%s,"NodeList":[`, head[:len(head)-1])
	for i, n := range v.Snapshot.Nodes {
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		if err := json.NewEncoder(out).Encode(loadedNode{n}); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "]}")
	return buffered.Flush()
}
