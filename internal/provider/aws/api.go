package aws

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	callTimeout = 20 * time.Second
	pageSize    = 100
	maxReply    = 8 << 20
)

// api calls AWS. Auto Scaling, which takes every write, goes through its SDK client. The few reads of EC2, EKS and the
// price list use only the SDK's credentials, signer and HTTP client: their clients have 600,000 lines, which everyone
// who builds Bellows would have to compile.
type api struct {
	scaling   *autoscaling.Client
	config    sdk.Config
	endpoints map[string]endpoint // by service; one that the partition lacks is absent
}

func newAPI(ctx context.Context, config sdk.Config, overrides map[string]endpoint) (*api, error) {
	config.Credentials = discreet(config.Credentials)
	a := &api{config: config, endpoints: map[string]endpoint{}}
	a.scaling = autoscaling.NewFromConfig(config, func(o *autoscaling.Options) {
		if e, ok := overrides["autoscaling"]; ok {
			o.BaseEndpoint, o.Region = &e.URL, e.SigningRegion
			autoscaling.WithSigV4SigningName(cmp.Or(e.SigningName, e.Service))(o)
		}
	})
	options := a.scaling.Options()
	a.config.HTTPClient = options.HTTPClient
	// The SDK knows each partition's domain, and the services' names follow one pattern.
	usual, err := options.EndpointResolverV2.ResolveEndpoint(ctx, autoscaling.EndpointParameters{
		Region: &config.Region, UseFIPS: new(options.EndpointOptions.UseFIPSEndpoint == sdk.FIPSEndpointStateEnabled),
	})
	if err != nil {
		return nil, fmt.Errorf("region %q: %w", config.Region, err)
	}
	for _, service := range []string{"ec2", "eks", "pricing"} {
		e := endpoint{URL: strings.Replace(usual.URI.String(), "autoscaling", service, 1), SigningRegion: config.Region}
		if service == "pricing" {
			if !strings.HasSuffix(usual.URI.Host, ".amazonaws.com") || strings.Contains(config.Region, "-gov-") {
				continue // it has no prices in dollars for this partition
			}
			e = endpoint{URL: "https://api.pricing.us-east-1.amazonaws.com", SigningRegion: "us-east-1"}
		}
		e.URL = cmp.Or(os.Getenv("AWS_ENDPOINT_URL_"+strings.ToUpper(service)), sdk.ToString(config.BaseEndpoint), e.URL)
		a.endpoints[service] = cmp.Or(overrides[service], e)
	}
	return a, nil
}

// discreet replaces the error in which the SDK quotes all that a credential_process has printed, keys included.
func discreet(source sdk.CredentialsProvider) sdk.CredentialsProviderFunc {
	return func(ctx context.Context) (sdk.Credentials, error) {
		credentials, err := source.Retrieve(ctx)
		if err != nil && strings.Contains(err.Error(), "parse failed of process output") {
			err = errors.New("the profile's credential_process printed something other than one JSON object of credentials")
		}
		return credentials, err
	}
}

// listGroups returns the groups that match a request, from all of its pages.
func (a *api) listGroups(ctx context.Context, request autoscaling.DescribeAutoScalingGroupsInput) ([]*asg, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := a.config.Credentials.Retrieve(ctx); err != nil {
		return nil, &cluster.Failure{
			Kind: cluster.Denied, Message: "getting AWS credentials: " + err.Error(),
			Fix: "bind the service account to a role by IRSA or Pod Identity, or set AWS_PROFILE or the keys",
		}
	}
	request.MaxRecords = new(int32(pageSize))
	var groups []*asg
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(a.scaling, &request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, kit.ReadFailure(a.failure(ctx, "autoscaling:DescribeAutoScalingGroups", err))
		}
		for i := range page.AutoScalingGroups {
			groups = append(groups, newASG(&page.AutoScalingGroups[i]))
		}
	}
	return groups, nil
}

// selectedGroups returns the groups that the flags ask for, by name.
func (a *api) selectedGroups(ctx context.Context, s selection) (map[string]*asg, error) {
	var requests []autoscaling.DescribeAutoScalingGroupsInput
	for names := range slices.Chunk(slices.Sorted(maps.Keys(s.named)), pageSize) {
		requests = append(requests, autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: names})
	}
	var filters []types.Filter
	for _, key := range slices.Sorted(maps.Keys(s.tags)) {
		filter := types.Filter{Name: new("tag-key"), Values: []string{key}}
		if s.tags[key] != "" {
			filter = types.Filter{Name: new("tag:" + key), Values: []string{s.tags[key]}}
		}
		filters = append(filters, filter)
	}
	if len(filters) > 0 {
		requests = append(requests, autoscaling.DescribeAutoScalingGroupsInput{Filters: filters})
	}
	selected := map[string]*asg{}
	for _, request := range requests {
		groups, err := a.listGroups(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, g := range groups {
			if _, named := s.named[g.name]; named || s.discovers(g.tags) {
				selected[g.name] = g
			}
		}
	}
	return selected, nil
}

// ec2 makes one read of EC2's query API.
func (a *api) ec2(ctx context.Context, action string, form url.Values, reply any) error {
	form.Set("Action", action)
	form.Set("Version", "2016-11-15")
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	return a.send(ctx, request{"ec2", http.MethodPost, "/", header, form.Encode(), xml.Unmarshal}, reply)
}

// request is a read of a service whose client is not linked.
type request struct {
	service, method, path string
	header                http.Header
	body                  string
	decode                func([]byte, any) error
}

// send returns errors in the SDK's own types.
func (a *api) send(ctx context.Context, r request, reply any) error {
	e := a.endpoints[r.service]
	signed, err := http.NewRequestWithContext(ctx, r.method, strings.TrimSuffix(e.URL, "/")+r.path, strings.NewReader(r.body))
	if err != nil {
		return err
	}
	maps.Copy(signed.Header, r.header)
	credentials, err := a.config.Credentials.Retrieve(ctx)
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(r.body)))
	err = v4.NewSigner().SignHTTP(ctx, credentials, signed, digest, cmp.Or(e.SigningName, r.service), e.SigningRegion, time.Now())
	if err != nil {
		return err
	}
	response, err := a.config.HTTPClient.Do(signed)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusOK {
		return r.decode(body, reply)
	}
	var refusal struct {
		Code    string `xml:"Errors>Error>Code" json:"__type"`
		Message string `xml:"Errors>Error>Message"`
	}
	_ = r.decode(body, &refusal) // the status will do for a reply that is a proxy's
	code, _, _ := strings.Cut(cmp.Or(response.Header.Get("X-Amzn-Errortype"), refusal.Code), ":")
	return &statusError{&smithy.GenericAPIError{Code: code, Message: cmp.Or(refusal.Message, response.Status)}, response.StatusCode}
}

// sendJSON makes one read of a service that speaks JSON.
func (a *api) sendJSON(ctx context.Context, r request, reply any) error {
	r.decode = json.Unmarshal
	return a.send(ctx, r, reply)
}

type statusError struct {
	*smithy.GenericAPIError

	status int
}

func (e *statusError) HTTPStatusCode() int { return e.status }
