package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

const (
	operatorHome         = "bellows"
	deschedulerNamespace = "openshift-kube-descheduler-operator"
	autoscalerDeployment = "cluster-autoscaler-default"
)

// operated is a cluster in which the chart has installed the operator.
type operated struct {
	*rig.Cluster

	t *testing.T
	// namespace is the one that the operator watches.
	namespace string
	// theirs is set if the definitions are OpenShift's, which keep next to no status.
	theirs bool
	id     *rig.Identity
	// release is the chart's, and env is added to each operand's environment.
	release string
	env     []string
}

// installOperator does not start it, so what is created next slips past its webhooks.
func installOperator(t *testing.T, c *rig.Cluster, namespace string, values ...string) *operated {
	t.Helper()
	o := &operated{Cluster: c, t: t, namespace: namespace, release: "b"}
	for _, name := range []string{"clusterautoscalers.autoscaling.openshift.io", "machineautoscalers.autoscaling.openshift.io", "kubedeschedulers.operator.openshift.io"} {
		defined := c.Client.Get(t.Context(), client.ObjectKey{Name: name}, o.object("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}")) == nil
		o.theirs = defined || c.DefinePublished(name) || o.theirs
	}
	values = append(values, "operator.enabled=true", "replicaCount=0", "operator.namespace="+namespace)
	helmInstall(t, c, "b", "--namespace="+operatorHome, "--create-namespace", "--set", strings.Join(values, ","))
	for _, resource := range []*unstructured.Unstructured{o.clusterAutoscaler("x", ""), o.machineAutoscaler("x", 0, 1, ""), o.kubeDescheduler("")} {
		c.Eventually("the definition of "+resource.GetKind(), func() error {
			return client.IgnoreNotFound(c.Client.Get(t.Context(), client.ObjectKeyFromObject(resource), resource))
		})
	}
	return o
}

// start runs the chart's Deployment under its service account, and waits until the API server calls its webhooks.
func (o *operated) start(env ...string) *rig.Process {
	o.t.Helper()
	host, port, _ := net.SplitHostPort(o.FreeAddress())
	number, _ := strconv.ParseInt(port, 10, 32)
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: operatorHome, Name: "cluster-autoscaler-operator"}}
	o.Update(service, func() {
		service.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: host, Ports: []corev1.ServicePort{{Port: int32(number)}}}
	})
	pod := deployed(o.t, o.Cluster, operatorHome, o.release+"-operator").Spec.Template.Spec
	o.id = o.ServiceAccount(operatorHome, pod.ServiceAccountName)
	health := o.FreeAddress()
	_, healthPort, _ := net.SplitHostPort(health)
	operator := o.Start(rig.Command{As: o.id,
		Env:  slices.Concat(environmentOf(pod), []string{"POD_NAMESPACE=" + operatorHome, "WEBHOOKS_PORT=" + port, "METRICS_PORT=0", "TMPDIR=" + o.t.TempDir()}, env),
		Args: append(pod.Containers[0].Command[1:], "--bind-address="+host, "--health-port="+healthPort, "--webhook-service-port="+port)})
	o.t.Cleanup(func() { same(o.t, "the operator's forbidden calls", o.id.Forbidden(), []rig.Call{}) })
	o.Eventually("the webhooks", func() error {
		return rig.Equal(apierrors.IsForbidden(o.Client.Create(o.t.Context(), o.clusterAutoscaler("probe", ""), client.DryRunAll)), true)
	})
	for _, path := range []string{pod.Containers[0].LivenessProbe.HTTPGet.Path, pod.Containers[0].ReadinessProbe.HTTPGet.Path, "/readyz/webhooks"} {
		if _, err := pageOf(o.t, "http://"+health+path); err != nil {
			o.t.Errorf("the probe %s: %v", path, err)
		}
	}
	return operator
}

func environmentOf(pod corev1.PodSpec) (env []string) {
	for _, v := range pod.Containers[0].Env {
		env = append(env, v.Name+"="+v.Value)
	}
	return env
}

