package aws

import "github.com/bellows-autoscaler/bellows/internal/cluster"

// Why a group or a machine is left alone.
const (
	ReasonLaunchesFailing   cluster.Reason = "LaunchesFailing"
	ReasonProcessSuspended  cluster.Reason = "ProcessSuspended"
	ReasonWeightedCapacity  cluster.Reason = "WeightedCapacity"
	ReasonBeingReplaced     cluster.Reason = "BeingReplaced"
	ReasonBadLaunchTemplate cluster.Reason = "BadLaunchTemplate"
	ReasonGroupDeleting     cluster.Reason = "GroupDeleting"
	ReasonManagedElsewhere  cluster.Reason = "ReplicasManagedElsewhere"
	ReasonPoolUpgrading     cluster.Reason = "PoolUpgrading"
	ReasonStandbyMachine    cluster.Reason = "StandbyMachine"
	ReasonDeletionHeld      cluster.Reason = "DeletionHeld"
)

// Warnings.
const (
	ReasonGroupNotFound    cluster.Reason = "GroupNotFound"
	ReasonTagsMatchNothing cluster.Reason = "TagsMatchNothing"
	ReasonZonesRebalanced  cluster.Reason = "ZonesRebalanced"
)
