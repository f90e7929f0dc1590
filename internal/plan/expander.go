package plan

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Question asks the gRPC expander to choose among groups, or to choose none.
type Question []Choice

// Choice is what one group would do if it were grown.
type Choice struct {
	Group    string
	Template *cluster.Node
	Nodes    int
	Pods     []*cluster.Pod

	// Further is set in each question after the first.
	Further bool
}

// Answer is the reply to a Question. If it neither declines nor names a group of the Question, every group passes.
type Answer struct {
	Chosen []string
	// Declined says that none of the groups is to grow.
	Declined bool
}

func (q Question) Groups() (ids []string) {
	for _, c := range q {
		ids = append(ids, c.Group)
	}
	return ids
}
