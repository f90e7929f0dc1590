package fleet

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Write is a change to one group.
type Write struct {
	From, To int
	Deletes  []string
	// Unjoined names the nodes that the machines to be deleted would have. The write is not made if one exists.
	Unjoined []string
	// Urgent says that scale-up must be decided again as soon as the write has been read back.
	Urgent bool

	returned bool
}

// over returns the group as it is after the write, whether it shows none, some or all of the write already.
func (w *Write) over(g cluster.Group) *cluster.Group {
	switch {
	case w.To > w.From:
		g.Target = max(g.Target, w.To)
	case w.To < w.From:
		g.Target = min(g.Target, w.To)
	}
	if len(w.Deletes) > 0 {
		g.Instances = slices.Clone(g.Instances)
		for i := range g.Instances {
			if slices.Contains(w.Deletes, g.Instances[i].ID) {
				g.Instances[i].State = cluster.Deleting
			}
		}
	}
	return &g
}

// Staying lists the machines that are not being deleted.
func Staying(g *cluster.Group) []string {
	var ids []string
	for i := range g.Instances {
		if g.Instances[i].State != cluster.Deleting {
			ids = append(ids, g.Instances[i].ID)
		}
	}
	return ids
}

// AboutToGo reports whether a machine is marked and its group has more machines than its target. Its controller has
// yet to choose then, and without the mark it would choose one that was not drained.
func AboutToGo(m cluster.Member) bool {
	return m.Instance.Marked && len(Staying(m.Group)) > m.Group.Target
}
