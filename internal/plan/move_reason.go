package plan

import "github.com/bellows-autoscaler/bellows/internal/cluster"

// Why a violation is left alone. The evictor's reasons, and some that keep a node, do so too.
const (
	ReasonTotalLimit          cluster.Reason = "CycleLimit"
	ReasonNodeLimit           cluster.Reason = "NodeLimit"
	ReasonNamespaceLimit      cluster.Reason = "NamespaceLimit"
	ReasonNoBetterPlace       cluster.Reason = "NoBetterPlace"
	ReasonWouldNotHelp        cluster.Reason = "WouldNotHelp"
	ReasonWouldViolate        cluster.Reason = "WouldViolatePolicy"
	ReasonTooLittleGain       cluster.Reason = "TooLittleGain"
	ReasonDueToGo             cluster.Reason = "DestinationDueToGo"
	ReasonScaling             cluster.Reason = "WorkloadScaling"
	ReasonMoveBackoff         cluster.Reason = "MoveBackoff"
	ReasonSettling            cluster.Reason = "UsageSettling"
	ReasonLeftToDrain         cluster.Reason = "LeftToDrain"
	ReasonEvictionUnderWay    cluster.Reason = "EvictionUnderWay"
	ReasonAwaitingReplacement cluster.Reason = "AwaitingReplacement"
	ReasonPodChanged          cluster.Reason = "PodChanged"
	// ReasonRoomForMove is why a node is bought or kept: only it can mend a violation.
	ReasonRoomForMove cluster.Reason = "NeededForMove"
)
