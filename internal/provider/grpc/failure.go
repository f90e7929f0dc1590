package grpc

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// Why a group is left alone or held back, why a deletion is not over, and one warning.
const (
	ReasonServerError cluster.Reason = "ServerError"
	ReasonScaleUpLost cluster.Reason = "PurchaseLost"
	ReasonStillListed cluster.Reason = "StillListed"
	ReasonPlaintext   cluster.Reason = "Plaintext"
)

// Most servers pass on their cloud's error as text under the code Unknown, so the text is all there is to go by.
var (
	saysTimeout       = regexp.MustCompile(`(?i)deadline exceeded|context canceled|timed out|\btimeout\b`)
	saysRateLimit     = regexp.MustCompile(`(?i)rate.?(limit|exceeded)|too many requests|throttl|request.?limit|per (second|minute)`)
	saysQuota         = regexp.MustCompile(`(?i)quota|resource_limit_exceeded`)
	saysSoldOut       = regexp.MustCompile(`(?i)resource_unavailable|pool_exhausted|insufficient\w* ?capacity|stock.?out|out of stock|sold.?out`)
	saysUnimplemented = regexp.MustCompile(`(?i)not implemented`)
)

// failure types the error of a call. Answered says that the status is the server's, and not the transport's.
func (e *endpoint) failure(method string, err error, answered bool) *cluster.Failure {
	s := status.Convert(err)
	code := s.Code()
	f := &cluster.Failure{
		Kind: cluster.Other, Code: code.String(),
		Message: fmt.Sprintf("%s at %s: %s", path.Base(method), e.Address, s.Message()),
	}
	switch {
	case code == codes.DeadlineExceeded:
		f.Kind = cluster.Unclear
		f.Fix = fmt.Sprintf("if the server needs more than %s, raise grpc_timeout in --cloud-config", e.timeout)
	case !answered:
		f.Kind = cluster.Unclear
		f.Fix = "check that the server runs, and address, cert, key and cacert in --cloud-config"
	case code == codes.Unauthenticated || code == codes.PermissionDenied:
		f.Kind = cluster.Denied
		f.Fix = "check cert and key in --cloud-config, and the server's own credentials"
	case code == codes.Unimplemented || saysUnimplemented.MatchString(s.Message()):
		f.Code = codes.Unimplemented.String()
	case saysRateLimit.MatchString(s.Message()) && !saysTimeout.MatchString(s.Message()),
		code == codes.ResourceExhausted && slices.ContainsFunc(s.Proto().GetDetails(), isRetryInfo):
		f.Kind = cluster.Retry
	case saysQuota.MatchString(s.Message()):
		f.Kind = cluster.Quota
	case code == codes.ResourceExhausted || saysSoldOut.MatchString(s.Message()):
		f.Kind = cluster.StockOut
	case code == codes.Unavailable || code == codes.Canceled || saysTimeout.MatchString(s.Message()):
		f.Kind = cluster.Unclear
	case code == codes.InvalidArgument || code == codes.NotFound:
		f.Kind = cluster.Configuration
	}
	return f
}

func isRetryInfo(detail *anypb.Any) bool { return detail.MessageName() == "google.rpc.RetryInfo" }

// transient reports whether a call went unanswered, or was put off.
func transient(err error) bool {
	return kit.KindOf(err) == cluster.Unclear || kit.KindOf(err) == cluster.Retry
}

// optional forgives a server for lacking a call.
func optional(err error) error {
	if err != nil && kit.FailureOf(err).Code == codes.Unimplemented.String() {
		return nil
	}
	return err
}

func serverError(err error) *cluster.Finding {
	if err == nil {
		return nil
	}
	f := &cluster.Finding{Reason: ReasonServerError, Message: err.Error(), Fix: kit.FailureOf(err).Fix}
	if f.Fix == "" {
		f.Fix = "check the group's definition on the provider's server, and that server's log"
	}
	return f
}
