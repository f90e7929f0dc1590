package rig

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds of the stand-in providers.
const (
	infrastructureGroup = "infrastructure.cluster.x-k8s.io"
	// instanceKind is a machine in the cloud, under the name of its Machine.
	instanceKind = "RigMachine"
	templateKind = "RigMachineTemplate"
	clusterKind  = "RigCluster"
)

func infrastructure(kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: infrastructureGroup, Version: ClusterAPI.Version, Kind: kind}
}

var (
	controlPlaneKind = schema.FromAPIVersionAndKind("controlplane.cluster.x-k8s.io/v1beta2", "RigControlPlane")
	bootstrapKind    = schema.FromAPIVersionAndKind("bootstrap.cluster.x-k8s.io/v1beta2", "RigConfig")
)

// reference is how Cluster API points at a provider's object.
func reference(kind schema.GroupVersionKind, name string) object {
	return object{"apiGroup": kind.Group, "kind": kind.Kind, "name": name}
}

// install stores the API's definitions and webhooks as their modules publish them, and the providers' definitions.
func (m *Machines) install() {
	c := m.management
	c.t.Helper()
	definitions := []*unstructured.Unstructured{providerDefinition(infrastructure(instanceKind), nil)}
	if m.api.openShift() {
		definitions = append(definitions, m.machineAPIDefinitions()...)
	} else {
		m.installWebhooks()
		definitions = append(definitions, m.clusterAPIDefinitions()...)
	}
	c.define(definitions...)
}

