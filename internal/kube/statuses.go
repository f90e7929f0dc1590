package kube

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// WriteStatus replaces the status of a request, buffer or quota, or deletes the object, on the condition of its
// resource version. It makes no call that the role is known to forbid.
func (a API) WriteStatus(ctx context.Context, w plan.StatusWrite) (custom.Object, error) {
	o, t := w.Object, custom.TypeOf(w.Object)
	client := a.Client.RESTClient()
	var request *rest.Request
	var body any
	verb, resource := "update", t.Resource+"/status"
	switch quota, isQuota := o.(*custom.CapacityQuota); {
	case w.Delete:
		verb, resource = "delete", t.Resource
		request = client.Delete().SetHeader("Content-Type", runtime.ContentTypeJSON)
		body = metav1.NewRVDeletionPrecondition(o.GetResourceVersion())
	case isQuota: // cluster-autoscaler's role may only patch these
		verb = "patch"
		request = client.Patch(types.JSONPatchType).SubResource("status")
		body = []map[string]any{
			{"op": "replace", "path": "/metadata/resourceVersion", "value": o.GetResourceVersion()},
			{"op": "add", "path": "/status", "value": quota.Status},
		}
	default:
		request = client.Put().SubResource("status").SetHeader("Content-Type", runtime.ContentTypeJSON)
		body = o
	}
	if a.Access.lacks(verb, resource) {
		return nil, fmt.Errorf("%s %s: %w", verb, resource, errDenied)
	}
	sent, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	result := request.AbsPath("/apis", o.GetObjectKind().GroupVersionKind().GroupVersion().String()).
		NamespaceIfScoped(o.GetNamespace(), !t.ClusterScoped).Resource(t.Resource).Name(o.GetName()).
		SetHeader("Accept", runtime.ContentTypeJSON).Body(sent).Timeout(callTimeout).Do(ctx)
	err = a.Access.check(result.Error())
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot write to an object", "kind", t.Kind, "name", t.Key(o), "verb", verb)
	}
	if err != nil || w.Delete {
		return nil, err
	}
	reply, _ := result.Raw()
	return t.Decode(reply)
}
