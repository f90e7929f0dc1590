// Package deschedule turns a descheduling policy into moves. A pod is evicted only if the simulated scheduler puts its
// replacement somewhere better. Where Bellows also scales the cluster, this package keeps scale-down from undoing what
// the policy enforces, and adds nodes for pods that must move and have nowhere to go.
//
// Start with [Descheduler.PlanMoves], which works out one cycle:
//
//  1. Simulate the cluster as scale-down will leave it, with room set aside for pending pods (cycle.go).
//  2. Ask each rule of the policy which pods violate it, and try to move them, the worst first (fix.go, node.go).
//  3. Make a move only if the pod may be evicted (blockers.go, quota.go), and if every node that the scheduler may
//     choose helps its rule and harms no other (predict.go). Pending pods get freed room first (waiting.go), and a
//     soft taint may keep the replacement off a useless node (steer.go).
//  4. Try new nodes for the pods that found no room (addnodes.go).
//  5. Give a verdict on each violation that is left (violations.go).
//
// Scale-down calls [Descheduler.Underused], [Descheduler.KeepNeeded] and [Descheduler.Uphold] before that. The
// controller calls [Recheck] before each move, [Helped] after it, and [CheckDrain] during a drain.
package deschedule
