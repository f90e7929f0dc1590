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
