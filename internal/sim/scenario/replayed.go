package scenario

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ReplayedGroup is what a real group has that a file cannot say.
type ReplayedGroup struct {
	Provided *cluster.Group // nil for the nodes that are in no group
	Nodes    []*corev1.Node
	Prices   []float64 // of the nodes
	// Strays and Warnings say why nodes are in no group.
	Strays   []cluster.Stray
	Warnings []cluster.Finding
}

// ReplayedPods is one class of a real cluster's pods. Its controller is among the scenario's objects.
type ReplayedPods struct {
	Class    *cluster.Class
	Template corev1.PodTemplateSpec
	Names    []string // of the first pods
	Created  []time.Time
	Ran      []time.Duration // for how long each of those with a node has
	Static   bool            // they belong to their node, and go with it
}
