package sim

import (
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// This file is the faults' part for the steering of churn.

// drawDeletionCost has dice of its own, so that it changes no other draw.
func drawDeletionCost(s *scenario.Scenario, seed uint64) {
	if rand.New(rand.NewPCG(seed, 1701)).IntN(5) == 0 {
		s.Flags = append(s.Flags, "--pod-deletion-cost")
	}
}

// timerOf is the value of a node's soft taint, unless that only says that the node is surplus.
func timerOf(n *corev1.Node) string {
	if value := taintOf(n, cluster.SoftTaint); value != cluster.SurplusValue {
		return value
	}
	return ""
}
