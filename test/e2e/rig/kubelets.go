package rig

import (
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// These annotations say how long a pod takes to start and to stop, as a Go duration.
const (
	StartTime = "e2e.bellows.io/start-time"
	StopTime  = "e2e.bellows.io/stop-time"

	defaultStartTime, defaultStopTime = time.Second, 100 * time.Millisecond
)

// startKubelets plays the kubelet of every node: bound pods become ready, and deleted pods go.
func (c *Cluster) startKubelets() {
	queue := workqueue.NewTypedDelayingQueue[string]()
	enqueue := func(o any) {
		p := o.(*corev1.Pod)
		annotation, fallback := StartTime, defaultStartTime
		if p.DeletionTimestamp != nil {
			annotation, fallback = StopTime, defaultStopTime
		} else if p.Status.Phase != corev1.PodPending {
			return
		}
		delay, err := time.ParseDuration(p.Annotations[annotation])
		if err != nil {
			delay = fallback
		}
		queue.AddAfter(cache.MetaObjectToName(p).String(), delay)
	}
	pods, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.Kube.CoreV1().RESTClient(), "pods", "", fields.OneTermNotEqualSelector("spec.nodeName", "")),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, o any) { enqueue(o) }},
	})
	c.standIns.Go(func() {
		informer.RunWithContext(c.ctx)
		queue.ShutDown()
	})
	for range 4 {
		c.standIns.Go(func() {
			for key, stopped := queue.Get(); !stopped; key, stopped = queue.Get() {
				if p, exists, _ := pods.GetByKey(key); exists {
					if err := client.IgnoreNotFound(c.syncPod(p.(*corev1.Pod))); err != nil {
						c.noteTrouble(err)
						queue.AddAfter(key, poll)
					}
				}
				queue.Done(key)
			}
		})
	}
}

func (c *Cluster) syncPod(p *corev1.Pod) error {
	if p.DeletionTimestamp != nil {
		return c.erasePod(p)
	}
	if p.Status.Phase != corev1.PodPending {
		return nil
	}
	// The scheduler may bind a pod to a node that it has not yet seen go.
	if _, err := c.Kube.CoreV1().Nodes().Get(c.ctx, p.Spec.NodeName, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return c.losePod(p)
	}
	p = p.DeepCopy()
	now := metav1.Now()
	p.Status.Phase, p.Status.StartTime, p.Status.Conditions = corev1.PodRunning, &now, nil
	id := crc32.ChecksumIEEE([]byte(p.UID)) // a Service has no endpoint for a pod without an address
	p.Status.PodIPs = []corev1.PodIP{{IP: fmt.Sprintf("10.%d.%d.%d", id>>16&255, id>>8&255, id&255)}}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	return c.Client.Status().Update(c.ctx, p)
}

func (c *Cluster) erasePod(p *corev1.Pod) error {
	return client.IgnoreNotFound(c.Client.Delete(c.ctx, p, client.GracePeriodSeconds(0), client.Preconditions{UID: &p.UID}))
}

// losePod deletes a pod whose machine has gone. That counts as a killing, even of a pod that was stopping, unless
// the pod had finished or belongs to the node.
func (c *Cluster) losePod(p *corev1.Pod) error {
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	daemon := slices.ContainsFunc(p.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "DaemonSet" })
	if !mirror && !daemon && p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed {
		c.mu.Lock()
		c.killed = append(c.killed, fmt.Sprintf("%s/%s on %s", p.Namespace, p.Name, p.Spec.NodeName))
		c.mu.Unlock()
	}
	return c.erasePod(p)
}
