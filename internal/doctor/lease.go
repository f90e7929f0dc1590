package doctor

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/run"
)

func (e *exam) ago(t time.Time) string { return duration.HumanDuration(max(0, e.now.Sub(t))) + " ago" }

// checkLease asks whether the holder is one of the installation's own pods.
func (e *exam) checkLease(ctx context.Context, namespace, name string) {
	lease, err := e.workload.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		e.skip(cause(err), checkLease)
		return
	}
	what := namespace + "/" + name
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	host, _, _ := strings.Cut(holder, "_") // a suffix may tell two processes on one host apart
	renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
	live := holder != "" && e.now.Sub(renewed) < time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second
	ours := slices.ContainsFunc(e.pods, func(p corev1.Pod) bool { return hostname(&p) == host })
	held := cluster.Finding{Reason: ReasonLeaseHeld, Message: what + " is held by " + holder}
	managed := managedAutoscaler(host)
	switch {
	case ours && live:
		e.pass(checkLease, "%s", held.Message)
	case !ours && managed != nil:
		e.rival = true
		held.Message += managed.Message
		held.Fix = managed.Fix
		e.add(report.Fault, checkLease, held, e.leaveLease())
	case !live && slices.ContainsFunc(e.pods, running):
		e.add(report.Warning, checkLease, cluster.Finding{
			Reason: ReasonNoLeader, Message: "nobody holds " + what + ", so nothing acts",
			Fix: "unless it has only just started, read its log",
		}, e.on(e.in, "logs"))
	case !live:
		e.pass(checkLease, "%s is free", what)
	case podOf(e.in, host):
		e.pass(checkLease, "%s, a pod of this Deployment", held.Message)
	case !e.podsKnown:
		e.skip(held.Message+", and the installation's pods are unknown", checkLease)
	default:
		e.heldByRival(held, host)
	}
}

// heldByRival never offers another Lease, since the two programs would then act at once.
func (e *exam) heldByRival(held cluster.Finding, host string) {
	e.rival = true
	held.Message += ", which is none of its pods, so this one waits"
	held.Fix = "stop the program that runs there"
	var command string
	if i := slices.IndexFunc(e.found, func(in *kube.Installed) bool { return podOf(in, host) }); i >= 0 {
		held.Fix = fmt.Sprintf("keep one of the two. To stop %s", e.found[i])
		command = e.on(e.found[i], "scale", "--replicas=0")
	}
	result := report.Fault
	if e.turnedOff() {
		result, held.Fix, command = report.OK, "", ""
	}
	e.add(result, checkLease, held, command)
}

func (e *exam) turnedOff() bool {
	return slices.ContainsFunc(e.checks, func(c report.Check) bool { return c.Reason == ReasonTurnedOff })
}

// leaveLease moves an autoscaler to a Lease and a status that are its own, which its role will not cover.
func (e *exam) leaveLease() string {
	if e.in.Job != kube.Autoscaler || e.in.Kind != "Deployment" ||
		len(e.in.Container().Args)+len(e.in.Container().Command) == 0 {
		return ""
	}
	moved := *e.settings
	moved.Lease.Name = "bellows"
	moved.Reporting.StatusName = "bellows-status"
	needs := slices.DeleteFunc(run.Needs(&moved), func(p rbac.Permission) bool {
		return p.Name == "" || p.Feature != rbac.LeaderElection && p.Feature != rbac.Status
	})
	return then(e.grant(needs), e.patch(
		e.appendArgument("--leader-elect-resource-name="+moved.Lease.Name),
		e.appendArgument("--status-config-map-name="+moved.Reporting.StatusName)))
}

// hostname is what a process in the pod takes for its host's name.
func hostname(p *corev1.Pod) string {
	if p.Spec.HostNetwork {
		return p.Spec.NodeName
	}
	return cmp.Or(p.Spec.Hostname, p.Name)
}

// generated is what a ReplicaSet and its Deployment add to the Deployment's name. Neither uses vowels.
var generated = regexp.MustCompile(`^-[b-df-hj-np-tv-z0-9]{5,10}-[b-df-hj-np-tv-z0-9]{5}$`)

// podOf goes by the name alone, so that it knows a pod that has just gone.
func podOf(in *kube.Installed, pod string) bool {
	suffix, ok := strings.CutPrefix(pod, in.Name)
	return ok && in.Kind == "Deployment" && generated.MatchString(suffix)
}
