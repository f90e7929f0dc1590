package cluster

import (
	"math"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster/podstatus"
)

// DoNotDisruptAnnotation is Karpenter's mark on a pod or a Node. On a pod it may hold a duration.
const DoNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"

// Always is the DoNotDisrupt of a pod that is protected for as long as it runs.
const Always time.Duration = math.MaxInt64

// doNotDisrupt reads Karpenter's annotation, or its older form. Karpenter takes a value that it cannot read for no
// protection; here it protects, since whoever wrote it meant to.
func doNotDisrupt(annotations map[string]string, older string) time.Duration {
	value, set := annotations[DoNotDisruptAnnotation]
	if !set {
		value, set = annotations[older]
	}
	value = strings.TrimSpace(value)
	if !set || strings.EqualFold(value, "false") {
		return 0
	}
	if d, err := time.ParseDuration(value); err == nil {
		return max(0, d)
	}
	return Always
}

// Undisruptable reports whether Karpenter's annotation protects the pod now, and until when. The time is zero if no end
// is known: a duration runs from the pod's start.
func (p *Pod) Undisruptable(now time.Time) (until time.Time, protected bool) {
	if p.DoNotDisrupt == 0 || p.DoNotDisrupt == Always || p.Status.Started <= podstatus.Undated {
		return time.Time{}, p.DoNotDisrupt != 0
	}
	until = time.Unix(int64(p.Status.Started), 0).Add(p.DoNotDisrupt)
	return until, now.Before(until)
}
