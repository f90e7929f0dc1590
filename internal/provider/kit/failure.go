package kit

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Fail makes a failure of one kind.
func Fail(kind cluster.FailureKind, format string, args ...any) *cluster.Failure {
	return &cluster.Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Refuse is the failure of a write that a finding forbids, such as a group's NoGrow.
func Refuse(kind cluster.FailureKind, why *cluster.Finding) *cluster.Failure {
	return &cluster.Failure{Kind: kind, Message: why.Message, Fix: why.Fix}
}

// Finding makes a finding. The fix may be empty.
func Finding(reason cluster.Reason, fix, format string, args ...any) *cluster.Finding {
	return &cluster.Finding{Reason: reason, Message: fmt.Sprintf(format, args...), Fix: fix}
}

// Fault is [Finding] for a broken configuration, which bellows doctor counts as a fault and not as a warning.
func Fault(reason cluster.Reason, fix, format string, args ...any) *cluster.Finding {
	return new(Finding(reason, fix, format, args...).AsFault())
}

// FailureOf returns the failure in an error, which is not nil. An error that holds none is of the kind Other.
func FailureOf(err error) *cluster.Failure {
	if f, ok := errors.AsType[*cluster.Failure](err); ok {
		return f
	}
	return &cluster.Failure{Kind: cluster.Other, Message: err.Error()}
}

// KindOf returns the kind of [FailureOf] an error, or "" for nil.
func KindOf(err error) cluster.FailureKind {
	if err == nil {
		return ""
	}
	return FailureOf(err).Kind
}

// ReadFailure is [FailureOf] for a call that changes nothing. Its outcome is never in doubt, so Unclear becomes Retry.
func ReadFailure(err error) *cluster.Failure {
	f := *FailureOf(err)
	if f.Kind == cluster.Unclear {
		f.Kind = cluster.Retry
	}
	return &f
}

// KindOfStatus is the usual meaning of an HTTP error status. Quota and stock-outs have no status of their own, so look
// for the cloud's codes for those first.
func KindOfStatus(status int) cluster.FailureKind {
	switch {
	case status == http.StatusTooManyRequests:
		return cluster.Retry
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		return cluster.Unclear
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return cluster.Denied
	case status == http.StatusNotFound, status == http.StatusBadRequest:
		return cluster.Configuration
	}
	return cluster.Other
}
