package azure

import "github.com/bellows-autoscaler/bellows/internal/cluster"

// Why a set or a VM is left alone.
const (
	ReasonBadLimitTags    cluster.Reason = "BadLimitTags"
	ReasonDeleteProtected cluster.Reason = "DeleteProtected"
)

// Warnings.
const (
	ReasonOverprovisioned cluster.Reason = "Overprovisioned"
	ReasonUnknownSize     cluster.Reason = "UnknownVMSize"
)
