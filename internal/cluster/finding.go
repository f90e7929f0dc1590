package cluster

import (
	"fmt"
)

// Reason is a stable code for why something is so. docs/reference/reasons.md lists them all.
type Reason string

// Finding is a reason, the objects and figures behind it and, where there is one, the change that would alter it.
// Message and Fix are single lower-case clauses with no full stop.
type Finding struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// WithFix returns the finding with the change that would alter it.
func (f Finding) WithFix(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// FailureKind tells the controller how to react to a provider's failure.
type FailureKind string

const (
	// StockOut means that the cloud has no such machine now.
	StockOut FailureKind = "StockOut"
	// Quota means that the account may have no more machines, cores or addresses.
	Quota FailureKind = "Quota"
	// Configuration means that the group's definition is wrong.
	Configuration FailureKind = "Configuration"
	// Denied means that the credentials were refused or lack a permission.
	Denied FailureKind = "Denied"
	// Retry means that nothing happened and the same call may work soon: a conflict, or a rate limit.
	Retry FailureKind = "Retry"
	// Unclear means that the call may have taken effect.
	Unclear FailureKind = "Unclear"
	// Other is any other definite failure.
	Other FailureKind = "Other"
)

// Failure is a provider's error, or the reason why a machine did not come up.
type Failure struct {
	Kind    FailureKind `json:"kind"`
	Code    string      `json:"code,omitempty"` // the cloud's own
	Message string      `json:"message"`
	Fix     string      `json:"fix,omitempty"`
}

func (f *Failure) Error() string { return f.Message }

// Findingf writes a message with no fix.
func Findingf(reason Reason, format string, args ...any) Finding {
	return Finding{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
