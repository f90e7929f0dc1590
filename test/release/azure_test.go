package release

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestValuesForAzureWorkUnchanged(t *testing.T) {
	const (
		values = `{cloudProvider: azure, autoDiscovery: {clusterName: prod}, azureSubscriptionID: s, azureResourceGroup: g,
  azureTenantID: t, azureClientID: c, azureClientSecret: hush, azureUserAssignedIdentityID: u}`
		scope = " ARM_RESOURCE_GROUP=secret:g ARM_SUBSCRIPTION_ID=secret:s"
	)
	for set, want := range map[string]string{
		"azureEnableForceDelete=true": "AZURE_ENABLE_FORCE_DELETE=true ARM_CLIENT_ID=secret:c ARM_CLIENT_SECRET=secret:hush" + scope +
			" ARM_TENANT_ID=secret:t",
		"azureUseManagedIdentityExtension=true": "ARM_USE_MANAGED_IDENTITY_EXTENSION=true" + scope +
			" ARM_USER_ASSIGNED_IDENTITY_ID=secret:u",
		"azureUseManagedIdentityExtension=true,azureUseWorkloadIdentityExtension=true": "ARM_USE_WORKLOAD_IDENTITY_EXTENSION=true" + scope,
	} {
		all := render(t, values, "--set="+set)
		secret, pod := find[corev1.Secret](t, all, "Secret ops/ca-azure-cluster-autoscaler"), deployment(t, all).Spec.Template.Spec
		var got []string
		for _, v := range pod.Containers[0].Env[2:] {
			if v.ValueFrom != nil && v.ValueFrom.SecretKeyRef.Name == secret.Name {
				v.Value = "secret:" + string(secret.Data[v.ValueFrom.SecretKeyRef.Key])
			}
			got = append(got, v.Name+"="+v.Value)
		}
		same(t, set, strings.Join(got, " "), want+" ARM_VM_TYPE=secret:vmss")
		same(t, "the account that the identity trusts", pod.ServiceAccountName, "ca-azure-cluster-autoscaler")
		same(t, "arguments", strings.Join(pod.Containers[0].Command[1:], " "), "--cloud-provider=azure --namespace=ops "+
			"--node-group-auto-discovery=label:cluster-autoscaler-enabled=true,cluster-autoscaler-name=prod")
	}

	all := render(t, values, "--set=secretKeyRefNameOverride=mine")
	_, made := all["Secret ops/ca-azure-cluster-autoscaler"]
	same(t, "a Secret beside the user's", made, false)
	same(t, "the user's Secret", deployment(t, all).Spec.Template.Spec.Containers[0].Env[2].ValueFrom.SecretKeyRef.Name, "mine")
}
