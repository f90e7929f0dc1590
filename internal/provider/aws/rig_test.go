package aws

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/awstest"
	"github.com/bellows-autoscaler/bellows/internal/provider/providertest"
)

type group = awstest.Group

const (
	setCapacity = "SetDesiredCapacity"
	terminate   = "TerminateInstanceInAutoScalingGroup"
	listGroups  = "DescribeAutoScalingGroups"
)

var inState = providertest.InState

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
	providertest.Rig

	config Config
	p      *Provider
	// intercept, if set, may answer a request in the fake's place, with an error.
	intercept func(*http.Request) error
}

func inRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Cloud: awstest.New(), Rig: providertest.Rig{T: t}}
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
	r.T.Helper()
	var err error
	r.p, err = New(r.T.Context(), r.config)
	r.Must(err)
	r.Provider, r.Invalidate = r.p, r.p.Poller.Invalidate
}

// wantCloud checks a group's desired capacity, and that AWS has ended no instance of its own choice.
func (r *rig) wantCloud(id string, desired int) {
	r.T.Helper()
	if g := r.Get(id); g.Desired != desired || len(g.Victims) > 0 {
		r.T.Fatalf("AWS has a desired capacity of %d and has ended %v, want %d and none", g.Desired, g.Victims, desired)
	}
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
