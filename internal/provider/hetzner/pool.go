package hetzner

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

const (
	// poolLabel is all that puts a server in a pool, for cluster-autoscaler and hetzner-k3s too.
	poolLabel   = "hcloud/node-group"
	maxUserData = 32 << 10
)

// pool is one --nodes flag with its part of the cluster config. It does not change once it is configured.
type pool struct {
	nodeConfig

	name, serverType, location string
	min, max                   int
	subnet                     *net.IPNet
	definition                 string
	settings                   cluster.GroupSettings
	// misconfigured is what is wrong with the pool before the API is asked.
	misconfigured *cluster.Finding
}

func parsePool(spec string) (*pool, error) {
	parts := strings.SplitN(spec, ":", 5)
	if len(parts) < 5 || slices.Contains(parts, "") {
		return nil, errors.New("want MIN:MAX:TYPE:LOCATION:NAME, such as 0:3:cpx32:fsn1:workers")
	}
	low, errLow := strconv.Atoi(parts[0])
	high, errHigh := strconv.Atoi(parts[1])
	serverType, location := strings.ToLower(parts[2]), strings.ToLower(parts[3])
	return &pool{min: low, max: high, serverType: serverType, location: location, name: parts[4]}, cmp.Or(errLow, errHigh)
}

func (p *pool) configure(c *clusterConfig) {
	if len(validation.IsValidLabelValue(p.name)) > 0 || len(validation.IsDNS1123Subdomain(strings.ToLower(p.name))) > 0 {
		p.misconfigured = kit.Fault(ReasonBadPool, "rename it in --nodes, with at most 63 letters, digits and dashes",
			"%q cannot start a server's name", p.name)
	} else if err := p.read(c); err != nil {
		p.misconfigured = kit.Fault(ReasonBadPool, "correct "+c.source+" and restart", "%s, pool %s: %v", c.source, p.name,
			err)
	}
	// The user data holds the join token, which a short digest does not give away.
	shape, _ := json.Marshal([]any{p.serverType, p.location, p.CloudInit, p.Labels, p.Taints, p.ImagesForArch}) //nolint:errchkjson // it came from JSON
	sum := sha256.Sum256(shape)
	p.definition = fmt.Sprintf("%x", sum[:8])
}

func (p *pool) read(c *clusterConfig) (err error) {
	if c.legacy != nil {
		p.nodeConfig = *c.legacy
	} else if entry, ok := c.NodeConfigs[p.name]; !ok {
		return errors.New("nodeConfigs has no entry for it")
	} else if err := decode(entry, &p.nodeConfig); err != nil {
		return err
	}
	p.ImagesForArch = cmp.Or(p.ImagesForArch, &c.ImagesForArch)
	if cidr := cmp.Or(p.SubnetIPRange, c.DefaultSubnetIPRange); cidr != "" {
		_, p.subnet, err = net.ParseCIDR(cidr)
		if err != nil {
			return fmt.Errorf("the subnet %q is not a range such as 10.0.1.0/24", cidr)
		}
	}
	if len(p.CloudInit) > maxUserData {
		return fmt.Errorf("the user data has %d bytes, and Hetzner takes %d", len(p.CloudInit), maxUserData)
	}
	for i := range p.Taints {
		t := &p.Taints[i]
		t.Effect = cmp.Or(t.Effect, corev1.TaintEffectNoSchedule)
		t.TimeAdded = nil
		effects := []corev1.TaintEffect{
			corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
		}
		if t.Key == "" || !slices.Contains(effects, t.Effect) {
			return fmt.Errorf("the taint %q needs a key and one of the effects %v", t.ToString(), effects)
		}
	}
	if key, bad := invalidLabel(p.ServerLabels); bad {
		return fmt.Errorf("serverLabels has %q, which is not a valid label", key+"="+p.ServerLabels[key])
	}
	return nil
}

// readSettings takes Bellows' own settings from the pool's config. What is no map of strings may hold a window.
func (p *pool) readSettings() (warnings []cluster.Finding) {
	var values map[string]string
	if p.Settings != nil && json.Unmarshal(p.Settings, &values) != nil {
		p.settings.BadWindow = "the settings of " + p.name + " are not a JSON object of strings"
		return []cluster.Finding{*kit.Fault(kit.ReasonBadSetting, "put each value in quotes, and restart",
			"%s; until then, no pod is evicted from the pool's nodes", p.settings.BadWindow)}
	}
	p.settings, warnings = kit.ReadSettings(p.name, values)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if !kit.IsSetting(key) {
			warnings = append(warnings, *kit.Finding(ReasonSettingIgnored, "use a key such as "+kit.OnlyDuringKey,
				"pool %s has the setting %.60q, which means nothing", p.name, key))
		}
	}
	return warnings
}

func invalidLabel(set map[string]string) (key string, found bool) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(set[key])) > 0 {
			return key, true
		}
	}
	return "", false
}

// newName returns a server name of cluster-autoscaler's form that fits the hostname label.
func (p *pool) newName(random int64) string {
	const room = validation.LabelValueMaxLength - len("-0123456789abcdef")
	return fmt.Sprintf("%s-%x", strings.TrimRight(p.name[:min(len(p.name), room)], ".-"), random)
}

func (p *pool) image(a hcloud.Architecture) reference {
	if a == hcloud.ArchitectureARM {
		return p.ImagesForArch.ARM64
	}
	return p.ImagesForArch.AMD64
}

func goArch(a hcloud.Architecture) string {
	if a == hcloud.ArchitectureARM {
		return "arm64"
	}
	return "amd64"
}

// zone is the label that Hetzner's cloud controller manager gives the nodes of a location, unless that is turned off.
func zone(location string) string {
	datacenters := map[string]string{
		"fsn1": "-dc14", "nbg1": "-dc3", "hel1": "-dc2", "ash": "-dc1", "hil": "-dc1", "sin": "-dc1",
	}
	return location + datacenters[location]
}

// newNode has no storage driver, since a cluster may run none and its nodes would then never count as started.
func (p *pool) newNode(t *hcloud.ServerType, zoneless bool) *cluster.Node {
	known := labels.Set{
		poolLabel: p.name, corev1.LabelInstanceType: p.serverType,
		"csi.hetzner.cloud/location": p.location, "instance.hetzner.cloud/provided-by": "cloud",
	}
	spec := kit.NodeSpec{
		InstanceType: p.serverType, Region: p.location, Arch: goArch(t.Architecture),
		CPUs: int64(t.Cores), MemoryBytes: int64(float64(t.Memory) * (1 << 30)), DiskBytes: int64(t.Disk) << 30,
		Labels: labels.Merge(known, p.Labels), Taints: p.Taints,
	}
	if !zoneless {
		spec.Zone = zone(p.location)
	}
	return spec.Node(p.name + "-template")
}
