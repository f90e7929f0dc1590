package rig

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// object is a part of an unstructured object.
type object = map[string]any

// crdsVariable names a folder of CustomResourceDefinitions, such as those that Cluster API and OpenShift publish.
// Any found under it stands in for the rig's own of that name.
const crdsVariable = "BELLOWS_E2E_CRDS"

// definition returns a CustomResourceDefinition that accepts any fields.
func definition(kind schema.GroupVersionKind, scalable bool) *unstructured.Unstructured {
	subresources := object{"status": object{}}
	if scalable {
		subresources["scale"] = object{"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
	}
	return &unstructured.Unstructured{Object: object{
		"apiVersion": "apiextensions.k8s.io/v1",
		"kind":       "CustomResourceDefinition",
		"metadata":   object{"name": plural(kind.Kind) + "." + kind.Group},
		"spec": object{
			"group": kind.Group,
			"scope": "Namespaced",
			"names": object{"kind": kind.Kind, "plural": plural(kind.Kind)},
			"versions": []any{object{
				"name": kind.Version, "served": true, "storage": true, "subresources": subresources,
				"schema": object{"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
			}},
		},
	}}
}

func plural(kind string) string { return strings.ToLower(kind) + "s" }

// Define installs CustomResourceDefinitions of one version each, and waits until discovery lists them.
func (c *Cluster) Define(definitions ...*unstructured.Unstructured) {
	c.t.Helper()
	published := c.publishedDefinitions()
	resources := make([]schema.GroupVersionResource, len(definitions))
	for i, d := range definitions {
		resources[i].Resource, resources[i].Group, _ = strings.Cut(d.GetName(), ".")
		resources[i].Version = versions(d)[0].(object)["name"].(string)
		if other := published[d.GetName()]; other != nil {
			d = other
			serveOnly(d, resources[i].Version)
		}
		c.Create(d)
	}
	for _, r := range resources {
		c.Eventually("discovery of "+r.Resource, func() error {
			_, lists, err := c.Kube.Discovery().ServerGroupsAndResources()
			for _, list := range lists {
				if list.GroupVersion == r.GroupVersion().String() &&
					slices.ContainsFunc(list.APIResources, func(a metav1.APIResource) bool { return a.Name == r.Resource }) {
					return nil
				}
			}
			return fmt.Errorf("not listed (%w)", err)
		})
	}
}

func versions(d *unstructured.Unstructured) []any {
	return d.Object["spec"].(object)["versions"].([]any)
}

// serveOnly drops a definition's other versions, since no webhook runs to convert between them.
func serveOnly(d *unstructured.Unstructured, version string) {
	for _, v := range versions(d) {
		if v := v.(object); v["name"] == version {
			v["served"], v["storage"] = true, true
			d.Object["spec"].(object)["versions"] = []any{v}
		}
	}
}

func (c *Cluster) publishedDefinitions() map[string]*unstructured.Unstructured {
	c.t.Helper()
	dir := os.Getenv(crdsVariable)
	if dir == "" {
		return nil
	}
	found := map[string]*unstructured.Unstructured{}
	c.must(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		text, err := os.ReadFile(path)
		for _, d := range c.decode(string(text)) {
			found[d.GetName()] = d
		}
		return err
	}))
	return found
}

// DefinePublished installs those of the named definitions that the folder of published ones has, and reports whether
// it had any.
func (c *Cluster) DefinePublished(names ...string) (found bool) {
	c.t.Helper()
	published := c.publishedDefinitions()
	for _, name := range names {
		if d := published[name]; d != nil {
			found = true
			c.Define(d)
		}
	}
	return found
}
