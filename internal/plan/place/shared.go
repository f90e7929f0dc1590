package place

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// Question is all that the result of a simulation depends on, beside the what-ifs and what Input.Shared holds
// fixed.
type Question struct {
	Among fit.Set
	Pods  [][]*cluster.Pod
	Rest  any // comparable, and of a type that only this kind of question has
}

// Once returns what simulate does, unless a plan with the same Input.Shared has asked the same question after the same
// what-ifs. Simulate must undo its own, and nobody may change its result.
func Once[T any](s *Simulation, q Question, simulate func() T) T {
	shared := s.State.Shared
	if shared == nil {
		return simulate()
	}
	sum, known := s.Fingerprint(q.Among, q.Pods...)
	if !known {
		return simulate()
	}
	key := [...]any{sum, q.Rest}
	earlier, _ := shared.Load(key)
	result, found := earlier.(T)
	if !found {
		result = simulate()
		shared.Store(key, result)
	}
	return result
}
