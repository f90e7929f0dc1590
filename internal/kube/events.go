package kube

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/report"
)

const (
	// eventSource is the component that dashboards and scripts filter on.
	eventSource = "cluster-autoscaler"
	eventRate   = 5 // a second
	eventBurst  = 25
	eventQueue  = 1000
)

// Events writes events in the background, at a gentle pace. When it falls behind it drops some.
type Events struct {
	client coreclient.EventsGetter
	access *Access
	// Pods have their own queue, so that a burst of them does not crowd out the news of nodes and groups.
	pods, others chan stamped
}

type stamped struct {
	report.Event

	at metav1.Time
}

// NewEvents returns a writer. Give it a client of its own, so that it takes nothing from the budget of actions.
func NewEvents(client coreclient.EventsGetter, access *Access) *Events {
	return &Events{client: client, access: access, pods: make(chan stamped, eventQueue), others: make(chan stamped, eventQueue)}
}

// Add queues an event and never blocks.
func (e *Events) Add(event report.Event) {
	queue := e.others
	if event.Object.Kind == "Pod" {
		queue = e.pods
	}
	select {
	case queue <- stamped{event, metav1.Now()}:
	default:
	}
}

// Run writes until the context ends.
func (e *Events) Run(ctx context.Context) {
	pace := rate.NewLimiter(eventRate, eventBurst)
	for pace.Wait(ctx) == nil {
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
		if e.access.lacks("create", "events") {
			continue
		}
		if err := e.write(ctx, next); err != nil {
			klog.FromContext(ctx).V(2).Info("Cannot record an event", "reason", next.Reason, "object", next.Object.Name, "err", err)
		}
	}
}

func (e *Events) write(ctx context.Context, s stamped) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	namespace := cmp.Or(s.Object.Namespace, metav1.NamespaceDefault)
	_, err := e.client.Events(namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, Name: recordutil.GenerateEventName(s.Object.Name, time.Now().UnixNano())},
		InvolvedObject: s.Object, Type: s.Type, Reason: s.Reason, Message: s.Message,
		Source: corev1.EventSource{Component: eventSource}, ReportingController: eventSource,
		FirstTimestamp: s.at, LastTimestamp: s.at, Count: 1,
	}, metav1.CreateOptions{})
	return e.access.check(err)
}
