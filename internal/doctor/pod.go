package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// checkPod asks whether the program runs at all.
func (e *exam) checkPod(ctx context.Context) {
	if !e.inPod() {
		account := e.in.ServiceAccount()
		_, err := e.client.CoreV1().ServiceAccounts(e.in.Namespace).Get(ctx, account, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			e.podFault(ReasonNoServiceAccount, "there is no service account "+e.in.Namespace+"/"+account,
				"if that is the right name, create it",
				then(e.kubectl("-n", e.in.Namespace, "create", "serviceaccount", account), e.restart()))
			return
		}
	}
	switch o := e.in.Object.(type) {
	case *appsv1.Deployment:
		e.checkDeployment(ctx, o)
	case *batchv1.CronJob:
		e.checkCronJob(ctx, o)
	case *corev1.Pod:
		siblings := labels.Set{}
		for key, value := range o.Labels {
			if key != appsv1.DefaultDeploymentUniqueLabelKey {
				siblings[key] = value
			}
		}
		if e.in.Kind != "Deployment" || e.readPods(ctx, siblings.String()) != nil {
			e.pods = []corev1.Pod{*o}
		}
		e.pass(checkPod, "doctor runs in %s", o.Name)
	default:
		if e.searchErr != nil {
			e.skip(cause(e.searchErr), checkPod)
		} else {
			e.skip("no Deployment or CronJob runs as this account", checkPod)
		}
	}
}

func (e *exam) podFault(reason cluster.Reason, message, fix, command string) {
	e.add(report.Fault, checkPod, cluster.Finding{Reason: reason, Message: message, Fix: fix}, command)
}

func (e *exam) readPods(ctx context.Context, selector string) error {
	list, err := e.client.CoreV1().Pods(e.in.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err == nil {
		e.pods, e.podsKnown = list.Items, true
	}
	return err
}

func (e *exam) checkDeployment(ctx context.Context, d *appsv1.Deployment) {
	err := e.readPods(ctx, metav1.FormatLabelSelector(d.Spec.Selector))
	failure := slices.IndexFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == "FailedCreate"
	})
	switch {
	case d.Spec.Replicas != nil && *d.Spec.Replicas == 0:
		// It may have been stopped to make way for another, as the fix of a held Lease says.
		f := cluster.Findingf(ReasonTurnedOff, "the Deployment has 0 replicas").WithFix("if it should run, start it")
		e.add(report.Warning, checkPod, f, e.on(e.in, "scale", "--replicas=1"))
	case failure >= 0:
		e.notCreated(d.Status.Conditions[failure].Message)
	case err != nil:
		e.skip(cause(err), checkPod)
	default:
		e.judgePods()
	}
}

func (e *exam) checkCronJob(ctx context.Context, c *batchv1.CronJob) {
	scheduled := c.Status.LastScheduleTime
	succeeded := c.Status.LastSuccessfulTime
	switch {
	case c.Spec.Suspend != nil && *c.Spec.Suspend:
		f := cluster.Findingf(ReasonTurnedOff, "the CronJob is suspended").WithFix("if it should run, resume it")
		e.add(report.Warning, checkPod, f, e.on(e.in, "patch", "-p", `{"spec":{"suspend":false}}`))
	case len(c.Status.Active) > 0:
		e.checkJob(ctx, c.Status.Active[len(c.Status.Active)-1])
	case scheduled == nil:
		e.skip("the CronJob has not run yet", checkPod)
	case succeeded == nil || succeeded.Before(scheduled):
		e.podFault(ReasonPodNotRunning, "the run due "+e.ago(scheduled.Time)+" did not succeed",
			"find its Job, and read the log", e.on(e.in, "describe"))
	default:
		e.pass(checkPod, "the last run succeeded %s", e.ago(succeeded.Time))
	}
}