func (o *operated) object(format string, args ...any) *unstructured.Unstructured {
	o.t.Helper()
	u := new(unstructured.Unstructured)
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), u); err != nil {
		o.t.Fatal(err)
	}
	return u
}

func (o *operated) clusterAutoscaler(name, spec string) *unstructured.Unstructured {
	return o.object("{apiVersion: autoscaling.openshift.io/v1, kind: ClusterAutoscaler, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func (o *operated) machineAutoscaler(name string, least, most int, target string) *unstructured.Unstructured {
	return o.object(`{apiVersion: autoscaling.openshift.io/v1beta1, kind: MachineAutoscaler, metadata: {name: %s, namespace: %s},
  spec: {minReplicas: %d, maxReplicas: %d, scaleTargetRef: {%s}}}`, name, o.namespace, least, most, target)
}

func (o *operated) kubeDescheduler(spec string) *unstructured.Unstructured {
	return o.object("{apiVersion: operator.openshift.io/v1, kind: KubeDescheduler, metadata: {name: cluster, namespace: %s}, spec: {%s}}", deschedulerNamespace, spec)
}

func refTo(g *rig.MachineGroup) string {
	u := g.Object()
	return fmt.Sprintf("apiVersion: %s, kind: %s, name: %s", u.GetAPIVersion(), u.GetKind(), u.GetName())
}

// edit applies a merge patch that is written in YAML.
func (o *operated) edit(object client.Object, patch string) {
	o.t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(patch))
	if err = errors.Join(err, o.Client.Patch(o.t.Context(), object, client.RawPatch(types.MergePatchType, raw))); err != nil {
		o.t.Fatal(err)
	}
}

// told waits for an event on an object whose message has some words.
func (o *operated) told(object client.Object, reason, words string) {
	o.t.Helper()
	o.Eventually(fmt.Sprintf("the event %s on %s, with %q", reason, object.GetName(), words), func() error {
		var others []string
		for _, e := range o.Events(reason) {
			if e.InvolvedObject.UID == object.GetUID() && strings.Contains(e.Message, words) {
				return nil
			}
			others = append(others, e.Message)
		}
		return fmt.Errorf("got only %q", others)
	})
}

// stands waits for an event and, where the definition has room for it, for the condition that says the same.
func (o *operated) stands(u *unstructured.Unstructured, reason, words string) {
	o.t.Helper()
	if o.told(u, reason, words); !o.theirs || u.GetKind() == "KubeDescheduler" {
		o.has(u, "reason:"+reason, words)
	}
}

// has waits until an object, as fmt prints it, holds each of some texts.
func (o *operated) has(u *unstructured.Unstructured, texts ...string) {
	o.t.Helper()
	o.Eventually(fmt.Sprintf("%s %s to have %q", u.GetKind(), u.GetName(), texts), func() error {
		err := o.Client.Get(o.t.Context(), client.ObjectKeyFromObject(u), u)
		if u.SetManagedFields(nil); err == nil && slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(fmt.Sprint(u.Object), s) }) {
			return fmt.Errorf("got %v", u.Object)
		}
		return err
	})
}

func (o *operated) gone(objects ...client.Object) {
	o.t.Helper()
	for _, object := range objects {
		o.Eventually(fmt.Sprintf("%T %s to go", object, object.GetName()), func() error {
			return rig.Equal(apierrors.IsNotFound(o.Client.Get(o.t.Context(), client.ObjectKeyFromObject(object), object)), true)
		})
	}
}

// limits waits until a group's annotations are "MIN MAX OWNER", or absent.
func (o *operated) limits(g *rig.MachineGroup, want string) {
	o.t.Helper()
	o.Eventually("the limits of "+g.ID, func() error {
		u := g.Object()
		a, size := u.GetAnnotations(), u.GroupVersionKind().Group+"/cluster-api-autoscaler-node-group-"
		owner := strings.TrimPrefix(a["autoscaling.openshift.io/machineautoscaler"], o.namespace+"/")
		return rig.Equal(strings.TrimSpace(a[size+"min-size"]+" "+a[size+"max-size"]+" "+owner), want)
	})
}

