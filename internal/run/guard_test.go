package run

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

func nothingMissing() []rbac.Permission { return nil }

func testFaults() *faults {
	f := newFaults(prometheus.NewRegistry())
	f.access = kube.NewAccess(nil, "ns", nil, nil)
	return f
}

func TestNoProviderWriteStartsPastTheDeadline(t *testing.T) {
	c, fence := new(cloud), new(kube.Fence)
	fence.Open(time.Now().Add(-time.Second))
	p := guard(c, fence, testFaults())
	for _, err := range []error{p.Resize(t.Context(), "g", 1, 2), p.Remove(t.Context(), "g", []string{"a"})} {
		if failure, ok := errors.AsType[*cluster.Failure](err); !ok || failure.Kind != cluster.Retry || c.writes > 0 {
			t.Errorf("got %v after %d writes, want a Retry and none", err, c.writes)
		}
	}
	if _, ok := p.(provider.Releaser); ok {
		t.Error("the guard made a Releaser of a provider that is none")
	}
}

func TestProviderRefusalIsLoggedOnceAndStandsUntilThatCallSucceeds(t *testing.T) {
	var lines []string
	log := funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{})
	c, fence, f := new(cloud), new(kube.Fence), testFaults()
	fence.Open(time.Time{})
	p := guard(c, fence, f)
	for _, request := range []string{"1", "2"} {
		c.err = &cluster.Failure{Kind: cluster.Denied, Message: "read-only token, request " + request, Fix: "use another"}
		_ = p.Resize(t.Context(), "g", 1, 2)
		f.announce(log)
	}
	c.err = nil
	_ = p.Remove(t.Context(), "g", nil)
	f.announce(log)
	if len(f.list()) != 1 || len(lines) != 1 || !strings.Contains(lines[0], "use another") {
		t.Errorf("faults = %v and log = %q, want the refusal and its fix once in each", f.list(), lines)
	}
	_ = p.Resize(t.Context(), "g", 1, 2)
	f.announce(log)
	if len(f.list()) != 0 {
		t.Errorf("faults = %v after a success", f.list())
	}
}
