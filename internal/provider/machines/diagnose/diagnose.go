// Package diagnose tells from the words of a machine controller whether a Machine has failed, and how: a stock-out, a
// quota, credentials or configuration. The ways in are [CreationFailure] for conditions and [FailureOf] for an error.
package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// creationConditions tell how making a machine is going: Cluster API's, and those of the Machine API's providers.
var creationConditions = []string{"InfrastructureReady", "MachineCreation", "MachineCreated"}

// CreationFailure finds an error that a provider reports only as a condition, while it goes on trying. Under Cluster
// API's v1beta2 contract there is no other way to report one.
//
// The same condition is False all through a normal start, and v1beta2 has no severity, so the words must tell. Once
// the instance exists they count for less: providers retry its load balancer and addresses with like words.
func CreationFailure(namespace, name string, conditions []Condition, instanceExists bool) *cluster.Failure {
	for _, c := range conditions {
		if c.Status != "False" || !slices.Contains(creationConditions, c.Type) {
			continue
		}
		words := withoutNames(c.Message, namespace, name)
		f := FailureOf(c.Reason, words)
		f.Message = OneLine(cmp.Or(c.Message, c.Reason))
		text := c.Reason + ":" + words
		switch {
		case f.Kind == cluster.StockOut, f.Kind == cluster.Quota:
			return f
		case Mentions(text, rateLimitSigns...), Mentions(c.Reason, "waiting"), c.Severity == "Info":
		case c.Severity == "Error", Mentions(c.Reason, "provisionfailed"):
			return f
		case instanceExists:
		case Mentions(c.Reason, "fail", "error", "invalid"):
			return f
		case c.Reason == "ObjectDoesNotExist", Mentions(text, "waiting", "secret"): // objects that are made after the Machine
		case f.Kind != cluster.Other, Mentions(text, "fail", "error"):
			return f
		}
	}
	return nil
}

// withoutNames takes out of a message the words that only name something. Otherwise no machine of a group called
// "failover" would be left to start.
func withoutNames(message, namespace, name string) string {
	name = regexp.QuoteMeta(name)
	namespace = regexp.QuoteMeta(namespace)
	return regexp.MustCompile(`\b`+name+`\b|\b`+namespace+`/|(?i:failure.?domain)`).ReplaceAllString(message, ":")
}

var rateLimitSigns = []string{"requestlimitexceeded", "ratelimit", "throttl"}

// failureSigns are tried in order, against text without case or separators. The Machine API files stock-outs and
// quotas under InvalidConfiguration, so the general words come last.
var failureSigns = []struct {
	kind  cluster.FailureKind
	fix   string
	signs []string
}{
	{cluster.Other, "", rateLimitSigns},
	{cluster.Quota, "raise the cloud account's quota, or free addresses in the subnet", []string{
		"quota", "limitexceeded", "maxspotinstancecountexceeded", "insufficientfreeaddresses",
		"ipspaceexhausted", "subnetisfull",
	}},
	{cluster.StockOut, "add a group with another machine type or zone", []string{
		"insufficientinstancecapacity", "insufficientcapacity", "insufficienthostcapacity", "insufficientresources",
		"nocapacity", "sufficientcapacity", "outofcapacity", "outofhostcapacity", "outofstock", "stockout", "soldout",
		"resourcepoolexhausted", "nothaveenoughresources", "skunotavailable", "allocationfailed", "resourceunavailable",
		"novalidhost", "noavailable",
	}},
	{cluster.Denied, "check the machine controller's cloud credentials", []string{
		"unauthorized", "notauthorized", "authorizationfailed", "authfailure", "accessdenied", "permissiondenied",
		"forbidden",
	}},
	{cluster.Configuration, "correct the group's machine template", []string{
		"invalid", "unsupported", "notfound", "doesnotexist",
		"nosuch", "couldnotfind", "unabletofind",
	}},
}

var separators = strings.NewReplacer(" ", "", "_", "", "-", "")

// Mentions reports whether a text, without case or separators, holds any of the signs.
func Mentions(text string, signs ...string) bool {
	text = separators.Replace(strings.ToLower(text))
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
}

// FailureOf classifies an error by its code and message.
func FailureOf(code, message string) *cluster.Failure {
	failure := &cluster.Failure{Kind: cluster.Other, Code: code, Message: OneLine(message)}
	for _, f := range failureSigns {
		if Mentions(code+":"+message, f.signs...) {
			failure.Kind, failure.Fix = f.kind, f.fix
			break
		}
	}
	return failure
}

// OneLine fits a controller's message, which may be a long list, into a finding.
func OneLine(message string) string {
	words := slices.DeleteFunc(strings.Fields(message), func(word string) bool { return word == "*" })
	return fmt.Sprintf("%.500s", strings.Join(words, " "))
}

// Condition is the part of an object's condition that is read.
type Condition struct{ Type, Status, Severity, Reason, Message string }
