package azure

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// oneLine leaves room for the end of a refusal, where Azure names the missing action and its scope.
func oneLine(message string) string {
	return text.Cut(strings.Join(strings.Fields(message), " "), 1200)
}

var classes = kit.Classes{
	{Kind: cluster.StockOut, Fix: "add a scale set of another size or zone", Phrases: []string{
		"AllocationFailed", "Overconstrained", "SkuNotAvailable",
	}},
	{Kind: cluster.Quota, Fix: "raise the subscription's quota of cores", Phrases: []string{
		"QuotaExceeded", "Cores quota", "LowPriorityCores",
	}},
	{Kind: cluster.Quota, Fix: "give the scale set a subnet with free addresses", Phrases: []string{"SubnetIsFull"}},
	{Kind: cluster.Configuration, Fix: "read the boot script's output in the VM's instance view", Phrases: []string{
		"VMExtensionProvisioning",
	}},
	{Kind: cluster.Denied, Fix: "lift AKS's node resource group lockdown, which no role overrules", Phrases: []string{
		"DenyAssignment", "deny assignment",
	}},
	{Kind: cluster.Denied, Fix: "allow the action that the message names, on its scope", Phrases: []string{
		"LinkedAuthorizationFailed",
	}},
}

// refusal is the error of a reply or of an operation.
type refusal struct {
	Code, Message string
	Details       []struct{ Code, Message string }
}

func (r refusal) failure(usual cluster.FailureKind, fix string) *cluster.Failure {
	parts := []string{r.Message}
	for _, d := range r.Details {
		parts = append(parts, d.Code+": "+d.Message)
	}
	words := strings.Join(parts, " ")
	f := &cluster.Failure{Kind: usual, Code: r.Code, Message: cmp.Or(oneLine(words), r.Code, "Azure gave no reason"), Fix: fix}
	classes.Sort(f, r.Code+" "+words)
	return f
}

// failure types the error of the call that needs this permission.
func (a *api) failure(permission string, err error) *cluster.Failure {
	if own, ok := errors.AsType[*cluster.Failure](err); ok {
		return own
	}
	reply, answered := errors.AsType[*azcore.ResponseError](err)
	if !answered || reply.StatusCode < http.StatusBadRequest {
		return kit.Fail(cluster.Unclear, "%s: %s", permission, oneLine(err.Error()))
	}
	var body struct{ Error refusal }
	_ = runtime.UnmarshalAsJSON(reply.RawResponse, &body) // a proxy's page has only its status
	body.Error.Code = cmp.Or(body.Error.Code, reply.RawResponse.Status)
	kind, fix := kit.KindOfStatus(reply.StatusCode), ""
	switch {
	case kind == cluster.Denied:
		fix = "give the identity, which is from " + a.identity + ", a role with " + permission
	case reply.StatusCode == http.StatusPreconditionFailed, // another writer came first
		reply.StatusCode == http.StatusConflict && body.Error.Code != "OperationNotAllowed":
		kind = cluster.Retry
	}
	f := body.Error.failure(kind, fix)
	if kind == cluster.Unclear {
		f.Kind = kind // whatever the words say
	}
	f.Message = permission + ": " + f.Message
	return f
}
