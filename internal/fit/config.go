package fit

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	yamlutil "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	configKind     = "KubeSchedulerConfiguration"
	configGroup    = "kubescheduler.config.k8s.io/"
	maxConfigBytes = 1 << 20
)

// configFile lists every field of the format, so that a misspelt one is refused, as the scheduler would refuse it.
// Fields without a tag are matched by name in any letter case.
type configFile struct {
	APIVersion, Kind         string
	PercentageOfNodesToScore int
	Profiles                 []profileFile
	Extenders                []json.RawMessage

	Metadata, Parallelism, LeaderElection, ClientConnection, EnableProfiling, EnableContentionProfiling json.RawMessage
	PodInitialBackoffSeconds, PodMaxBackoffSeconds, DelayCacheUntilActive                               json.RawMessage
}

type profileFile struct {
	SchedulerName            string
	PercentageOfNodesToScore *int
	Plugins                  struct {
		MultiPoint, PreFilter, Filter, Score pluginSet

		PreEnqueue, QueueSort, PostFilter, PreScore, Reserve, Permit, PreBind, Bind, PostBind json.RawMessage
		PlacementGenerate, PlacementScore, PodGroupPostFilter                                 json.RawMessage
	}
	PluginConfig []struct {
		Name string
		Args json.RawMessage
	}
}

type pluginSet struct {
	Enabled, Disabled []struct {
		Name   string
		Weight int64
	}
}

// ParseConfig reads a KubeSchedulerConfiguration, in YAML or JSON.
func ParseConfig(data []byte) (Config, error) {
	document, err := onlyDocument(data)
	if err != nil {
		return Config{}, err
	}
	var head struct{ APIVersion, Kind string }
	if json.Unmarshal(document, &head) != nil || !strings.EqualFold(head.Kind, configKind) {
		return Config{}, fmt.Errorf("kind is %q, not %s", head.Kind, configKind)
	}
	if !strings.HasPrefix(strings.ToLower(head.APIVersion), configGroup) {
		return Config{}, fmt.Errorf("apiVersion is %q, not %sv1", head.APIVersion, configGroup)
	}
	var file configFile
	if err := decodeStrictly(document, &file); err != nil {
		return Config{}, err
	}
	var c Config
	if len(file.Extenders) > 0 {
		c.Unfollowed = append(c.Unfollowed, "the scheduler's extenders")
	}
	if len(file.Profiles) == 0 {
		file.Profiles = make([]profileFile, 1)
	}
	for i := range file.Profiles {
		if err := c.addProfile(&file.Profiles[i], file.PercentageOfNodesToScore); err != nil {
			return Config{}, fmt.Errorf("profiles[%d]: %w", i, err)
		}
	}
	return c, nil
}

// onlyDocument returns, as JSON, the one document that is not empty.
func onlyDocument(data []byte) (found []byte, err error) {
	if len(data) > maxConfigBytes {
		return nil, errors.New("it is larger than 1 MiB")
	}
	reader := yamlutil.NewYAMLReader(bufio.NewReader(text.Reader(bytes.NewReader(data))))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			document, err = yaml.YAMLToJSONStrict(document)
		}
		switch {
		case err != nil:
			return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
		case string(document) == "null":
		case found != nil:
			return nil, errors.New("it holds more than one document")
		default:
			found = document
		}
	}
	if found == nil {
		return nil, errors.New("it is empty, and should hold a " + configKind)
	}
	return found, nil
}

func decodeStrictly[T any](document []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be this %s", cmp.Or(mismatch.Field, "it"), mismatch.Value)
	}
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func (c *Config) addProfile(file *profileFile, percentage int) error {
	p := defaultProfile
	p.name = cmp.Or(file.SchedulerName, corev1.DefaultSchedulerName)
	p.percentage = percentage
	if slices.ContainsFunc(c.profiles, func(other *profile) bool { return other.name == p.name }) {
		return fmt.Errorf("another profile has the schedulerName %q", p.name)
	}
	if file.PercentageOfNodesToScore != nil {
		p.percentage = *file.PercentageOfNodesToScore
	}
	if p.percentage < 0 || p.percentage > 100 {
		return fmt.Errorf("percentageOfNodesToScore is %d, not 0 to 100", p.percentage)
	}
	for _, plugin := range file.PluginConfig {
		if err := p.configure(plugin.Name, plugin.Args); err != nil {
			return fmt.Errorf("%s: %w", plugin.Name, err)
		}
	}
	p.reweigh(&file.Plugins.MultiPoint)
	p.reweigh(&file.Plugins.Score)
	c.Unfollowed = distinct(append(c.Unfollowed, unfollowed(file)...))
	c.profiles = append(c.profiles, &p)
	return nil
}

var (
	scorerNames = [scorers]string{
		byTaints: "TaintToleration", byNodeAffinity: "NodeAffinity", bySpread: "PodTopologySpread",
		byPodAffinity: "InterPodAffinity",
		byDevices:     "DynamicResources", byResources: "NodeResourcesFit", byBalance: "NodeResourcesBalancedAllocation",
		byImages: "ImageLocality",
	}
	filterNames = []string{
		"NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit",
		"VolumeRestrictions",
		"NodeVolumeLimits", "VolumeBinding", "VolumeZone", "PodTopologySpread", "InterPodAffinity", "DynamicResources",
		"NodeDeclaredFeatures",
	}
	otherNames = []string{"PrioritySort", "SchedulingGates", "DefaultPreemption", "DefaultBinder"}
)

func named(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}

func (p *profile) reweigh(set *pluginSet) {
	for _, plugin := range set.Disabled {
		if i := slices.IndexFunc(scorerNames[:], named(plugin.Name)); i >= 0 {
			p.weights[i] = 0
		} else if plugin.Name == "*" {
			p.weights = [scorers]int64{}
		}
	}
	for _, plugin := range set.Enabled {
		if i := slices.IndexFunc(scorerNames[:], named(plugin.Name)); i >= 0 {
			p.weights[i] = max(plugin.Weight, 1)
		}
	}
}

// unfollowed lists the profile's foreign plugins, and the filters that it turns off.
func unfollowed(file *profileFile) (notices []string) {
	known := slices.Concat(scorerNames[:], filterNames, otherNames)
	for _, set := range []*pluginSet{&file.Plugins.MultiPoint, &file.Plugins.PreFilter, &file.Plugins.Filter,
		&file.Plugins.Score} {
		var enabled []string
		for _, plugin := range set.Enabled {
			enabled = append(enabled, plugin.Name)
			if !slices.ContainsFunc(known, named(plugin.Name)) {
				notices = append(notices, fmt.Sprintf("the scheduler's plugin %q", plugin.Name))
			}
		}
		for _, plugin := range set.Disabled {
			for _, name := range filterNames {
				if set != &file.Plugins.Score && (plugin.Name == "*" || named(name)(plugin.Name)) &&
					!slices.ContainsFunc(enabled, named(name)) {
					notices = append(notices, "turning off the scheduler's filter "+name)
				}
			}
		}
	}
	return notices
}
