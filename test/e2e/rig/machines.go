package rig

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Machines is a machine API: its definitions, its real controllers, and a stand-in for the cloud beneath them.
type Machines struct {
	api                  API
	management, workload *Cluster
	controllers          *Process
	webhookAddress       string
	hasCluster           bool
	wake                 chan struct{}

	mu     sync.Mutex // held throughout a pass of the cloud
	groups []*MachineGroup
}

// Machines installs a machine API, and starts its controllers.
func (c *Cluster) Machines(api API) *Machines {
	c.t.Helper()
	return c.MachinesOf(c, api)
}

// MachinesOf is [Cluster.Machines] for a management cluster, whose machines join another.
func (c *Cluster) MachinesOf(workload *Cluster, api API) *Machines {
	c.t.Helper()
	m := &Machines{api: api, management: c, workload: workload, webhookAddress: c.FreeAddress(), wake: make(chan struct{}, 1)}
	if api == ClusterAPIV1beta1 {
		workload.env = append(workload.env, "CAPI_VERSION="+api.Version)
	}
	c.Namespace(api.Namespace)
	m.install()
	m.StartControllers()
	m.startCloud()
	return m
}

// StartControllers starts the controllers afresh.
func (m *Machines) StartControllers() {
	m.management.t.Helper()
	m.run()
}

// StopControllers stops the controllers. The webhooks go on, so that objects can still be written.
func (m *Machines) StopControllers() {
	m.management.t.Helper()
	m.run("-reconcile=false")
}

func (m *Machines) run(flags ...string) {
	c := m.management
	c.t.Helper()
	if m.controllers != nil {
		m.controllers.Kill()
	}
	m.controllers = c.Start(Command{Name: "controllers", Program: built(c.t, controllers), Env: []string{"GOGC=300"}, Args: append(flags,
		"-provider="+m.api.Provider, "-kubeconfig="+c.plane.file(controllersKubeconfig),
		"-webhook-address="+m.webhookAddress, "-cert-dir="+c.plane.dir, fmt.Sprint("-migration=", m.api == MigratingMachineAPI))})
	if m.api.openShift() {
		return
	}
	c.Eventually("Cluster API's webhooks", func() error {
		probe := m.api.object(m.api.kind("Cluster"), "probe")
		probe.Object["spec"] = object{"infrastructureRef": reference(infrastructure(clusterKind), "probe")}
		return c.Client.Create(c.ctx, probe, client.DryRunAll)
	})
}

// list reads the objects of a kind in the API's namespace, by name.
func (m *Machines) list(kind schema.GroupVersionKind, options ...client.ListOption) ([]unstructured.Unstructured, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := m.management.Client.List(m.management.ctx, &list, append(options, client.InNamespace(m.api.Namespace))...)
	slices.SortFunc(list.Items, func(a, b unstructured.Unstructured) int { return strings.Compare(a.GetName(), b.GetName()) })
	return list.Items, err
}

// mergePatch is a JSON merge patch.
type mergePatch object

func (mergePatch) Type() types.PatchType { return types.MergePatchType }

func (p mergePatch) Data(client.Object) ([]byte, error) { return json.Marshal(p) }
