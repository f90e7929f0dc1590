package gce

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// A slice is a group of machines whose accelerators are wired together. It has all of its machines or none, and takes
// no request that names one, so it is resized.

// tpuHosts is how many machines the template's TPU topology spans, such as 4 for 4x4 with 4 chips on each. It is zero
// if the template has none.
func (t *template) tpuHosts() int {
	each, all := tpuChips(t.machineType), int64(1)
	for side := range strings.SplitSeq(t.labels[topologyLabel], "x") {
		n, err := strconv.ParseInt(side, 10, 16)
		if err != nil || n < 1 || each == 0 || all > 1<<20 {
			return 0
		}
		all *= n
	}
	return int(all / each)
}

func (m *mig) isSlice() bool {
	if policy := m.TargetSizePolicy; policy != nil && policy.Mode == "BULK" {
		return true
	}
	t := m.template
	if t == nil {
		return false
	}
	placed := t.placed || m.ResourcePolicies != nil && m.ResourcePolicies.WorkloadPolicy != ""
	return t.tpuHosts() > 1 || familyOf(t.machineType) == "a4x" && placed
}

// sizeSlice makes a slice's limits its one size. Where the template does not tell that, the maximum in --nodes does,
// but not that of a prefix, which many groups share.
func (r *refresh) sizeSlice(m *mig) {
	if !m.isSlice() {
		return
	}
	size := 0
	if m.template != nil {
		size = m.template.tpuHosts()
	}
	if _, named := r.selection.named[m.ref]; named && size == 0 {
		size = m.max
	}
	const fix = "name the group in --nodes, with the number of machines in the slice as its maximum"
	switch {
	case size == 0:
		m.stopGrowth(kit.Finding(ReasonSliceSize, fix, "%s has all of its machines or none, and their number is unknown",
			m.ref.name))
	case size > m.max:
		m.stopGrowth(kit.Finding(ReasonSliceSize, fix, "%s has %d machines or none, and its maximum is %d", m.ref.name, size,
			m.max))
	case m.min > 0:
		m.min, m.max = size, size
	default:
		m.max = size
	}
}

// noteBulkFailure gives the machines of a slice the error that the group reports for them all.
func (m *mig) noteBulkFailure() {
	if m.Status == nil || m.Status.BulkInstanceOperation == nil {
		return
	}
	check := m.Status.BulkInstanceOperation.LastProgressCheck
	if !m.Status.BulkInstanceOperation.InProgress || check == nil || check.Error == nil || len(check.Error.Errors) == 0 {
		return
	}
	var all []cloudError
	for _, e := range check.Error.Errors {
		all = append(all, cloudError{e.Code, e.Message})
	}
	failure := combined(all)
	for i := range m.members {
		if vm := &m.members[i]; vm.State == cluster.Creating && !vm.exists && failure.Kind != cluster.Retry {
			vm.State, vm.Failure = cluster.Failed, failure
		}
	}
}

func (p *Provider) growSlice(ctx context.Context, m *mig, size int) error {
	f := p.send(ctx, m.ref, "adding machines to ", func(requestID string) (*compute.Operation, error) {
		return p.api.resize(ctx, m.ref, requestID, size)
	})
	if f == nil || f.Kind == cluster.Unclear {
		p.wrote(m.ref, kit.Change{Size: size})
	}
	return orNil(f)
}

// removeSlice empties the group, which takes the doomed machines and no others only if there are no others.
func (p *Provider) removeSlice(ctx context.Context, m *mig, members, doomed []member) error {
	staying := slices.DeleteFunc(slices.Clone(members), func(vm member) bool { return vm.State == cluster.Deleting })
	if len(doomed) < len(staying) {
		return &cluster.Failure{Kind: cluster.Other, Message: fmt.Sprintf(
			"%s is deleted only as a whole, and %d of its machines are to stay", m.ref.name, len(staying)-len(doomed))}
	}
	f := p.send(ctx, m.ref, "deleting machines of ", func(requestID string) (*compute.Operation, error) {
		return p.api.resize(ctx, m.ref, requestID, 0)
	})
	if f == nil {
		p.wrote(m.ref, deletions(doomed)...)
	}
	return orNil(f)
}
