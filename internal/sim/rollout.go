package sim

import "slices"

// rollOut starts to replace every pod of a workload, as a new image would.
func (s *Simulation) rollOut(w *workload) {
	for _, p := range w.pods {
		p.outdated = true
	}
	s.enqueue(w)
	s.unsettle()
}

// rolling reports whether a pod from before the last rollout is still to be replaced.
func (w *workload) rolling() bool {
	return slices.ContainsFunc(w.pods, func(p *pod) bool { return p.outdated && !p.terminating() })
}

// rollDeployment is one step of a rolling update with the default limits: a quarter more pods than the replicas,
// rounded up, and a quarter of the replicas unavailable, rounded down.
func (s *Simulation) rollDeployment(w *workload, live []*pod) {
	surge, unavailable := w.surge(), w.replicas/4
	var old, current []*pod
	ready := 0
	for _, p := range live {
		if p.outdated {
			old = append(old, p)
		} else {
			current = append(current, p)
		}
		if p.ready {
			ready++
		}
	}
	for range min(w.replicas-len(current), w.replicas+surge-len(live)) {
		s.create(w, w.nextName(), "", nil)
	}
	s.trim(current, w.replicas)
	for _, p := range s.inScaleInOrder(old) {
		if p.ready && ready <= w.replicas-unavailable {
			continue
		}
		if p.ready {
			ready--
		}
		s.terminate(p, nil)
	}
}

// rollStatefulSet ends the newest outdated pod, once every pod is ready.
func (s *Simulation) rollStatefulSet(w *workload) {
	if slices.ContainsFunc(w.pods, func(p *pod) bool { return !p.ready }) {
		return
	}
	for _, p := range slices.Backward(w.pods) {
		if p.outdated {
			s.terminate(p, nil)
			return
		}
	}
}
