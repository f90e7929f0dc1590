package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// gceFake is a project in which the name prefix of each of our groups also matches a group of another cluster.
type gceFake struct {
	*gcetest.Cloud

	t         *testing.T
	config    string
	discovery []string
	zones     map[string]string // by group
	soldOut   map[string]bool
	named     int
}

// TestMain keeps a GCE provider that asks for metadata, which none here has cause to, on this machine.
func TestMain(m *testing.M) {
	if err := os.Setenv("GCE_METADATA_HOST", "127.0.0.1:1"); err != nil {
		panic(err)
	}
	m.Run()
}

// twin names the other cluster's group.
func twin(group string) string { return group + "2" }

func newGCEFake(t *testing.T, _ *trial) fakeCloud {
	config := configFile(t, fmt.Sprintf(
		"[global]\nproject-id = %s\nlocal-zone = %s\ncluster-name = prod\napi-endpoint = http://127.0.0.1:1/compute/v1/\n",
		gcetest.Project, gcetest.Zone))
	return &gceFake{Cloud: gcetest.New(), t: t, config: config, zones: map[string]string{}, soldOut: map[string]bool{}}
}

func (f *gceFake) addGroup(g *scenario.Group) {
	spec := gcetest.Group{
		Name: g.Name, Zone: g.Zone, Size: g.StartSize(), MachineType: fmt.Sprintf("custom-%d-16384", g.CPU.Value()),
		Edit: func(t *compute.InstanceTemplate) {
			env := t.Properties.Metadata.Items[0].Value
			*env = strings.Replace(*env, "cpu=80m", "cpu=0", 1)
		},
	}
	f.Add(spec)
	spec.Name = twin(g.Name)
	spec.Pool = g.Name
	spec.Size = 0
	spec.Cluster = "other"
	f.Add(spec)
	f.zones[g.Name], f.zones[spec.Name] = g.Zone, g.Zone
	// A prefix is a pattern that at least one more character follows.
	f.discovery = append(f.discovery, fmt.Sprintf("mig:namePrefix=%s,min=%d,max=%d", g.Name[:len(g.Name)-1], g.Min, g.Max))
}

func (f *gceFake) id(group string) string { return gcetest.ID(f.zones[group], group) }

func (f *gceFake) open(ctx context.Context, a access) (provider.Provider, error) {
	transport := httpLine{line: a.line, sort: sortGCE, serve: f.serve, refusals: map[mishap]refusal{
		throttled: {http.StatusForbidden, `{"error": {"code": 403, "errors": [{"reason": "rateLimitExceeded"}]}}`},
		conflict:  {http.StatusBadRequest, `{"error": {"code": 400, "errors": [{"reason": "resourceNotReady"}]}}`},
	}}
	p, err := gce.New(ctx, gce.Config{
		Discovery: f.discovery, Regional: true, CloudConfig: f.config, MayWrite: a.fence.Check,
		Client: &http.Client{Transport: transport, Timeout: effectTimeout / 2}, Random: letters(a.random),
	})
	if err != nil {
		return nil, err
	}
	p.Nodes = func(ctx context.Context, cordoned bool) ([]string, error) {
		objects, err := a.nodes(ctx)
		if err != nil {
			return nil, failure(cluster.Retry, "listing nodes: %v", err)
		}
		var nodes []*cluster.Node
		for _, o := range objects {
			nodes = append(nodes, cluster.NewNode(o))
		}
		return gce.NodesOf(nodes)(ctx, cordoned)
	}
	return p, nil
}

// letters draws the ends of names, for any goroutine.
func letters(random *rand.Rand) func(n int) string {
	var mu sync.Mutex
	return func(n int) string {
		mu.Lock()
		defer mu.Unlock()
		return strconv.FormatUint(random.Uint64()|1<<63, 36)[1 : n+1]
	}
}

func (f *gceFake) serve(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+gcetest.Token)
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	for group := range f.soldOut {
		f.retry(group)
	}
	return w.Result(), nil
}

