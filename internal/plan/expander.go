package plan

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// A gRPC expander may enforce a spending limit, so a group is scaled up for pods only if it agrees. The first question
// offers the groups that are tied for first place, and the answer ranks them. If the scale-up then needs other groups
// too, say because the chosen one is at its maximum, further questions offer those until each is allowed or declined.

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

// ExpanderResponse is the reply to a Question. If it neither declines nor names a group of the Question, every group
// passes.
type ExpanderResponse struct {
	Chosen []string
	// Declined says that none of the groups is to be scaled up.
	Declined bool
}

// Groups lists the node groups that the request offers.
func (q ExpanderRequest) Groups() (ids []string) {
	for _, c := range q {
		ids = append(ids, c.Group)
	}
	return ids
}
