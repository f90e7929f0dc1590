package sim

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bellows-autoscaler/bellows/internal/sim/scenario"
)

// This file is the faults' part for pods whose replacements start first.

// drawReplaceFirst has dice of its own, so that it changes no other draw.
func drawReplaceFirst(s *scenario.Scenario, seed uint64) {
	if rand.New(rand.NewPCG(seed, 1801)).IntN(5) == 0 {
		s.Flags = append(s.Flags, "--replace-pods-first")
	}
}

func isAboutRelease(r *http.Request) bool {
	return strings.Contains(r.URL.Path, "/deployments/") ||
		r.Method == http.MethodPatch && path.Base(path.Dir(r.URL.Path)) == "pods"
}

func (p *replica) serveRelease(r *http.Request) (runtime.Object, error) {
	name := path.Base(r.URL.Path)
	if r.Method == http.MethodGet {
		return &appsv1.Deployment{}, p.send(readDeployment, name, func(bool) error { return nil })
	}
	to := &corev1.Pod{}
	body, err := io.ReadAll(r.Body)
	if err = errors.Join(err, json.Unmarshal(body, to)); err != nil {
		return nil, err
	}
	to.Namespace, to.Name = "default", name
	if live := p.pods[keyOf(to)]; live != nil {
		to.Labels, to.Annotations = merged(live.object.Labels, to.Labels), merged(live.object.Annotations, to.Annotations)
	}
	if (&pod{object: to}).released() && p.acting() {
		p.checkPause(name + " is released")
	}
	return to, p.send(relabelPod, name, func(bool) error { return p.relabel(to) })
}

// merged applies a merge patch, whose nulls have been decoded as empty values.
func merged(to, patch map[string]string) map[string]string {
	all := labels.Merge(to, patch)
	maps.DeleteFunc(all, func(key, value string) bool {
		_, patched := patch[key]
		return patched && value == ""
	})
	return all
}

// checkReplaced holds the eviction of a released pod to there being another that has become ready.
func (p *replica) checkReplaced(evicted *pod) {
	started := func(o *pod) bool { return o != evicted && o.object.Status.StartTime != nil }
	if w := evicted.owner; evicted.released() && w.replicas > 0 && !slices.ContainsFunc(w.pods, started) {
		p.breaks(1, "%s is evicted before its replacement is ready", evicted.object.Name)
	}
}

// leftReleased names a pod that is still out of its ReplicaSet.
func (r *trial) leftReleased() string {
	for _, w := range r.workloads {
		if i := slices.IndexFunc(w.pods, func(p *pod) bool { return p.released() && !p.terminating() }); i >= 0 {
			return w.pods[i].object.Name + " is left released"
		}
	}
	return ""
}
