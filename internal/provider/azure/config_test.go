package azure

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/azuretest"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

type env = map[string]string

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// load reads settings into a Config whose every request goes to a handler. It sends none.
func load(t *testing.T, cloudConfig string, variables env, handler http.Handler) (Config, error) {
	t.Helper()
	t.Setenv("IDENTITY_ENDPOINT", loopback+"/token") // so that a managed identity is never the machine's
	t.Setenv("IDENTITY_HEADER", "test")
	c := configFor(nil)
	c.SDK.Transport = wire{handler}
	s, err := readSettings(file(t, cloudConfig), func(name string) string { return variables[name] })
	if err == nil {
		err = s.fill(&c)
	}
	return c, err
}

func TestVariablesOutrankTheCloudConfig(t *testing.T) {
	c, err := load(t, "\ufeff{\r\n"+`"SUBSCRIPTIONID": "s", "resourceGroup": "file", "vmType": "VMSS", "cloud": "azurechinacloud",
		"enableForceDelete": true, "vmssCacheTTLInSeconds": 5, "vmssCacheTTL": 7, "unknown": [1]}`,
		env{"ARM_SUBSCRIPTION_ID": " ", "ARM_RESOURCE_GROUP": "variable\n", "AZURE_ENABLE_VMSS_ETAG": "false"}, nil)
	want(t, "error", err, nil)
	want(t, "scope", c.Subscription+" "+c.ResourceGroup, "s variable")
	want(t, "force", c.ForceDelete, true)
	want(t, "life", c.SetLife, 7*time.Second)
	wantWords(t, c.SDK.Cloud, "management.chinacloudapi.cn")
	want(t, "identity", c.Identity, "the Azure CLI")
}

func TestBadSettingsAreNamedAndSecretsAreNot(t *testing.T) {
	for content, words := range map[string]string{
		"{\n\"aadClientSecret\": HUSH}":          "line 2",
		`["HUSH"]`:                               "want a JSON object",
		`{"vmType": "standard"}`:                 "only vmss",
		`{"cloud": "Mars"}`:                      "want AzurePublicCloud",
		`{"cloud": "AzureStackCloud"}`:           "AZURE_ENVIRONMENT_FILEPATH",
		`{"enableForceDelete": "perhaps"}`:       "enableForceDelete",
		`{"vmssCacheTTL": -1}`:                   "whole number",
		`{"aadClientSecret": "HUSH"}`:            "ARM_TENANT_ID",
		`{"useWorkloadIdentityExtension": true}`: "azure.workload.identity/use",
		`{"useWorkloadIdentityExtension": true, "useManagedIdentityExtension": true}`:                         "either",
		`{"tenantId": "t", "aadClientId": "c", "aadClientCertPath": "none", "aadClientCertPassword": "HUSH"}`: "open none",
	} {
		_, err := load(t, content, nil, nil)
		wantWords(t, err, words)
		want(t, "a secret in the message", strings.Contains(fmt.Sprint(err), "HUSH"), false)
	}
}

func TestEachIdentitySignsIn(t *testing.T) {
	stack := file(t, fmt.Sprintf(`{"resourceManagerEndpoint": %[1]q, "activeDirectoryEndpoint": %[1]q, "tokenAudience": %[1]q}`, loopback))
	config := fmt.Sprintf(`{"cloud": "AzureStackCloud", "subscriptionId": %q, "resourceGroup": %q, "tenantId": "t", "aadClientId": "file"}`,
		azuretest.Subscription, azuretest.ResourceGroup)
	for proof, variables := range map[string]env{
		"client_assertion=federated": {"AZURE_FEDERATED_TOKEN_FILE": file(t, "federated"), "ARM_CLIENT_SECRET": "unused"},
		"client_id=second":           {"ARM_CLIENT_ID": "first", "AZURE_CLIENT_ID": "second", "ARM_CLIENT_SECRET": "HUSH"},
		"client_id=mine":             {"ARM_USE_MANAGED_IDENTITY_EXTENSION": "True", "ARM_USER_ASSIGNED_IDENTITY_ID": "mine"},
		"mi_res_id=":                 {"ARM_USE_MANAGED_IDENTITY_EXTENSION": "1", "ARM_USER_ASSIGNED_IDENTITY_ID": "/subscriptions/s/x"},
	} {
		cloud, sent := azuretest.New(), ""
		variables["AZURE_ENVIRONMENT_FILEPATH"] = stack
		list := func() error {
			c, err := load(t, config, variables, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if sent += r.URL.RawQuery; r.Body != nil {
					body, _ := io.ReadAll(r.Body)
					sent += string(body)
				}
				cloud.ServeHTTP(w, r)
			}))
			if err != nil {
				return err
			}
			p, err := New(c)
			if err == nil {
				_, err = p.Fleet(t.Context())
			}
			return err
		}
		cloud.Refuse(azuretest.SignIn, 401, "invalid_client", "")
		err := list()
		want(t, "a refused sign-in", kit.KindOf(err), cluster.Denied)
		want(t, "a secret in the message", strings.Contains(fmt.Sprint(err), "HUSH"), false)
		cloud.Reply(azuretest.SignIn, "")
		want(t, proof, list(), nil)
		wantWords(t, sent, proof)
	}
}
