package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const operatorHost = "cluster-autoscaler-operator." + operatorHome + ".svc"

// TestOperatorKeepsWhatOpenShiftExpects has stand-ins for OpenShift's APIs, among them a ClusterAutoscaler whose status
// has no fields.
func TestOperatorKeepsWhatOpenShiftExpects(t *testing.T) {
	t.Parallel()
	c, api := rig.New(t), rig.MachineAPI
	o := &operated{Cluster: c, t: t}
	const open = anyObject
	var definitions []*unstructured.Unstructured
	define := func(kind, group, scope, status string) {
		definitions = append(definitions, o.standIn(kind, group, scope, status))
	}
	define("ClusterAutoscaler", "autoscaling.openshift.io", "Cluster", "{type: object}")
	define("Infrastructure", "config.openshift.io", "Cluster", open)
	define("ClusterOperator", "config.openshift.io", "Cluster", open)
	define("ServiceMonitor", "monitoring.coreos.com", "Namespaced", open)
	define("PrometheusRule", "monitoring.coreos.com", "Namespaced", open)
	define("Scheduler", "config.openshift.io", "Cluster", open)
	define("FeatureGate", "config.openshift.io", "Cluster", open)
	define("APIServer", "config.openshift.io", "Cluster", open)
	define("Route", "route.openshift.io", "Namespaced", open)
	c.Define(definitions...)
	c.Namespace("openshift-monitoring")
	for _, manifest := range []string{
		"config.openshift.io/v1, kind: Infrastructure, metadata: {name: cluster}, status: {platformStatus: {type: GCP}}",
		"config.openshift.io/v1, kind: Scheduler, metadata: {name: cluster}, spec: {profile: NoScoring}",
		"config.openshift.io/v1, kind: FeatureGate, metadata: {name: cluster}, status: {featureGates: [{version: 4.20.1, enabled: [{name: ClusterAPIMachineManagementGCP}]}]}",
		"config.openshift.io/v1, kind: ClusterOperator, metadata: {name: machine-api}, status: {conditions: [{type: Available, status: 'True'}]}",
		"route.openshift.io/v1, kind: Route, metadata: {name: prometheus-k8s, namespace: openshift-monitoring}, status: {ingress: [{host: '127.0.0.1:1'}]}",
	} {
		o.createWithStatus(o.object("{apiVersion: %s}", manifest))
	}
	group := c.Machines(api).Add(rig.Group{Name: "w", Max: 1})
	master := rig.Node("master", "1", "1Gi")
	master.Labels["node-role.kubernetes.io/master"] = ""
	c.Create(master)

	o = installOperator(t, c, api.Namespace, "extraEnv.RELEASE_VERSION=4.20.1")
	theirs := o.object("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: clusterautoscalers.autoscaling.openshift.io}}")
	o.has(theirs)
	same(t, "the generation of OpenShift's definition", theirs.GetGeneration(), 1)
	dir, metrics := t.TempDir(), c.FreeAddress()
	_, port, _ := net.SplitHostPort(metrics)
	certificate, key, err := cert.GenerateSelfSignedCertKey(operatorHost, nil, nil)
	if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600), os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600)); err != nil {
		t.Fatal(err)
	}
	o.start("WEBHOOKS_CERT_DIR="+dir, "METRICS_PORT="+port)
	o.gone(o.object("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: bellows-operator-cert}}", operatorHome))
	same(t, "answers of /metrics", []int{scrape(t, metrics, certificate, ""), scrape(t, metrics, certificate, c.Config.BearerToken)}, []int{401, 200})

	checkDeschedulerIsScraped(o, metrics)

	ca := o.clusterAutoscaler("default", "balanceSimilarNodeGroups: true")
	c.Create(ca)
	o.operand(api.Namespace, autoscalerDeployment, "--scheduler-profile=NoScoring")
	d := o.operand(api.Namespace, autoscalerDeployment, "--cloud-provider=openshift", "--balancing-ignore-label=topology.gke.io/zone",
		"--node-group-auto-discovery=clusterapi:namespace=openshift-cluster-api")
	same(t, "node selectors", len(d.Spec.Template.Spec.NodeSelector), 2)
	o.told(ca, "Running", autoscalerDeployment)
	const owned = "{apiVersion: %s, kind: %s, metadata: {namespace: openshift-machine-api, name: " + autoscalerDeployment + "%s}}"
	monitor, alerts := o.object(owned, "monitoring.coreos.com/v1", "ServiceMonitor", ""), o.object(owned, "monitoring.coreos.com/v1", "PrometheusRule", "")
	fence := o.object(owned, "networking.k8s.io/v1", "NetworkPolicy", "-allow-egress-to-api-server")
	o.has(monitor, "port:metrics")
	o.has(alerts, "ClusterAutoscalerUnschedulablePods", "ClusterAutoscalerUnableToScaleMemoryLimitReached")
	o.has(fence, "port:6443")

	// Further passes write no status that the definition would drop again.
	patches := func() int {
		return len(slices.DeleteFunc(o.id.Writes(), func(call rig.Call) bool { return call.Resource != "clusterautoscalers/status" }))
	}
	repair := func() {
		c.Delete(o.object(owned, "v1", "Service", ""))
		o.has(o.object(owned, "v1", "Service", ""))
	}
	repair()
	before := patches()
	repair()
	repair()
	same(t, "status patches", patches(), before)

	autoscaler, _ := o.run(d)
	c.Create(rig.ReplicaSet(rig.Pod("job", "3", "1Gi"), 1))
	c.WaitRunning("job", 1)
	same(t, "the group's size", group.Replicas(), 1)
	c.Create(rig.ReplicaSet(rig.Pod("huge", "64", "1Gi"), 1))
	c.Prometheus(groupsOf(alerts), map[string]string{"service": autoscalerDeployment}, autoscaler.Address).Fires("ClusterAutoscalerUnschedulablePods")
	o.has(o.object("{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: cluster-autoscaler}}"),
		"message:at version 4.20.1 reason:AsExpected status:True type:Available", "status:False type:Degraded", "status:False type:Progressing", "name:operator version:4.20.1")

	kd := o.kubeDescheduler("deschedulingIntervalSeconds: 60, profiles: [LongLifecycle], profileCustomizations: {devActualUtilizationProfile: PrometheusCPUUsage}")
	c.Create(kd)
	o.has(o.object(owned, "v1", "ConfigMap", "-policy"), "url: https://127.0.0.1:1")
	opening := o.object(owned, "networking.k8s.io/v1", "NetworkPolicy", "-allow-egress-to-prometheus")
	o.has(opening, "port:443")
	c.Delete(kd, ca)
	o.gone(opening, fence, monitor, alerts)
}

