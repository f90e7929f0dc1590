package operator

import (
	"fmt"
	"runtime"
	"slices"
	"unicode/utf8"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/operator/api"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// Names are those that OpenShift's operators use, except for the roles: theirs belong to OpenShift's release.
const (
	autoscalerProgram = "cluster-autoscaler" // also its service account and its Lease
	statusName        = "cluster-autoscaler-status"
	deschedulerName   = "descheduler"
	metricsName       = "metrics" // the descheduler's Service
	prometheusName    = "prometheus-k8s"
	monitorName       = "kube-descheduler"
	softTainterName   = "softtainer" // OpenShift's own spelling
	servingSecret     = "kube-descheduler-serving-cert"
	rolePrefix        = "bellows-operand-"

	policyDir  = "/policy-dir"
	policyKey  = "policy.yaml"
	policyFlag = "--policy-config-file=" + policyDir + "/" + policyKey

	masterRole        = "node-role.kubernetes.io/master"
	versionAnnotation = "release.openshift.io/version"
)

func (c *Config) autoscalerName() string { return autoscalerProgram + "-" + c.Name }

func (c *Config) autoscalerArgs(site site, ca *api.ClusterAutoscaler, own []string) []string {
	args := append([]string{
		"--logtostderr", "--record-duplicated-events", "--cloud-provider=" + site.provider, "--namespace=" + c.Namespace,
		"--leader-elect-lease-duration=137s", "--leader-elect-renew-deadline=107s", "--leader-elect-retry-period=26s",
		"--max-bulk-soft-taint-count=0", "--kube-api-content-type=application/json",
	}, slices.Concat(site.schedulerFlags(), own)...)
	if slices.Contains(site.gates, "ProvisioningRequestAvailable") {
		args = append(args, "--enable-provisioning-requests=true")
	}
	if site.provider == "openshift" && site.clusterAPI() {
		args = append(args, "--node-group-auto-discovery=clusterapi:namespace="+clusterAPINamespace)
	}
	verbosity := c.Verbosity
	if ca.Spec.LogVerbosity != nil {
		verbosity = int(*ca.Spec.LogVerbosity)
	}
	args = append(args, fmt.Sprint("--v=", verbosity))
	if c.ExtraArg != "" {
		args = append(args, c.ExtraArg)
	}
	return args
}

func (o *operator) autoscaler(site site, s scaling, m moving) operand {
	name := metav1.ObjectMeta{
		Namespace: o.Namespace, Name: o.autoscalerName(), Labels: map[string]string{"k8s-app": autoscalerProgram},
	}
	d := o.deployment(name, map[string]string{"k8s-app": autoscalerProgram, autoscalerProgram: o.Name},
		autoscalerProgram, autoscalerProgram, 8085)
	pod := &d.Spec.Template.Spec
	container := &pod.Containers[0]
	container.Args = s.args
	container.Env = site.environment()
	container.LivenessProbe = probe("/health-check", corev1.URISchemeHTTP)
	// It may run where the control plane does, since it must survive a cluster with no workers.
	for _, key := range []string{masterRole, "node-role.kubernetes.io/control-plane"} {
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule,
		})
	}
	if site.openShift {
		pod.NodeSelector[masterRole] = ""
		d.Spec.Template.Annotations["target.workload.openshift.io/management"] = `{"effect": "PreferredDuringScheduling"}`
	}

	clusterRole, role := api.Rules(rbac.Setup{Namespace: o.Namespace, Acts: true, PriorityExpander: true,
		ReplacePodsFirst: api.ReplacesPodsFirst(s.args),
		Capacity:         capacityKinds(s.args),
		Lease:            autoscalerProgram,
		StatusConfigMap:  statusName, ClusterAPI: site.clusterAPI(), MachineAPI: site.machineAPI}, m.wish)
	out := operand{owner: s.object, deployment: d, needs: account(d, clusterRole, role),
		extras: []client.Object{service(name, d), serviceMonitor(name, nil), alerts(name)}}
	out.recordLoad(m.wish)
	if site.openShift {
		fences, prometheus := networkPolicies(d)
		out.extras = append(out.extras, fences...)
		if m.wish != nil && m.wish.Policy.Prometheus != nil {
			out.extras = append(out.extras, prometheus)
		} else {
			out.unwanted = append(out.unwanted, prometheus)
		}
	}
	out.policy = policyConfigMap(o.Namespace, name.Name+"-policy", m.wish)
	if m.wish == nil {
		out.unwanted = append(out.unwanted, out.policy)
		return out
	}
	// A pod takes up a changed policy as it runs, so one that evicts must not outlast a change to Predictive.
	// The strategy stays when the policy goes, or that pod would evict for as long as its replacement cannot start.
	d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	args, _ := m.wish.RunFlags()
	container.Args = slices.Concat([]string{policyFlag}, args, s.args)
	mountPolicy(pod, out.policy.Name)
	return out
}