// checkJob reads events, since nothing else says why a Job has no pod.
func (e *exam) checkJob(ctx context.Context, job corev1.ObjectReference) {
	if err := e.readPods(ctx, batchv1.JobNameLabel+"="+job.Name); err != nil {
		e.skip(cause(err), checkPod)
		return
	}
	if len(e.pods) > 0 {
		e.judgePods()
		return
	}
	events, err := e.client.CoreV1().Events(e.in.Namespace).List(ctx,
		metav1.ListOptions{FieldSelector: "reason=FailedCreate,involvedObject.uid=" + string(job.UID)})
	switch {
	case err != nil:
		e.skip("its Job has no pod, and "+cause(err), checkPod)
	case len(events.Items) == 0:
		e.judgePods()
	default:
		latest := slices.MaxFunc(events.Items, func(a, b corev1.Event) int {
			return a.LastTimestamp.Compare(b.LastTimestamp.Time)
		})
		e.notCreated(latest.Message)
	}
}

// criticalQuota admits a priority class to a namespace. Its limit is high because it counts every pod of that class.
const criticalQuota = `apiVersion: v1
kind: ResourceQuota
metadata: {name: %s}
spec:
  hard: {pods: 1k}
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [%[1]s]
`

func (e *exam) notCreated(refusal string) {
	class := e.in.Pod.PriorityClassName
	if class == "" || !strings.Contains(refusal, "insufficient quota to match these scopes") ||
		!strings.Contains(refusal, "PriorityClass") {
		e.podFault(ReasonPodNotCreated, "the API server refuses its pod: "+refusal,
			"change the pod, or the rule that refuses it", "")
		return
	}
	// A controller that has failed for long tries again only after many minutes, hence the restart.
	e.podFault(ReasonNoCriticalQuota,
		fmt.Sprintf("it is never created, since this cluster admits the priority class %s "+
			"only where a ResourceQuota names it, and none in namespace %s does", class, e.in.Namespace),
		"create the quota",
		then(e.feed(fmt.Sprintf(criticalQuota, scalars(class)), "-n", e.in.Namespace, "apply"), e.restart()))
}

func (e *exam) judgePods() {
	var ready []string
	var stuck *corev1.Pod
	for i, p := range e.pods {
		ended := p.DeletionTimestamp != nil || p.Status.Phase == corev1.PodFailed // an evicted pod stays listed
		if running(p) || p.Status.Phase == corev1.PodSucceeded {
			ready = append(ready, p.Name)
		} else if !ended && (stuck == nil || p.CreationTimestamp.After(stuck.CreationTimestamp.Time)) {
			stuck = &e.pods[i]
		}
	}
	switch {
	case stuck != nil:
		why, crashed := trouble(stuck)
		result := report.Fault
		fix := "see its events"
		command := e.kubectl("-n", stuck.Namespace, "describe", "pod", stuck.Name)
		if crashed != "" {
			fix = "read its last log"
			command = e.kubectl("-n", stuck.Namespace, "logs", stuck.Name, "-c", crashed, "--previous")
		}
		if why == "" && len(ready) > 0 {
			result = report.Warning // a rollout
		}
		f := cluster.Findingf(ReasonPodNotRunning, "%s is not ready: %s", stuck.Name, cmp.Or(why, "it may still be starting"))
		e.add(result, checkPod, f.WithFix("%s", fix), command)
	case len(ready) == 0:
		e.podFault(ReasonPodNotCreated, "it has no pod that runs", "see its events", e.on(e.in, "describe"))
	default:
		e.pass(checkPod, "%s ready: %s", count(len(ready), "pod"), some(ready))
	}
}

func running(p corev1.Pod) bool {
	return p.DeletionTimestamp == nil && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// trouble says what keeps a pod from running, and names the container that has crashed, if one has.
func trouble(p *corev1.Pod) (why, crashed string) {
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "no node takes it: " + c.Message, ""
		}
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if last := c.LastTerminationState.Terminated; last != nil && !c.Ready {
			return strings.TrimSuffix(fmt.Sprintf("it ended with %s, status %d: %s",
				last.Reason, last.ExitCode, strings.TrimSpace(last.Message)), ": "), c.Name
		}
		if w := c.State.Waiting; w != nil && w.Message != "" {
			return w.Reason + ": " + w.Message, ""
		}
	}
	return "", ""
}
