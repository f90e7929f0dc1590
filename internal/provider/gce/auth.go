package gce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	callTimeout = 30 * time.Second

	credentialsFix = "on GKE, check the ServiceAccount's iam.gke.io/gcp-service-account annotation and its " +
		"roles/iam.workloadIdentityUser binding; elsewhere, check GOOGLE_APPLICATION_CREDENTIALS"
)

// authorized returns a client that signs its requests. It asks for no token before the first of them.
func authorized(ctx context.Context, c *cloudConfig) (*http.Client, error) {
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: callTimeout})
	var source tokens
	if url := c.Global.TokenURL; url != "" {
		client := oauth2.NewClient(ctx, google.ComputeTokenSource(""))
		client.Timeout = callTimeout
		source = tokens{func() (*oauth2.Token, error) { return exchange(ctx, client, url, c.Global.TokenBody) },
			"check token-url and token-body in --cloud-config"}
	} else {
		if err := text.CheckPath(os.Getenv("GOOGLE_APPLICATION_CREDENTIALS")); err != nil {
			return nil, fmt.Errorf("GOOGLE_APPLICATION_CREDENTIALS: %w", err)
		}
		found, err := google.DefaultTokenSource(ctx, compute.ComputeScope)
		if err != nil {
			return nil, fmt.Errorf("no Google credentials (set GOOGLE_APPLICATION_CREDENTIALS, or use Workload Identity): %w", err)
		}
		source = tokens{found.Token, credentialsFix}
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = kit.ParallelCalls
	return &http.Client{
		Timeout: callTimeout, Transport: &oauth2.Transport{Source: oauth2.ReuseTokenSource(nil, source), Base: transport},
	}, nil
}

// tokens makes the want of a token a definite failure, since no request was sent. It never quotes a reply.
type tokens struct {
	get func() (*oauth2.Token, error)
	fix string
}

func (t tokens) Token() (*oauth2.Token, error) {
	token, err := t.get()
	if err == nil {
		return token, nil
	}
	status, why := 0, err.Error()
	if e, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status = e.Response.StatusCode
		why = strings.TrimSpace(e.Response.Status + " " + e.ErrorCode)
	} else if e, ok := errors.AsType[*metadata.Error](err); ok {
		status = e.Code
		why = fmt.Sprint("the metadata server answered ", e.Code)
	} else if _, ok := errors.AsType[metadata.NotDefinedError](err); ok {
		status = http.StatusNotFound
		why = "the metadata server has no service account for this pod"
	}
	kind := cluster.Retry
	if status/100 == 4 && status != http.StatusTooManyRequests {
		kind = cluster.Denied
	}
	return nil, &cluster.Failure{Kind: kind, Message: "no access token: " + why, Fix: t.fix}
}

// exchange gets a token from the cloud config's token-url.
func exchange(ctx context.Context, client *http.Client, url, body string) (*oauth2.Token, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which may hold a key
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, &oauth2.RetrieveError{Response: response}
	}
	var reply struct {
		AccessToken string
		ExpireTime  time.Time
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply) != nil || reply.AccessToken == "" ||
		reply.ExpireTime.IsZero() {
		return nil, errors.New("the reply of token-url lacks accessToken or expireTime")
	}
	return &oauth2.Token{AccessToken: reply.AccessToken, Expiry: reply.ExpireTime}, nil
}

// fromMetadata reads one value of the metadata server.
func fromMetadata(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if !metadata.OnGCEWithContext(ctx) {
		return "", metadata.NotDefinedError(path)
	}
	value, err := metadata.GetWithContext(ctx, path)
	return strings.TrimSpace(value), err
}
