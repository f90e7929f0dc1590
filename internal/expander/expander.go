// Package expander is the client of cluster-autoscaler's gRPC expander.
package expander

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/expander/wire"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// mostReplyBytes is generous because servers return the chosen options whole, pods and all.
const mostReplyBytes = 128 << 20

// Client asks one server.
type Client struct{ server wire.ExpanderClient }

// Dial trusts only the given certificate. The connection is made when first needed, and lasts as long as the context.
func Dial(ctx context.Context, address, certFile string) (*Client, error) {
	creds, err := credentials.NewClientTLSFromFile(certFile, "")
	if err != nil {
		return nil, fmt.Errorf("--grpc-expander-cert %s: %w", certFile, err)
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(creds), grpc.WithDisableServiceConfig(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(mostReplyBytes)))
	if err != nil {
		return nil, fmt.Errorf("--grpc-expander-url: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &Client{wire.NewExpanderClient(conn)}, nil
}

// Choose returns the server's answer. It logs any error, and then lets every group pass.
func (c *Client) Choose(ctx context.Context, q plan.ExpanderRequest) plan.ExpanderResponse {
	answer, err := c.choose(ctx, q)
	if err != nil {
		klog.FromContext(ctx).Error(err, "The gRPC expander gave no usable answer, so every group passes")
	}
	return answer
}

func (c *Client) choose(ctx context.Context, q plan.ExpanderRequest) (plan.ExpanderResponse, error) {
	request, err := encode(q)
	if err != nil {
		return plan.ExpanderResponse{}, err
	}
	reply, err := c.server.BestOptions(ctx, request)
	if err != nil {
		return plan.ExpanderResponse{}, err
	}
	answer := plan.ExpanderResponse{Declined: len(reply.GetOptions()) == 0}
	for _, o := range reply.GetOptions() {
		if slices.ContainsFunc(q, func(c plan.ExpanderOption) bool { return c.Group == o.GetGroup() }) {
			answer.Chosen = append(answer.Chosen, o.GetGroup())
		}
	}
	if len(answer.Chosen) == 0 && !answer.Declined {
		return answer, fmt.Errorf("it chose %q, which was not offered", reply.GetOptions()[0].GetGroup())
	}
	return answer, nil
}

func encode(q plan.ExpanderRequest) (_ *wire.Question, err error) {
	nodes := make(map[string][]byte, len(q))
	request := &wire.Question{Nodes: nodes, OldNodes: nodes}
	for _, c := range q {
		if nodes[c.Group], err = c.Template.Object().Marshal(); err != nil {
			return nil, err
		}
		pods := make([][]byte, len(c.Pods))
		for i, p := range c.Pods {
			if pods[i], err = p.Object().Marshal(); err != nil {
				return nil, err
			}
		}
		request.Options = append(request.Options, &wire.Option{Group: c.Group, NodeCount: int32(c.Nodes), Pods: pods, OldPods: pods})
	}
	return request, nil
}
