package policyfile

import (
	"maps"
	"math"
	"net/url"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/bellows-autoscaler/bellows/internal/policy"
)

// header is what both versions have at the top.
type header struct {
	APIVersion   string    `json:"apiVersion"`
	Kind         string    `json:"kind"`
	Metadata     yaml.Node `json:"metadata"`
	NodeSelector string    `json:"nodeSelector"`
	PerNode      *uint64   `json:"maxNoOfPodsToEvictPerNode"`
	PerNamespace *uint64   `json:"maxNoOfPodsToEvictPerNamespace"`
}

func (h *header) build(l *loader) *policy.Policy {
	return &policy.Policy{
		NodeSelector: l.selectorText(".nodeSelector", h.NodeSelector),
		Limits:       policy.Limits{PerNode: count(h.PerNode), PerNamespace: count(h.PerNamespace)},
	}
}

func count(n *uint64) *int {
	if n == nil {
		return nil
	}
	return new(int(min(*n, math.MaxInt32)))
}

// seconds stops at 136 years, short of where a Duration would overflow.
func seconds(n *uint64) *time.Duration {
	if n == nil {
		return nil
	}
	return new(time.Duration(min(*n, math.MaxUint32)) * time.Second)
}

type policyV2 struct {
	header

	Profiles      []profileV2 `json:"profiles"`
	Total         *uint64     `json:"maxNoOfPodsToEvictTotal"`
	FailureEvents bool        `json:"evictionFailureEventNotification"`
	GracePeriod   *uint64     `json:"gracePeriodSeconds"`
	Collector     struct {
		Enabled bool `json:"enabled"`
	} `json:"metricsCollector"`
	Providers []struct {
		Source     string             `json:"source"`
		Prometheus prometheusProvider `json:"prometheus"`
	} `json:"metricsProviders"`
}

