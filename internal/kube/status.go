package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/report/status"
)

const (
	savedStateKey = "hints"
	journalKey    = "journal"
	// ownerLabel tells our status from that of a cluster-autoscaler in another namespace, such as a cloud's own.
	ownerLabel, owner = "bellows.io/status", "true"
	// These two let a command tell the status of a live leader from one that was left behind.
	leaseAnnotation, stoppedAnnotation = "bellows.io/lease", "bellows.io/stopped"
)

// Status is the status ConfigMap. SavedState and Write belong to one goroutine at a time.
type Status struct {
	// Journal, if set, is given the stored journal before each write, and returns the one to store.
	Journal func(stored string) string
	// Lease names the one that the writer holds, in the same namespace. Stopped marks a last write.
	Lease   string
	Stopped bool

	client          coreclient.ConfigMapInterface
	access          *Access
	namespace, name string
	last            *corev1.ConfigMap // nil if it has to be read before a write
	trouble         trouble

	mu  sync.Mutex
	uid types.UID
}

// NewStatus returns the named ConfigMap, which need not exist.
func NewStatus(client coreclient.ConfigMapsGetter, access *Access, namespace, name string) *Status {
	return &Status{client: client.ConfigMaps(namespace), access: access, namespace: namespace, name: name}
}

// Reference names the ConfigMap for the events that are attached to it.
func (s *Status) Reference() corev1.ObjectReference {
	s.mu.Lock()
	defer s.mu.Unlock()
	return corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.namespace, Name: s.name, UID: s.uid}
}

// SavedState returns what an earlier process left, or nil. An error says that asking again may help.
func (s *Status) SavedState(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if s.access.lacks("get", "configmaps") {
		return nil, nil
	}
	switch stored, err := s.client.Get(ctx, s.name, metav1.GetOptions{}); {
	case err == nil && stored.Data[savedStateKey] != "":
		return []byte(stored.Data[savedStateKey]), nil
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return nil, nil
	default:
		return nil, err
	}
}

// Write stores a status and saved state, which are text, whatever has become of the ConfigMap. It keeps what others have
// added, and logs a lasting failure once.
func (s *Status) Write(ctx context.Context, now time.Time, status string, saved []byte) error {
	if s.access.lacks("get", "configmaps") || s.access.lacks("update", "configmaps") {
		return errDenied
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	raced := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}
	err := retry.OnError(wait.Backoff{Steps: 2}, raced, func() error { return s.write(call, now, status, saved) })
	if !errors.Is(err, errDenied) {
		s.trouble.note(ctx, err,
			"Cannot write the status ConfigMap", "The status ConfigMap is written again", "name", s.namespace+"/"+s.name)
	}
	return s.access.check(err)
}

func (s *Status) write(ctx context.Context, now time.Time, rendered string, saved []byte) (err error) {
	m := s.last
	s.last = nil
	if m == nil {
		m, err = s.client.Get(ctx, s.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			m = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.name}}
		} else if err != nil {
			return err
		}
	}
	metav1.SetMetaDataAnnotation(&m.ObjectMeta, status.TimeAnnotation, now.UTC().Format(status.TimeLayout))
	delete(m.Annotations, leaseAnnotation)
	delete(m.Annotations, stoppedAnnotation)
	if s.Lease != "" {
		m.Annotations[leaseAnnotation] = s.Lease
	}
	if s.Stopped {
		m.Annotations[stoppedAnnotation] = "true"
	}
	metav1.SetMetaDataLabel(&m.ObjectMeta, ownerLabel, owner)
	if m.Data == nil {
		m.Data = map[string]string{}
	}
	values := map[string]string{status.Key: rendered, savedStateKey: string(saved)}
	if s.Journal != nil {
		values[journalKey] = s.Journal(m.Data[journalKey])
	}
	for key, value := range values {
		delete(m.BinaryData, key) // a key may not be in both
		m.Data[key] = value
		if value == "" {
			delete(m.Data, key)
		}
	}
	switch {
	case m.ResourceVersion != "":
		m, err = s.client.Update(ctx, m, metav1.UpdateOptions{})
	case s.access.lacks("create", "configmaps"):
		err = errDenied
	default:
		m, err = s.client.Create(ctx, m, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	s.last = m
	s.mu.Lock()
	defer s.mu.Unlock()
	s.uid = m.UID
	return nil
}

// ReadJournal reads the journal in a status ConfigMap.
func ReadJournal(
	ctx context.Context, client coreclient.ConfigMapsGetter, namespace, name string,
) (journal.Journal, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stored, err := client.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the status in namespace %s: %w", namespace, err)
	case stored.Labels[ownerLabel] != owner:
		return nil, fmt.Errorf("the status %s/%s is not Bellows', so it has no journal", namespace, name)
	}
	return journal.Parse(stored.Data[journalKey])
}
