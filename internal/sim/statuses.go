package sim

import (
	"context"
	"errors"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// WriteStatus implements control.API.
func (p *process) WriteStatus(_ context.Context, w plan.StatusWrite) (stored custom.Object, err error) {
	t, kind, key := custom.TypeOf(w.Object), scenario.KindOf(w.Object), keyOf(w.Object)
	text := "set " + strings.ToLower(t.Kind) + " " + key + " to " + describeConditions(w.Object)
	if w.Delete {
		text = "delete " + strings.ToLower(t.Kind) + " " + key
	}
	err = p.call(call{text: text, write: true}, func() error {
		resource := schema.GroupResource{Group: t.Group, Resource: t.Resource}
		switch held := p.sim.api.objects[kind][key]; {
		case held == nil:
			return apierrors.NewNotFound(resource, key)
		case held.GetResourceVersion() != w.Object.GetResourceVersion():
			return apierrors.NewConflict(resource, key, errors.New("the object has been modified"))
		case w.Delete:
			p.sim.api.delete(kind, key)
		default:
			stored, _ = w.Object.DeepCopyObject().(custom.Object)
			p.sim.api.put(stored)
		}
		return nil
	})
	return stored, err
}

// describeConditions words an object's conditions, as in "[Accepted Provisioned=False:CapacityIsNotFound]".
func describeConditions(o custom.Object) string {
	conditions, _ := reflect.ValueOf(o).Elem().FieldByName("Status").FieldByName("Conditions").Interface().([]metav1.Condition)
	var words []string
	for _, c := range conditions {
		if c.Status == metav1.ConditionTrue {
			words = append(words, c.Type)
		} else {
			words = append(words, c.Type+"="+string(c.Status)+":"+c.Reason)
		}
	}
	return "[" + strings.Join(words, " ") + "]"
}
