package plan

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Verdicts on a pod that waits for the gRPC expander's answer, or that the answer leaves without a node.
const (
	ReasonAskingExpander   cluster.Reason = "AskingExpander"
	ReasonExpanderDeclined cluster.Reason = "ExpanderDeclined"
)

// Why consolidation removes, adds or keeps a node.
const (
	ReasonConsolidation      cluster.Reason = "Consolidation"
	ReasonAwaitingNewNodes   cluster.Reason = "AwaitingNewNodes"
	ReasonKeptOffSpot        cluster.Reason = "KeptOffSpot"
	ReasonNoCheaperFleet     cluster.Reason = "NoCheaperFleet"
	ReasonBelowMinimumSaving cluster.Reason = "BelowMinimumSaving"
)

// ReasonPDBJammed holds the nodes that need a PDB which is still charged for an eviction that did not happen.
const ReasonPDBJammed cluster.Reason = "BudgetJammed"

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
	// ReasonRoomForMove is why a node is added or kept: only it can fix a violation.
	ReasonRoomForMove cluster.Reason = "NeededForMove"
)

// Why a node goes.
const (
	ReasonEmpty         cluster.Reason = "Empty"
	ReasonUnderutilized cluster.Reason = "Underutilized"
	ReasonUnready       cluster.Reason = "Unready"
	ReasonLeaving       cluster.Reason = "Leaving"
	// ReasonNodeRemoval is why a pod moves off such a node.
	ReasonNodeRemoval cluster.Reason = "NodeRemoval"
)

// Why a node stays.
const (
	ReasonScaleDownDisabled     cluster.Reason = "ScaleDownDisabled"
	ReasonOptedOut              cluster.Reason = "ScaleDownDisabledAnnotation"
	ReasonStarting              cluster.Reason = "Starting"
	ReasonSuspended             cluster.Reason = "Suspended"
	ReasonUnreadyKept           cluster.Reason = "ScaleDownUnreadyDisabled"
	ReasonAtMinimum             cluster.Reason = "GroupAtMinimum"
	ReasonClusterMinimum        cluster.Reason = "ClusterAtMinimum"
	ReasonAtomicGroup           cluster.Reason = "AtomicGroup"
	ReasonZoneBalance           cluster.Reason = "ZoneBalance"
	ReasonBusy                  cluster.Reason = "NotUnderutilized"
	ReasonDaemonSetsOnly        cluster.Reason = "DaemonSetsAboveThreshold"
	ReasonBlockedByPDB          cluster.Reason = "BlockedByBudget"
	ReasonNotSafeToEvict        cluster.Reason = "NotSafeToEvict"
	ReasonDoNotDisrupt          cluster.Reason = "DoNotDisrupt"
	ReasonNotReady              cluster.Reason = "NodeNotReady"
	ReasonNotReplicated         cluster.Reason = "NotReplicated"
	ReasonControllerNotFound    cluster.Reason = "ControllerNotFound"
	ReasonMinReplicas           cluster.Reason = "MinReplicasReached"
	ReasonSystemPod             cluster.Reason = "UnmovableKubeSystemPod"
	ReasonLocalStorage          cluster.Reason = "LocalStorageRequested"
	ReasonCannotReplaceFirst    cluster.Reason = "CannotReplaceFirst"
	ReasonLocalVolume           cluster.Reason = "HoldsLocalVolume"
	ReasonAwaitingCompletion    cluster.Reason = "AwaitingCompletion"
	ReasonNoPlace               cluster.Reason = "NoPlaceToMovePods"
	ReasonTightFit              cluster.Reason = "TightFit"
	ReasonDeferred              cluster.Reason = "Deferred"
	ReasonFitsElsewhere         cluster.Reason = "PodsFitElsewhere"
	ReasonDestination           cluster.Reason = "NeededAsDestination"
	ReasonWantedByPending       cluster.Reason = "NeededByPendingPod"
	ReasonNotUnneededLongEnough cluster.Reason = "NotUnneededLongEnough"
	ReasonCoolingDown           cluster.Reason = "CoolingDown"
	ReasonPaidFor               cluster.Reason = "PaidFor"
	ReasonWaitingForJobs        cluster.Reason = "WaitingForJobs"
	ReasonOutsideWindow         cluster.Reason = "OutsideWindow"
	ReasonPaused                cluster.Reason = "Paused"
	ReasonUnreadable            cluster.Reason = "Unreadable"
)

// What becomes of a pending pod.
const (
	ReasonFitsExisting       cluster.Reason = "FitsExistingNode"
	ReasonFitsArriving       cluster.Reason = "FitsArrivingNode"
	ReasonAwaitingProbe      cluster.Reason = "AwaitingProbe"
	ReasonNominated          cluster.Reason = "Nominated"
	ReasonNeedsNode          cluster.Reason = "NeedsNewNode"
	ReasonNoGroupFits        cluster.Reason = "NoGroupFits"
	ReasonSchedulerDisagrees cluster.Reason = "SchedulerDisagrees"
	ReasonNotYetTried        cluster.Reason = "NotYetTried"
	ReasonTooYoung           cluster.Reason = "TooYoung"
	ReasonGated              cluster.Reason = "SchedulingGated"
	ReasonExpendable         cluster.Reason = "Expendable"
	ReasonDaemonPod          cluster.Reason = "DaemonSetPod"
	ReasonOtherScheduler     cluster.Reason = "OtherScheduler"
)

// How a group or the cluster stands, and why a group is resized.
const (
	ReasonHealthy          cluster.Reason = "Healthy"
	ReasonPendingPods      cluster.Reason = "PendingPods"
	ReasonProbe            cluster.Reason = "Probe"
	ReasonZoneReserve      cluster.Reason = "ZoneReserve"
	ReasonBelowMinimum     cluster.Reason = "BelowMinimum"
	ReasonAtMaximum        cluster.Reason = "GroupAtMaximum"
	ReasonClusterLimit     cluster.Reason = "ClusterLimitReached"
	ReasonBackoff          cluster.Reason = "Backoff"
	ReasonOverdue          cluster.Reason = "MachinesOverdue"
	ReasonNoTemplate       cluster.Reason = "NoTemplate"
	ReasonOtherCluster     cluster.Reason = "NodesElsewhere"
	ReasonForeignMachines  cluster.Reason = "ForeignMachines"
	ReasonDeletionStuck    cluster.Reason = "DeletionStuck"
	ReasonLabelsMissing    cluster.Reason = "LabelsMissing"
	ReasonNodesNotReady    cluster.Reason = "NodesNotReady"
	ReasonNotReplaceable   cluster.Reason = "NotReplaceable"
	ReasonGroupUnhealthy   cluster.Reason = "GroupUnhealthy"
	ReasonClusterUnhealthy cluster.Reason = "ClusterUnhealthy"
	ReasonMachineFailed    cluster.Reason = "MachineFailed"
	ReasonProvisionTimeout cluster.Reason = "ProvisionTimeout"
)

// AppendFound appends a finding unless it is nil.
func AppendFound(all []cluster.Finding, f *cluster.Finding) []cluster.Finding {
	if f == nil {
		return all
	}
	return append(all, *f)
}

// Unreadable says that a kind of object cannot be listed.
func Unreadable(kind cluster.Kind) *cluster.Finding {
	return new(cluster.Findingf(ReasonUnreadable, "%s cannot be read", kind).WithFix("grant list and watch on %s", kind))
}

// ReasonDoesNotFit is why one group cannot help a pod: a new node of it would not take the pod.
const ReasonDoesNotFit cluster.Reason = "DoesNotFit"
