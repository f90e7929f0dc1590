// Package scaleup finds the cheapest new nodes that meet a demand, such as that of the pending pods.
//
// Start with [Plan], which makes the scale-up half of a plan. [Replace] finds the nodes that must come before another
// can go. Other packages that add nodes choose from a [Catalog], and keep within the limits with a [Request].
//
// # The search
//
// A trial is a number of nodes to add to each group. It is judged by simulating the scheduler on those nodes, in the
// order of its queue, and not by bin-packing, which the scheduler would not follow. The better of two trials places
// more pods or, failing that, costs less. The search has four steps:
//
//  1. Simulate with only the nodes that are already on their way. If every pod is placed, add nothing (search.go).
//  2. Rank the groups by --expander and by recent failures. Price decides only within a rank (expander.go).
//  3. For each of the few most promising machine types, add nodes until every pod is placed, preferring that type
//     (pack.go). Keep the best trial. Its cost includes the pods that another order would leave over (orders.go).
//  4. Swap one or two nodes for cheaper ones, for as long as that gives a better trial (swap.go).
//
// The work limit counts simulated placements and not time, so the same input always gives the same plan.
//
// Three further steps may then change the trial. While demand grows, larger nodes may be cheaper in the long run
// (stream.go). While several groups give no node in time, others are probed (hedge.go). And nodes that are of no use
// without those of a group in doubt wait until it delivers (stage.go).
//
// # An example
//
// Four pods are pending. In the order of the queue they request 1, 1, 3 and 3 cores. Group small has nodes of 4 cores
// at 0.20 an hour, and group large has nodes of 8 cores at 0.50. No expander is set.
//
// Bin-packing would add two small nodes for 0.40, each for a pod of 3 cores and a pod of 1. But the first node to be
// ready takes both pods of 1 core, the second takes one pod of 3, and the last pod would wait for another scale-up.
// So step 3 ends with three nodes for 0.60 when it prefers small, and with one node for 0.50 when it prefers large.
// Step 4 tries two small nodes in place of the large one, sees a pod left over, and keeps the large one.
//
// The next decision simulates the same pods on that node, which is now on its way, and ends at step 1.
//
// # Bursts
//
// For 50 or more pods that differ, nodes that are sure to take every pod cost too much. The search then also sizes a
// mix of one or two machine types from the total requests (mix.go, estimate.go). It takes that if it is
// expected to cost less, counting a second scale-up for the few pods that the scheduler leaves over (burst.go).
package scaleup
