package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// services serves the Services a and b, a page for each, and watches that the test writes to.
type services struct {
	calls, deltas, log transcript
	// fault, if it holds a server that answers, comes first.
	fault  atomic.Pointer[server]
	stream atomic.Pointer[io.PipeWriter]
}

func service(name, version string) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, ResourceVersion: version}}
}

func (s *services) serve(r *http.Request) (*http.Response, error) {
	q := r.URL.Query()
	switch {
	case r.URL.Path == "/api/v1":
	case q.Has("watch"):
		s.calls.add("watch from %s", q.Get("resourceVersion"))
	case q.Has("resourceVersion") || !q.Has("limit") || !strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf):
		s.calls.add("costly list")
	default:
		s.calls.add("list%s", q.Get("continue"))
	}
	if fault := s.fault.Load(); fault != nil {
		if response, err := (*fault)(r); response != nil || err != nil {
			return response, err
		}
	}
	switch {
	case r.URL.Path == "/api/v1":
		return reply(&metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "services"}}})
	case q.Has("watch"):
		body, stream := io.Pipe()
		s.stream.Store(stream)
		context.AfterFunc(r.Context(), func() { _ = stream.Close() })
		return respond(http.StatusOK, body)
	case q.Get("continue") == "":
		return reply(&corev1.ServiceList{ListMeta: metav1.ListMeta{Continue: " more"}, Items: []corev1.Service{*service("a", "1")}})
	}
	return reply(&corev1.ServiceList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}, Items: []corev1.Service{*service("b", "2")}})
}

func (s *services) fail(f server) { s.fault.Store(&f) }

func (s *services) send(kind string, o runtime.Object) {
	fmt.Fprintf(s.stream.Load(), `{"type":%q,"object":%s}`, kind, encode(o))
}

func serviceNeeds() []rbac.Permission {
	return slices.DeleteFunc(rbac.Needs(rbac.Setup{}), func(p rbac.Permission) bool { return p.Kind != cluster.Services })
}

func (s *services) watch(t *testing.T, access *Access) {
	names := map[cluster.Access]string{cluster.Loading: "loading", cluster.Forbidden: "forbidden", cluster.Unserved: "unserved"}
	go func() {
		err := Watch(s.log.logTo(t), server(s.serve).config(), access, func(d cluster.Delta) {
			switch d := d.(type) {
			case cluster.Put:
				s.deltas.add("put %s", d.Object.(*corev1.Service).Name)
			case cluster.Gone:
				s.deltas.add("gone %s", d.Key)
			case cluster.Listed:
				s.deltas.add("listed %s", sets.List(d.Keys))
			case cluster.Unreadable:
				s.deltas.add("%s", names[d.Access])
			}
		})
		if err != nil {
			t.Error(err)
		}
	}()
}

// watching returns a watch that has listed, with nothing left in its transcripts.
func watching(t *testing.T, access *Access) *services {
	s := new(services)
	s.watch(t, access)
	s.deltas.expect(t, "loading", "put a", "put b", "listed []")
	s.calls.expect(t, "list", "list more", "watch from 7")
	return s
}

var relisted = []string{"put a", "put b", "listed [ns/a ns/b]"}

func TestWatchResumesFromItsLastBookmark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watching(t, unreviewed(serviceNeeds()...))
		s.send("ADDED", service("c", "8"))
		s.send("DELETED", service("a", "9"))
		s.send("BOOKMARK", service("", "12"))
		_ = s.stream.Load().Close()
		s.deltas.expect(t, "put c", "gone ns/a")
		s.calls.expect(t, "watch from 12")
		s.log.expect(t)
	})
}

func TestExpiredWatchListsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watching(t, unreviewed(serviceNeeds()...))
		s.send("ERROR", &apierrors.NewResourceExpired("too old").ErrStatus)
		s.deltas.expect(t, "loading")
		time.Sleep(time.Second)
		s.deltas.expect(t, relisted...)
	})
}

func TestExpiredContinueTokenStartsTheListOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(services)
		s.fail(func(r *http.Request) (*http.Response, error) {
			if !r.URL.Query().Has("continue") {
				return nil, nil
			}
			s.fault.Store(nil)
			return refuse(http.StatusGone)
		})
		s.watch(t, unreviewed(serviceNeeds()...))
		time.Sleep(time.Second)
		s.deltas.expect(t, append([]string{"loading", "put a"}, relisted...)...)
	})
}

func TestBrokenWatchTurnsStale(t *testing.T) {
	for name, fault := range map[string]server{
		"unreachable": func(*http.Request) (*http.Response, error) { return nil, errors.New("connection refused") },
		"overloaded":  func(*http.Request) (*http.Response, error) { return refuse(http.StatusTooManyRequests) },
		"hanging up":  func(*http.Request) (*http.Response, error) { return nil, io.EOF },
		"silent": func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := watching(t, unreviewed(serviceNeeds()...))
				time.Sleep(time.Minute)
				s.fail(fault)
				_ = s.stream.Load().Close()
				time.Sleep(2 * time.Second)
				s.deltas.expect(t)
				time.Sleep(staleAfter - 2*time.Second)
				s.deltas.expect(t, "loading")

				time.Sleep(5 * time.Minute)
				s.fault.Store(nil)
				time.Sleep(pageTimeout + staleAfter)
				s.deltas.expect(t, relisted...)
				if log := s.log.take(); len(log) != 2 {
					t.Errorf("log = %q, want one line for the fault and one for its end", log)
				}
			})
		})
	}
}

func TestRevokedWatchShowsAndRecoversWithNoRefusedCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		role := newAuthorizer("")
		access := NewAccess(role.AuthorizationV1(), "ns", serviceNeeds(), func() {})
		access.Review(t.Context())
		go access.Run(t.Context())
		s := watching(t, access)

		time.Sleep(reviewSoon + time.Second)
		role.denied.Store("services")
		time.Sleep(reviewEvery)
		s.deltas.expect(t, "forbidden")
		if missing := access.Missing(); len(missing) != 1 || missing[0].Resource != "services" {
			t.Errorf("missing = %v, want services", missing)
		}
		time.Sleep(time.Hour)
		s.calls.expect(t)

		role.denied.Store("")
		time.Sleep(reviewEvery)
		s.deltas.expect(t, relisted...)
		if missing := access.Missing(); len(missing) != 0 {
			t.Errorf("missing = %v, want none", missing)
		}
	})
}

func TestRoleThatMayListButNotWatchDoesNotListForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, access := new(services), unreviewed(serviceNeeds()...)
		s.fail(func(r *http.Request) (*http.Response, error) {
			if r.URL.Query().Has("watch") {
				return refuse(http.StatusForbidden)
			}
			return nil, nil
		})
		s.watch(t, access)
		time.Sleep(time.Minute)
		s.deltas.expect(t, "loading", "put a", "put b", "listed []", "forbidden")
		if missing := access.Missing(); len(missing) != 1 || !slices.Equal(missing[0].Verbs, []string{"watch"}) {
			t.Errorf("missing = %v, want only the verb watch", missing)
		}
		s.fault.Store(nil)
		time.Sleep(refusedRetry)
		s.deltas.expect(t, relisted...)
	})
}

func TestAPIThatIsNotServedIsNoMissingPermission(t *testing.T) {
	for _, code := range []int{http.StatusForbidden, http.StatusNotFound} {
		synctest.Test(t, func(t *testing.T) {
			s, access := new(services), unreviewed(serviceNeeds()...)
			s.fail(func(r *http.Request) (*http.Response, error) {
				if r.URL.Path == "/api/v1" {
					return refuse(http.StatusNotFound)
				}
				return refuse(code)
			})
			s.watch(t, access)
			time.Sleep(time.Hour)
			s.deltas.expect(t, "loading", "unserved")
			s.log.expect(t)
			if missing := access.Missing(); len(missing) != 0 {
				t.Errorf("with status %d: missing = %v, want none", code, missing)
			}
		})
	}
}
