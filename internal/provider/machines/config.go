// Package machines makes groups of Cluster API's and OpenShift's Machine API's objects, from a live management
// cluster or from a dump, and resizes them.
package machines

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// The API groups of the two machine APIs, and the namespaces in which OpenShift keeps their objects.
const (
	ClusterAPIGroup = "cluster.x-k8s.io"
	MachineAPIGroup = "machine.openshift.io"

	machineAPINamespace = "openshift-machine-api"
	clusterAPINamespace = "openshift-cluster-api"
)

// Flavour says which objects make groups. Its values are those of --cloud-provider.
type Flavour string

const (
	// Served takes whichever of the two APIs the cluster serves or the dump holds.
	Served Flavour = ""
	// ClusterAPI takes the one API that Config.Group names.
	ClusterAPI Flavour = "clusterapi"
	// OpenShift takes the Machine API's MachineSets, and Cluster API's where those have handed over to it.
	OpenShift Flavour = "openshift"
)

// Config chooses the objects that make groups. The zero value takes all of them.
type Config struct {
	Flavour Flavour
	// Discovery holds the values of --node-group-auto-discovery.
	Discovery []string

	Group       string // CAPI_GROUP
	Version     string // CAPI_VERSION
	DefaultArch string // CAPI_SCALE_ZERO_DEFAULT_ARCH
	// NoClusterAPI turns off the Cluster API half of the OpenShift flavour: OPENSHIFT_CLUSTERAPI_DISABLE.
	NoClusterAPI bool
	// Remote means that the machine objects are in another cluster than the nodes.
	Remote bool
	// Repair has the Machine API's MachineHealthChecks watched, which needs a permission of its own.
	Repair bool
}

// Variables lists those that ConfigFromEnv reads. None holds a secret.
func Variables() (names []string) {
	ConfigFromEnv(Served, nil, func(name string) string {
		names = append(names, name)
		return ""
	})
	return names
}

// ConfigFromEnv returns the Config for a flavour, its discovery specs and the environment that getenv reads.
func ConfigFromEnv(flavour Flavour, discovery []string, getenv func(string) string) Config {
	return Config{
		Flavour:      flavour,
		Discovery:    discovery,
		Group:        getenv("CAPI_GROUP"),
		Version:      getenv("CAPI_VERSION"),
		DefaultArch:  getenv("CAPI_SCALE_ZERO_DEFAULT_ARCH"),
		NoClusterAPI: getenv("OPENSHIFT_CLUSTERAPI_DISABLE") != "",
	}
}

// scope is a Config that has been checked.
type scope struct {
	config Config
	specs  []spec
}

func newScope(c Config) (*scope, error) {
	if !slices.Contains([]Flavour{Served, ClusterAPI, OpenShift}, c.Flavour) {
		return nil, fmt.Errorf("cloud provider %q is neither %s nor %s", c.Flavour, ClusterAPI, OpenShift)
	}
	s := &scope{config: c}
	for _, text := range c.Discovery {
		sp, err := parseSpec(text)
		if err != nil {
			return nil, fmt.Errorf("--node-group-auto-discovery=%q: %w", text, err)
		}
		s.specs = append(s.specs, sp)
	}
	return s, nil
}

// apis lists the API groups in view.
func (s *scope) apis() []string {
	switch {
	case s.config.Flavour == ClusterAPI, s.config.Flavour == Served && s.config.Group != "":
		return []string{cmp.Or(s.config.Group, ClusterAPIGroup)}
	case s.config.Flavour == OpenShift && s.config.NoClusterAPI:
		return []string{MachineAPIGroup}
	}
	return []string{MachineAPIGroup, ClusterAPIGroup}
}

// namespaces lists those of an API that are in view. The empty name stands for all.
func (s *scope) namespaces(api string) []string {
	switch {
	case s.config.Flavour == OpenShift && api == MachineAPIGroup:
		return []string{machineAPINamespace}
	case s.config.Flavour == OpenShift:
		return []string{clusterAPINamespace}
	}
	var names []string
	for _, sp := range s.specs {
		names = append(names, sp.namespace)
	}
	if len(names) == 0 || slices.Contains(names, "") {
		return []string{""}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// spec is one discovery filter. Its terms are ANDed, and empty ones match anything.
type spec struct {
	namespace, cluster string
	labels             labels.Set
}

func parseSpec(text string) (spec, error) {
	name, terms, ok := strings.Cut(text, ":")
	if !ok || strings.Contains(terms, ":") {
		return spec{}, fmt.Errorf("want %s:key=value,key=value", ClusterAPI)
	}
	if name != string(ClusterAPI) && name != string(OpenShift) {
		return spec{}, fmt.Errorf("the discoverer is %q, want %s, or give the --cloud-provider that it is for", name, ClusterAPI)
	}
	sp := spec{labels: labels.Set{}}
	for _, term := range entries(terms) {
		key, value, ok := strings.Cut(term, "=")
		key = strings.TrimSpace(key)
		value = strings.TrimSpace(value)
		switch {
		case !ok || key == "" || strings.Contains(value, "="):
			return spec{}, fmt.Errorf("the term %q is not key=value", term)
		case key == "namespace":
			sp.namespace = value
		case key == "clusterName":
			sp.cluster = value
		default:
			sp.labels[key] = value
		}
	}
	return sp, nil
}

// entries splits a list at its commas, trims each entry and drops the empty ones.
func entries(list string) []string {
	var out []string
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if entry != "" {
			out = append(out, entry)
		}
	}
	return out
}

// discovers reports whether any spec, or the lack of one, lets an object be a group.
func (s *scope) discovers(o *scalable) bool {
	specs := s.specs
	if s.config.Flavour == OpenShift && o.key.api == MachineAPIGroup {
		// OpenShift's operator gives this filter to turn on Cluster API's groups beside the others, not instead of them.
		specs = slices.DeleteFunc(slices.Clone(specs), func(sp spec) bool { return sp.namespace == clusterAPINamespace })
	}
	return len(specs) == 0 || slices.ContainsFunc(specs, func(sp spec) bool {
		return (sp.namespace == "" || sp.namespace == o.key.namespace) &&
			(sp.cluster == "" || sp.cluster == o.cluster) &&
			labels.SelectorFromValidatedSet(sp.labels).Matches(o.labels)
	})
}

// kinds lists those of an API that are in view.
func (s *scope) kinds(api string) []string {
	if api == MachineAPIGroup && s.config.Repair {
		return []string{kindMachine, kindSet, kindHealthCheck}
	}
	if s.config.Flavour == OpenShift || api == MachineAPIGroup {
		return []string{kindMachine, kindSet}
	}
	return []string{kindMachine, kindSet, kindDeployment, kindPool}
}

// sees reports whether a live provider would watch an object.
func (s *scope) sees(k key) bool {
	namespaces := s.namespaces(k.api)
	return slices.Contains(s.apis(), k.api) && slices.Contains(s.kinds(k.api), k.kind) &&
		(namespaces[0] == "" || slices.Contains(namespaces, k.namespace))
}

// view says in words what is watched.
func (s *scope) view() string {
	var parts []string
	for _, api := range s.apis() {
		parts = append(parts, api+" in "+cmp.Or(strings.Join(s.namespaces(api), ", "), "all namespaces"))
	}
	return strings.Join(parts, " and ")
}