// capacityKinds says which of requests, buffers and quotas an autoscaler's arguments turn on.
func capacityKinds(args []string) (on rbac.Capacity) {
	if run := flags.ParseInstalled(flags.Live, args); run.Settings != nil {
		on = run.Control.Plan.Capacity.Kinds
	}
	return on
}

func (s site) environment() []corev1.EnvVar {
	env := []corev1.EnvVar{{Name: "CAPI_SCALE_ZERO_DEFAULT_ARCH", Value: runtime.GOARCH}}
	switch {
	case s.provider == "openshift" && !s.clusterAPI():
		env = append(env, corev1.EnvVar{Name: "OPENSHIFT_CLUSTERAPI_DISABLE", Value: "true"})
	case s.provider == "clusterapi" && s.machineAPI:
		env = append(env, corev1.EnvVar{Name: "CAPI_GROUP", Value: api.MachineAPISets.Group}, corev1.EnvVar{
			Name: "CAPI_VERSION", Value: "v1beta1",
		})
	}
	return env
}

func (o *operator) descheduler(site site, m moving) operand {
	name := metav1.ObjectMeta{
		Namespace: o.DeschedulerNamespace, Name: deschedulerName, Labels: map[string]string{"app": deschedulerName},
	}
	d := o.deployment(name, name.Labels, deschedulerName, "openshift-descheduler-operand", 10258)
	// It takes no Lease, so there is never a second pod.
	d.Spec.Replicas = new(int32(1))
	d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	pod := &d.Spec.Template.Spec
	policy := policyConfigMap(name.Namespace, api.DeschedulerName, m.wish)
	pod.Containers[0].LivenessProbe = probe("/healthz", corev1.URISchemeHTTPS)
	mountPolicy(pod, policy.Name)
	var rules []rbacv1.PolicyRule
	if m.wish != nil {
		pod.Containers[0].Args = append([]string{policyFlag, "--namespace=" + name.Namespace},
			slices.Concat(site.schedulerFlags(), m.wish.DescheduleFlags())...)
		rules, _ = api.Rules(rbac.Setup{Acts: !m.wish.Predictive()}, m.wish)
	}
	metrics, monitor, tainter := name, name, name
	metrics.Name, monitor.Name, tainter.Name = metricsName, monitorName, softTainterName
	// OpenShift's soft tainter would contend with the operand's. A ServiceMonitor of the Deployment's name is left from
	// an earlier release, and would scrape it twice.
	out := operand{owner: m.object, deployment: d, policy: policy, needs: account(d, rules, nil),
		unwanted: []client.Object{&appsv1.Deployment{ObjectMeta: tainter}, serviceMonitor(name, nil)}}
	out.recordLoad(m.wish)
	tlsConfig := fields{"insecureSkipVerify": true} // the certificate is self-signed, and no token is sent
	if site.openShift {
		metrics.Annotations = map[string]string{"service.beta.openshift.io/serving-cert-secret-name": servingSecret}
		mountCertificate(pod)
		tlsConfig = fields{
			"caFile":     "/etc/prometheus/configmaps/serving-certs-ca-bundle/service-ca.crt",
			"serverName": metricsName + "." + name.Namespace + ".svc",
		}
		out.extras = append(out.extras, discovery(name.Namespace)...)
	}
	out.extras = append(out.extras, service(metrics, d), serviceMonitor(monitor, tlsConfig))
	return out
}

