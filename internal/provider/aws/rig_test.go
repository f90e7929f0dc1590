package aws

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/awstest"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

type group = awstest.Group

const (
	setCapacity = "SetDesiredCapacity"
	terminate   = "TerminateInstanceInAutoScalingGroup"
	listGroups  = "DescribeAutoScalingGroups"
)

var threeZones = []string{"us-east-1a", "us-east-1b", "us-east-1c"}

// TestMain hides the machine's own AWS settings, and points the SDK at a closed port.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

// rig is a provider and a fake in virtual time. They open no socket.
type rig struct {
	*awstest.Cloud

	t      *testing.T
	config Config
	p      *Provider
	// intercept, if set, may answer a request in the fake's place, with an error.
	intercept func(*http.Request) error
}

func inRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Cloud: awstest.New(), t: t}
		r.config = Config{
			SDK:       awstest.Config("http://127.0.0.1:1", &http.Client{Transport: r}),
			Discovery: []string{"asg:tag=" + awstest.ClusterTag + "enabled"}, MayWrite: func() error { return nil },
		}
		r.restart()
		test(r)
	})
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	if r.intercept != nil {
		if err := r.intercept(request); err != nil {
			return nil, err
		}
	}
	request = request.Clone(request.Context())
	if request.Body == nil {
		request.Body = http.NoBody
	}
	w := httptest.NewRecorder()
	r.ServeHTTP(w, request)
	return w.Result(), nil
}

func (r *rig) restart() {
	r.t.Helper()
	var err error
	r.p, err = New(r.t.Context(), r.config)
	r.must(err)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) refused(err error, kind cluster.FailureKind) {
	r.t.Helper()
	if kit.KindOf(err) != kind {
		r.t.Fatalf("got %v of the kind %q, want %s", err, kit.KindOf(err), kind)
	}
}

// fleet reads afresh.
func (r *rig) fleet() *cluster.Fleet {
	r.t.Helper()
	r.p.poller.Invalidate()
	fleet, err := r.p.Fleet(r.t.Context())
	r.must(err)
	return fleet
}

func (r *rig) group(id string) *cluster.Group {
	r.t.Helper()
	g := kit.FindGroup(r.fleet(), id)
	if g == nil {
		r.t.Fatalf("there is no group %s", id)
	}
	return g
}

// follow polls as the controller does, for a time or until a condition holds. It returns how long that took.
func (r *rig) follow(most time.Duration, until func(*cluster.Fleet) bool) time.Duration {
	began := time.Now()
	ctx, cancel := context.WithTimeout(r.t.Context(), most)
	defer cancel()
	for ; ctx.Err() == nil; r.p.Wait(ctx) {
		if fleet, err := r.p.Fleet(r.t.Context()); err == nil && until != nil && until(fleet) {
			break
		}
	}
	return time.Since(began)
}

func (r *rig) resize(id string, from, to int) error { return r.p.Resize(r.t.Context(), id, from, to) }

func (r *rig) remove(id string, instances ...string) error {
	return r.p.Remove(r.t.Context(), id, instances)
}

// wantCloud checks a group's desired capacity, and that AWS has ended no instance of its own choice.
func (r *rig) wantCloud(id string, desired int) {
	r.t.Helper()
	if g := r.Get(id); g.Desired != desired || len(g.Victims) > 0 {
		r.t.Fatalf("AWS has a desired capacity of %d and has ended %v, want %d and none", g.Desired, g.Victims, desired)
	}
}

// warning returns the Fleet's first warning that has these words, or nil.
func (r *rig) warning(words string) *cluster.Finding {
	all := r.fleet().Warnings
	if i := slices.IndexFunc(all, func(f cluster.Finding) bool { return strings.Contains(f.Message+" "+f.Fix, words) }); i >= 0 {
		return &all[i]
	}
	return nil
}

func inState(g *cluster.Group, state cluster.InstanceState) (ids []string) {
	for _, in := range g.Instances {
		if in.State == state {
			ids = append(ids, in.ID)
		}
	}
	return ids
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func reasonOf(f *cluster.Finding) cluster.Reason {
	if f == nil {
		return ""
	}
	return f.Reason
}
