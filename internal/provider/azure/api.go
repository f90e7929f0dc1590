package azure

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	callTimeout = 30 * time.Second
	compute     = "Microsoft.Compute/"
	setAction   = compute + "virtualMachineScaleSets/"
)

// api is the calls to Azure, within one resource group.
type api struct {
	resourceGroup, identity string

	sets     *armcompute.VirtualMachineScaleSetsClient
	uniform  *armcompute.VirtualMachineScaleSetVMsClient
	flexible *armcompute.VirtualMachinesClient
	sizes    *armcompute.ResourceSKUsClient
	manager  *arm.Client      // for operations and AKS
	public   runtime.Pipeline // sends no token
}

func newAPI(c *Config) (*api, error) {
	o := &arm.ClientOptions{ClientOptions: c.SDK, DisableRPRegistration: true}
	o.Retry = policy.RetryOptions{MaxRetries: -1, TryTimeout: callTimeout} // no write has a token, and the poller repeats reads
	a := &api{resourceGroup: c.ResourceGroup, identity: c.Identity}
	a.public = runtime.NewPipeline("bellows", "v1.0.0", runtime.PipelineOptions{}, &o.ClientOptions)
	o.PerRetryPolicies = []policy.Policy{&gate{mayWrite: c.MayWrite, until: map[string]time.Time{}}}
	credential := signIn{c.Credential, c.Identity}
	clients, err := armcompute.NewClientFactory(c.Subscription, credential, o)
	if err != nil {
		return nil, err
	}
	a.sets, a.uniform = clients.NewVirtualMachineScaleSetsClient(), clients.NewVirtualMachineScaleSetVMsClient()
	a.flexible, a.sizes = clients.NewVirtualMachinesClient(), clients.NewResourceSKUsClient()
	a.manager, err = arm.NewClient("bellows", "v1.0.0", credential, o)
	return a, err
}

// gate is the last step before a request leaves. It holds back writes unless this process leads, and any call that
// Azure has throttled until its Retry-After, since the cloud controller and the disk driver share those limits.
type gate struct {
	mayWrite func() error

	mu    sync.Mutex
	until map[string]time.Time // by method and path
}

func (g *gate) Do(r *policy.Request) (*http.Response, error) {
	const longestWait = 10 * time.Minute
	call := r.Raw().Method + " " + r.Raw().URL.Path
	g.mu.Lock()
	maps.DeleteFunc(g.until, func(_ string, t time.Time) bool { return !time.Now().Before(t) })
	until, throttled := g.until[call]
	g.mu.Unlock()
	if throttled {
		return nil, kit.Fail(cluster.Retry, "Azure has throttled this call for %s more", time.Until(until).Round(time.Second))
	}
	if r.Raw().Method != http.MethodGet {
		if err := g.mayWrite(); err != nil {
			return nil, kit.Fail(cluster.Retry, "writing to Azure: %v", err)
		}
	}
	reply, err := r.Next()
	if err == nil && reply.StatusCode == http.StatusTooManyRequests {
		seconds, _ := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 31) // without one, the caller sets the pace
		g.mu.Lock()
		defer g.mu.Unlock()
		g.until[call] = time.Now().Add(min(time.Duration(seconds)*time.Second, longestWait))
	}
	return reply, err
}

// eachPage visits a listing. After an error, what has been visited is incomplete.
func eachPage[P any](ctx context.Context, pages *runtime.Pager[P], visit func(P)) error {
	for pages.More() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		visit(page)
	}
	return nil
}

func (a *api) readFailure(permission string, err error) error {
	if err == nil {
		return nil
	}
	return kit.ReadFailure(a.failure(permission, err))
}

func (a *api) listSets(ctx context.Context) (sets []*scaleSet, _ error) {
	err := eachPage(ctx, a.sets.NewListPager(a.resourceGroup, nil), func(page armcompute.VirtualMachineScaleSetsClientListResponse) {
		for _, raw := range page.Value {
			sets = append(sets, newScaleSet(of(raw)))
		}
	})
	return sets, a.readFailure(setAction+"read", err)
}

// getSet returns nil, and no error, for a set that has gone.
func (a *api) getSet(ctx context.Context, name string) (*scaleSet, error) {
	reply, err := a.sets.Get(ctx, a.resourceGroup, name, nil)
	if err == nil {
		return newScaleSet(reply.VirtualMachineScaleSet), nil
	} else if a.failure("", err).Code == "ResourceNotFound" {
		return nil, nil
	}
	return nil, a.readFailure(setAction+"read", err)
}

func (a *api) listVMs(ctx context.Context, s *scaleSet) (vms []vm, _ error) {
	if !s.flexible {
		pages := a.uniform.NewListPager(a.resourceGroup, s.name,
			&armcompute.VirtualMachineScaleSetVMsClientListOptions{Expand: new("instanceView")})
		err := eachPage(ctx, pages, func(page armcompute.VirtualMachineScaleSetVMsClientListResponse) {
			for _, raw := range page.Value {
				vms = append(vms, s.uniformVM(of(raw)))
			}
		})
		return vms, a.readFailure(setAction+"virtualMachines/read", err)
	}
	pages := a.flexible.NewListPager(a.resourceGroup, &armcompute.VirtualMachinesClientListOptions{
		Expand: new(armcompute.ExpandTypeForListVMsInstanceView), Filter: new("'virtualMachineScaleSet/id' eq '" + s.id + "'"),
	})
	err := eachPage(ctx, pages, func(page armcompute.VirtualMachinesClientListResponse) {
		for _, raw := range page.Value {
			if m, member := s.flexibleVM(of(raw)); member {
				vms = append(vms, m)
			}
		}
	})
	return vms, a.readFailure(compute+"virtualMachines/read", err)
}

// get reads a path and query of Resource Manager.
func (a *api) get(ctx context.Context, path string, into any) error {
	return getJSON(ctx, a.manager.Pipeline(), runtime.JoinPaths(a.manager.Endpoint(), path), into)
}

func getJSON(ctx context.Context, pipeline runtime.Pipeline, url string, into any) error {
	request, err := runtime.NewRequest(ctx, http.MethodGet, url)
	if err != nil {
		return err
	}
	reply, err := pipeline.Do(request)
	if err != nil {
		return err
	} else if reply.StatusCode != http.StatusOK {
		return runtime.NewResponseError(reply)
	}
	return errors.Join(runtime.UnmarshalAsJSON(reply, into), reply.Body.Close())
}