// mountCertificate serves with the certificate that OpenShift issues for the Service.
func mountCertificate(pod *corev1.PodSpec) {
	const dir = "/certs-dir"
	source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: servingSecret}}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "certs", VolumeSource: source})
	c := &pod.Containers[0]
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "certs", MountPath: dir, ReadOnly: true})
	c.Args = append(c.Args, "--tls-cert-file="+dir+"/"+corev1.TLSCertKey,
		"--tls-private-key-file="+dir+"/"+corev1.TLSPrivateKeyKey)
}

// deployment meets the "restricted" Pod Security Standard. It names no user, since OpenShift assigns its own.
func (o *operator) deployment(
	name metav1.ObjectMeta, selector map[string]string, program, account string, port int32,
) *appsv1.Deployment {
	name.Annotations = map[string]string{versionAnnotation: o.Version}
	return &appsv1.Deployment{ObjectMeta: name, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: selector},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: selector, Annotations: map[string]string{versionAnnotation: o.Version}},
			Spec: corev1.PodSpec{
				ServiceAccountName: account, PriorityClassName: "system-cluster-critical",
				ImagePullSecrets: o.pullSecrets,
				NodeSelector:     map[string]string{corev1.LabelOSStable: "linux"},
				Tolerations:      []corev1.Toleration{{Key: "CriticalAddonsOnly", Operator: corev1.TolerationOpExists}},
				SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true),
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
				Containers: []corev1.Container{{
					Name: program, Image: o.Image, Command: []string{program},
					Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: port}},
					Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
						corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("20Mi"),
					}},
					SecurityContext: &corev1.SecurityContext{ReadOnlyRootFilesystem: new(true),
						AllowPrivilegeEscalation: new(false),
						Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
					TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				}},
			},
		},
	}}
}

func probe(path string, scheme corev1.URIScheme) *corev1.Probe {
	return &corev1.Probe{
		TimeoutSeconds: 5, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path,
			Port: intstr.FromString("metrics"), Scheme: scheme}},
	}
}

func policyConfigMap(namespace, name string, d *api.Descheduling) *corev1.ConfigMap {
	c := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	switch {
	case d == nil:
	case utf8.ValidString(d.Text):
		c.Data = map[string]string{policyKey: d.Text}
	default:
		c.BinaryData = map[string][]byte{policyKey: []byte(d.Text)}
	}
	return c
}

func mountPolicy(pod *corev1.PodSpec, configMap string) {
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}}
	pod.Volumes = []corev1.Volume{{Name: "policy", VolumeSource: corev1.VolumeSource{ConfigMap: source}}}
	pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "policy", MountPath: policyDir, ReadOnly: true}}
}

// account returns a Deployment's service account with its roles.
func account(d *appsv1.Deployment, clusterRole, role []rbacv1.PolicyRule) []client.Object {
	pod := d.Spec.Template.Spec
	wide := metav1.ObjectMeta{Name: rolePrefix + pod.Containers[0].Name}
	local := metav1.ObjectMeta{Name: wide.Name, Namespace: d.Namespace}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: d.Namespace, Name: pod.ServiceAccountName}}
	objects := []client.Object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: pod.ServiceAccountName}},
		&rbacv1.ClusterRole{ObjectMeta: wide, Rules: clusterRole},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: wide, Subjects: subjects,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: wide.Name},
		},
	}
	if role == nil {
		return objects
	}
	return append(objects, &rbacv1.Role{ObjectMeta: local, Rules: role},
		&rbacv1.RoleBinding{
			ObjectMeta: local, Subjects: subjects,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: local.Name},
		})
}

func service(name metav1.ObjectMeta, d *appsv1.Deployment) *corev1.Service {
	port := d.Spec.Template.Spec.Containers[0].Ports[0]
	return &corev1.Service{ObjectMeta: name, Spec: corev1.ServiceSpec{Selector: d.Spec.Selector.MatchLabels,
		Ports: []corev1.ServicePort{{
			Name: port.Name, Port: port.ContainerPort, TargetPort: intstr.FromString(port.Name),
		}}}}
}
