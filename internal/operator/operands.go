package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/operator/api"
)

// usualPolicyName is what OpenShift's manuals once had users call a policy's ConfigMap.
const usualPolicyName = "descheduler-policy"

var (
	configMapKind  = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
)

// scaling is the ClusterAutoscaler that counts.
type scaling struct {
	resource *api.ClusterAutoscaler

	object  *unstructured.Unstructured
	args    []string // nil if nothing is to run
	notes   []api.Note
	refusal *api.Refusal
}

// moving is the KubeDescheduler that counts.
type moving struct {
	resource *api.KubeDescheduler

	object  *unstructured.Unstructured
	wish    *api.Descheduling // nil if it is refused
	refusal *api.Refusal
}

// keepOperands serves the ClusterAutoscaler and the KubeDescheduler, which share a process if both exist.
func keepOperands(ctx context.Context, p *pass) error {
	ours := named(p.operator.autoscalerName(), deschedulerName)
	err := cmp.Or(
		p.watch(p.operator.local, deploymentKind, ours),
		p.watch(p.operator.local, corev1.SchemeGroupVersion.WithKind("Service")),
		p.watch(p.operator.local, configMapKind, predicate.Not(named(statusName))),
		p.watch(p.operator.wide, configMapKind),
	)
	if err != nil {
		return err
	}
	site, err := p.site(ctx)
	if err != nil {
		return err
	}
	p.operator.tls.Store(site.tls)
	s, err := p.scaling(ctx, site)
	if err != nil {
		return err
	}
	m, err := p.moving(ctx, site)
	if err != nil {
		return err
	}
	if m.wish != nil {
		host := p.operator.descheduler(site, m)
		if s.args != nil {
			host = p.operator.autoscaler(site, s, m)
		}
		if site.openShift {
			notes, err := p.monitoringNotes(ctx, host.deployment.Namespace)
			m.wish.Notes = append(m.wish.Notes, notes...)
			p.carryOn(err)
		}
		// A pod without its policy would not start, and one with an old policy would move the wrong pods.
		if _, change, err := p.ensure(ctx, host.owner, host.policy); err != nil {
			if change == "" || apierrors.IsConflict(err) {
				return err
			}
			m.wish = nil
			m.refusal = api.Refuse("Failed"+change, "%v", err)
			p.carryOn(err)
		}
	}
	autoscaler := p.operator.autoscaler(site, s, m)
	descheduler := p.operator.descheduler(site, m)
	// What ends goes first, so that two processes do not move pods by one policy.
	var r result
	if s.args != nil {
		err = p.remove(ctx, descheduler)
		r = p.apply(ctx, autoscaler)
	} else if err = p.remove(ctx, autoscaler); m.wish != nil {
		r = p.apply(ctx, descheduler)
	} else {
		r.err = p.remove(ctx, descheduler)
	}
	r.err = errors.Join(r.err, err)
	p.carryOn(p.sweepLoadTaints(ctx, m.wish))
	if apierrors.IsConflict(r.err) {
		return r.err
	}
	return errors.Join(r.err, p.reportScaling(ctx, s, r), p.reportMoving(ctx, m, r, s.args != nil),
		p.reportUnusedPolicies(ctx, m))
}

