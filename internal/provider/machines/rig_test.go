package machines

import (
	"errors"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/providertest"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// cloud is a real API server, seen through cluster-autoscaler's role and a network that a test can disturb.
type cloud struct {
	*rig.Cluster
	t        *testing.T
	api      rig.API
	kind     string
	machines *rig.Machines
	identity *rig.Identity
	groups   map[string]*rig.MachineGroup

	mu   sync.Mutex
	hook hook
}

// hook stands in for a request, and may send it.
type hook func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error)

var errLost = errors.New("the connection was lost")

// newCloud runs the API's real controllers.
func newCloud(t *testing.T, api rig.API, kind string, role rig.Role) *cloud {
	t.Helper()
	c := emptyCloud(t, api, kind, role)
	c.machines = c.Cluster.Machines(api)
	return c
}

// newBareCloud has the API's kinds, which accept any fields, and no controller.
func newBareCloud(t *testing.T, api rig.API, kind string, role rig.Role) *cloud {
	t.Helper()
	c := emptyCloud(t, api, kind, role)
	c.DefineBare(api)
	return c
}

func emptyCloud(t *testing.T, api rig.API, kind string, role rig.Role) *cloud {
	t.Helper()
	c := &cloud{Cluster: rig.New(t), t: t, api: api, kind: kind, groups: map[string]*rig.MachineGroup{}}
	c.identity = c.Identity(role)
	t.Cleanup(func() {
		if calls := c.identity.Forbidden(); len(calls) > 0 {
			t.Errorf("forbidden calls: %v", calls)
		}
	})
	return c
}

func (c *cloud) setHook(h hook) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hook = h
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (c *cloud) open() *Provider {
	c.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", c.identity.Kubeconfig)
	c.must(err)
	config.QPS = -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			c.mu.Lock()
			h := c.hook
			c.mu.Unlock()
			if h == nil {
				return next.RoundTrip(r)
			}
			return h(r, func() (*http.Response, error) { return next.RoundTrip(r) })
		})
	})
	p, err := New(c.t.Context(), config, Config{Flavour: Flavour(c.api.Provider)})
	c.must(err)
	return p
}

func (c *cloud) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cloud) wantFailure(err error, kind cluster.FailureKind, words string) {
	c.t.Helper()
	if providertest.Kind(err) != kind || !strings.Contains(err.Error(), words) {
		c.t.Fatalf("got %v (%s), want %s with %q", err, providertest.Kind(err), kind, words)
	}
}

func resizes(r *http.Request) bool {
	return (r.Method == http.MethodPut || r.Method == http.MethodPatch) && !strings.Contains(r.URL.Path, "/machines/")
}

func lose(send func() (*http.Response, error)) (*http.Response, error) {
	if reply, err := send(); err == nil {
		_ = reply.Body.Close()
	}
	return nil, errLost
}

func (c *cloud) add(spec rig.Group) string {
	spec.Kind, spec.Max, spec.Boot = c.kind, 10, time.Millisecond
	g := c.machines.Add(spec)
	c.groups[g.ID] = g
	return g.ID
}

func (c *cloud) AddGroup(name string, size int) string {
	return c.add(rig.Group{Name: name, Replicas: size})
}

func (c *cloud) AddBrokenGroup(name string) string {
	return c.add(rig.Group{Name: name, Annotations: map[string]string{c.api.Group + maxSuffix: "ten"}})
}

func (c *cloud) Open() provider.Provider { return c.open() }
func (c *cloud) SellOut(id string)       { c.groups[id].SetSupply(rig.SoldOut) }
func (c *cloud) Size(id string) int      { return c.groups[id].Replicas() }

func (c *cloud) LoseReply() {
	c.setHook(func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if !resizes(r) {
			return send()
		}
		c.setHook(nil)
		return lose(send)
	})
}

func (c *cloud) Machines(id string) (ids []string) {
	for _, m := range c.groups[id].Machines() {
		if !m.Deleting {
			ids = append(ids, c.api.Namespace+"/"+m.Name)
		}
	}
	return ids
}

// AddForeignMachine makes a set of a Cluster that does not exist, or else one in a namespace that OpenShift's
// controllers do not watch, so that no controller acts on it.
func (c *cloud) AddForeignMachine(string) (string, func() bool) {
	const spec = "{clusterName: other, bootstrap: {dataSecretName: none}, " +
		"infrastructureRef: {apiGroup: " + infraAPI + ", kind: OtherMachine, name: foreign}}"
	set := sized(c.api.Group+"/"+c.api.Version, kindSet, "foreign", 1).with("spec.clusterName", "other").
		with("spec.selector", "{matchLabels: {set: foreign}}").
		with("spec.template", "{metadata: {labels: {set: foreign}}, spec: "+spec+"}")
	if c.api == rig.MachineAPI {
		c.Namespace("elsewhere")
		set.in("elsewhere")
	}
	m := c.create(c.create(set).machine("foreign").with("spec", spec))
	return names(m)[0], func() bool {
		c.refresh(set)
		c.refresh(m)
		return set.replicas() == 1 && m.GetDeletionTimestamp() == nil && markOf(c.api.Group, m.GetAnnotations()) == unmarked
	}
}

func (c *cloud) refresh(o obj) {
	c.must(c.Client.Get(c.t.Context(), ctrlclient.ObjectKeyFromObject(o), o.Unstructured))
}

func (c *cloud) HoldDeletion(id, instance string) (release func()) {
	const finalizer = "example.com/hold"
	m := c.groups[id].Machine(path.Base(instance))
	c.Update(m, func() { controllerutil.AddFinalizer(m, finalizer) })
	return func() { c.Update(m, func() { controllerutil.RemoveFinalizer(m, finalizer) }) }
}

func (c *cloud) annotate(id, name, value string) {
	o := obj{c.groups[id].Object()}
	c.Update(o.Unstructured, func() { o.note(name, value) })
}

func (c *cloud) BreakGrowth(id string) { c.annotate(id, capacityPrefix+"memory", "16GB") }

func (c *cloud) SpoilPrice(id string) bool {
	c.annotate(id, priceAnnotation, "$0.20")
	return true
}

func TestContract(t *testing.T) {
	for _, tc := range []struct {
		api  rig.API
		kind string
	}{{rig.ClusterAPI, rig.MachineDeployment}, {rig.MachineAPI, rig.MachineSet}} {
		t.Run(tc.api.Name, func(t *testing.T) {
			open := func(t *testing.T) providertest.Cloud {
				t.Parallel() // each mostly waits for the controllers
				return newCloud(t, tc.api, tc.kind, tc.api.ManagementRole())
			}
			providertest.Run(t, open)
		})
	}
}
