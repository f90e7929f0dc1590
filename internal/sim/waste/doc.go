// Package waste holds the tests that show that the controller does some good: that on ordinary clusters it comes to
// rest, each action pays, the fleet is lean and pods get nodes promptly. docs/internals/waste.md has the bounds.
//
// A seed draws a scenario, the simulator plays it, and a judge follows the simulator's facts. The judge has its own
// plain model of scheduling. It shares no code with the planner, and reads nothing that the controller reports.
package waste