func (p *pass) scaling(ctx context.Context, site site) (s scaling, _ error) {
	objects, err := p.list(ctx, api.ClusterAutoscalers, "")
	if err != nil {
		return s, err
	}
	for i := range objects {
		ca, unreadable := api.Read[api.ClusterAutoscaler](api.ClusterAutoscalers, &objects[i])
		args, notes, refusal := ca.Flags(p.operator.Name, site.platform)
		refusal = cmp.Or(unreadable, refusal)
		switch {
		case ca.DeletionTimestamp != nil:
		case ca.Name != p.operator.Name:
			p.carryOn(p.report(ctx, &objects[i], refused(refusal), &ca.Status, &ca.Status))
		case refusal == nil:
			s = scaling{ca, &objects[i], p.operator.autoscalerArgs(site, ca, args),
				append(notes, p.extraArgNotes()...), nil}
		default:
			s = scaling{resource: ca, object: &objects[i], refusal: refusal}
			if s.args, err = p.runningArgs(ctx); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

func (p *pass) extraArgNotes() []api.Note {
	if p.operator.ExtraArg == "" {
		return nil
	}
	const prefix = "CLUSTER_AUTOSCALER_EXTRA_ARGS is passed as one argument"
	if _, err := flags.Parse([]string{p.operator.ExtraArg}); err != nil {
		return []api.Note{{Reason: "SuspectExtraArgs", Warning: true, Message: prefix + ": " + err.Error()}}
	} else if strings.Contains(p.operator.ExtraArg, " -") {
		return []api.Note{{
			Reason: "SuspectExtraArgs", Warning: true,
			Message: prefix + ", so its later flags are part of the first one's value",
		}}
	}
	return nil
}

// runningArgs are the last good ones of a ClusterAutoscaler that has gone wrong. Those of descheduling are left out,
// since a KubeDescheduler must still be able to stop the moves.
func (p *pass) runningArgs(ctx context.Context) ([]string, error) {
	var d appsv1.Deployment
	key := client.ObjectKey{Namespace: p.operator.Namespace, Name: p.operator.autoscalerName()}
	if err := p.operator.client.Get(ctx, key, &d); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return slices.DeleteFunc(d.Spec.Template.Spec.Containers[0].Args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return arg != p.operator.ExtraArg && slices.Contains([]string{"--policy-config-file", "--policy-dry-run",
			"--descheduling-interval", "--evictions-in-background"}, name)
	}), nil
}

func (p *pass) moving(ctx context.Context, site site) (m moving, _ error) {
	objects, err := p.list(ctx, api.KubeDeschedulers, "")
	if err != nil {
		return m, err
	}
	for i := range objects {
		this := moving{object: &objects[i]}
		in := api.Surroundings{Namespace: p.operator.DeschedulerNamespace, SchedulerProfile: site.scheduler, TLS: site.tls}
		counts := this.object.GetName() == api.DeschedulerName && this.object.GetNamespace() == in.Namespace
		if this.object.GetDeletionTimestamp() != nil {
			continue
		}
		this.resource, this.refusal = api.Read[api.KubeDescheduler](api.KubeDeschedulers, this.object)
		if this.refusal == nil {
			if counts {
				if err := p.surround(ctx, this.resource, &in); err != nil {
					return m, err
				}
			}
			this.wish, this.refusal = this.resource.Descheduling(in)
		}
		if counts {
			m = this
		} else {
			p.carryOn(p.reportMoving(ctx, this, result{}, false))
		}
	}
	return m, nil
}

func (p *pass) surround(ctx context.Context, kd *api.KubeDescheduler, in *api.Surroundings) (err error) {
	if name := kd.Annotations[api.PolicyAnnotation]; len(validation.IsDNS1123Subdomain(name)) == 0 {
		var found corev1.ConfigMap
		if err = p.operator.client.Get(ctx, client.ObjectKey{Namespace: kd.Namespace, Name: name}, &found); err == nil {
			in.ConfigMap = &found
		}
		return client.IgnoreNotFound(err)
	}
	if kd.Spec.VirtualMachines() {
		var nodes corev1.NodeList
		if err := p.operator.client.List(ctx, &nodes, client.MatchingLabels{api.KubeVirtLabel: "true"},
			client.Limit(1)); err != nil {
			return err
		}
		in.NoKubeVirt = len(nodes.Items) == 0
	}
	if kd.Spec.VirtualMachines() || kd.Spec.Customizations.ActualUtilization != "" {
		in.PrometheusURL, err = p.prometheusURL(ctx)
	}
	return err
}

func (r result) outcome() outcome {
	if r.err != nil {
		return refused(api.Refuse(cmp.Or(r.failure, "FailedUpdate"), "%v", r.err))
	}
	name := "the Deployment " + r.deployment.Namespace + "/" + r.deployment.Name
	switch {
	case *r.deployment.Spec.Replicas == 0:
		return refused(api.Refuse("ScaledToZero", "%s has been scaled to 0, which the operator leaves alone", name))
	case !rolledOut(r.deployment):
		return outcome{reason: "Progressing", message: "waiting for the pod of " + name}
	}
	return outcome{ready: true, reason: "Running", message: "running in " + name}
}

func rolledOut(d *appsv1.Deployment) bool {
	s := d.Status
	return s.ObservedGeneration >= d.Generation && s.UpdatedReplicas == s.Replicas && s.AvailableReplicas > 0
}

func (p *pass) reportScaling(ctx context.Context, s scaling, r result) error {
	if s.object == nil {
		return nil
	}
	if s.refusal != nil {
		return p.report(ctx, s.object, refused(s.refusal), &s.resource.Status, &s.resource.Status)
	}
	o := r.outcome()
	o.notes = s.notes
	return errors.Join(p.announce(ctx, s.object, r), p.report(ctx, s.object, o, &s.resource.Status, &s.resource.Status))
}

func (p *pass) announce(ctx context.Context, owner *unstructured.Unstructured, r result) error {
	if r.change == "" {
		return nil
	}
	return p.event(ctx, owner, api.Note{Reason: "Successful" + r.change,
		Message: fmt.Sprintf("%sd %s deployment: %s/%s", r.change, owner.GetKind(), r.deployment.Namespace,
			r.deployment.Name)})
}

func (p *pass) reportMoving(ctx context.Context, m moving, r result, shared bool) error {
	if m.object == nil {
		return nil
	}
	var o outcome
	m.resource.Status.ReadyReplicas = 0
	m.resource.Status.Generations = nil
	if m.refusal != nil {
		o = refused(m.refusal)
	} else {
		o = r.outcome()
		p.carryOn(p.announce(ctx, m.object, r))
		o.notes = m.wish.Notes
		if shared {
			_, lost := m.wish.RunFlags()
			o.notes = append(o.notes, lost...)
		}
		if d := r.deployment; d != nil {
			m.resource.Status.ReadyReplicas = d.Status.ReadyReplicas
			m.resource.Status.Generations = []api.Generation{{
				Group: appsv1.GroupName, Resource: "deployments", Namespace: d.Namespace, Name: d.Name,
				LastGeneration: d.Generation,
			}}
		}
	}
	degraded := condition("TargetConfigControllerDegraded", false, "AsExpected", "")
	if o.refused {
		degraded = condition(degraded.Type, true, o.reason, o.message)
	} else if len(m.wish.Degraded) > 0 {
		first := m.wish.Degraded[0]
		degraded = condition(degraded.Type, true, first.Reason, first.Message)
		if len(m.wish.Policy.Profiles) == 0 {
			o.ready, o.refused, o.reason, o.message = false, true, first.Reason, first.Message
		}
	}
	meta.SetStatusCondition(&m.resource.Status.Conditions, degraded)
	return p.report(ctx, m.object, o, &m.resource.Status.Status, &m.resource.Status)
}

func (p *pass) reportUnusedPolicies(ctx context.Context, m moving) error {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
	errs := []error{p.operator.client.List(ctx, &list, client.MatchingFields{"metadata.name": usualPolicyName})}
	for i := range list.Items {
		how := fmt.Sprintf("run: kubectl -n %s annotate --overwrite kubedescheduler %s %s=%s",
			p.operator.DeschedulerNamespace, api.DeschedulerName, api.PolicyAnnotation, usualPolicyName)
		if m.object == nil {
			how = fmt.Sprintf("create the KubeDescheduler %s and %s", api.DeschedulerName, how)
		}
		if list.Items[i].GetNamespace() != p.operator.DeschedulerNamespace {
			how = "create it in the namespace " + p.operator.DeschedulerNamespace + ", then " + how
		} else if m.object != nil && m.object.GetAnnotations()[api.PolicyAnnotation] == usualPolicyName {
			continue
		}
		errs = append(errs, p.tell(ctx, &list.Items[i], api.Note{
			Reason: "PolicyNotUsed", Warning: true, Message: "no KubeDescheduler uses this policy; to use it, " + how,
		}))
	}
	return errors.Join(errs...)
}
