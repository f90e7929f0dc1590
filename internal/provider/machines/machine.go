package machines

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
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
}

func (m *machine) addTo(w *world) { w.machines = append(w.machines, m) }

type machineSpec struct{ ProviderID string }

type failureFields struct{ FailureReason, FailureMessage string }

type machineStatus struct {
	Phase      string
	NodeRef    struct{ Name string }
	Addresses  []corev1.NodeAddress
	Conditions []condition

	ErrorReason, ErrorMessage string                          // Machine API
	failureFields                                             // v1beta1
	Deprecated                struct{ V1Beta1 failureFields } // v1beta2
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
	m.errored, m.dead = code != "" || message != "", status.Phase == "Failed"
	switch {
	case meta.DeletionTimestamp != nil, status.Phase == "Deleting", status.Phase == "Deleted":
		m.instance.State = cluster.Deleting
	case status.NodeRef.Name != "":
		// Even if it has failed since: its node may hold pods, and its failure says nothing about new machines.
		m.instance.State = cluster.Running
	case m.errored || m.dead:
		m.instance.Failure = failureOf(code, cmp.Or(message, code, "the Machine is in phase Failed"))
	default:
		m.instance.State, m.instance.Failure = cluster.Creating, shortage(status.Conditions)
	}
	if m.instance.Failure != nil {
		m.instance.State, m.dead = cluster.Failed, true
	}
	return m
}

// shortage finds a lack of stock or quota that an infrastructure provider reports only as a condition, while it
// goes on trying.
func shortage(conditions []condition) *cluster.Failure {
	for _, c := range conditions {
		if c.Type == "InfrastructureReady" && c.Status == "False" {
			if f := failureOf(c.Reason, c.Message); f.Kind == cluster.StockOut || f.Kind == cluster.Quota {
				return f
			}
		}
	}
	return nil
}

// failureSigns are tried in order, against text without case or separators. The Machine API files stock-outs and
// quotas under InvalidConfiguration, so the general words come last.
var failureSigns = []struct {
	kind  cluster.FailureKind
	fix   string
	signs []string
}{
	{cluster.Other, "", []string{"requestlimitexceeded", "ratelimit", "throttl"}},
	{cluster.Quota, "raise the cloud account's quota, or free addresses in the subnet", []string{
		"quota", "limitexceeded", "maxspotinstancecountexceeded", "insufficientfreeaddresses", "ipspaceexhausted", "subnetisfull",
	}},
	{cluster.StockOut, "add a group with another machine type or zone", []string{
		"insufficientinstancecapacity", "insufficientcapacity", "insufficienthostcapacity", "insufficientresources", "nocapacity",
		"sufficientcapacity", "outofcapacity", "outofhostcapacity", "outofstock", "stockout", "soldout", "resourcepoolexhausted",
		"nothaveenoughresources", "skunotavailable", "allocationfailed", "resourceunavailable", "novalidhost", "noavailable",
	}},
	{cluster.Denied, "check the machine controller's cloud credentials", []string{
		"unauthorized", "notauthorized", "authorizationfailed", "authfailure", "accessdenied", "permissiondenied", "forbidden",
	}},
	{cluster.Configuration, "correct the group's machine template", []string{"invalid", "unsupported", "notfound", "doesnotexist"}},
}

var separators = strings.NewReplacer(" ", "", "_", "", "-", "")

func failureOf(code, message string) *cluster.Failure {
	text := separators.Replace(strings.ToLower(code + ":" + message))
	for _, f := range failureSigns {
		if slices.ContainsFunc(f.signs, func(sign string) bool { return strings.Contains(text, sign) }) {
			return &cluster.Failure{Kind: f.kind, Code: code, Message: message, Fix: f.fix}
		}
	}
	return &cluster.Failure{Kind: cluster.Other, Code: code, Message: message}
}
