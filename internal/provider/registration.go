package provider

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/rbac"
)

// Registration is all that the rest of Bellows knows of a provider. Only Name and Open are required.
type Registration struct {
	// Name is the value of --cloud-provider. The empty name serves a read-only command that is given none.
	Name string
	// Open connects to the cloud. The provider lasts as long as the context.
	Open func(context.Context, Env) (Provider, error)
	// Order is the provider's place in the help, from 1. Those without one follow, by name.
	Order int
	// Default marks the provider that bellows run takes when it is given none.
	Default bool
	// MachineAPI marks a provider whose machines are Kubernetes objects, and so can be in a dump.
	MachineAPI bool

	// ReadsNodes, ReadsDiscovery and ReadsCloudConfig say whether it heeds --nodes, --node-group-auto-discovery and
	// --cloud-config. A user who gives one that it does not heed is told so.
	ReadsNodes, ReadsDiscovery, ReadsCloudConfig bool
	// NodesForm is for the help, if --nodes is not MIN:MAX:NAME. DiscoveryForm is that of --node-group-auto-discovery.
	NodesForm, DiscoveryForm string
	// Flags are the provider's own.
	Flags []Flag

	// GPULabel is the node label that holds the type of a node's GPUs.
	GPULabel string
	// Defaults adjusts the planner's options, once the flags have been read.
	Defaults func(*plan.Options)
	// Permissions are those that it needs in the scaled cluster, beyond rbac's table. Start-up and doctor check them.
	Permissions []rbac.Permission
	Doctor      Checks
	// Inference, if set, lets read-only commands work out the groups without calling the cloud.
	Inference *Inference
	// Catalog, if set, is a catalogue that needs no connection. It serves any group whose machine type is in it.
	Catalog Catalog
}

// Flag is a command-line flag of one provider. Its value arrives in [Env.Flags].
type Flag struct {
	Name, Default, Help string
	// Form stands for the value in the help, such as NAME. Without one the flag is a switch: "true" or "false".
	Form string
}

// Env is what a provider is opened with.
type Env struct {
	Nodes       []string // --nodes; each starts with a valid "MIN:MAX:"
	Discovery   []string // --node-group-auto-discovery
	CloudConfig string   // --cloud-config, a path
	UserAgent   string   // --user-agent
	// Flags has the values of the Registration's Flags, by name, and GPULabel is the Registration's.
	Flags    map[string]string
	GPULabel string

	Version      string // of Bellows
	ScanInterval time.Duration
	Options      *plan.Options

	// MayWrite must be asked just before each write to the cloud, retries included. It fails unless this process
	// is the leader, and always in a read-only command.
	MayWrite func() error
	// Client reads the cluster that is being scaled. It is nil where there is only a dump.
	Client corev1client.CoreV1Interface
	// Snapshot is set by a command that has read the cluster already, and asks for the groups only once.
	Snapshot *cluster.Snapshot
	// Management finds the cluster that holds the objects of a machine API.
	Management func(context.Context) (Management, error)
}

// Management is the cluster that holds the objects of a machine API.
type Management struct {
	// Config lets a write through only when MayWrite would.
	Config *rest.Config
	// Remote means that the nodes are in another cluster.
	Remote bool
	// Getenv falls back on the variables of an installed autoscaler. A dump may supply those, so they must never
	// choose an address or a credential.
	Getenv func(string) string
}

// Checks is what a provider adds to bellows doctor, which asks every provider: the one in use may be unknown.
type Checks struct {
	// TokenVariable is the environment variable with its credential. Doctor offers to replace a refused one.
	TokenVariable string
	// ManagedAutoscaler returns a finding if the Lease's holder is the host of the cloud's own autoscaler. Its message
	// goes on from "the Lease is held by HOST".
	ManagedAutoscaler func(host string) *cluster.Finding
	// UnmatchedDiscovery finds the values of --node-group-auto-discovery that match none of these group IDs.
	UnmatchedDiscovery func(discovery, groups []string) []cluster.Finding
	// Suggest looks at the nodes for a way to fix one of the Fleet's warnings. It returns nil if it has none.
	Suggest func(warning cluster.Finding, eachNode func(visit func(*corev1.Node)) error) *Suggestion
}

// Suggestion is doctor's further help with a warning.
type Suggestion struct {
	Detail string
	// Rewrite, if set, corrects one of the controller's arguments, and returns any other as it is.
	Rewrite func(argument string) string
	// Fix is added to the warning's fix when doctor offers the corrected argument.
	Fix string
}

// Inference works out a cloud's groups from --nodes, the status ConfigMap and the nodes. A key ties a group to its
// nodes: it is the group's ID in lower case, unless Identify says otherwise.
type Inference struct {
	// Cloud is its name in a message.
	Cloud string
	// Runs reports whether a node is one of the cloud's.
	Runs func(*cluster.Node) bool
	// KeyOf returns the key of the group that a node seems to be in, or "".
	KeyOf func(*cluster.Node) string
	// Holds, in place of KeyOf, reports whether a node seems to be in the group with this ID.
	Holds func(group string, n *cluster.Node) bool
	// Identify, if set, returns the provider's spelling of a group's ID and its key, or "" for an ID of another form.
	Identify func(id string) (canonical, key string)
	// Named reads what follows MIN:MAX: in --nodes, and returns nil if that is not of the cloud's form.
	Named func(spec string, nodes []*cluster.Node) *cluster.Group
	// Reported reports whether a group in the status is one of the cloud's. Runs says whether any node is.
	Reported func(g *cluster.Group, runs bool) bool
	// Describe, if set, adds what the cloud knows of a group with these nodes, such as its price. There may be none.
	Describe func(g *cluster.Group, members []*cluster.Node)
}

// registry is written only while the program is initialised.
var registry = map[string]Registration{}

// Register is called from the init function of a provider's package, which package all imports.
func Register(r Registration) {
	if _, taken := registry[r.Name]; taken {
		panic("two providers are registered as " + r.Name)
	}
	registry[r.Name] = r
}

// Lookup returns the zero Registration for an unknown name.
func Lookup(name string) Registration { return registry[name] }

// Registered lists the providers that have a name, in the order of the help.
func Registered() []Registration {
	var all []Registration
	for name, r := range registry {
		if name != "" {
			all = append(all, r)
		}
	}
	slices.SortFunc(all, func(a, b Registration) int {
		byOrder := cmp.Compare(cmp.Or(a.Order, math.MaxInt), cmp.Or(b.Order, math.MaxInt))
		return cmp.Or(byOrder, cmp.Compare(a.Name, b.Name))
	})
	return all
}

// Names lists the values of --cloud-provider.
func Names() (names []string) {
	for _, r := range Registered() {
		names = append(names, r.Name)
	}
	return names
}

// DefaultName is the provider that bellows run takes when it is given none.
func DefaultName() string {
	for _, r := range Registered() {
		if r.Default {
			return r.Name
		}
	}
	return ""
}
