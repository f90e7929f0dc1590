package kube

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/rbac"
	"github.com/bellows-autoscaler/bellows/internal/report/events"
)

const (
	// eventSource is the component that dashboards and scripts filter on.
	eventSource = "cluster-autoscaler"
	// moveSource takes its place on what a descheduling policy causes.
	moveSource = "sigs.k8s.io.descheduler"
	eventRate  = 5 // a second
	eventBurst = 25
	eventQueue = 1000
	flushRate  = 100
	flushTime  = 15 * time.Second
)

// Events writes events in the background, at a gentle pace. When it falls behind it drops some.
type Events struct {
	client    kubernetes.Interface
	access    *Access
	pace      *rate.Limiter
	unwritten atomic.Int64
	// Pods have their own queue, so that a burst of them does not crowd out the news of nodes and groups.
	pods, others chan stamped
}

type stamped struct {
	events.Event

	at metav1.Time
}

// NewEvents returns a writer. Give it a client of its own, so that it takes nothing from the rate limit of actions.
func NewEvents(client kubernetes.Interface, access *Access) *Events {
	return &Events{
		client: client, access: access, pace: rate.NewLimiter(eventRate, eventBurst),
		pods: make(chan stamped, eventQueue), others: make(chan stamped, eventQueue),
	}
}

// Add queues an event and never blocks.
func (e *Events) Add(event events.Event) {
	queue := e.others
	if event.Object.Kind == "Pod" {
		queue = e.pods
	}
	select {
	case queue <- stamped{event, metav1.Now()}:
		e.unwritten.Add(1)
	default:
	}
}

// Flush hurries Run, and waits a while for it to write what has been added. It is for a process that is about to end.
func (e *Events) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTime)
	defer cancel()
	e.pace.SetLimit(flushRate)
	for e.unwritten.Load() > 0 {
		if !sleep(ctx, time.Second/flushRate) {
			return
		}
	}
}

// Run writes until the context ends.
func (e *Events) Run(ctx context.Context) {
	for e.pace.Wait(ctx) == nil {
		var next stamped
		select {
		case next = <-e.others:
		default:
			select {
			case next = <-e.others:
			case next = <-e.pods:
			case <-ctx.Done():
				return
			}
		}
		if err := e.write(ctx, next); err != nil {
			klog.FromContext(ctx).V(2).Info("Cannot record an event", "reason", next.Reason,
				"object", next.Object.Name, "err", err)
		}
		e.unwritten.Add(-1)
	}
}

// write uses the API that the role is meant to allow: cluster-autoscaler's has the core one, and the descheduler's the
// other.
func (e *Events) write(ctx context.Context, s stamped) (err error) {
	if e.access.lacks("create", "events") {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	meta := metav1.ObjectMeta{
		Namespace: cmp.Or(s.Object.Namespace, metav1.NamespaceDefault),
		Name:      recordutil.GenerateEventName(s.Object.Name, time.Now().UnixNano()),
	}
	source := eventSource
	if s.Action != "" {
		source = moveSource
	}
	if slices.ContainsFunc(e.access.wanted(), func(p rbac.Permission) bool { return p.Group == rbac.EventsAPI }) {
		_, err = e.client.EventsV1().Events(meta.Namespace).Create(ctx, &eventsv1.Event{
			ObjectMeta: meta, Regarding: s.Object, Type: s.Type, Reason: s.Reason, Note: s.Message, Action: s.Action,
			ReportingController: source, ReportingInstance: source + "-bellows", EventTime: metav1.MicroTime(s.at),
		}, metav1.CreateOptions{})
	} else {
		_, err = e.client.CoreV1().Events(meta.Namespace).Create(ctx, &corev1.Event{
			ObjectMeta: meta, InvolvedObject: s.Object, Type: s.Type, Reason: s.Reason, Message: s.Message,
			Action: s.Action,
			Source: corev1.EventSource{Component: source}, ReportingController: source,
			FirstTimestamp: s.at, LastTimestamp: s.at, Count: 1,
		}, metav1.CreateOptions{})
	}
	return e.access.check(err)
}