func sortGCE(r *http.Request, body []byte) (verb, string) {
	_, what, _ := strings.Cut(r.URL.Path, gcetest.Project+"/")
	switch path.Base(what) {
	case "createInstances", "resize":
		return resizeGroup, what + " " + strings.TrimSpace(string(body)) + r.URL.Query().Get("size")
	case "deleteInstances":
		return removeMachines, what
	case "wait": // an operation's name is random
		return readFleet, path.Dir(path.Dir(what))
	}
	return readFleet, what
}

func (f *gceFake) vms(group string) (vms []vm) {
	for _, name := range []string{group, twin(group)} {
		f.Edit(f.id(name), func(manager *compute.InstanceGroupManager, members []*compute.ManagedInstance) {
			for _, in := range members {
				v := vm{name: in.Name, providerID: "gce://" + gcetest.Project + "/" + f.zones[name] + "/" + in.Name}
				switch {
				case in.CurrentAction == "DELETING":
					continue
				case name != group:
					v.foreign = true
					v.settings = fmt.Sprint(manager.TargetSize)
				case in.InstanceStatus == "" && in.LastAttempt != nil:
					v.stage = failed
				case in.InstanceStatus == "":
					v.stage = ordered
				}
				vms = append(vms, v)
			}
		})
	}
	return vms
}

// post makes a write as another client.
func (f *gceFake) post(group, method string, body any) {
	text, err := json.Marshal(body)
	must(f.t, err)
	url := strings.Replace(f.id(group), "/instanceGroups/", "/instanceGroupManagers/", 1) + "/" + method
	reply, err := f.serve(httptest.NewRequestWithContext(f.t.Context(), http.MethodPost, url, bytes.NewReader(text)))
	must(f.t, err)
	must(f.t, reply.Body.Close())
	if reply.StatusCode != http.StatusOK {
		panic(url + ": " + reply.Status)
	}
}

func (f *gceFake) create(group, name string) {
	instances := []*compute.PerInstanceConfig{{Name: name}}
	f.post(group, "createInstances", compute.InstanceGroupManagersCreateInstancesRequest{Instances: instances})
}

func (f *gceFake) grow(group string) {
	f.named++
	f.create(group, scenario.MachineName(group, f.named))
}

func (f *gceFake) addForeign(group string, other foreigner) {
	f.create(twin(group), other.name)
	f.Edit(f.id(twin(group)), func(_ *compute.InstanceGroupManager, members []*compute.ManagedInstance) {
		switch in := members[len(members)-1]; other.stage {
		case booted:
			in.CurrentAction, in.InstanceStatus = "NONE", "RUNNING"
		case failed:
			failInstance(in)
		case starting, ordered:
		}
	})
}

func (f *gceFake) delete(group string, v vm) {
	if v.foreign {
		group = twin(group)
	}
	url := strings.Replace(f.id(group), "/instanceGroups/"+group, "/instances/"+v.name, 1)
	f.post(group, "deleteInstances", compute.InstanceGroupManagersDeleteInstancesRequest{Instances: []string{url}})
}

func (f *gceFake) setStock(group string, left scenario.Stock, _ scenario.SoldOut) {
	f.soldOut[group] = left != scenario.Unlimited
	f.retry(group)
}

// retry has a group try again to make the machines that it lacks, as it does for as long as they are wanted.
func (f *gceFake) retry(group string) {
	f.Edit(f.id(group), func(_ *compute.InstanceGroupManager, members []*compute.ManagedInstance) {
		for _, in := range members {
			switch {
			case in.InstanceStatus != "" || in.CurrentAction == "DELETING":
			case f.soldOut[group]:
				failInstance(in)
			default:
				in.CurrentAction, in.LastAttempt = "CREATING", nil
			}
		}
	})
}

// failInstance uses an action that the fake does not finish by itself.
func failInstance(in *compute.ManagedInstance) {
	cause := &compute.ManagedInstanceLastAttemptErrorsErrors{Code: "ZONE_RESOURCE_POOL_EXHAUSTED", Message: gcetest.SoldOut}
	in.CurrentAction = "CREATING_WITHOUT_RETRIES"
	in.LastAttempt = &compute.ManagedInstanceLastAttempt{
		Errors: &compute.ManagedInstanceLastAttemptErrors{Errors: []*compute.ManagedInstanceLastAttemptErrorsErrors{cause}},
	}
}
