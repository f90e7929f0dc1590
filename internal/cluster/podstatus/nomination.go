package podstatus

import (
	"bytes"

	corev1 "k8s.io/api/core/v1"
)

// Nominator is the field manager under which Bellows writes status.nominatedNodeName. The API server records it in the
// same write, and drops it when anyone else changes the field, so any later process can tell whose a nomination is.
const Nominator = "bellows-nominator"

// Nomination returns a pod's status.nominatedNodeName as either another's, such as the scheduler's, or ours.
func Nomination(p *corev1.Pod) (theirs, ours string) {
	node := p.Status.NominatedNodeName
	if node == "" {
		return "", ""
	}
	for _, entry := range p.ManagedFields {
		if entry.Manager == Nominator && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:nominatedNodeName"`)) {
			return "", node
		}
	}
	return node, ""
}
