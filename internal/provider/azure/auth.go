package azure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// cloud returns the endpoints. Private says that they are from a file, so that Microsoft cannot vouch for them.
func (s *settings) cloud() (_ cloud.Configuration, private bool, _ error) {
	switch name := s.text("cloud", "ARM_CLOUD"); strings.ToLower(name) {
	case "", "azurepubliccloud", "azurecloud":
		return cloud.AzurePublic, false, nil
	case "azureusgovernmentcloud", "azureusgovernment":
		return cloud.AzureGovernment, false, nil
	case "azurechinacloud":
		return cloud.AzureChina, false, nil
	case "azurestackcloud":
	default:
		return cloud.Configuration{}, false, fmt.Errorf("cloud or ARM_CLOUD is %.40q: want AzurePublicCloud, "+
			"AzureUSGovernmentCloud, AzureChinaCloud or AzureStackCloud", name)
	}
	var file struct{ ResourceManagerEndpoint, ActiveDirectoryEndpoint, TokenAudience string }
	content, err := kit.ReadConfig(s.text("AZURE_ENVIRONMENT_FILEPATH"))
	if err == nil {
		err = json.Unmarshal(content, &file)
	}
	if err != nil || file.ResourceManagerEndpoint == "" || file.ActiveDirectoryEndpoint == "" || file.TokenAudience == "" {
		return cloud.Configuration{}, false, errors.Join(errors.New("AzureStackCloud needs AZURE_ENVIRONMENT_FILEPATH to "+
			"name a JSON file with resourceManagerEndpoint, activeDirectoryEndpoint and tokenAudience"), err)
	}
	return cloud.Configuration{
		ActiveDirectoryAuthorityHost: file.ActiveDirectoryEndpoint,
		Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager: {Endpoint: file.ResourceManagerEndpoint, Audience: file.TokenAudience},
		},
	}, true, nil
}

// credential takes cluster-autoscaler's sources in its order, and then the Azure CLI. Unlike the SDK's default chain it
// never falls back, so a broken workload identity cannot turn into the node's own.
func (s *settings) credential(o azcore.ClientOptions, private bool) (_ azcore.TokenCredential, source string, _ error) {
	tenant := s.text("tenantId", "ARM_TENANT_ID", "AZURE_TENANT_ID")
	client := s.text("aadClientId", "ARM_CLIENT_ID", "AZURE_CLIENT_ID")
	secret := s.text("aadClientSecret", "ARM_CLIENT_SECRET", "AZURE_CLIENT_SECRET")
	certificate := s.text("aadClientCertPath", "ARM_CLIENT_CERT_PATH")
	tokenFile := s.text("aadFederatedTokenFile", "AZURE_FEDERATED_TOKEN_FILE")
	managed := s.on(false, "useManagedIdentityExtension", "ARM_USE_MANAGED_IDENTITY_EXTENSION")
	workload := s.on(false, "useFederatedWorkloadIdentityExtension", "useWorkloadIdentityExtension",
		"ARM_USE_FEDERATED_WORKLOAD_IDENTITY_EXTENSION", "ARM_USE_WORKLOAD_IDENTITY_EXTENSION")
	switch {
	case workload && managed:
		return nil, "two identities", errors.New("turn on either workload identity or managed identity")
	case workload && tokenFile == "":
		return nil, "workload identity", errors.New(
			`AZURE_FEDERATED_TOKEN_FILE is not set: give the pod the label azure.workload.identity/use: "true"`)
	case tokenFile != "":
		c, err := azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: o, DisableInstanceDiscovery: private, TenantID: tenant, ClientID: client, TokenFilePath: tokenFile,
		})
		return c, "workload identity", err
	case managed:
		options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: o}
		id := s.text("userAssignedIdentityID", "ARM_USER_ASSIGNED_IDENTITY_ID")
		if strings.Contains(strings.ToLower(id), "/subscriptions/") {
			options.ID = azidentity.ResourceID(id)
		} else if id != "" {
			options.ID = azidentity.ClientID(id)
		}
		c, err := azidentity.NewManagedIdentityCredential(options)
		return c, "the node's managed identity", err
	case secret+certificate != "" && (tenant == "" || client == ""):
		return nil, "a service principal", errors.New("set ARM_TENANT_ID and ARM_CLIENT_ID")
	case secret != "":
		c, err := azidentity.NewClientSecretCredential(tenant, client, secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: o, DisableInstanceDiscovery: private})
		return c, "a client secret", err
	case certificate != "":
		const source = "a client certificate"
		content, readErr := os.ReadFile(certificate)
		chain, key, err := azidentity.ParseCertificates(content, []byte(s.text("aadClientCertPassword", "ARM_CLIENT_CERT_PASSWORD")))
		if err != nil {
			return nil, source, errors.Join(readErr, err)
		}
		c, err := azidentity.NewClientCertificateCredential(tenant, client, chain, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: o, DisableInstanceDiscovery: private})
		return c, source, err
	}
	c, err := azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: tenant})
	return c, "the Azure CLI", err
}

// signIn types a credential's errors. None is Unclear, since a request without a token is not sent.
type signIn struct {
	azcore.TokenCredential

	source string
}

func (s signIn) GetToken(ctx context.Context, o policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := s.TokenCredential.GetToken(ctx, o)
	if err == nil {
		return token, nil
	}
	f := kit.Fail(cluster.Denied, "signing in to Azure with %s: %s", s.source, oneLine(err.Error()))
	f.Fix = "give Bellows a workload identity, a managed identity or a client secret that works; on a laptop, run az login"
	refusal, asked := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if ctx.Err() != nil || asked && (refusal.RawResponse == nil || refusal.RawResponse.StatusCode >= http.StatusTooManyRequests) {
		f.Kind, f.Fix = cluster.Retry, ""
	}
	return token, f
}
