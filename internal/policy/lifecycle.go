package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
)

// This file holds the strategies whose aim is the eviction itself.

// containers says which of a pod's containers count, beyond the ordinary ones.
type containers struct{ init, ephemeral bool }

func (c containers) any(p Placed, test func(podstatus.ContainerState) bool) bool {
	return p.Pod.Status.Unusual != nil &&
		slices.ContainsFunc(p.Pod.Status.Unusual.States, func(s podstatus.ContainerState) bool {
			return (c.init || !s.Init) && (c.ephemeral || !s.Ephemeral) && test(s)
		})
}

// hasReason reports whether the pod or a container gives one of the reasons.
func (c containers) hasReason(p Placed, reasons []string) bool {
	return p.Pod.Status.Unusual != nil && slices.Contains(reasons, p.Pod.Status.Unusual.Reason) ||
		c.any(p, func(s podstatus.ContainerState) bool { return slices.Contains(reasons, s.Reason) })
}

// exitedWith passes any pod if there are no codes.
func (c containers) exitedWith(p Placed, codes []int32) bool {
	return len(codes) == 0 ||
		c.any(p, func(s podstatus.ContainerState) bool {
			return s.Ended && !s.Ephemeral && slices.Contains(codes, s.ExitCode)
		})
}

func restarts(a Restarts) *Rule {
	count := func(p Placed) int32 {
		if a.InitContainers {
			return p.Pod.Status.Restarts + p.Pod.Status.InitRestarts
		}
		return p.Pod.Status.Restarts
	}
	waiting := func(s podstatus.ContainerState) bool { return !s.Ended && slices.Contains(a.States, s.Reason) }
	return &Rule{
		Aim: Restart, finished: true,
		Gravity: func(p Placed) int {
			return one(count(p) >= a.Threshold &&
				(len(a.States) == 0 || slices.Contains(a.States, string(p.Pod.Phase)) ||
					containers{init: a.InitContainers}.any(p, waiting)))
		},
		Describe: func(p Placed) string {
			return fmt.Sprintf("%s has restarted %d times, and the threshold is %d", p.Pod.Key, count(p), a.Threshold)
		},
		order: func(x, y Placed) int { return cmp.Compare(count(y), count(x)) },
	}
}

func failedPods(a FailedPods, now time.Time) *Rule {
	c := containers{init: a.InitContainers}
	return &Rule{
		Aim: Restart, finished: true,
		concerns: func(c *cluster.Class) bool { return !c.OwnedBy(a.ExcludeOwnerKinds...) },
		Gravity: func(p Placed) int {
			return one(p.Pod.Phase == corev1.PodFailed && now.Sub(p.Pod.Created) >= a.MinLifetime &&
				(len(a.Reasons) == 0 || c.hasReason(p, a.Reasons)) && c.exitedWith(p, a.ExitCodes))
		},
		Describe: func(p Placed) string { return p.Pod.Key + " has failed" },
	}
}

func lifeTime(a LifeTime, now time.Time) *Rule {
	c := containers{a.InitContainers, a.EphemeralContainers}
	return &Rule{
		Aim: Restart, finished: true,
		concerns: func(c *cluster.Class) bool {
			return !c.OwnedBy(a.ExcludeOwnerKinds...) &&
				(len(a.IncludeOwnerKinds) == 0 || c.OwnedBy(a.IncludeOwnerKinds...))
		},
		Gravity: func(p Placed) int {
			return one((a.Max == nil ||
				!p.Pod.Created.IsZero() && now.Sub(p.Pod.Created).Truncate(time.Second) > *a.Max) &&
				(len(a.States) == 0 || slices.Contains(a.States, string(p.Pod.Phase)) || c.hasReason(p, a.States)) &&
				c.exitedWith(p, a.ExitCodes) &&
				(len(a.Conditions) == 0 || slices.ContainsFunc(a.Conditions, func(c Condition) bool {
					return c.holds(p, now)
				})))
		},
		Describe: func(p Placed) string {
			if a.Max == nil {
				return p.Pod.Key + " is in a state that the policy ends"
			}
			return fmt.Sprintf("%s is more than %s old", p.Pod.Key, *a.Max)
		},
		order: func(x, y Placed) int { return x.Pod.Created.Compare(y.Pod.Created) },
	}
}

func (c Condition) holds(p Placed, now time.Time) bool {
	is := func(want, have string) bool { return want == "" || want == have }
	for have := range p.Pod.Status.Conditions {
		if is(c.Type, have.Type) && is(c.Status, have.Status) && is(c.Reason, have.Reason) &&
			(c.MinAge == nil || have.Since.OlderThan(*c.MinAge, now)) {
			return true
		}
	}
	return false
}
