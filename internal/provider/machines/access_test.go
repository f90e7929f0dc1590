package machines

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// answer has the server give a status to the requests that a test picks.
func (c *cloud) answer(status int, picked func(*http.Request) bool) {
	c.setHook(func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if picked(r) {
			return &http.Response{StatusCode: status, Body: http.NoBody, Request: r}, nil
		}
		return send()
	})
}

func isReview(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "accessreviews") }

// The role may update a MachineSet, but not its scale.
func TestUnansweredReviewIsNoPermission(t *testing.T) {
	s := newStill(t, rig.ClusterAPI)
	s.answer(http.StatusForbidden, isReview)
	p := s.open()
	s.setHook(nil)
	s.must(p.Resize(t.Context(), s.id, 3, 4)) // and the cleanup finds no forbidden call
	s.want(4)
}

func TestEveryRouteIsTriedWhileReviewsGoUnanswered(t *testing.T) {
	s := newStill(t, rig.ClusterAPI)
	s.answer(http.StatusForbidden, func(r *http.Request) bool { return isReview(r) || strings.HasSuffix(r.URL.Path, "/scale") })
	s.must(s.open().Resize(t.Context(), s.id, 3, 4))
	s.want(4)
}

func TestStartingAPIServerIsNoFaultOfTheGroup(t *testing.T) {
	s := newStill(t, rig.ClusterAPI)
	p := s.open()
	for _, status := range []int{http.StatusForbidden, http.StatusUnauthorized, http.StatusNotFound} {
		s.answer(status, func(*http.Request) bool { return true })
		s.wantFailure(p.Resize(t.Context(), s.id, 3, 4), cluster.Retry, "cannot update")
		s.wantFailure(p.Remove(t.Context(), s.id, names(s.a)), cluster.Retry, "cannot list")
		wantFinding(t, s.fleet(p).Groups[0].NoGrow, "")
	}
	s.setHook(nil)
	s.must(p.Resize(t.Context(), s.id, 3, 4))
}

func TestMissingPermissionShowsBeforeAnyRemoval(t *testing.T) {
	read := rig.Allow(MachineAPIGroup, []string{"get", "list", "watch"}, "machines", "machinesets")
	resize := rig.Allow(MachineAPIGroup, []string{"patch"}, "machinesets/scale")
	c := newBareCloud(t, rig.MachineAPI, rig.MachineSet, read)
	c.create(sized(mapi, kindSet, "s", 0))
	p := c.open()
	wantFinding(t, c.fleet(p).Groups[0].NoGrow, ReasonWriteForbidden, "resources: [machinesets]")
	wantFinding(t, c.fleet(p).Groups[0].NoShrink, ReasonWriteForbidden, "resources: [machinesets]")

	c.identity.Grant(slices.Concat(read, resize))
	c.Eventually("the grant to be noticed", func() error { return rig.Equal(c.fleet(p).Groups[0].NoGrow == nil, true) })
	wantFinding(t, c.fleet(p).Groups[0].NoShrink, ReasonWriteForbidden, "resources: [machines]")
}
