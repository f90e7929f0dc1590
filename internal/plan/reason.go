package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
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
	ReasonBusy                  cluster.Reason = "NotUnderutilized"
	ReasonDaemonSetsOnly        cluster.Reason = "DaemonSetsAboveThreshold"
	ReasonBlockedByBudget       cluster.Reason = "BlockedByBudget"
	ReasonNotSafeToEvict        cluster.Reason = "NotSafeToEvict"
	ReasonDoNotDisrupt          cluster.Reason = "DoNotDisrupt"
	ReasonNotReady              cluster.Reason = "NodeNotReady"
	ReasonNotReplicated         cluster.Reason = "NotReplicated"
	ReasonControllerNotFound    cluster.Reason = "ControllerNotFound"
	ReasonMinReplicas           cluster.Reason = "MinReplicasReached"
	ReasonSystemPod             cluster.Reason = "UnmovableKubeSystemPod"
	ReasonLocalStorage          cluster.Reason = "LocalStorageRequested"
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
	ReasonPaused                cluster.Reason = "Paused"
	ReasonUnreadable            cluster.Reason = "Unreadable"
)

// What becomes of a pending pod.
const (
	ReasonFitsExisting       cluster.Reason = "FitsExistingNode"
	ReasonFitsArriving       cluster.Reason = "FitsArrivingNode"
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
	ReasonGroupUnhealthy   cluster.Reason = "GroupUnhealthy"
	ReasonClusterUnhealthy cluster.Reason = "ClusterUnhealthy"
	ReasonMachineFailed    cluster.Reason = "MachineFailed"
	ReasonProvisionTimeout cluster.Reason = "ProvisionTimeout"
)

// finding writes a message with no fix.
func finding(reason cluster.Reason, format string, args ...any) cluster.Finding {
	return cluster.Finding{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// fixed adds the change that would alter a finding.
func fixed(f cluster.Finding, format string, args ...any) cluster.Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some joins the first few items and counts the rest.
func some(items []string, separator string) string {
	const most = 3
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most], separator), separator, len(items)-most)
}

// clock writes the end of a timer. Messages give times and not time left, so that they hold still between decisions.
func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

// span writes a duration without its zero tail: 10m, not 10m0s.
func span(d time.Duration) string {
	s := d.Round(time.Second).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}
