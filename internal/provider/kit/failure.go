package kit

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/text"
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

// MayHaveHappened reports whether a write with this result has taken effect, or may yet.
func MayHaveHappened(err error) bool { return err == nil || KindOf(err) == cluster.Unclear }

// Classes sort failures by the words of the cloud. The first that matches wins.
type Classes []struct {
	Kind cluster.FailureKind
	Fix  string
	// Phrases are codes, or parts of a message with a space in them. The first is the code of those.
	Phrases []string
}

// Sort gives a failure the kind and the fix of the class that the words match, and a code if it has none.
func (c Classes) Sort(f *cluster.Failure, words string) {
	words = strings.ToLower(words)
	for _, class := range c {
		for _, phrase := range class.Phrases {
			if strings.Contains(words, strings.ToLower(phrase)) {
				f.Kind, f.Fix = class.Kind, class.Fix
				f.Code = cmp.Or(f.Code, text.Either(strings.Contains(phrase, " "), class.Phrases[0], phrase))
				return
			}
		}
	}
}
