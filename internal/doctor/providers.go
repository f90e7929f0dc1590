package doctor

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// This file runs the checks that providers register. It asks them all, since the provider in use may be unknown.

func isTokenVariable(name string) bool {
	return name != "" && slices.ContainsFunc(provider.Registered(), func(r provider.Registration) bool {
		return r.Doctor.TokenVariable == name
	})
}

// managedAutoscaler returns nil unless the host is that of a cloud's own autoscaler.
func managedAutoscaler(host string) *cluster.Finding {
	for _, r := range provider.Registered() {
		if r.Doctor.ManagedAutoscaler == nil {
			continue
		}
		if f := r.Doctor.ManagedAutoscaler(host); f != nil {
			return f
		}
	}
	return nil
}

// unmatchedDiscovery finds the discovery specs that match none of cluster-autoscaler's groups. Bellows says so itself.
func (e *exam) unmatchedDiscovery(groups []report.NamedFinding) (unmatched []cluster.Finding) {
	var ids []string
	for _, g := range groups {
		ids = append(ids, g.Name)
	}
	for _, r := range provider.Registered() {
		if r.Doctor.UnmatchedDiscovery != nil {
			unmatched = append(unmatched, r.Doctor.UnmatchedDiscovery(e.settings.Provider.Discovery, ids)...)
		}
	}
	return unmatched
}

// suggest adds a provider's further help to the check that reports one of its warnings.
func (e *exam) suggest(ctx context.Context, warning cluster.Finding, check *report.Check) {
	eachNode := func(visit func(*corev1.Node)) error { return e.eachNode(ctx, visit) }
	for _, r := range provider.Registered() {
		if r.Doctor.Suggest == nil {
			continue
		}
		if s := r.Doctor.Suggest(warning, eachNode); s != nil {
			check.Details = []string{s.Detail}
			e.offerRewrite(s, check)
		}
	}
}

// offerRewrite gives the check a command that corrects the first argument which the suggestion changes.
func (e *exam) offerRewrite(s *provider.Suggestion, check *report.Check) {
	if s.Rewrite == nil || e.in.Kind != "Deployment" {
		return
	}
	c := e.in.Container()
	for field, list := range map[string][]string{"command": c.Command, "args": c.Args} {
		if i := slices.IndexFunc(list, func(arg string) bool { return s.Rewrite(arg) != arg }); i >= 0 {
			check.Fix += ". " + s.Fix
			check.Command = e.patch(edit{"replace", fmt.Sprint(field, "/", i), s.Rewrite(list[i])})
			return
		}
	}
}
