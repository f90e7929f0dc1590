package plan

import "github.com/bellows-autoscaler/bellows/internal/cluster"

// Inquiry lists what would still keep a node of a Plan once all the causes in its verdict were gone. A decision needs
// only one cause, so these are worked out on request, for a person. An Inquiry belongs to one goroutine.
type Inquiry func(*NodeVerdict) []FurtherCause

// FurtherCause is one answer of an Inquiry.
type FurtherCause struct {
	cluster.Finding

	// Pods has the keys of the pods that the Finding lists, if it sums up several and so has no one Subject.
	Pods []string
}
