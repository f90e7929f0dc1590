package hetzner

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	maxConfig   = 8 << 20
	legacyImage = "ubuntu-20.04"
)

// Config is cluster-autoscaler's settings for Hetzner. It holds secrets, so it is never printed.
type Config struct {
	token, endpoint           string
	network, firewall, sshKey string
	public                    hcloud.ServerCreatePublicNet
	// createTimeout is zero where the planner's provision time is the only limit.
	createTimeout time.Duration
	pools         []*pool
	warnings      []cluster.Finding

	// Cluster is nil where there is only a dump of it. No server is then known to be ours.
	Cluster kit.Cluster
	// Transport carries the requests, and Random draws the ends of servers' names. ReadConfig sets both.
	Transport http.RoundTripper
	Random    func() int64
	// second is the unit of all polling and waiting.
	second time.Duration
}

// clusterConfig is the JSON of HCLOUD_CLUSTER_CONFIG. Pools are decoded one by one, so that a fault stays in its own.
type clusterConfig struct {
	ImagesForArch        images
	DefaultSubnetIPRange string
	NodeConfigs          map[string]json.RawMessage

	source string
	legacy *nodeConfig // for every pool, if there is no JSON
}

type nodeConfig struct {
	CloudInit      string
	Labels         map[string]string
	Taints         []corev1.Taint
	ImagesForArch  *images
	PlacementGroup reference
	SubnetIPRange  string
	ServerLabels   map[string]string
	Firewalls      []reference
	Settings       json.RawMessage
}

type images struct{ AMD64, ARM64 reference }

// reference is an ID or a name. JSON may give an ID as a number.
type reference string

func (r *reference) UnmarshalJSON(data []byte) error {
	if _, err := strconv.ParseUint(string(data), 10, 63); err == nil {
		*r = reference(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(r))
}

// ReadConfig reads the values of --nodes and the HCLOUD_ variables. An error names the setting and quotes no secret.
func ReadConfig(nodes []string, getenv func(string) string) (*Config, error) {
	env := func(name string) string { return strings.TrimSpace(getenv(name)) }
	c := &Config{
		token: env("HCLOUD_TOKEN"), endpoint: cmp.Or(env("HCLOUD_ENDPOINT"), hcloud.Endpoint),
		network: env("HCLOUD_NETWORK"), firewall: env("HCLOUD_FIREWALL"), sshKey: env("HCLOUD_SSH_KEY"),
		Transport: http.DefaultTransport, Random: rand.Int64, second: time.Second,
	}
	if err := c.readVariables(env); err != nil {
		return nil, err
	}
	shared, err := c.readClusterConfig(env)
	if err != nil {
		return nil, err
	}
	for _, spec := range nodes {
		p, err := parsePool(spec)
		if err != nil {
			return nil, fmt.Errorf("invalid --nodes %q: %w", spec, err)
		}
		if shared == nil {
			return nil, errors.New("new servers have no user data: set HCLOUD_CLUSTER_CONFIG, " +
				"HCLOUD_CLUSTER_CONFIG_FILE or HCLOUD_CLOUD_INIT")
		}
		p.configure(shared)
		c.warnings = append(c.warnings, p.readSettings()...)
		if key, bad := invalidLabel(p.Labels); bad {
			c.ignore("correct "+shared.source, "pool %s has the label %q, which no real node can have", p.name,
				key+"="+p.Labels[key])
		}
		if i := slices.IndexFunc(c.pools, func(o *pool) bool { return o.name == p.name }); i >= 0 {
			c.ignore("remove one of them", "--nodes names pool %s twice, and the last one counts", p.name)
			c.pools = slices.Delete(c.pools, i, i+1)
		}
		c.pools = append(c.pools, p)
	}
	if len(c.pools) == 0 {
		c.warnings = append(c.warnings,
			*kit.Finding(ReasonNoPools, "give --nodes=MIN:MAX:TYPE:LOCATION:NAME", "there is no pool to scale"))
	}
	return c, nil
}

func (c *Config) ignore(fix, format string, args ...any) {
	c.warnings = append(c.warnings, *kit.Finding(ReasonSettingIgnored, fix, format, args...))
}

func (c *Config) readVariables(env func(string) string) (err error) {
	if c.token == "" {
		return errors.New("HCLOUD_TOKEN is not set: give it an API token of the Hetzner project")
	}
	if strings.ContainsFunc(c.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("HCLOUD_TOKEN has a space, or a character that no token has")
	}
	if u, err := url.Parse(c.endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("HCLOUD_ENDPOINT is not a URL such as " + hcloud.Endpoint)
	}
	boolean := func(name string) bool {
		on, bad := strconv.ParseBool(cmp.Or(env(name), "true"))
		if bad != nil {
			err = fmt.Errorf("invalid %s %q: want true or false", name, env(name))
		}
		return on
	}
	c.public.EnableIPv4, c.public.EnableIPv6 = boolean("HCLOUD_PUBLIC_IPV4"), boolean("HCLOUD_PUBLIC_IPV6")
	timeout := cmp.Or(env("HCLOUD_SERVER_CREATION_TIMEOUT"), "0")
	if minutes, bad := strconv.ParseUint(timeout, 10, 16); bad == nil {
		c.createTimeout = time.Duration(minutes) * time.Minute
	} else {
		c.ignore("give a number such as 10", "HCLOUD_SERVER_CREATION_TIMEOUT is ignored: %q is not a whole number of minutes",
			timeout)
	}
	return err
}

// readClusterConfig reads the first of the three sources that is set, and returns nil if none is.
func (c *Config) readClusterConfig(env func(string) string) (*clusterConfig, error) {
	const inline, file, legacy = "HCLOUD_CLUSTER_CONFIG", "HCLOUD_CLUSTER_CONFIG_FILE", "HCLOUD_CLOUD_INIT"
	set := slices.DeleteFunc([]string{inline, file, legacy}, func(name string) bool { return env(name) == "" })
	if len(set) == 0 {
		return nil, nil
	}
	config := &clusterConfig{source: set[0]}
	var data []byte
	var err error
	if config.source == file {
		data, err = readFile(env(file))
	} else if data, err = base64.StdEncoding.DecodeString(env(config.source)); err != nil {
		err = fmt.Errorf("want padded base64: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.source, err)
	}
	if config.source == legacy {
		image := reference(cmp.Or(env("HCLOUD_IMAGE"), legacyImage))
		config.legacy = &nodeConfig{CloudInit: string(data)}
		config.ImagesForArch = images{image, image}
		return config, nil
	}
	// The legacy variables earn no warning: kube-hetzner always sets them too, and its users cannot unset them.
	if config.source == inline && env(file) != "" {
		c.ignore("unset it", "%s is ignored, since %s is set", file, inline)
	}
	data, err = io.ReadAll(text.Reader(bytes.NewReader(data)))
	if err == nil {
		err = decode(data, config)
	}
	if err != nil && config.source == file {
		return nil, fmt.Errorf("%s: %s: %w", file, env(file), err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", inline, err)
	}
	return config, nil
}

func readFile(path string) ([]byte, error) {
	if err := text.CheckPath(path); err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxConfig+1))
	if len(data) > maxConfig {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxConfig>>20)
	}
	return data, err
}

// decode says where JSON is wrong without quoting it.
func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not JSON: %w", 1+bytes.Count(data[:max(0, e.Offset-1)], []byte("\n")), e)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(e.Field, "it"), e.Value)
	}
	return err
}
