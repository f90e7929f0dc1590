package gce

import (
	"errors"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/gce/gcetest"
)

func TestMachineErrorsAreTyped(t *testing.T) {
	for _, c := range []struct {
		code, message string
		kind          cluster.FailureKind
		fix           string
	}{
		{"ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", "No stock", cluster.StockOut, "another zone"},
		{"QUOTA_EXCEEDED", "Quota 'CPUS' exceeded", cluster.Quota, "Quotas"},
		{"IP_SPACE_EXHAUSTED_WITH_DETAILS", "IP space of 'pods' is exhausted", cluster.Quota, "pod range"},
		{"PERMISSIONS_ERROR", "No access to the image", cluster.Denied, "service agent"},
		{"CONDITION_NOT_MET", "Constraint constraints/compute.vmExternalIpAccess violated", cluster.Configuration, "private nodes"},
		{"CONDITION_NOT_MET", "Specified reservation r1 does not exist", cluster.Configuration, "reservation"},
		{"NOVEL", "Something else", cluster.Other, ""},
	} {
		r := newRig(t)
		id := r.AddGroup("a", 0)
		r.Fail(id, c.code, c.message)
		p := r.open()
		r.must(p.Resize(t.Context(), id, 0, 1))
		r.fleet(p)
		in := r.group(p, id).Instances[0]
		if in.State != cluster.Failed || in.Failure.Code != c.code || in.Failure.Message != c.message {
			t.Fatalf("%s: %+v, want a failed machine with the cloud's words", c.code, in)
		}
		wantFailure(t, in.Failure, c.kind, c.fix)
	}
}

func TestUnclearScaleUpCountsUntilItIsPlainlyNotMade(t *testing.T) {
	r := newRig(t)
	id := r.AddGroup("a", 1)
	p := r.open()
	r.LoseReplies(sendTries)
	wantFailure(t, p.Resize(t.Context(), id, 1, 2), cluster.Unclear, "")
	if g := r.group(p, id); g.Target != 2 || len(g.Instances) != 2 || r.Size(id) != 2 {
		t.Fatalf("after every reply was lost: %+v and a real target of %d, want one more machine", g, r.Size(id))
	}

	r.Refuse("createInstances", gcetest.Refusal{Status: 503})
	wantFailure(t, p.Resize(t.Context(), id, 2, 4), cluster.Unclear, "")
	if g := r.group(p, id); g.Target != 4 || len(g.Instances) != 4 {
		t.Errorf("after a request that may yet arrive: %+v, want it counted", g)
	}
	if why := r.group(p, id).NoShrink; why == nil || why.Reason != "TargetUnsettled" {
		t.Errorf("NoShrink is %v, so the minimum may rest on machines that never come", why)
	}
	wantFailure(t, p.Resize(t.Context(), id, 2, 4), cluster.Retry, "")
	for _, changes := range p.unseen {
		for i := range changes {
			changes[i].Until = time.Time{}
		}
	}
	if g := r.group(p, id); g.Target != 2 || len(p.unseen) != 0 {
		t.Errorf("after its time is up: %+v, want it forgotten", g)
	}
}

func TestRefusedWriteNamesThePermission(t *testing.T) {
	r := newRig(t)
	id := r.AddGroup("a", 1)
	r.Refuse("createInstances", gcetest.Refusal{Status: 403, Reason: "forbidden"})
	p := r.open()
	wantFailure(t, p.Resize(t.Context(), id, 1, 2), cluster.Denied, "compute.instanceGroupManagers.update")
	if g := r.group(p, id); g.Target != 1 || r.Writes() != 1 {
		t.Errorf("target %d after %d writes, want 1 and 1", g.Target, r.Writes())
	}
}

func TestNoWriteStartsOnceTheLeaseIsLost(t *testing.T) {
	r := newRig(t)
	id := r.AddGroup("a", 2)
	r.config.MayWrite = func() error {
		if r.Writes() > 0 {
			return errors.New("not the leader")
		}
		return nil
	}
	p := r.open()
	r.LoseReply()
	wantFailure(t, p.Resize(t.Context(), id, 2, 3), cluster.Unclear, "")
	wantFailure(t, p.Resize(t.Context(), id, 3, 4), cluster.Retry, "")
	wantFailure(t, p.Remove(t.Context(), id, r.Machines(id)[:1]), cluster.Retry, "")
	if g := r.group(p, id); r.Writes() != 1 || g.Target != 3 {
		t.Errorf("%d writes and a target of %d, want 1 and 3", r.Writes(), g.Target)
	}
}

func TestLoweringWithdrawsOnlyWhatWasNeverListed(t *testing.T) {
	r := newRig(t)
	id := r.AddGroup("a", 2)
	r.Edit(id, func(m *manager, _ []*compute.ManagedInstance) { m.TargetSize = 5 })
	r.must(r.open().Resize(t.Context(), id, 5, 2))
	if r.Size(id) != 2 || len(r.Machines(id)) != 2 {
		t.Errorf("target %d with %v, want both machines", r.Size(id), r.Machines(id))
	}
}

func TestLargeScaleUpIsSplitAndValidlyNamed(t *testing.T) {
	r := newRig(t)
	id := r.AddGroup("a", 0)
	r.Edit(id, func(m *manager, _ []*compute.ManagedInstance) { m.BaseInstanceName = "vm-###[4]" })
	r.must(r.open().Resize(t.Context(), id, 0, 1200))
	if name := lastSegment(r.Machines(id)[0]); r.Size(id) != 1200 || r.Writes() != 2 || len(name) != 7 || !strings.HasPrefix(name, "vm-") {
		t.Errorf("%d machines such as %s in %d requests, want 1200 such as vm-x7k2 in 2", r.Size(id), name, r.Writes())
	}
}

func TestDeletionThatFailsSaysWhy(t *testing.T) {
	r := newRig(t)
	id := r.AddGroup("a", 1)
	victim := r.Machines(id)
	r.Hold(victim[0])
	p := r.open()
	r.must(p.Remove(t.Context(), id, victim))
	r.Edit(id, func(_ *manager, vms []*compute.ManagedInstance) {
		vms[0].LastAttempt = &compute.ManagedInstanceLastAttempt{Errors: &compute.ManagedInstanceLastAttemptErrors{
			Errors: []*compute.ManagedInstanceLastAttemptErrorsErrors{{Code: "RESOURCE_IN_USE", Message: "It is in use"}}}}
	})
	if in := r.group(p, id).Instances[0]; in.State != cluster.Deleting || in.Held == nil || !strings.Contains(in.Held.Message, "It is in use") {
		t.Errorf("%+v, want it deleting, with the cloud's words", in)
	}
}
