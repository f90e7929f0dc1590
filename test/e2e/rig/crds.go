package rig

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// object is a part of an unstructured object.
type object = map[string]any

// crdsVariable names a folder of CustomResourceDefinitions, such as those that OpenShift publishes for its operators.
// Any found under it stands in for the test's own of that name.
const crdsVariable = "BELLOWS_E2E_CRDS"

// Define installs CustomResourceDefinitions of one version each, and waits until discovery lists them.
func (c *Cluster) Define(definitions ...*unstructured.Unstructured) {
	c.t.Helper()
	published := c.publishedDefinitions()
	definitions = slices.Clone(definitions)
	for i, d := range definitions {
		if other := published[d.GetName()]; other != nil {
			serveOnly(other, firstVersion(d))
			definitions[i] = other
		}
	}
	c.define(definitions...)
}

func (c *Cluster) define(definitions ...*unstructured.Unstructured) {
	c.t.Helper()
	for _, d := range definitions {
		c.Create(d)
	}
	c.Eventually("discovery of the definitions", func() error {
		_, lists, err := c.Kube.Discovery().ServerGroupsAndResources()
		listed := sets.New[string]()
		for _, list := range lists {
			group, _, _ := strings.Cut(list.GroupVersion, "/")
			for _, resource := range list.APIResources {
				listed.Insert(resource.Name + "." + group)
			}
		}
		for _, d := range definitions {
			if !listed.Has(d.GetName()) {
				return fmt.Errorf("%s is not listed (%w)", d.GetName(), err)
			}
		}
		return nil
	})
}

func firstVersion(d *unstructured.Unstructured) string {
	return versions(d)[0].(object)["name"].(string)
}

func versions(d *unstructured.Unstructured) []any {
	return d.Object["spec"].(object)["versions"].([]any)
}

// serveOnly drops a definition's other versions, so that it needs no webhook to convert between them.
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
