package gce

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/gcfg.v1"
	"gopkg.in/warnings.v0"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const maxCloudConfig = 1 << 20

// cloudConfig is the file that --cloud-config names.
type cloudConfig struct {
	Global struct {
		ProjectID   string `gcfg:"project-id"`
		LocalZone   string `gcfg:"local-zone"`
		TokenURL    string `gcfg:"token-url"`
		TokenBody   string `gcfg:"token-body"`
		APIEndpoint string `gcfg:"api-endpoint"`
		ClusterName string `gcfg:"cluster-name"`
	}
	Price map[string]*struct{ Hourly, Spot string }

	prices  map[string]rate // Price, with zero for what is missing or bad
	ignored []cluster.Finding
}

// othersKeys are those of the cloud controller manager, which shares the file.
var othersKeys = []string{
	"regional", "multizone", "container-api-endpoint", "network-project-id", "network-name", "subnetwork-name", "stack-type",
	"secondary-range-name", "node-instance-prefix", "node-tags", "alpha-features",
}

// parsePrice returns zero for what is not a price.
func parsePrice(text string) float64 {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !(f > 0 && f < 1e9) {
		return 0
	}
	return f
}

func (c *cloudConfig) readPrices() {
	c.prices = map[string]rate{}
	for _, name := range slices.Sorted(maps.Keys(c.Price)) {
		read := func(key, text string) float64 {
			price := parsePrice(text)
			if price == 0 && text != "" {
				c.ignored = append(c.ignored, *kit.Finding(ReasonSettingIgnored, "give a plain number above 0, with no currency sign",
					"--cloud-config gives %.40q for %s in [price %.80q], which is ignored", text, key, name))
			}
			return price
		}
		c.prices[name] = rate{read("hourly", c.Price[name].Hourly), read("spot", c.Price[name].Spot)}
	}
}

func readCloudConfig(path string) (*cloudConfig, error) {
	c := &cloudConfig{}
	if path == "" {
		return c, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--cloud-config: %w", err)
	}
	defer f.Close()
	if err := c.read(f); err != nil {
		return nil, fmt.Errorf("--cloud-config: %s: %w", path, err)
	}
	return c, nil
}

func (c *cloudConfig) read(r io.Reader) error {
	content, err := io.ReadAll(io.LimitReader(text.Reader(r), maxCloudConfig+1))
	if err != nil {
		return err
	} else if len(content) > maxCloudConfig {
		return errors.New("it is larger than 1 MiB")
	}
	err = gcfg.ReadStringInto(c, string(content))
	if fatal := gcfg.FatalOnly(err); fatal != nil {
		return fatal
	}
	for _, w := range warnings.WarningsOnly(err) {
		if !slices.ContainsFunc(othersKeys, func(key string) bool {
			return strings.Contains(strings.ToLower(w.Error()), strconv.Quote(key))
		}) {
			c.ignored = append(c.ignored, *kit.Finding(ReasonSettingIgnored, "correct or remove it",
				"--cloud-config has an unknown setting at %s", strings.TrimPrefix(w.Error(), "can't store data at ")))
		}
	}
	c.ignored = slices.Compact(c.ignored)
	c.readPrices()
	return c.check()
}

func (c *cloudConfig) check() error {
	g := &c.Global
	if g.TokenURL == "nil" { // the cloud controller manager's way to ask for default credentials
		g.TokenURL = ""
	}
	switch {
	case g.ProjectID != "" && !validProject.MatchString(g.ProjectID):
		return fmt.Errorf("project-id %.80q is not a project's ID", g.ProjectID)
	case g.LocalZone != "" && !validZone.MatchString(g.LocalZone) && !validRegion.MatchString(g.LocalZone):
		return fmt.Errorf("local-zone %.80q is not a zone or a region, such as us-central1-a", g.LocalZone)
	case g.TokenURL != "" && !fitForTokens(g.TokenURL):
		return errors.New("token-url must be an https URL")
	case g.APIEndpoint != "" && !fitForTokens(g.APIEndpoint):
		return errors.New("api-endpoint must be an https URL, such as https://compute.googleapis.com/compute/v1/")
	}
	return nil
}

// fitForTokens reports whether a request to the address is encrypted or stays on this machine.
func fitForTokens(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" &&
		(u.Scheme == "https" || u.Scheme == "http" && net.ParseIP(u.Hostname()).IsLoopback())
}
