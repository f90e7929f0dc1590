package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/bellows-autoscaler/bellows/internal/operator/api"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	webhookConfiguration = "autoscaling.openshift.io"
	webhookService       = "cluster-autoscaler-operator"
	// injectAnnotation has OpenShift fill in the authority of the certificates that it issues.
	injectAnnotation = "service.beta.openshift.io/inject-cabundle"
)

func webhookPath(kind api.Kind) string { return "/validate-" + kind.Plural }

// addWebhooks returns the check of whether they are served.
func (o *operator) addWebhooks(ctx context.Context, mgr manager.Manager, scratch string) (healthz.Checker, error) {
	certificate, err := o.addCertificate(ctx, mgr, scratch)
	if err != nil {
		return nil, err
	}
	hooks := webhook.NewServer(webhook.Options{}) // never started: it routes the requests and counts them
	hooks.Register(webhookPath(api.ClusterAutoscalers), &admission.Webhook{
		Handler: admission.HandlerFunc(o.admitClusterAutoscaler),
	})
	hooks.Register(webhookPath(api.MachineAutoscalers), &admission.Webhook{
		Handler: admission.HandlerFunc(o.admitMachineAutoscaler),
	})
	ready := func(*http.Request) error {
		_, err := certificate(nil)
		return err
	}
	return ready, o.serve(ctx, mgr, o.WebhookPort, hooks.WebhookMux(), o.serving(certificate))
}

func (c *Config) admitClusterAutoscaler(_ context.Context, request admission.Request) admission.Response {
	var ca api.ClusterAutoscaler
	if err := json.Unmarshal(request.Object.Raw, &ca); err != nil && ca.DeletionTimestamp == nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	_, notes, refusal := ca.Flags(c.Name, "")
	return verdict(api.ClusterAutoscalers, &ca.ObjectMeta, ca.Validate(c.Name), refusal, notes)
}

func (c *Config) admitMachineAutoscaler(_ context.Context, request admission.Request) admission.Response {
	var ma api.MachineAutoscaler
	if err := json.Unmarshal(request.Object.Raw, &ma); err != nil && ma.DeletionTimestamp == nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	return verdict(api.MachineAutoscalers, &ma.ObjectMeta, ma.Validate(), ma.Check(c.Watched), nil)
}

// verdict denies only what OpenShift's webhooks deny, and warns of the rest. An object on its way out passes, or one
// that slipped in could never lose its finalizer.
func verdict(
	kind api.Kind, object *metav1.ObjectMeta, invalid error, refusal *api.Refusal, notes []api.Note,
) admission.Response {
	if invalid != nil && object.DeletionTimestamp == nil {
		return admission.Denied(invalid.Error())
	}
	response := admission.Allowed(kind.Kind + " valid")
	if refusal != nil {
		response.Warnings = append(response.Warnings, text.Escape(refusal.Message))
	}
	for _, n := range notes {
		if n.Warning {
			response.Warnings = append(response.Warnings, text.Escape(n.Message))
		}
	}
	return response
}

// register tells the API server of the webhooks. They fail open, so the loops check everything again. With no
// authority, the one in place is kept for the rotator to fix.
func (o *operator) register(ctx context.Context, authority []byte, inject bool) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, raced, func() error {
		c := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: webhookConfiguration}}
		_, err := controllerutil.CreateOrUpdate(ctx, o.client, c, func() error {
			metav1.SetMetaDataLabel(&c.ObjectMeta, "k8s-app", webhookService)
			bundle := authority
			delete(c.Annotations, injectAnnotation)
			if inject {
				metav1.SetMetaDataAnnotation(&c.ObjectMeta, injectAnnotation, "true")
			}
			if authority == nil && len(c.Webhooks) > 0 {
				bundle = c.Webhooks[0].ClientConfig.CABundle
			}
			c.Webhooks = []admissionv1.ValidatingWebhook{o.webhook(api.ClusterAutoscalers, "v1", bundle),
				o.webhook(api.MachineAutoscalers, "v1beta1", bundle)}
			// One that was OpenShift's goes with us too. Its operator asks for its authority only in one that it
			// creates, so in ours its webhooks would fail open.
			return o.tieToInstallation(ctx, c)
		})
		return err
	})
}

// tieToInstallation has the garbage collector delete an object when the operator is uninstalled.
func (o *operator) tieToInstallation(ctx context.Context, object client.Object) error {
	if o.Owner == "" {
		return nil
	}
	var role rbacv1.ClusterRole
	if err := o.client.Get(ctx, client.ObjectKey{Name: o.Owner}, &role); err != nil {
		return fmt.Errorf("reading OWNER_CLUSTER_ROLE: %w", err)
	}
	return controllerutil.SetOwnerReference(&role, object, o.client.Scheme())
}

func (c *Config) webhook(kind api.Kind, version string, authority []byte) admissionv1.ValidatingWebhook {
	return admissionv1.ValidatingWebhook{
		Name: kind.Definition(),
		ClientConfig: admissionv1.WebhookClientConfig{CABundle: authority, Service: &admissionv1.ServiceReference{
			Namespace: c.Home, Name: webhookService, Path: new(webhookPath(kind)), Port: new(int32(c.ServicePort)),
		}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			Rule: admissionv1.Rule{APIGroups: []string{kind.Group}, APIVersions: []string{version},
				Resources: []string{kind.Plural}},
		}},
		FailurePolicy: new(admissionv1.Ignore), SideEffects: new(admissionv1.SideEffectClassNone),
		AdmissionReviewVersions: []string{"v1"},
	}
}