// checkDeschedulerIsScraped also has the descheduler and the operator's own port follow the cluster's TLS profile.
func checkDeschedulerIsScraped(o *operated, operatorMetrics string) {
	const beside = "{apiVersion: %s, kind: %s, metadata: {namespace: " + deschedulerNamespace + ", name: %s}}"
	home := o.object("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", deschedulerNamespace)
	o.edit(home, "metadata: {labels: {openshift.io/cluster-monitoring: null}}")
	kd := o.kubeDescheduler("deschedulingIntervalSeconds: 60, profiles: [AffinityAndTaints], observedConfig: {servingInfo: {minTLSVersion: VersionTLS12}}")
	o.Create(kd)
	o.told(kd, "NotMonitored", "oc label namespace "+deschedulerNamespace+" openshift.io/cluster-monitoring=true")
	o.has(o.object(beside, "v1", "Service", "metrics"), "serving-cert-secret-name:kube-descheduler-serving-cert")
	o.has(o.object(beside, "monitoring.coreos.com/v1", "ServiceMonitor", "kube-descheduler"),
		"serverName:metrics."+deschedulerNamespace+".svc", "targetLabel:pod_namespace")
	for _, resource := range []string{"services", "endpoints", "pods"} {
		tool(o.t, o.Cluster, "kubectl", "", "auth", "can-i", "watch", resource, "--namespace="+deschedulerNamespace,
			"--as=system:serviceaccount:openshift-monitoring:prometheus-k8s")
	}

	speaks := func(address string, version uint16, want bool) {
		o.t.Helper()
		o.Eventually(address+" and "+tls.VersionName(version), func() error {
			dialer := tls.Dialer{Config: &tls.Config{MaxVersion: version, InsecureSkipVerify: true}} //nolint:gosec // only the version matters
			connection, err := dialer.DialContext(o.t.Context(), "tcp", address)
			if err == nil {
				_ = connection.Close()
			}
			return rig.Equal(err == nil, want)
		})
	}
	speaks(operatorMetrics, tls.VersionTLS12, true)
	o.Create(o.object("{apiVersion: config.openshift.io/v1, kind: APIServer, metadata: {name: cluster}, spec: {tlsSecurityProfile: {type: Modern}}}"))
	descheduler, _ := o.run(o.operand(deschedulerNamespace, "descheduler", "--tls-min-version=VersionTLS13", "--tls-cert-file=/certs-dir/tls.crt"))
	for _, address := range []string{operatorMetrics, descheduler.Address} {
		speaks(address, tls.VersionTLS13, true)
		speaks(address, tls.VersionTLS12, false)
	}
	descheduler.Stop()
	o.Delete(kd)
	o.gone(o.object(beside, "rbac.authorization.k8s.io/v1", "RoleBinding", "prometheus-k8s"))
}

func scrape(t *testing.T, address string, authority []byte, token string) int {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+address+"/metrics", nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: operatorHost}}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}
