package expander

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/provider/grpc/grpctest"
)

const method = "/grpcplugin.Expander/BestOptions"

func TestQuestionAndAnswerOnTheWire(t *testing.T) {
	str, msg := grpctest.Bytes[string], grpctest.Bytes[[]byte]
	node, pod := cluster.NewNode(ct.Node("template", "4", "16Gi")), cluster.NewPod(ct.Pod("shop/web", "", "1", "1Gi"), 0)
	nodeBytes, _ := node.Object().Marshal()
	podBytes, _ := pod.Object().Marshal()
	request := slices.Concat(
		msg(1, str(1, "a"), grpctest.Int(2, 3), msg(4, podBytes), msg(5, podBytes)),
		msg(2, str(1, "a"), msg(2, nodeBytes)), msg(3, str(1, "a"), msg(2, nodeBytes)),
	)
	cert, key := grpctest.Certificate(t)
	stranger, _ := grpctest.Certificate(t)
	creds, err := credentials.NewServerTLSFromFile(cert, key)
	if err != nil {
		t.Fatal(err)
	}
	chooseA := map[string][]byte{method: slices.Concat(msg(1, str(1, "other")), msg(1, str(1, "a")))}
	for name, test := range map[string]struct {
		replies map[string][]byte
		trusted string
		request []byte
		want    plan.ExpanderResponse
	}{
		"a choice":            {chooseA, cert, request, plan.ExpanderResponse{Chosen: []string{"a"}}},
		"an empty answer":     {map[string][]byte{method: nil}, cert, request, plan.ExpanderResponse{Declined: true}},
		"an unknown group":    {map[string][]byte{method: msg(1, str(1, "other"))}, cert, request, plan.ExpanderResponse{}},
		"an error":            {nil, cert, request, plan.ExpanderResponse{}},
		"an untrusted server": {chooseA, stranger, nil, plan.ExpanderResponse{}},
	} {
		server := grpctest.ServeRaw(t, test.replies, grpc.Creds(creds))
		client, err := Dial(t.Context(), server.Address, test.trusted)
		if err != nil {
			t.Fatal(err)
		}
		got := client.Choose(t.Context(), plan.ExpanderRequest{{Group: "a", Template: node, Nodes: 3, Pods: []*cluster.Pod{pod}}})
		if diff := cmp.Diff(test.want, got) + cmp.Diff(test.request, server.Request(method)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestBadCertificateNamesTheFlag(t *testing.T) {
	_, key := grpctest.Certificate(t)
	if _, err := Dial(t.Context(), "127.0.0.1:1", key); err == nil || !strings.Contains(err.Error(), "--grpc-expander-cert") {
		t.Errorf("got %v", err)
	}
}
