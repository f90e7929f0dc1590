package release

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestValuesForAWSWorkUnchanged(t *testing.T) {
	const discovery = "--node-group-auto-discovery=asg:tag="
	for values, want := range map[string]string{
		"autoDiscovery: {clusterName: prod}": discovery + "k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod",
		`autoDiscovery: {clusterName: prod, tags: [a=b, "c/{{ .Values.autoDiscovery.clusterName }}"]}`: discovery + "a=b,c/prod",
		"{autoscalingGroups: [{name: a, minSize: 0, maxSize: 3}], cloudConfigPath: /x}":                "--nodes=0:3:a --cloud-config=/x",
	} {
		pod := deployment(t, render(t, values)).Spec.Template.Spec
		same(t, values, strings.Join(pod.Containers[0].Command[1:], " "), "--cloud-provider=aws --namespace=ops "+want)
		same(t, "the account that IAM trusts", pod.ServiceAccountName, "ca-aws-cluster-autoscaler")
	}
}

func TestAWSKeysGoThroughASecret(t *testing.T) {
	const values = "{cloudProvider: aws, awsRegion: eu-west-1, awsAccessKeyID: id, awsSecretAccessKey: key}"
	all := render(t, values)
	secret := find[corev1.Secret](t, all, "Secret ops/ca-aws-cluster-autoscaler")
	got := map[string]string{}
	for _, v := range deployment(t, all).Spec.Template.Spec.Containers[0].Env[2:] {
		got[v.Name] = v.Value
		if v.ValueFrom != nil && v.ValueFrom.SecretKeyRef.Name == secret.Name {
			got[v.Name] = "secret " + string(secret.Data[v.ValueFrom.SecretKeyRef.Key])
		}
	}
	same(t, "environment", got,
		map[string]string{"AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "secret id", "AWS_SECRET_ACCESS_KEY": "secret key"})

	all = render(t, values, "--set=secretKeyRefNameOverride=mine")
	_, made := all["Secret ops/"+secret.Name]
	same(t, "a Secret beside the user's", made, false)
	same(t, "the user's Secret", deployment(t, all).Spec.Template.Spec.Containers[0].Env[3].ValueFrom.SecretKeyRef.Name, "mine")
}

func TestTheSidecarGetsTheGroupsAndTheCredentials(t *testing.T) {
	all := render(t, `
cloudProvider: externalgrpc
providerSidecar: {image: registry.example/wrapper, args: [--cloud-provider=civo]}
autoscalingGroups: [{name: a, minSize: 1, maxSize: 3}]
cloudConfigPath: /config/cloud
extraVolumeSecrets: {config: {name: cloud, mountPath: /config}}
envFromSecret: civo
initContainers: [{name: first}]
`)
	pod := deployment(t, all).Spec.Template.Spec
	sidecar, bellows := pod.InitContainers[1], pod.Containers[0]
	same(t, "its arguments", strings.Join(sidecar.Args, " "),
		"--address=127.0.0.1:8086 --nodes=1:3:a --cloud-config=/config/cloud --cloud-provider=civo")
	same(t, "it keeps running", *sidecar.RestartPolicy, corev1.ContainerRestartPolicyAlways)
	same(t, "its image, Secret and mount", []string{sidecar.Image, sidecar.EnvFrom[0].SecretRef.Name, sidecar.VolumeMounts[0].MountPath},
		[]string{"registry.example/wrapper", "civo", "/config"})
	same(t, "Bellows' arguments", bellows.Command[3:], []string{"--cloud-config=" + bellows.VolumeMounts[1].MountPath + "/grpc.yaml"})
	same(t, "its file", find[corev1.ConfigMap](t, all, "ConfigMap ops/"+pod.Volumes[1].ConfigMap.Name).Data["grpc.yaml"],
		"address: 127.0.0.1:8086\ngrpc_timeout: \"30s\"\n")
}

func TestAMisplacedServiceAccountIsExplained(t *testing.T) {
	_, err := template(t, chart, "image: {repository: r}\nautoDiscovery: {clusterName: prod}\nserviceAccount: {name: a}")
	if err == nil || !strings.Contains(err.Error(), "rbac.serviceAccount") {
		t.Errorf("got %v, want an error that names rbac.serviceAccount", err)
	}
}
