package aws

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"

	"github.com/bellows-autoscaler/bellows/internal/provider/aws/awstest"
)

func TestACredentialProcessIsNeverQuoted(t *testing.T) {
	chatty := processcreds.NewCommandBuilderFunc(func(ctx context.Context) (*exec.Cmd, error) {
		return exec.CommandContext(ctx, "echo", `Logged in {"Version": 1, "SecretAccessKey": "hunter2"}`), nil
	})
	config := awstest.Config("http://127.0.0.1:1", http.DefaultClient)
	config.Credentials = sdk.NewCredentialsCache(processcreds.NewProviderCommand(chatty))
	a, err := newAPI(t.Context(), config, nil)
	if err != nil {
		t.Fatal(err)
	}
	_, listing := a.selectedGroups(t.Context(), selection{tags: map[string]string{"a": ""}})
	_, bySDK := a.launchFailure(t.Context(), &asg{name: "a"}, time.Time{})
	byHand := a.sendJSON(t.Context(), request{service: "eks", method: http.MethodGet}, nil)
	for _, err := range []error{listing, bySDK, byHand} {
		if said := fmt.Sprint(err); strings.Contains(said, "hunter2") || !strings.Contains(said, "credential_process") {
			t.Errorf("got %q, want credential_process named and not quoted", said)
		}
	}
}

func TestARefusedSignatureDoesNotShowTheSessionToken(t *testing.T) {
	inRig(t, func(r *rig) {
		refusal := &statusError{&smithy.GenericAPIError{
			Code: "InvalidSignatureException",
			Message: "The signature does not match.\n\nThe Canonical String for this request should have been\n" +
				"'GET\n/clusters/prod\n\nx-amz-security-token:hunter2\n'",
		}, http.StatusForbidden}
		said := r.p.api.failure(r.T.Context(), "eks:DescribeNodegroup", refusal).Message
		if strings.Contains(said, "hunter2") || !strings.Contains(said, "does not match") {
			r.T.Errorf("got %q, want the refusal without the token", said)
		}
	})
}
