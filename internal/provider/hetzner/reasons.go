package hetzner

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Why a pool cannot grow, a server stays, or a node is in no pool.
const (
	ReasonBadPool         cluster.Reason = "BadPool"
	ReasonTypeUnavailable cluster.Reason = "ServerTypeUnavailable"
	ReasonSoldOut         cluster.Reason = "SoldOut"
	ReasonProtected       cluster.Reason = "DeleteProtected"
	ReasonNotInPool       cluster.Reason = "NotInPool"
	ReasonOtherNetwork    cluster.Reason = "OtherNetwork"
	ReasonOtherOwner      cluster.Reason = "OtherOwner"
	ReasonLookupFailed    cluster.Reason = "LookupFailed"
	ReasonDeletePending   cluster.Reason = "ServerDeletionPending"
)

// Warnings.
const (
	ReasonNoPools             cluster.Reason = "NoPools"
	ReasonSettingIgnored      cluster.Reason = "SettingIgnored"
	ReasonPlacementGroupLimit cluster.Reason = "PlacementGroupLimit"
	ReasonRenamed             cluster.Reason = "Renamed"
)
