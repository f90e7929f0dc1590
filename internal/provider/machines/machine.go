package machines

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines/diagnose"
)

// mark says who has put a machine first in line for deletion.
type mark int

const (
	unmarked mark = iota
	ourMark
	upstreamMark // cluster-autoscaler's
	foreignMark
)

// markValue tells our marks from those of others.
const markValue = "bellows"

// markKeys lists the annotations that mark a machine. Older Machine API controllers read only the second.
func markKeys(api string) []string {
	if api == MachineAPIGroup {
		return []string{api + "/delete-machine", api + "/cluster-api-delete-machine"}
	}
	return []string{api + "/delete-machine"}
}

func markOf(api string, annotations map[string]string) mark {
	m := unmarked
	for _, k := range markKeys(api) {
		switch value, ok := annotations[k]; {
		case !ok, value == "" && api == MachineAPIGroup:
		case value == markValue:
			m = max(m, ourMark)
		case strings.Contains(value, " m=+"): // it writes a Go time, with the reading of the monotonic clock
			m = max(m, upstreamMark)
		default:
			m = foreignMark
		}
	}
	return m
}

type machine struct {
	key
	owner        owner
	instance     cluster.Instance
	mark         mark
	markedAt     int64 // see record
	errored      bool  // it has a failure reason or message
	dead         bool  // it has failed for good, before or after it had a node
	controlPlane bool
	paused       *pause
	authority    authority
	deleted      time.Time // when its deletion began

	// These are the Machine API's.
	providerSpec providerSpec
	labels       map[string]string
}

func (m *machine) addTo(w *world) { w.machines = append(w.machines, m) }

type machineSpec struct {
	ProviderID, ClusterName string
	AuthoritativeAPI        authority
	ProviderSpec            providerSpec
	LifecycleHooks          struct{ PreDrain, PreTerminate []struct{ Name string } }
}

type failureFields struct{ FailureReason, FailureMessage string }

type machineStatus struct {
	Phase      string
	NodeRef    struct{ Name string }
	Addresses  []corev1.NodeAddress
	Conditions []diagnose.Condition

	// The Machine API's.
	ErrorReason, ErrorMessage string
	AuthoritativeAPI          authority
	ProviderStatus            struct{ Conditions []diagnose.Condition }

	// Each version of Cluster API carries the other's fields too.
	failureFields
	V1Beta2    struct{ Conditions []diagnose.Condition }
	Deprecated struct {
		V1Beta1 struct {
			failureFields
			Conditions []diagnose.Condition
		}
	}
}

func (s *machineStatus) conditions() []diagnose.Condition {
	return slices.Concat(s.Conditions, s.V1Beta2.Conditions, s.Deprecated.V1Beta1.Conditions, s.ProviderStatus.Conditions)
}

func newMachine(k key, meta *metadata, spec *machineSpec, status *machineStatus) object {
	m := &machine{key: k, owner: meta.owner(k, kindSet, kindPool), mark: markOf(k.api, meta.Annotations)}
	if pool := meta.Labels[k.api+"/pool-name"]; m.owner.name == "" && pool != "" {
		m.owner.key = key{k.api, kindPool, k.namespace, pool}
	}
	if m.mark != unmarked {
		m.markedAt = parseRecord(meta.Annotations[recordAnnotation])
	}
	_, m.controlPlane = meta.Labels[k.api+"/control-plane"]
	m.controlPlane = m.controlPlane || meta.Labels[k.api+"/cluster-api-machine-role"] == "master"
	m.instance = cluster.Instance{
		ID: k.namespace + "/" + k.name, Created: meta.CreationTimestamp, Marked: m.mark != unmarked,
		ProviderID: spec.ProviderID, NodeName: status.NodeRef.Name, Hostname: k.name,
		Owner: ownerOf(k, meta.clusterName(k, spec.ClusterName)),
	}
	conditions := status.conditions()
	m.authority = authorityOf(status.AuthoritativeAPI, spec.AuthoritativeAPI)
	m.providerSpec = spec.ProviderSpec
	m.readUpkeep(meta, conditions)
	m.paused = pauseOf(k, meta, conditions)
	if m.paused != nil {
		m.instance.Keep = remediable(ReasonMachinePaused, m.paused.fix,
			"Machine %s is paused by %s, so its deletion would not end", m.instance.ID, m.paused.by)
	}
	for _, a := range status.Addresses {
		switch a.Type {
		case corev1.NodeInternalIP, corev1.NodeExternalIP:
			m.instance.Addresses = append(m.instance.Addresses, a.Address)
		case corev1.NodeHostName:
			m.instance.Hostname = cmp.Or(a.Address, k.name)
		}
	}

	code := cmp.Or(status.ErrorReason, status.FailureReason, status.Deprecated.V1Beta1.FailureReason)
	message := cmp.Or(status.ErrorMessage, status.FailureMessage, status.Deprecated.V1Beta1.FailureMessage)
	m.errored = code != "" || message != ""
	m.dead = status.Phase == "Failed"
	switch {
	case meta.DeletionTimestamp != nil, status.Phase == "Deleting", status.Phase == "Deleted":
		m.instance.State, m.instance.Held = cluster.Deleting, heldBy(m, meta, spec, conditions)
		m.deleted = orZero(meta.DeletionTimestamp)
	case status.NodeRef.Name != "":
		// Even if it has failed since: its node may hold pods, and its failure says nothing about new machines.
		m.instance.State = cluster.Running
	case m.errored || m.dead:
		m.instance.Failure = diagnose.FailureOf(code, cmp.Or(message, code, "the Machine is in phase Failed"))
	default:
		m.instance.State = cluster.Creating
		m.instance.Failure = diagnose.CreationFailure(k.namespace, k.name,
			conditions, spec.ProviderID != "")
	}
	if m.instance.Failure != nil {
		m.instance.State, m.dead = cluster.Failed, true
	}
	return m
}

// heldBy says what a Machine that is being deleted waits for.
func heldBy(m *machine, meta *metadata, spec *machineSpec, conditions []diagnose.Condition) *cluster.Finding {
	held := func(fix remedy, by string) *cluster.Finding {
		return remediable(ReasonDeletionHeld, fix,
			"the deletion of Machine %s is held by %s", m.instance.ID, diagnose.OneLine(by))
	}
	if m.paused != nil {
		return held(m.paused.fix, "a pause, through "+m.paused.by)
	}
	var hooks []string
	for _, name := range slices.Sorted(maps.Keys(meta.Annotations)) {
		if strings.Contains(name, ".delete.hook.machine."+ClusterAPIGroup) {
			hooks = append(hooks, name)
		}
	}
	for _, hook := range slices.Concat(spec.LifecycleHooks.PreDrain, spec.LifecycleHooks.PreTerminate) {
		hooks = append(hooks, hook.Name)
	}
	var causes []string
	if len(hooks) > 0 {
		causes = append(causes, "the hooks "+strings.Join(hooks, ", "))
	} else if len(meta.Finalizers) > 0 {
		causes = append(causes, "the finalizers "+strings.Join(meta.Finalizers, ", "))
	}
	for _, c := range conditions {
		inProgress := c.Type == "Deleting" && c.Status == "True" || c.Type == "Drained" && c.Status == "False"
		if inProgress && c.Message != "" {
			causes = append(causes, "its condition "+c.Type+": "+c.Message)
		}
	}
	if len(causes) == 0 {
		return nil
	}
	return held(remedy{"see what it waits for", m.kubectl("describe")}, strings.Join(causes, ", and "))
}
