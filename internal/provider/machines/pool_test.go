package machines

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func TestPoolWhoseCloudChoosesIsNeverLowered(t *testing.T) {
	s := newStillOf(t, rig.ClusterAPI, sized(capi, kindPool, "s", 3).backedBy("AWSMachinePool"))
	p := s.open()
	s.wantFailure(p.Remove(t.Context(), s.id, names(s.b)), cluster.Other, "AWSMachinePool")
	s.want(3)
	s.must(p.Resize(t.Context(), s.id, 3, 4))
	s.want(4)
}

func TestPoolThatDeletesAtTheMarkIsStillLoweredOnce(t *testing.T) {
	s := newStillOf(t, rig.ClusterAPI, sized(capi, kindPool, "s", 3).backedBy("AzureMachinePool"))
	s.edit(s.b, func(o obj) obj { return o.with("metadata.finalizers", "[example.com/hold]") })
	p := s.open()
	var once atomic.Bool
	s.setHook(func(r *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		reply, err := send()
		if r.Method == http.MethodPut && !once.Swap(true) {
			if err := s.Client.Delete(r.Context(), s.b.DeepCopy()); err != nil {
				t.Error(err)
			}
		}
		return reply, err
	})
	for range 2 {
		s.must(p.Remove(t.Context(), s.id, names(s.b)))
		s.want(2, "b")
	}
}
