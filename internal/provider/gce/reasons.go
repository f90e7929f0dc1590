package gce

import (
	"fmt"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// Why a group or a machine is left alone.
const (
	ReasonGroupUnreadable     cluster.Reason = "GroupUnreadable"
	ReasonBadInstanceTemplate cluster.Reason = "BadInstanceTemplate"
	ReasonPoolUpgrading       cluster.Reason = "PoolUpgrading"
	ReasonStandbyMachine      cluster.Reason = "StandbyMachine"
	ReasonSliceSize           cluster.Reason = "SliceSize"
	ReasonDeleteFailing       cluster.Reason = "DeleteFailing"
)

// Warnings.
const (
	ReasonGroupNotFound        cluster.Reason = "GroupNotFound"
	ReasonPrefixMatchesNothing cluster.Reason = "PrefixMatchesNothing"
	ReasonGroupsOutOfView      cluster.Reason = "GroupsOutOfView"
	ReasonOtherClustersGroups  cluster.Reason = "OtherClustersGroups"
	ReasonOwnerUnknown         cluster.Reason = "OwnerUnknown"
	ReasonSecondAutoscaler     cluster.Reason = "SecondAutoscaler"
	ReasonSettingIgnored       cluster.Reason = "SettingIgnored"
)

func unreadable(err error) *cluster.Finding {
	f := kit.FailureOf(err)
	return kit.Fault(ReasonGroupUnreadable, f.Fix, "%s", f.Message)
}

// some names the first of a list and counts the rest.
func some(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}
