package gce

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"
)

type manager = compute.InstanceGroupManager

// api is the calls that we make. The errors of its reads are a *cluster.Failure.
//
// It holds closures and not the compute.Service: were that reachable from the type of an interface value, such as
// the Provider, the linker would keep every method of the whole Compute API.
type api struct {
	zones       func(ctx context.Context, project, region string) ([]string, error)
	groupsIn    func(context.Context, place) ([]*manager, error)
	allGroups   func(ctx context.Context, project string) ([]*manager, error)
	group       func(context.Context, ref) (*manager, error)
	members     func(context.Context, ref) ([]*compute.ManagedInstance, error)
	template    func(ctx context.Context, url string) (*compute.InstanceTemplate, error)
	machineType func(context.Context, ref) (*compute.MachineType, error)
	// machineTypes is only for suggestions, so run needs no permission for it.
	machineTypes func(context.Context, place) ([]*compute.MachineType, error)

	create func(ctx context.Context, group ref, requestID string, names []string) (*compute.Operation, error)
	remove func(ctx context.Context, group ref, requestID string, urls []string) (*compute.Operation, error)
	resize func(ctx context.Context, group ref, requestID string, size int) (*compute.Operation, error)
	wait   func(ctx context.Context, operation ref) (*compute.Operation, error)
}

func newAPI(ctx context.Context, client *http.Client, endpoint, userAgent string) (*api, error) {
	// The SDK's own debug log, which the environment can turn on, would print kube-env.
	s, err := compute.NewService(ctx, option.WithHTTPClient(client), option.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	s.BasePath = strings.TrimSuffix(cmp.Or(endpoint, s.BasePath), "/") + "/"
	s.UserAgent = userAgent
	a := &api{}
	a.bindGroups(s.InstanceGroupManagers)
	a.bindDefinitions(s)
	a.bindWrites(s)
	return a, nil
}

func (a *api) bindGroups(s *compute.InstanceGroupManagersService) {
	a.groupsIn = func(ctx context.Context, p place) (all []*manager, err error) {
		err = s.List(p.project, p.zone).Pages(ctx, func(page *compute.InstanceGroupManagerList) error {
			all = append(all, page.Items...)
			return nil
		})
		return all, readFailure(err, "instanceGroupManagers.list", "listing the groups of "+p.project+" in "+p.zone)
	}
	a.allGroups = func(ctx context.Context, project string) (all []*manager, err error) {
		err = s.AggregatedList(project).Pages(ctx, func(page *compute.InstanceGroupManagerAggregatedList) error {
			for _, scope := range page.Items {
				all = append(all, scope.InstanceGroupManagers...)
			}
			return nil
		})
		return all, readFailure(err, "instanceGroupManagers.list", "listing the groups of "+project)
	}
	a.group = func(ctx context.Context, r ref) (*manager, error) {
		m, err := s.Get(r.project, r.zone, r.name).Context(ctx).Do()
		return m, readFailure(err, "instanceGroupManagers.get", "reading group "+r.name)
	}
	a.members = func(ctx context.Context, r ref) (all []*compute.ManagedInstance, err error) {
		err = s.ListManagedInstances(r.project, r.zone, r.name).Pages(ctx,
			func(page *compute.InstanceGroupManagersListManagedInstancesResponse) error {
				all = append(all, page.ManagedInstances...)
				return nil
			})
		return all, readFailure(err, "instanceGroupManagers.get", "listing the machines of "+r.name)
	}
}

func (a *api) bindDefinitions(s *compute.Service) {
	a.zones = func(ctx context.Context, project, name string) ([]string, error) {
		region, err := s.Regions.Get(project, name).Fields("zones").Context(ctx).Do()
		if err != nil {
			return nil, readFailure(err, "regions.get", "reading region "+name+" of "+project)
		}
		return region.Zones, nil
	}
	a.template = func(ctx context.Context, url string) (t *compute.InstanceTemplate, err error) {
		switch r, ok := parseRef(templateURL, url); {
		case !ok:
			return nil, misconfigured("give the group an instance template", "%q is not the URL of an instance template", url)
		case r.zone == "":
			t, err = s.InstanceTemplates.Get(r.project, r.name).Context(ctx).Do()
		default:
			t, err = s.RegionInstanceTemplates.Get(r.project, r.zone, r.name).Context(ctx).Do()
		}
		return t, readFailure(err, "instanceTemplates.get", "reading instance template "+lastSegment(url))
	}
	a.machineType = func(ctx context.Context, r ref) (*compute.MachineType, error) {
		t, err := s.MachineTypes.Get(r.project, r.zone, r.name).Context(ctx).Do()
		return t, readFailure(err, "machineTypes.get", "reading machine type "+r.name+" in "+r.zone)
	}
	a.machineTypes = func(ctx context.Context, at place) (all []*compute.MachineType, err error) {
		err = s.MachineTypes.List(at.project, at.zone).Pages(ctx, func(page *compute.MachineTypeList) error {
			all = append(all, page.Items...)
			return nil
		})
		return all, readFailure(err, "machineTypes.list", "listing the machine types of "+at.zone)
	}
}

func (a *api) bindWrites(s *compute.Service) {
	groups := s.InstanceGroupManagers
	a.create = func(ctx context.Context, r ref, requestID string, names []string) (*compute.Operation, error) {
		request := &compute.InstanceGroupManagersCreateInstancesRequest{}
		for _, name := range names {
			request.Instances = append(request.Instances, &compute.PerInstanceConfig{Name: name})
		}
		return groups.CreateInstances(r.project, r.zone, r.name, request).RequestId(requestID).Context(ctx).Do()
	}
	a.remove = func(ctx context.Context, r ref, requestID string, urls []string) (*compute.Operation, error) {
		request := &compute.InstanceGroupManagersDeleteInstancesRequest{Instances: urls, SkipInstancesOnValidationError: true}
		return groups.DeleteInstances(r.project, r.zone, r.name, request).RequestId(requestID).Context(ctx).Do()
	}
	a.resize = func(ctx context.Context, r ref, requestID string, size int) (*compute.Operation, error) {
		return groups.Resize(r.project, r.zone, r.name, int64(size)).RequestId(requestID).Context(ctx).Do()
	}
	a.wait = func(ctx context.Context, r ref) (*compute.Operation, error) {
		return s.ZoneOperations.Wait(r.project, r.zone, r.name).Context(ctx).Do()
	}
}
