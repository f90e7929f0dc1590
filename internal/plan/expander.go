package plan

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ExpanderRequest asks the gRPC expander to choose among groups, or to choose none.
type ExpanderRequest []ExpanderOption

// ExpanderOption is what one group would do if it were grown.
type ExpanderOption struct {
	Group    string
	Template *cluster.Node
	Nodes    int
	Pods     []*cluster.Pod

	// Further is set in each question after the first.
	Further bool
}

// ExpanderResponse is the reply to a Question. If it neither declines nor names a group of the Question, every group passes.
type ExpanderResponse struct {
	Chosen []string
	// Declined says that none of the groups is to grow.
	Declined bool
}

func (q ExpanderRequest) Groups() (ids []string) {
	for _, c := range q {
		ids = append(ids, c.Group)
	}
	return ids
}
