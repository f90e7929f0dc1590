package rig

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The infrastructure kinds of a MachinePool. No controller of Cluster API chooses which of a pool's machines goes.
const (
	// AWSPool ends its oldest instance, whatever is marked.
	AWSPool = "AWSMachinePool"
	// DockerPool deletes the Machines that are marked first.
	DockerPool = "DockerMachinePool"
)

// resizePool plays the provider of a MachinePool, given its instances from the oldest on.
func (g *MachineGroup) resizePool(instances []unstructured.Unstructured) error {
	c, api := g.m.management, g.m.api
	// The target is read before the Machines, so a mark made before it was lowered is always seen.
	pool := api.object(api.kind(MachinePool), g.spec.Name)
	if err := c.Client.Get(c.ctx, client.ObjectKeyFromObject(pool), pool); err != nil {
		return err
	}
	machines, err := g.listMachines()
	if err != nil {
		return err
	}
	var marked, others []string
	ids := []string{}
	for _, o := range instances {
		var machine Machine // of which an AWSPool knows nothing
		i := slices.IndexFunc(machines, func(m Machine) bool { return m.Name == o.GetName() })
		if i >= 0 && g.spec.PoolKind == DockerPool {
			machine = machines[i]
		}
		switch {
		case o.GetDeletionTimestamp() != nil, machine.Deleting:
			continue
		case machine.Marked:
			marked = append(marked, o.GetName())
		default:
			others = append(others, o.GetName())
		}
		if id := text(&o, "spec", "providerID"); id != "" {
			ids = append(ids, id)
		}
	}

	members := slices.Concat(marked, others)
	errs := []error{g.publishPool(ids)}
	for range replicas(pool) - len(members) {
		g.serial++
		o := api.object(infrastructure(instanceKind), fmt.Sprintf("%s-%03d", g.spec.Name, g.serial))
		o.SetLabels(map[string]string{api.Group + "/cluster-name": clusterName, api.Group + "/pool-name": g.spec.Name})
		o.Object["spec"] = g.instanceSpec()
		errs = append(errs, c.Client.Create(c.ctx, o))
	}
	for _, name := range members[:max(0, len(members)-replicas(pool))] {
		errs = append(errs,
			client.IgnoreNotFound(c.Client.Delete(c.ctx, api.object(api.kind(machineKind), name))),
			client.IgnoreNotFound(c.Client.Delete(c.ctx, api.object(infrastructure(instanceKind), name))))
	}
	return errors.Join(errs...)
}

// publishPool tells Cluster API of the pool's members.
func (g *MachineGroup) publishPool(ids []string) error {
	c := g.m.management
	o := g.m.api.object(infrastructure(g.spec.PoolKind), g.spec.Name)
	if err := c.Client.Patch(c.ctx, o, mergePatch(object{"spec": object{"providerIDList": ids}})); err != nil {
		return err
	}
	return c.Client.Status().Patch(c.ctx, o, mergePatch(object{"status": object{"replicas": len(ids),
		"ready": true, "initialization": object{"provisioned": true}, "infrastructureMachineKind": instanceKind}}))
}
