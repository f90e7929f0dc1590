package hetzner

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	requestTimeout = 30 * time.Second
	maxReply       = 16 << 20

	codeRateLimit = string(hcloud.ErrorCodeRateLimitExceeded)
	codeLocked    = string(hcloud.ErrorCodeLocked)
	codeFenced    = "fenced"

	fixEndpoint = "check the way to the API, and that HCLOUD_ENDPOINT, if set, is a URL such as " + hcloud.Endpoint
	fixToken    = "set HCLOUD_TOKEN to a Read & Write token of the project"
)

// gate holds back the requests that may not be sent. It refuses them with a Retry, and makes no caller wait.
type gate struct {
	next     http.RoundTripper
	mayWrite func() error

	mu   sync.Mutex
	shut time.Time // until when the rate limit is being waited out
}

func (g *gate) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := g.check(r.Method); err != nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, err
	}
	reply, err := g.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	reply.Body = http.MaxBytesReader(nil, reply.Body, maxReply)
	if reply.StatusCode == http.StatusTooManyRequests || reply.Header.Get("RateLimit-Remaining") == "0" {
		// Reset is when the whole budget is back, up to an hour ahead. It refills evenly, so a minute is enough to go on.
		wait := time.Minute
		if reset, err := strconv.ParseInt(reply.Header.Get("RateLimit-Reset"), 10, 64); err == nil {
			wait = min(wait, max(time.Second, time.Until(time.Unix(reset, 0))))
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		if until := time.Now().Add(wait); until.After(g.shut) {
			g.shut = until
		}
	}
	return reply, nil
}

func (g *gate) check(method string) error {
	if g.wait() > 0 {
		return rateLimited()
	}
	if err := g.mayWrite(); err != nil && method != http.MethodGet {
		return &cluster.Failure{Kind: cluster.Retry, Code: codeFenced, Message: err.Error()}
	}
	return nil
}

// wait is how long no request will pass.
func (g *gate) wait() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return max(0, time.Until(g.shut))
}

func rateLimited() *cluster.Failure {
	return &cluster.Failure{
		Kind: cluster.Retry, Code: codeRateLimit, Message: "the Hetzner project has used up its API requests",
		Fix: "find what else uses the project's tokens, since all of them share one limit",
	}
}

// readFailure is the failure of a request that changes nothing, so that its outcome is never in doubt.
func (p *Provider) readFailure(doing string, err error) *cluster.Failure {
	return kit.ReadFailure(p.failure(doing, err))
}

// failure sorts an error of the SDK's by what may have happened.
func (p *Provider) failure(doing string, err error) *cluster.Failure {
	f := classify(err)
	f.Message = doing + ": " + strings.ReplaceAll(f.Message, p.token, "[HCLOUD_TOKEN]")
	return &f
}

func classify(err error) cluster.Failure {
	if f, ok := errors.AsType[*cluster.Failure](err); ok {
		return *f
	}
	if e, ok := errors.AsType[hcloud.ActionError](err); ok {
		f := byCode(e.Code, e.Message)
		if f.Kind == cluster.Retry || f.Kind == cluster.Unclear { // an action that has failed is over
			f.Kind = cluster.Other
		}
		return f
	}
	if e, ok := errors.AsType[hcloud.Error](err); ok {
		f := byCode(string(e.Code), e.Message+details(e))
		if f.Kind == cluster.Other && e.Response() != nil && e.Response().StatusCode >= http.StatusInternalServerError {
			f.Kind = cluster.Unclear
		}
		return f
	}
	f := cluster.Failure{Kind: cluster.Unclear, Message: err.Error(), Fix: fixEndpoint}
	if e, ok := errors.AsType[*url.Error](err); ok {
		f.Message = "no reply from the API: " + e.Err.Error()
	} else if errors.Is(err, hcloud.ErrStatusCode) { // with no error body; the SDK gives the status only as text
		switch f.Message[strings.LastIndex(f.Message, " ")+1:] {
		case "429":
			return *rateLimited()
		case "401", "403":
			f.Kind, f.Fix = cluster.Denied, fixToken
		case "404":
			f.Kind = cluster.Configuration
		}
	}
	return f
}

// byCode goes by the API's code, since one HTTP status covers unrelated cases.
func byCode(code, message string) cluster.Failure {
	f := cluster.Failure{Kind: cluster.Other, Code: code, Message: fmt.Sprintf("%s (%s)", message, code)}
	switch code {
	case codeRateLimit:
		return *rateLimited()
	case "resource_unavailable", "placement_error":
		f.Kind = cluster.StockOut
		f.Fix = "add a pool of another server type or location"
	case "resource_limit_exceeded":
		f.Kind = cluster.Quota
		f.Fix = "ask Hetzner to raise the account's limit"
	case "no_subnet_available", "ip_not_available":
		f.Kind = cluster.Quota
		f.Fix = "give the network in HCLOUD_NETWORK a subnet with free addresses in the pool's network zone"
	case "invalid_input", "invalid_server_type", "not_found", "private_net_only_server":
		f.Kind = cluster.Configuration
		f.Fix = "check the pool's --nodes flag and its cluster config"
	case "unauthorized", "forbidden", "token_readonly":
		f.Kind, f.Fix = cluster.Denied, fixToken
	case "protected":
		f.Fix = "turn off the server's delete protection"
	case "conflict", codeLocked, "unavailable", "maintenance", "service_error":
		f.Kind = cluster.Retry
	case "bad_gateway", "timeout", "server_error":
		f.Kind = cluster.Unclear
	}
	return f
}

// details names the fields or limits behind an error. What the API says about user data is left out: it may quote it.
func details(e hcloud.Error) (s string) {
	var body struct {
		Error struct {
			Details struct {
				Fields, Limits []struct {
					Name     string
					Messages []string
				}
			}
		}
	}
	if e.Response() == nil || json.NewDecoder(e.Response().Body).Decode(&body) != nil {
		return ""
	}
	for _, d := range append(body.Error.Details.Fields, body.Error.Details.Limits...) {
		s += ": " + d.Name
		if d.Name != "user_data" && len(d.Messages) > 0 {
			s += " " + strings.Join(d.Messages, ", ")
		}
	}
	return s
}
