package gce

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/api/googleapi"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	notFound = "notFound"
	quotaFix = "raise the quota under IAM & Admin > Quotas, or lower the group's maximum"
)

func misconfigured(fix, format string, args ...any) *cluster.Failure {
	return &cluster.Failure{Kind: cluster.Configuration, Message: fmt.Sprintf(format, args...), Fix: fix}
}

// failureOf types the error of a call that needs a permission, given without its "compute.".
func failureOf(err error, permission, doing string) *cluster.Failure {
	if f, ok := errors.AsType[*cluster.Failure](err); ok {
		return f
	}
	e, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return &cluster.Failure{Kind: cluster.Unclear, Message: doing + ": " + err.Error()}
	}
	// A body that is not the API's own may come from a proxy, and echo the request.
	f := kit.Fail(kit.KindOfStatus(e.Code), "%s: %s", doing, clause(cmp.Or(e.Message, fmt.Sprint("HTTP status ", e.Code))))
	if len(e.Errors) > 0 {
		f.Code = e.Errors[0].Reason
	}
	switch reason := strings.ToLower(f.Code); {
	case strings.HasSuffix(reason, "ratelimitexceeded"), reason == "resourcenotready":
		f.Kind = cluster.Retry
	case f.Kind == cluster.Retry, f.Kind == cluster.Unclear: // the status says it all
	case strings.Contains(reason, "quota"):
		f.Kind, f.Fix = cluster.Quota, quotaFix
	case e.Code == http.StatusUnauthorized:
		f.Fix = credentialsFix
	case reason == "accessnotconfigured":
		f.Kind = cluster.Denied
		f.Fix = "enable compute.googleapis.com in the project, or correct the project's ID"
	case e.Code == http.StatusForbidden && strings.Contains(e.Message, "authentication scopes"):
		f.Fix = "the token is the node's: run on a pool with --workload-metadata=GKE_METADATA, " +
			"or give the node the compute scope"
	case e.Code == http.StatusForbidden:
		f.Fix = "grant compute." + permission + " to the service account; roles/compute.instanceAdmin.v1 has it"
	case e.Code == http.StatusNotFound:
		f.Code = notFound
	}
	return f
}

// readFailure is failureOf for a call that changes nothing, and so may always be made again.
func readFailure(err error, permission, doing string) error {
	if err == nil {
		return nil
	}
	return kit.ReadFailure(failureOf(err, permission, doing))
}

// clause fits one of the cloud's sentences into one of ours.
func clause(message string) string {
	return fmt.Sprintf("%.500s", strings.TrimSuffix(strings.Join(strings.Fields(message), " "), "."))
}

// cloudError is an error of an operation, or of an attempt to make a machine.
type cloudError struct{ code, message string }

func (e cloudError) kind() (_ cluster.FailureKind, fix string) {
	has := func(part string) bool { return strings.Contains(e.code, part) }
	switch {
	case has("RESOURCE_POOL_EXHAUSTED"), has("INSUFFICIENT_CAPACITY"):
		return cluster.StockOut, "add a group in another zone or of another machine type, or reserve capacity"
	case has("QUOTA"):
		return cluster.Quota, quotaFix
	case has("IP_SPACE_EXHAUSTED"):
		return cluster.Quota, "add a pod range or widen the subnet, or use a pool with fewer pods to a node"
	case has("PERMISSIONS_ERROR"):
		return cluster.Denied,
			"let the project's Google APIs service agent use the template's service account, image and subnet"
	case has("RATE_LIMIT_EXCEEDED"), has("RATE_EXCEEDED"), has("RESOURCE_NOT_READY"):
		return cluster.Retry, ""
	case strings.Contains(e.message, "constraints/compute.vmExternalIpAccess"):
		return cluster.Configuration, "use private nodes, or allow them in the organization policy compute.vmExternalIpAccess"
	case strings.Contains(strings.ToLower(e.message), "reservation"):
		return cluster.Configuration, "check that the template's reservation exists, matches it and has room"
	case has("CONDITION_NOT_MET"), has("NOT_FOUND"), has("INVALID"):
		return cluster.Configuration, "correct the group's instance template"
	}
	return cluster.Other, ""
}

// combined makes one failure of several errors. The last that is recognised gives the kind.
func combined(all []cloudError) *cluster.Failure {
	f := &cluster.Failure{Kind: cluster.Other}
	var messages []string
	for _, e := range all {
		if kind, fix := e.kind(); kind != cluster.Other || f.Kind == cluster.Other {
			f.Kind, f.Code, f.Fix = kind, e.code, fix
		}
		messages = append(messages, clause(cmp.Or(e.message, e.code)))
	}
	f.Message = strings.Join(slices.Compact(messages), "; ")
	return f
}
