package aws

import "github.com/bellows-autoscaler/bellows/internal/cluster"

// Why a group or a machine is left alone.
const (
	ReasonLaunchesFailing   cluster.Reason = "LaunchesFailing"
	ReasonProcessSuspended  cluster.Reason = "ProcessSuspended"
	ReasonWeightedCapacity  cluster.Reason = "WeightedCapacity"
	ReasonBeingReplaced     cluster.Reason = "BeingReplaced"
	ReasonBadLaunchTemplate cluster.Reason = "BadLaunchTemplate"
	ReasonDeletionHeld      cluster.Reason = "DeletionHeld"
)

// ReasonZonesRebalanced is a warning.
const ReasonZonesRebalanced cluster.Reason = "ZonesRebalanced"
