package cluster_test

import (
	goruntime "runtime"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
)

// largest is the largest cluster that Kubernetes supports: 5,000 nodes and 150,000 pods.
var largest = clustertest.Large{Nodes: 5000}

func heap() float64 {
	var m goruntime.MemStats
	goruntime.GC()
	goruntime.ReadMemStats(&m)
	return float64(m.HeapAlloc) / mi
}

func BenchmarkBuildSnapshot(b *testing.B) {
	objects, groups := slices.Collect(largest.Objects), largest.Groups()
	for b.Loop() {
		clustertest.Snapshot(groups, objects...)
	}
}

func BenchmarkHoldSnapshot(b *testing.B) {
	for b.Loop() {
		before := heap()
		s := largest.Store()
		s.Snapshot()
		b.ReportMetric(heap()-before, "MiB-held")
		goruntime.KeepAlive(s)
	}
}

func BenchmarkPodUpdate(b *testing.B) {
	s := largest.Store()
	pods := make([]*corev1.Pod, largest.Nodes)
	for i := range pods {
		pods[i] = largest.Pod(i * 7)
	}
	next := 0
	update := func(b *testing.B) {
		p := pods[next%len(pods)]
		next++
		ready := &p.Status.Conditions[0].Status
		if *ready == corev1.ConditionTrue {
			*ready = corev1.ConditionFalse
		} else {
			*ready = corev1.ConditionTrue
		}
		if s.Apply(cluster.Put{Object: p}) != cluster.Changed {
			b.Fatal("the update changed nothing")
		}
	}
	// Each update copies its node, since each node has been shared since its last one.
	b.Run("alone", func(b *testing.B) {
		for b.Loop() {
			if update(b); next%len(pods) == 0 {
				s.Snapshot()
			}
		}
	})
	b.Run("with a Snapshot", func(b *testing.B) {
		for b.Loop() {
			update(b)
			s.Snapshot()
		}
	})
}

func BenchmarkMembership(b *testing.B) {
	s, groups := largest.Store(), largest.Groups()
	for b.Loop() {
		groups[0].Target++
		s.Apply(cluster.FleetSeen{Fleet: &cluster.Fleet{Groups: groups}})
		s.Snapshot()
	}
}