type prometheusProvider struct {
	URL       string `json:"url"`
	AuthToken *struct {
		Secret struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"secretReference"`
	} `json:"authToken"`
}

type profileV2 struct {
	Name         string `json:"name"`
	PluginConfig []struct {
		Name string    `json:"name"`
		Args yaml.Node `json:"args"`
	} `json:"pluginConfig"`
	Plugins struct {
		PreSort           pluginSet `json:"presort"`
		Sort              pluginSet `json:"sort"`
		Deschedule        pluginSet `json:"deschedule"`
		Balance           pluginSet `json:"balance"`
		Filter            pluginSet `json:"filter"`
		PreEvictionFilter pluginSet `json:"preevictionfilter"`
	} `json:"plugins"`
}

type pluginSet struct {
	Enabled  []string `json:"enabled"`
	Disabled []string `json:"disabled"`
}

func (l *loader) v1alpha2() *policy.Policy {
	var in policyV2
	l.decode(l.root, &in, "")
	l.Unknown = nil // what is left to decode is the plugins' args
	p := in.build(l)
	p.Limits.Total, p.GracePeriod, p.FailureEvents = count(in.Total), seconds(in.GracePeriod), in.FailureEvents
	sources := in.sources(l, p)
	l.require(len(in.Profiles) <= maxProfiles, ".profiles", "has %d, and the limit is %d", len(in.Profiles), maxProfiles)
	for i := 0; i < len(in.Profiles) && l.err == nil; i++ {
		if profile := in.Profiles[i].build(l, item(".profiles", i), sources); len(profile.Strategies) > 0 {
			p.Profiles = append(p.Profiles, profile)
		}
	}
	return p
}

// sources checks the metrics providers, and lists the sources that strategies may use.
func (in *policyV2) sources(l *loader, p *policy.Policy) []policy.Source {
	sources := []policy.Source{policy.FromRequests}
	if in.Collector.Enabled {
		sources = append(sources, policy.FromMetricsServer)
	}
	for i, provider := range in.Providers {
		path := item(".metricsProviders", i)
		source := policy.Source(provider.Source)
		l.oneOf(path+".source", provider.Source, string(policy.FromMetricsServer), string(policy.FromPrometheus))
		l.require(!slices.Contains(sources, source), path+".source",
			"%s is given twice, here or as metricsCollector", source)
		sources = append(sources, source)
		if source == policy.FromPrometheus {
			p.Prometheus = provider.Prometheus.build(l, path+".prometheus")
		}
	}
	return sources
}

func (in *prometheusProvider) build(l *loader, path string) *policy.Prometheus {
	// The URL may hold a password, so no message repeats it.
	u, err := url.Parse(in.URL)
	l.require(err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https"), path+".url",
		"want a URL that starts with http:// or https://")
	p := &policy.Prometheus{URL: in.URL}
	if in.AuthToken != nil {
		p.SecretNamespace = in.AuthToken.Secret.Namespace
		p.SecretName = in.AuthToken.Secret.Name
		l.require(p.SecretNamespace != "" && p.SecretName != "", path+".authToken.secretReference",
			"needs both namespace and name")
	}
	return p
}

// configured is an entry of pluginConfig.
type configured struct {
	policy.Strategy

	path     string
	enabled  bool
	cooldown *policy.Cooldown // of KubevirtMigrationAware
}

func (in *profileV2) build(l *loader, path string, sources []policy.Source) policy.Profile {
	profile := policy.Profile{Name: in.Name}
	entries := in.configs(l, path, &profile.Evictor)
	path += ".plugins."
	enable := func(point string, names []string) {
		for i, name := range names {
			at := item(path+point+".enabled", i)
			l.oneOf(at, name, strategyNames()...)
			l.require(extensionPoint(name) == point, at, "%s belongs under %s", name, extensionPoint(name))
			entry := entries[name]
			l.require(entry != nil, at, "%s needs an entry in pluginConfig, even one with no args", name)
			if l.err != nil || entry.enabled {
				continue
			}
			low, _ := entry.Args.(policy.LowUtilization)
			l.require(slices.Contains(sources, low.Source), entry.path+".args.metricsUtilization",
				"needs the source %s in metricsProviders", low.Source)
			entry.enabled = true
			profile.Strategies = append(profile.Strategies, entry.Strategy)
		}
	}
	sets := &in.Plugins
	enable("deschedule", sets.Deschedule.Enabled)
	enable("balance", sets.Balance.Enabled)
	l.among(path+"filter.enabled", sets.Filter.Enabled, defaultEvictor, migrationAware)
	l.among(path+"preevictionfilter.enabled", sets.PreEvictionFilter.Enabled, defaultEvictor, migrationAware)
	switch entry := entries[migrationAware]; {
	case slices.Contains(slices.Concat(sets.Filter.Enabled, sets.PreEvictionFilter.Enabled), migrationAware):
		l.require(entry != nil, path+"filter", "%s needs an entry in pluginConfig, even one with no args", migrationAware)
		if entry != nil {
			profile.Evictor.Cooldown = entry.cooldown
		}
	case entry != nil:
		l.warn(entry.path, "%s has no effect until it is in plugins.filter.enabled", migrationAware)
	}

	unused := map[string][]string{
		"presort.enabled": sets.PreSort.Enabled, "sort.enabled": sets.Sort.Enabled,
		"deschedule.disabled": sets.Deschedule.Disabled, "balance.disabled": sets.Balance.Disabled,
		"filter.disabled": sets.Filter.Disabled, "preevictionfilter.disabled": sets.PreEvictionFilter.Disabled,
	}
	for _, field := range slices.Sorted(maps.Keys(unused)) {
		if len(unused[field]) > 0 {
			l.warn(path+field, "has no effect")
		}
	}
	for _, name := range strategyNames() {
		if entry := entries[name]; entry != nil && !entry.enabled {
			l.warn(entry.path, "%s has no effect until it is in plugins.%s.enabled", name, extensionPoint(name))
		}
	}
	return profile
}

// configs checks every entry of pluginConfig, enabled or not, and returns the first of each name.
func (in *profileV2) configs(l *loader, path string, evictor *policy.Evictor) map[string]*configured {
	entries := map[string]*configured{}
	for i, config := range in.PluginConfig {
		entry := &configured{path: item(path+".pluginConfig", i)}
		l.oneOf(entry.path+".name", config.Name, append(strategyNames(), defaultEvictor, migrationAware)...)
		if l.err != nil {
			break
		}
		first, at := entries[config.Name] == nil, entry.path+".args"
		if first {
			entries[config.Name] = entry
		} else {
			l.warn(entry.path, "has no effect, since the first entry for %s counts", config.Name)
		}
		if config.Name == migrationAware {
			var args cooldownArgs
			l.decode(&config.Args, &args, at)
			entry.cooldown = args.build(l, at)
			continue
		}
		if config.Name != defaultEvictor {
			args := strategies[policy.Name(config.Name)]()
			l.decode(&config.Args, args, at)
			entry.Strategy = args.scope(l, at)
			entry.Args = args.build(l, at)
			continue
		}
		var args evictorArgs
		l.decode(&config.Args, &args, at)
		if built := args.build(l, at); first {
			*evictor = built
		}
	}
	return entries
}
