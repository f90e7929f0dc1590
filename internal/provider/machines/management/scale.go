package management

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Scale sets replicas, on condition that the object has not changed since raw was read, and returns it as it is now.
func (c Client) Scale(
	ctx context.Context, col Collection, via Route, raw []byte, replicas int,
) (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	if err := u.UnmarshalJSON(raw); err != nil {
		return nil, err
	}
	if err := unstructured.SetNestedField(u.Object, int64(replicas), "spec", "replicas"); err != nil {
		return nil, err
	}
	if via.Subresource == "" {
		return c.Update(ctx, col, u)
	}
	scale, err := c.writeScale(ctx, col, via.Verb, u, replicas)
	if err != nil {
		return nil, err
	}
	// The write was conditional, so nothing else has changed.
	u.SetResourceVersion(scale.GetResourceVersion())
	u.SetGeneration(u.GetGeneration() + 1)
	return u, nil
}

// writeScale patches or updates an object's scale subresource, and returns the new Scale.
func (c Client) writeScale(
	ctx context.Context, col Collection, verb string, u *unstructured.Unstructured, replicas int,
) (*unstructured.Unstructured, error) {
	// The typed Scale would omit a zero.
	scale := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"replicas": int64(replicas)}}}
	scale.SetAPIVersion("autoscaling/v1")
	scale.SetKind("Scale")
	scale.SetNamespace(u.GetNamespace())
	scale.SetName(u.GetName())
	scale.SetResourceVersion(u.GetResourceVersion())
	resource := col.through(c.objects)
	if verb == "update" {
		return resource.Update(ctx, scale, metav1.UpdateOptions{}, "scale")
	}
	patch, err := scale.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return resource.Patch(ctx, u.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "scale")
}