// operand waits until a Deployment's arguments have some, and the scheduler has bound its pod.
func (o *operated) operand(namespace, name string, args ...string) *appsv1.Deployment {
	o.t.Helper()
	d := new(appsv1.Deployment)
	o.Eventually(fmt.Sprintf("a pod of %s with %q", name, args), func() error {
		*d = appsv1.Deployment{}
		if err := o.Client.Get(o.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, d); err != nil {
			return err
		}
		got, s := d.Spec.Template.Spec.Containers[0].Args, d.Status
		if slices.ContainsFunc(args, func(arg string) bool { return !slices.Contains(got, arg) }) {
			return fmt.Errorf("the arguments are %q", got)
		}
		return rig.Equal(s.ObservedGeneration == d.Generation && s.Replicas == 1 && s.UpdatedReplicas == 1 && s.AvailableReplicas == 1, true)
	})
	return d
}

// run does the kubelet's part for an operand. Its command line is the Deployment's, but for the place of the mounted
// policy and the ports, as it has no file system or network of its own.
func (o *operated) run(d *appsv1.Deployment) (*rig.Process, *rig.Identity) {
	o.t.Helper()
	pod := d.Spec.Template.Spec
	container, id := pod.Containers[0], o.ServiceAccount(d.Namespace, pod.ServiceAccountName)
	args := slices.Concat(container.Command[1:], container.Args)
	for i, volume := range pod.Volumes {
		dir, mounted := o.t.TempDir(), new(corev1.ConfigMap)
		var err error
		if volume.Secret != nil { // as OpenShift would issue it
			var certificate, key []byte
			certificate, key, err = cert.GenerateSelfSignedCertKey("metrics."+d.Namespace+".svc", nil, nil)
			mounted.Data = map[string]string{corev1.TLSCertKey: string(certificate), corev1.TLSPrivateKeyKey: string(key)}
		} else {
			err = o.Client.Get(o.t.Context(), client.ObjectKey{Namespace: d.Namespace, Name: volume.ConfigMap.Name}, mounted)
		}
		for name, content := range mounted.Data {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		if err != nil {
			o.t.Fatal(err)
		}
		for j := range args {
			args[j] = strings.Replace(args[j], container.VolumeMounts[i].MountPath, dir, 1)
		}
	}
	address := o.FreeAddress()
	ports := []string{"--address=" + address, "--web-address="}
	if d.Name != autoscalerDeployment {
		host, port, _ := net.SplitHostPort(address)
		ports = []string{"--bind-address=" + host, "--secure-port=" + port}
	}
	p := o.Start(rig.Command{Name: container.Command[0], As: id, Env: append(environmentOf(pod), o.env...), Args: append(args, ports...)})
	p.Address = address
	o.t.Cleanup(func() {
		same(o.t, "the operand's forbidden calls", id.Forbidden(), []rig.Call{})
		same(o.t, "whether its log names a missing permission", strings.Contains(p.Log(), "forbidden to"), false)
	})
	return p, id
}

const anyObject = "{type: object, x-kubernetes-preserve-unknown-fields: true}"

// standIn returns a definition in place of one of OpenShift's or KubeVirt's. Its spec may hold anything.
func (o *operated) standIn(kind, group, scope, status string) *unstructured.Unstructured {
	return o.object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.%[3]s},
  spec: {group: %[3]s, scope: %[4]s, names: {kind: %[2]s, plural: %[1]ss}, versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, properties: {spec: %[5]s, status: %[6]s}}}}]}}`, strings.ToLower(kind), kind, group, scope, anyObject, status)
}

// createWithStatus creates an object, and then gives it the status that it came with.
func (o *operated) createWithStatus(u *unstructured.Unstructured) {
	o.t.Helper()
	status := u.Object["status"]
	o.Create(u)
	u.Object["status"] = status
	if err := o.Client.Status().Update(o.t.Context(), u); err != nil {
		o.t.Fatal(err)
	}
}

func groupsOf(prometheusRule *unstructured.Unstructured) []any {
	groups, _, _ := unstructured.NestedSlice(prometheusRule.Object, "spec", "groups")
	return groups
}
