package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Resources is an amount of each resource that the scheduler counts. It is a value: no method changes its receiver.
type Resources struct {
	CPU       int64    `json:"milliCPU,omitempty"`
	Memory    int64    `json:"memory,omitempty"`
	Ephemeral int64    `json:"ephemeralStorage,omitempty"`
	Pods      int64    `json:"pods,omitempty"`
	Scalars   []Scalar `json:"scalars,omitempty"` // by name, none of them zero
}

// Scalar is an amount of huge pages or of an extended resource.
type Scalar struct {
	Name  corev1.ResourceName `json:"name"`
	Value int64               `json:"value"`
}

// Get returns the amount of one resource; CPU is in millicores.
func (r Resources) Get(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return r.CPU
	case corev1.ResourceMemory:
		return r.Memory
	case corev1.ResourceEphemeralStorage:
		return r.Ephemeral
	case corev1.ResourcePods:
		return r.Pods
	}
	for _, s := range r.Scalars {
		if s.Name == name {
			return s.Value
		}
	}
	return 0
}

// All yields each resource whose amount is not zero.
func (r Resources) All(yield func(corev1.ResourceName, int64) bool) {
	fixed := [...]Scalar{
		{corev1.ResourceCPU, r.CPU}, {corev1.ResourceMemory, r.Memory},
		{corev1.ResourceEphemeralStorage, r.Ephemeral}, {corev1.ResourcePods, r.Pods},
	}
	for _, part := range [][]Scalar{fixed[:], r.Scalars} {
		for _, s := range part {
			if s.Value != 0 && !yield(s.Name, s.Value) {
				return
			}
		}
	}
}

// Plus returns r + n×o.
func (r Resources) Plus(o Resources, n int64) Resources {
	r.CPU += n * o.CPU
	r.Memory += n * o.Memory
	r.Ephemeral += n * o.Ephemeral
	r.Pods += n * o.Pods
	if len(o.Scalars) == 0 {
		return r
	}
	sum := slices.Clone(r.Scalars)
	for _, s := range o.Scalars {
		i := 0
		for i < len(sum) && sum[i].Name < s.Name {
			i++
		}
		if i == len(sum) || sum[i].Name != s.Name {
			sum = slices.Insert(sum, i, Scalar{Name: s.Name})
		}
		sum[i].Value += n * s.Value
	}
	if r.Scalars = slices.DeleteFunc(sum, func(s Scalar) bool { return s.Value == 0 }); len(r.Scalars) == 0 {
		r.Scalars = nil
	}
	return r
}

// Holds returns how many times, up to most, the request fits into r.
func (r Resources) Holds(request Resources, most int64) int64 {
	limit := func(have, want int64) {
		if want > 0 {
			most = min(most, max(0, have)/want)
		}
	}
	limit(r.CPU, request.CPU)
	limit(r.Memory, request.Memory)
	limit(r.Ephemeral, request.Ephemeral)
	limit(r.Pods, request.Pods)
	for _, s := range request.Scalars {
		limit(r.Get(s.Name), s.Value)
	}
	return most
}
