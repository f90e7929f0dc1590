package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// virtualMachine is as much of a VirtualMachineInstance as matters here.
type virtualMachine struct {
	Metadata struct {
		Namespace, Name string
		UID             types.UID
	}
	Status struct {
		MigrationState *struct {
			StartTimestamp, EndTimestamp metav1.Time
			SourceNode, TargetNode       string
			Completed, Failed            bool
		}
	}
}

// migrations reads each virtual machine's latest migration. The earlier ones are those that this Meter has seen.
func (m *Meter) migrations(ctx context.Context, window time.Duration, now time.Time) (*policy.Migrations, error) {
	machines, err := m.virtualMachines(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing virtualmachineinstances: %w", err)
	}
	read := &policy.Migrations{Read: now, Latest: map[string]policy.Migration{}, Nodes: map[string]time.Time{}}
	ends := map[types.UID][]time.Time{}
	for _, vm := range machines {
		state, uid := vm.Status.MigrationState, vm.Metadata.UID
		if state == nil {
			continue
		}
		latest := policy.Migration{Start: state.StartTimestamp.Time, End: state.EndTimestamp.Time}
		if latest.End.IsZero() && (state.Completed || state.Failed || latest.Start.IsZero()) {
			ends[uid] = m.migrated[uid] // it never ran, or has yet to: then its target pod shows it
			continue
		}
		latest.Earlier = slices.DeleteFunc(slices.Clone(m.migrated[uid]), func(end time.Time) bool {
			return end.Equal(latest.End) || now.Sub(end) >= window
		})
		ends[uid] = latest.Earlier
		active := now
		if !latest.End.IsZero() {
			ends[uid], active = append(slices.Clip(latest.Earlier), latest.End), latest.End
		}
		read.Latest[vm.Metadata.Namespace+"/"+vm.Metadata.Name] = latest
		for _, node := range []string{state.SourceNode, state.TargetNode} {
			if active.After(read.Nodes[node]) {
				read.Nodes[node] = active
			}
		}
	}
	m.migrated = ends
	return read, nil
}

// virtualMachines is empty on a cluster without KubeVirt.
func (m *Meter) virtualMachines(ctx context.Context) (all []virtualMachine, _ error) {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	for next := ""; ; {
		body, err := m.client.RESTClient().Get().AbsPath("/apis/kubevirt.io/v1/virtualmachineinstances").
			Param("limit", strconv.Itoa(pageSize)).Param("continue", next).
			SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		var page struct {
			Metadata metav1.ListMeta
			Items    []virtualMachine
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, err
		}
		all, next = append(all, page.Items...), page.Metadata.Continue
		if next == "" {
			return all, nil
		}
	}
}
