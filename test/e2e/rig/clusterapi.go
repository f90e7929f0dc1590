package rig

import (
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kubernetesVersion is what the stand-in control plane says that it runs.
const kubernetesVersion = "v1.34.3"

// createCluster makes the Cluster that Cluster API's machines belong to, with the way to their nodes.
func (m *Machines) createCluster(spec object) {
	c := m.management
	c.t.Helper()
	kubeconfig, err := os.ReadFile(m.workload.plane.file(controllersKubeconfig))
	c.must(err)
	c.Create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.api.Namespace, Name: clusterName + "-kubeconfig",
			Labels: map[string]string{m.api.Group + "/cluster-name": clusterName}},
		Data: map[string][]byte{"value": kubeconfig},
	})
	spec["controlPlaneEndpoint"] = object{"host": "127.0.0.1", "port": 1} // required, and never called
	m.create(m.api.kind("Cluster"), clusterName, spec)
	m.hasCluster = true
}

func (m *Machines) createPlainCluster() {
	m.management.t.Helper()
	m.createCluster(object{
		"infrastructureRef": referenceTo(m.create(infrastructure(clusterKind), clusterName, object{})),
		"controlPlaneRef":   referenceTo(m.create(controlPlaneKind, clusterName, object{})),
	})
}

func (m *Machines) create(kind schema.GroupVersionKind, name string, spec object) *unstructured.Unstructured {
	m.management.t.Helper()
	o := m.api.object(kind, name)
	o.Object["spec"] = spec
	m.management.Create(o)
	return o
}

func referenceTo(o *unstructured.Unstructured) object {
	return reference(o.GroupVersionKind(), o.GetName())
}

// AddFromClass makes a Cluster from a ClusterClass, with a MachineDeployment in its topology. It must be the first
// group. The topology sets replicas, and so owns them, only if the group's Replicas is above zero.
func (m *Machines) AddFromClass(spec Group) *MachineGroup {
	c := m.management
	c.t.Helper()
	g := m.add(spec, func(g *MachineGroup) {
		c.define(providerDefinition(bootstrapKind, object{"initialization": object{"dataSecretCreated": true}, "dataSecretName": "none"}))
		template := func(kind schema.GroupVersionKind, spec object) object {
			kind.Kind += "Template"
			if kind.Kind != templateKind {
				c.define(providerDefinition(kind, nil))
			}
			m.create(kind, "class", object{"template": object{"spec": spec}})
			return object{"templateRef": object{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind, "name": "class"}}
		}
		some := object{"from": "class"} // an empty spec does not survive being copied
		class := m.create(m.api.kind("ClusterClass"), "class", object{
			"infrastructure": template(infrastructure(clusterKind), some),
			"controlPlane":   template(controlPlaneKind, some),
			"workers": object{"machineDeployments": []any{object{
				"class":          "worker",
				"bootstrap":      template(bootstrapKind, some),
				"infrastructure": template(infrastructure(instanceKind), g.instanceSpec()),
				"naming":         object{"template": "{{ .machineDeployment.topologyName }}"},
			}}},
		})
		m.waitObserved(class)

		metadata := object{"labels": g.selector()}
		deployment := object{"class": "worker", "name": spec.Name, "metadata": metadata}
		if spec.Replicas > 0 {
			deployment["replicas"] = spec.Replicas
		} else {
			metadata["annotations"] = g.annotations()
		}
		m.createCluster(object{"topology": object{"classRef": object{"name": "class"}, "version": kubernetesVersion,
			"workers": object{"machineDeployments": []any{deployment}}}})
	})
	if spec.Replicas > 0 {
		// The webhook refuses a topology with both replicas and limits, but not limits on the MachineDeployment itself.
		c.must(c.Client.Patch(c.ctx, g.Object(), mergePatch(object{"metadata": object{"annotations": g.annotations()}})))
	}
	return g
}
