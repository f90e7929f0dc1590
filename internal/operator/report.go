package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// repeatAfter is under the hour for which the API server keeps an event: with OpenShift's definitions, events are all
// that a user has.
const repeatAfter = 45 * time.Minute

// outcome is how a resource stands. It becomes the condition Ready, and events.
type outcome struct {
	ready, refused  bool
	reason, message string
	notes           []api.Note
}

func refused(r *api.Refusal) outcome {
	return outcome{refused: true, reason: r.Reason, message: r.Message}
}

func condition(kind string, holds bool, reason, message string) metav1.Condition {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: text.Escape(message)}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	return c
}

// report writes an outcome into common, which is a part of whole, and stores whole as the object's status.
func (p *pass) report(ctx context.Context, u *unstructured.Unstructured, o outcome, common *api.Status, whole any) error {
	errs := []error{p.tell(ctx, u, api.Note{Reason: o.reason, Message: o.message, Warning: o.refused}),
		p.tell(ctx, u, o.notes...)}
	common.ObservedGeneration = u.GetGeneration()
	common.Notes = nil
	for _, n := range o.notes {
		common.Notes = append(common.Notes, text.Escape(n.Message))
	}
	ready := condition("Ready", o.ready, o.reason, o.message)
	ready.ObservedGeneration = u.GetGeneration()
	meta.SetStatusCondition(&common.Conditions, ready)
	return errors.Join(append(errs, p.setStatus(ctx, u, whole))...)
}

var transitionTimes = regexp.MustCompile(`"lastTransitionTime":"[^"]*"`)

// setStatus remembers what it has written, since OpenShift's definitions drop most of it and so never show it stored.
func (p *pass) setStatus(ctx context.Context, u *unstructured.Unstructured, status any) error {
	raw, err := json.Marshal(status)
	if err != nil {
		return err
	}
	var wanted map[string]any
	if err := utiljson.Unmarshal(raw, &wanted); err != nil || equality.Semantic.DeepEqual(u.Object["status"], wanted) {
		return err
	}
	key := func() string {
		return fmt.Sprintf("%s %s %s", u.GetUID(), u.GetResourceVersion(), transitionTimes.ReplaceAll(raw, nil))
	}
	if p.said[key()].IsZero() {
		patch := client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"add","path":"/status","value":%s}]`, raw))
		if err := p.operator.client.Status().Patch(ctx, u, patch,
			client.FieldValidation(metav1.FieldValidationIgnore)); err != nil {
			return client.IgnoreNotFound(err)
		}
		p.said[key()] = time.Now()
	}
	p.saying[key()] = p.said[key()]
	return nil
}

// tell records events of how an object stands, unless they were recorded lately and have held since.
func (p *pass) tell(ctx context.Context, u *unstructured.Unstructured, notes ...api.Note) error {
	for _, n := range notes {
		key := fmt.Sprint(u.GetUID(), n)
		if time.Since(p.said[key]) > repeatAfter {
			if err := p.event(ctx, u, n); err != nil {
				return err
			}
			p.said[key] = time.Now()
		}
		p.saying[key] = p.said[key]
	}
	return nil
}

func (p *pass) event(ctx context.Context, u *unstructured.Unstructured, n api.Note) error {
	klog.FromContext(ctx).Info("Event", "kind", u.GetKind(), "object", klog.KObj(u), "reason", n.Reason,
		"message", n.Message)
	now := metav1.Now()
	e := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", u.GetUID(), now.UnixNano()),
			Namespace: cmp.Or(u.GetNamespace(), metav1.NamespaceDefault)},
		InvolvedObject: corev1.ObjectReference{APIVersion: u.GetAPIVersion(), Kind: u.GetKind(),
			Namespace: u.GetNamespace(), Name: u.GetName(), UID: u.GetUID()},
		Type: corev1.EventTypeNormal, Reason: n.Reason, Message: text.Escape(n.Message),
		Source: corev1.EventSource{Component: managerName}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	if n.Warning {
		e.Type = corev1.EventTypeWarning
	}
	if err := p.operator.client.Create(ctx, e); !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return err
	}
	return nil
}
