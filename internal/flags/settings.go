// Package flags holds cluster-autoscaler's flags, and Bellows' own, as one table that fills typed Settings. The
// parser, the help and the reference page all come from that table.
package flags

import (
	"time"

	"github.com/bellows-autoscaler/bellows/internal/control"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// Upstream is the release of cluster-autoscaler whose flags the table holds.
const Upstream = "1.36.1"

// Settings is a checked command line. Each field is the flag of like name.
type Settings struct {
	Control   control.Options
	Policy    Policy
	Secure    Secure
	Provider  Provider
	Client    Client
	Server    Server
	Lease     Lease
	Logging   Logging
	Reporting Reporting
	Expander  Expander
	// AddedGroups do not exist. Only plan and simulate try them.
	AddedGroups []plan.NewGroup
	// Notice is one sentence that names all that was given and has no effect. It is empty if there is nothing.
	Notice string

	given []string // the names of the flags on the command line
	idle  []string // what Notice names
}

// Provider says where groups come from.
type Provider struct {
	// Name is empty only for an Offline command that was given none.
	Name          string
	Config        string   // --cloud-config
	Nodes         []string // each starts with a valid "min:max:"
	Discovery     []string // --node-group-auto-discovery
	Authoritative bool     // --clusterapi-cloud-config-authoritative
	UserAgent     string
	// Flags has the values of the flags that providers register, by name.
	Flags map[string]string
}

// Client says how to reach the API server.
type Client struct {
	Kubeconfig  string
	Context     string
	Server      string // --kubernetes
	ContentType string
	QPS         float64
	Burst       int
}

// Server is the listener for metrics and health.
type Server struct {
	Address       string
	WebAddress    string
	MaxInactivity time.Duration
	MaxFailing    time.Duration
	MaxStartup    time.Duration // at least the two above
	Profiling     bool
	Snapshot      bool // --debugging-snapshot-enabled
}

// Secure is the listener of bellows deschedule.
type Secure struct {
	Host              string
	Port              int
	NoMetrics         bool
	CertFile, KeyFile string
	MinVersion        uint16
	Ciphers           []uint16
	HTTP2, NoHTTP2    bool
}

// Lease is leader election.
type Lease struct {
	Namespace     string // Control.Namespace, unless deschedule is given another
	Enabled       bool
	Name          string
	Duration      time.Duration
	RenewDeadline time.Duration
	RetryPeriod   time.Duration
}

// Reporting steers the status ConfigMap, events and metrics.
type Reporting struct {
	WriteStatus     bool
	StatusName      string
	DuplicateEvents bool
	PerGroupMetrics bool
}

// Expander is the server behind --expander=grpc.
type Expander struct{ URL, Cert string }
