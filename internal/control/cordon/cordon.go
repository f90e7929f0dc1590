// Package cordon tells who has cordoned a node, by the API server's record of which client set which field. Writing
// the same value again does not change that record, while lifting the cordon and setting it again does.
package cordon

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// SetWithAnnotation reports whether the cordon was set by a client that also set this annotation.
func SetWithAnnotation(n *corev1.Node, key string) bool {
	return slices.ContainsFunc(managers(n), func(m manager) bool { return m.annotations["f:"+key] != nil })
}

// SetByAutoscaler reports whether cluster-autoscaler or Bellows, and nobody else, has set the cordon. It goes by name.
// The manager of the hard taint would prove nothing: all taints are one field, which the node controller takes over
// when it adds its own for the cordon.
func SetByAutoscaler(n *corev1.Node) bool {
	all := managers(n)
	return len(all) == 1 && (strings.Contains(all[0].name, "cluster-autoscaler") || all[0].name == "bellows")
}

// manager is a client that has set the cordon.
type manager struct {
	name        string         // by default, that of its program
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
			all = append(all, manager{entry.Manager, fields.Metadata.Annotations})
		}
	}
	return all
}