// DefineBare installs an API's kinds with open schemas, and with no controller or webhook. It is for a test that plays
// each of a controller's steps itself.
func (c *Cluster) DefineBare(api API) {
	c.t.Helper()
	c.Namespace(api.Namespace)
	var definitions []*unstructured.Unstructured
	for _, kind := range append(api.groupKinds(), machineKind) {
		d := providerDefinition(schema.GroupVersionKind{Group: api.Group, Version: api.Version, Kind: kind}, nil)
		if kind != machineKind {
			subresources := versions(d)[0].(object)["subresources"].(object)
			subresources["scale"] = object{"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
		}
		definitions = append(definitions, d)
	}
	if !api.openShift() {
		template := schema.GroupVersionKind{Group: infrastructureGroup, Version: api.Version, Kind: templateKind}
		definitions = append(definitions, providerDefinition(template, nil))
	}
	c.define(definitions...)
}

func (m *Machines) machineAPIDefinitions() (definitions []*unstructured.Unstructured) {
	featureSet := "Default"
	if m.api == MigratingMachineAPI {
		featureSet = "TechPreviewNoUpgrade"
	}
	for _, name := range []string{"machines-" + featureSet, "machinesets-" + featureSet, "machinehealthchecks"} {
		file := "machine/v1beta1/zz_generated.crd-manifests/0000_10_machine-api_01_" + name + ".crd.yaml"
		definitions = append(definitions, m.management.moduleManifest("github.com/openshift/api", file)...)
	}
	return definitions
}

func (m *Machines) clusterAPIDefinitions() []*unstructured.Unstructured {
	definitions := []*unstructured.Unstructured{
		providerDefinition(infrastructure(templateKind), nil),
		providerDefinition(infrastructure(clusterKind), object{"initialization": object{"provisioned": true}}),
		providerDefinition(controlPlaneKind, object{"initialization": object{"controlPlaneInitialized": true},
			"externalManagedControlPlane": true, "version": kubernetesVersion}),
	}
	for _, kind := range []string{"Cluster", "ClusterClass", MachineDeployment, MachineSet, MachinePool, machineKind,
		"MachineHealthCheck", "MachineDrainRule"} {
		d := m.management.moduleManifest(clusterAPIModule, "core/config/crd/bases/cluster.x-k8s.io_"+plural(kind)+".yaml")[0]
		spec := d.Object["spec"].(object)
		if m.api == ClusterAPIV1beta1 {
			spec["conversion"] = object{"strategy": "Webhook",
				"webhook": object{"conversionReviewVersions": []any{"v1"}, "clientConfig": m.webhook("/convert")}}
		} else {
			// The API server converts each write for every version that it serves, which only costs CPU here.
			serveOnly(d, m.api.Version)
		}
		definitions = append(definitions, d)
	}
	// The ClusterClass controller watches these, though there are none.
	extensions := m.management.moduleManifest(clusterAPIModule, "core/config/crd/bases/runtime.cluster.x-k8s.io_extensionconfigs.yaml")[0]
	serveOnly(extensions, ClusterAPI.Version)
	return append(definitions, extensions)
}

// installWebhooks comes before the definitions, so that it has taken effect by the time that they have.
func (m *Machines) installWebhooks() {
	c := m.management
	c.t.Helper()
	for _, configuration := range c.moduleManifest(clusterAPIModule, "core/config/webhook/manifests.yaml") {
		for _, w := range configuration.Object["webhooks"].([]any) {
			path, _, _ := unstructured.NestedString(w.(object), "clientConfig", "service", "path")
			w.(object)["clientConfig"] = m.webhook(path)
		}
		c.Create(configuration)
	}
}

// webhook returns the way to one of the controllers' webhooks, which borrow the API server's certificate.
func (m *Machines) webhook(path string) object {
	return object{"url": "https://" + m.webhookAddress + path, "caBundle": base64.StdEncoding.EncodeToString(m.management.Config.CAData)}
}

// providerDefinition returns a definition that keeps Cluster API's contract and accepts any fields. Every object of
// the kind has the given status from the start, which is all that a provider with nothing to make has to do.
func providerDefinition(kind schema.GroupVersionKind, status object) *unstructured.Unstructured {
	const anyFields = "x-kubernetes-preserve-unknown-fields"
	fields := object{"type": "object", anyFields: true}
	if status != nil {
		fields["properties"] = object{"status": object{"type": "object", anyFields: true, "default": status}}
	}
	return &unstructured.Unstructured{Object: object{
		"apiVersion": "apiextensions.k8s.io/v1",
		"kind":       "CustomResourceDefinition",
		"metadata":   object{"name": plural(kind.Kind) + "." + kind.Group, "labels": object{"cluster.x-k8s.io/v1beta2": kind.Version}},
		"spec": object{
			"group": kind.Group,
			"scope": "Namespaced",
			"names": object{"kind": kind.Kind, "plural": plural(kind.Kind)},
			"versions": []any{object{
				"name": kind.Version, "served": true, "storage": true, "subresources": object{"status": object{}},
				"schema": object{"openAPIV3Schema": fields},
			}},
		},
	}}
}

func plural(kind string) string {
	if strings.HasSuffix(kind, "s") {
		return strings.ToLower(kind) + "es"
	}
	return strings.ToLower(kind) + "s"
}

const clusterAPIModule = "sigs.k8s.io/cluster-api"

// manifests keeps what [Cluster.moduleManifest] has read, since the definitions are a megabyte of YAML.
var manifests sync.Map

// moduleManifest reads a file of a module that the controllers are built from.
func (c *Cluster) moduleManifest(module, file string) (objects []*unstructured.Unstructured) {
	c.t.Helper()
	read, ok := manifests.Load(file)
	if !ok {
		built(c.t, controllers) // which downloads the module
		list := exec.CommandContext(c.ctx, "go", "list", "-m", "-f={{.Dir}}", module)
		list.Dir = filepath.Join(Root(c.t), controllersFolder)
		dir, err := list.Output()
		c.must(err)
		manifest, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), file))
		c.must(err)
		decoded := c.decode(string(manifest))
		for _, o := range decoded {
			dropDescriptions(o.Object)
		}
		read = decoded
		manifests.Store(file, read)
	}
	for _, o := range read.([]*unstructured.Unstructured) {
		objects = append(objects, o.DeepCopy())
	}
	return objects
}

// dropDescriptions takes the documentation out of a schema. It is most of what the API server would spend its time on.
func dropDescriptions(value any) {
	switch value := value.(type) {
	case object:
		if _, ok := value["description"].(string); ok {
			delete(value, "description")
		}
		for _, child := range value {
			dropDescriptions(child)
		}
	case []any:
		for _, child := range value {
			dropDescriptions(child)
		}
	}
}
