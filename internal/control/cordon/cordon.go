// Package cordon tells who has cordoned a node, by the API server's record of which client set which field. Writing
// the same value again does not change that record, while lifting the cordon and setting it again does.
package cordon

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SetWithAnnotation reports whether the cordon was set by a client that also set this annotation.
func SetWithAnnotation(n *corev1.Node, key string) bool {
	return slices.ContainsFunc(managers(n), func(m manager) bool { return m.annotations["f:"+key] != nil })
}

// sameWrite is how far the time in a hard taint's value may be from the API server's time for that write.
const sameWrite = 10 * time.Second

// SetByAutoscaler reports whether the autoscaler that wrote a hard taint with this value, and nobody else, has set the
// cordon. It goes by the client's name, or else by the time of its write. The taint's own manager would prove nothing:
// all taints are one field, which the node controller takes over when it adds its own for the cordon.
func SetByAutoscaler(n *corev1.Node, taint string) bool {
	all := managers(n)
	if len(all) != 1 {
		return false
	}
	m := all[0]
	seconds, err := strconv.ParseInt(taint, 10, 64)
	atOnce := err == nil && m.wrote != nil && m.wrote.Sub(time.Unix(seconds, 0)).Abs() <= sameWrite
	return strings.Contains(m.name, "cluster-autoscaler") || m.name == "bellows" || atOnce
}

// manager is a client that has set the cordon.
type manager struct {
	name        string         // by default, that of its program
	wrote       *metav1.Time   // when it last changed the node
	annotations map[string]any // those that it has set
}

func managers(n *corev1.Node) (all []manager) {
	for _, entry := range n.ManagedFields {
		var fields struct {
			Metadata struct {
				Annotations map[string]any `json:"f:annotations"`
			} `json:"f:metadata"`
			Spec map[string]any `json:"f:spec"`
		}
		if entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil &&
			fields.Spec["f:unschedulable"] != nil {
			all = append(all, manager{entry.Manager, entry.Time, fields.Metadata.Annotations})
		}
	}
	return all
}
