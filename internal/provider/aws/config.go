package aws

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"gopkg.in/gcfg.v1"

	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// Config is what a Provider is made from.
type Config struct {
	// SDK has the region, the credentials and any endpoints of the environment.
	SDK sdk.Config

	Nodes, Discovery []string // --nodes and --node-group-auto-discovery
	CloudConfig      string   // a path
	StaticTypes      bool     // ask EC2 about no instance type
	ScanInterval     time.Duration

	MayWrite func() error
	Cluster  kit.Cluster // nil for a dump
}

// selection is the groups that the flags ask for.
type selection struct {
	named map[string]kit.Group
	// tags must all be on a discovered group. An empty value matches any.
	tags map[string]string
}

func (c *Config) selection() (selection, error) {
	s := selection{named: map[string]kit.Group{}, tags: map[string]string{}}
	for _, spec := range c.Nodes {
		g, err := kit.ParseNodes(strings.TrimSpace(spec))
		if err != nil {
			return s, err
		}
		s.named[g.ID] = g
	}
	for _, spec := range c.Discovery {
		invalid := fmt.Errorf("invalid --node-group-auto-discovery %q: want asg:tag=KEY[=VALUE],KEY[=VALUE]", spec)
		terms, ok := strings.CutPrefix(strings.TrimSpace(spec), "asg:tag=")
		if !ok {
			return s, invalid
		}
		for term := range strings.SplitSeq(terms, ",") {
			key, value, _ := strings.Cut(term, "=")
			if strings.TrimSpace(key) == "" {
				return s, invalid
			}
			s.tags[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	if len(s.named)+len(s.tags) == 0 {
		return s, errors.New("aws needs --nodes=MIN:MAX:NAME or --node-group-auto-discovery=asg:tag=KEY")
	}
	return s, nil
}

// discovers reports whether a group with these tags is one that the discovery flags ask for.
func (s selection) discovers(tags map[string]string) bool {
	for key, want := range s.tags {
		if got, ok := tags[key]; !ok || want != "" && got != want {
			return false
		}
	}
	return len(s.tags) > 0
}

// endpoint is where a service is called, and how its requests are signed. It is a ServiceOverride of --cloud-config.
type endpoint struct{ Service, Region, URL, SigningRegion, SigningName string }

// readOverrides returns the endpoints that --cloud-config gives for a region, by service. The rest of the file is the
// cloud controller manager's.
func readOverrides(path, region string) (map[string]endpoint, error) {
	if path == "" {
		return nil, nil
	}
	content, err := kit.ReadConfig(path)
	if err != nil {
		return nil, err
	}
	var file struct{ ServiceOverride map[string]*endpoint }
	if err := gcfg.FatalOnly(gcfg.ReadStringInto(&file, string(content))); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	overrides := map[string]endpoint{}
	for _, name := range slices.Sorted(maps.Keys(file.ServiceOverride)) {
		e := *file.ServiceOverride[name]
		e.Service = strings.ToLower(e.Service)
		u, err := url.Parse(e.URL)
		_, repeated := overrides[e.Service]
		switch {
		case e.Service == "" || e.Region == "" || e.SigningRegion == "" || err != nil || u.Host == "":
			return nil, fmt.Errorf("%s: ServiceOverride %q needs Service, Region, SigningRegion and an http or https URL",
				path, name)
		case !strings.EqualFold(e.Region, region):
		case repeated:
			return nil, fmt.Errorf("%s: ServiceOverride %q is the second for %s in %s", path, name, e.Service, region)
		default:
			overrides[e.Service] = e
		}
	}
	return overrides, nil
}
