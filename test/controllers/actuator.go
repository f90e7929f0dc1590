package main

import (
	"context"
	"encoding/json"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/openshift/machine-api-operator/pkg/controller/machine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// actuator is the part of OpenShift's Machine controller that each cloud supplies. The rig's cloud takes its orders
// as RigMachine objects, the same as from Cluster API.
//
// Create and Delete wait for the cloud's answer, since the controller would otherwise look again only after 30 seconds.
type actuator struct {
	client client.Client
}

const poll = 200 * time.Millisecond

func instanceOf(m *machinev1.Machine) *unstructured.Unstructured {
	instance := &unstructured.Unstructured{}
	instance.SetAPIVersion("infrastructure.cluster.x-k8s.io/v1beta2")
	instance.SetKind("RigMachine")
	instance.SetNamespace(m.Namespace)
	instance.SetName(m.Name)
	return instance
}

// providerID is empty unless the cloud has accepted the machine. If it has refused, refusal says why.
func (a actuator) providerID(ctx context.Context, m *machinev1.Machine) (id, refusal string, err error) {
	instance := instanceOf(m)
	err = a.client.Get(ctx, client.ObjectKeyFromObject(instance), instance)
	id, _, _ = unstructured.NestedString(instance.Object, "spec", "providerID")
	refusal, _, _ = unstructured.NestedString(instance.Object, "status", "refusal")
	return id, refusal, err
}

func (a actuator) Create(ctx context.Context, m *machinev1.Machine) error {
	var spec map[string]any
	if err := json.Unmarshal(m.Spec.ProviderSpec.Value.Raw, &spec); err != nil {
		return err
	}
	instance := instanceOf(m)
	instance.Object["spec"] = spec
	if err := client.IgnoreAlreadyExists(a.client.Create(ctx, instance)); err != nil {
		return err
	}
	err := wait.PollUntilContextCancel(ctx, poll, false, func(ctx context.Context) (bool, error) {
		id, refusal, err := a.providerID(ctx, m)
		if refusal != "" {
			return false, machine.InvalidMachineConfiguration("%s", refusal)
		}
		return id != "", err
	})
	if err != nil {
		return err
	}
	return a.Update(ctx, m)
}

func (a actuator) Update(ctx context.Context, m *machinev1.Machine) error {
	if m.Spec.ProviderID != nil {
		return nil
	}
	id, _, err := a.providerID(ctx, m)
	if err != nil {
		return err
	}
	before := m.DeepCopy()
	m.Spec.ProviderID = &id
	return a.client.Patch(ctx, m, client.MergeFrom(before))
}

func (a actuator) Exists(ctx context.Context, m *machinev1.Machine) (bool, error) {
	id, _, err := a.providerID(ctx, m)
	return id != "", client.IgnoreNotFound(err)
}

func (a actuator) Delete(ctx context.Context, m *machinev1.Machine) error {
	return wait.PollUntilContextCancel(ctx, poll, true, func(ctx context.Context) (bool, error) {
		err := a.client.Delete(ctx, instanceOf(m))
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
}
