package plan

// Saving is what --consolidate takes off the cost of a plan.
type Saving struct {
	Hourly    float64
	Estimated bool // it rests on a price that is an estimate
	// Removed, Added and Moved count the nodes and pods beyond those of the plan without it.
	Removed, Added, Moved int
	// Partial says that the cluster is too large for one round, so that the figures are rough or only a first part.
	Partial bool
}

// Weigh works out the Saving, whether or not the Input turns consolidation on. Made is the Input's own Shrinkage.
//
// Where a plan runs into its work budget, both sides stop at the same point and show no difference. They are then
// compared on paper, with no rehearsal and no new nodes.
func Weigh(in Input, made *Shrinkage) Saving {
	outcome := func(enabled, onPaper bool) Saving {
		if enabled == in.Options.Consolidate.Enabled && !onPaper {
			return made.saving()
		}
		other := in
		other.Options = new(*in.Options)
		other.Options.Consolidate.Enabled = enabled
		return shrink(other, onPaper).saving()
	}
	onPaper := made.capped
	with := outcome(true, onPaper)
	if !onPaper && with.Partial && with.Moved >= moveBudget/2 {
		onPaper, with = true, outcome(true, true)
	}
	without := outcome(false, onPaper)
	if with.Hourly <= without.Hourly+tidiness {
		return Saving{Partial: with.Partial || onPaper}
	}
	return Saving{
		Hourly: with.Hourly - without.Hourly, Estimated: with.Estimated, Partial: with.Partial || onPaper,
		Removed: max(0, with.Removed-without.Removed), Added: with.Added, Moved: max(0, with.Moved-without.Moved),
	}
}

// saving sums up all that a Shrinkage removes and replaces.
func (s *Shrinkage) saving() Saving {
	sum := Saving{Partial: s.Partial || s.capped}
	for i := range s.Nodes {
		if n := &s.Nodes[i]; n.Remove {
			sum.Hourly, sum.Estimated, sum.Removed = sum.Hourly+n.Price.Hourly, sum.Estimated || n.Price.Estimated, sum.Removed+1
		}
	}
	for _, r := range s.Removals {
		if r.Due {
			sum.Moved += len(r.Moves)
		}
	}
	for _, p := range s.Replacements {
		n := p.To - p.From
		sum.Hourly, sum.Estimated, sum.Added = sum.Hourly-float64(n)*p.Price.Hourly, sum.Estimated || p.Price.Estimated, sum.Added+n
	}
	return sum
}
