package flags

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/provider"
)

// groupFlags says where groups come from. What differs between providers comes from their registrations.
func groupFlags(s *Settings) []flag {
	p, names := &s.Provider, provider.Names()
	which := "Where groups come from: " + either(names) + ". Unset, run takes " + provider.DefaultName()
	rows := []flag{
		{"cloud-provider", oneOf(&p.Name, names...), "", common, which},
		{"cloud-config", str(&p.Config).as("FILE"), "", common,
			"The provider's configuration; for clusterapi, the management cluster's kubeconfig"},
		{"nodes", each(&p.Nodes, parseGroup).as("MIN:MAX:NAME"), "", common,
			"A group and its size limits" + nodesForms("; for ", ", ")},
		{"node-group-auto-discovery", strs(&p.Discovery).as("SPEC"), "", common,
			"Find groups by " + either(discoveryForms())},
		{"clusterapi-cloud-config-authoritative", boolean(&p.Authoritative), "", rare,
			"With no --cloud-config, the management cluster is the one that the pod runs in, not that of --kubeconfig"},
	}
	for _, r := range provider.Registered() {
		for _, f := range r.Flags {
			rows = append(rows, flag{f.Name, providerValue(p, f), f.Default, rare, f.Help})
		}
	}
	return append(rows,
		flag{"user-agent", str(&p.UserAgent), "cluster-autoscaler", rare, "User agent of calls to the cloud"})
}

func providerValue(p *Provider, f provider.Flag) value {
	return value{form: f.Form, set: func(text string) error {
		if f.Form == "" {
			on, err := parseBool(text)
			if err != nil {
				return err
			}
			text = strconv.FormatBool(on)
		}
		if p.Flags == nil {
			p.Flags = map[string]string{}
		}
		p.Flags[f.Name] = text
		return nil
	}}
}

// ignores reports whether a flag is some provider's, and has no effect with this one.
func (p Provider) ignores(name string) bool {
	r := provider.Lookup(p.Name)
	switch name {
	case "nodes":
		return p.Name != "" && !r.ReadsNodes
	case "node-group-auto-discovery":
		return p.Name != "" && !r.ReadsDiscovery
	case "cloud-config":
		return p.Name != "" && !r.ReadsCloudConfig
	}
	_, ofAProvider := p.Flags[name]
	return ofAProvider && !slices.ContainsFunc(r.Flags, func(f provider.Flag) bool { return f.Name == name })
}

// nodesForms lists the providers whose --nodes has a form of its own, with these words around each name.
func nodesForms(before, after string) string {
	var forms strings.Builder
	for _, r := range provider.Registered() {
		if r.NodesForm != "" {
			forms.WriteString(before + r.Name + after + r.NodesForm)
		}
	}
	return forms.String()
}

// discoveryForms puts the default provider's first.
func discoveryForms() (forms []string) {
	for _, r := range provider.Registered() {
		switch {
		case r.DiscoveryForm == "":
		case r.Default:
			forms = slices.Insert(forms, 0, r.DiscoveryForm)
		default:
			forms = append(forms, r.DiscoveryForm)
		}
	}
	return forms
}

// either writes "a, b or c".
func either(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
