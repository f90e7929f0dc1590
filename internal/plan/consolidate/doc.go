// Package consolidate finds the cheapest fleet of nodes that holds the running pods, and the way to get there. Unlike
// plain scale-down it may remove busy nodes, and add cheaper ones in their place.
//
// Start with [Choose], which the planner calls under --consolidate. [Source] makes busy nodes candidates for it.
//
// # The search
//
// A fleet says how many nodes each group adds or removes. Its gain is the hourly price of the nodes that it removes,
// less that of the nodes that it adds, less a disruption cost for each pod that moves. A decision has four steps:
//
//  1. Work out what removing each candidate would gain (consolidate.go).
//  2. Start from the previous target fleet or from the nodes that can go with no new node, whichever gains more. A
//     target that still works is kept as it is until the pods, the groups or the flags change (target.go).
//  3. Change the fleet for as long as it gains: remove many nodes or one, swap nodes for those of other groups, merge
//     several into one, or add one to make room for swaps (improve.go). A change counts only if it keeps within every
//     limit (fleet.go), and its drains succeed in each of several simulations of the scheduler (drain.go).
//  4. Announce the nodes that the target removes, which starts their timers. Once they are due, add the new nodes. The
//     drains wait until those are ready (advance.go).
//
// While demand rises or falls step by step, only large savings get new nodes (trend.go).
//
// A simulation costs as much as the pods that it moves, so a large cluster can afford only a few. Arithmetic picks the
// fleets that are worth one (capacity.go), and a change that gains little is made several times over before it is tried.
// The work limit counts pods placed and not time, so the same input always gives the same plan.
//
// # An example
//
// Group large has three nodes of 16 cores at 0.80 an hour. They run 5, 3 and 2 pods of 2 cores, 20 cores in all. Group
// small could add nodes of 4 cores at 0.20. A pod costs 2/16 of 0.80, or 0.10, to run, so with
// --consolidate-min-saving=0.1 its disruption cost is 0.01.
//
//	fleet                     cores   gain
//	large -1                  32      0.80 - 0.02        = 0.78   where the search starts
//	large -2                  16      too little room
//	large -2, small +1        20      1.60 - 0.05 - 0.20 = 1.35   a swap, and the target
//	large -3, small +5        20      2.40 - 0.10 - 1.00 = 1.30   no cheaper, and moves five more pods
//
// So one small node is added, and the two emptier large ones are drained. The price falls from 2.40 to 1.00.
package consolidate
