package operator

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/operator/api"
)

// Config is the operator's environment variables, which are those of OpenShift's, and its flags.
type Config struct {
	Version string // RELEASE_VERSION
	// Watched holds the MachineAutoscalers, Namespace the autoscaler, and Home the operator and its Service.
	Watched, Namespace, DeschedulerNamespace, Home string

	// Pod is the operator's own.
	Pod string
	// Owner, if set, is a ClusterRole whose deletion takes with it the webhooks and the Secret that the operator makes.
	Owner string

	Name, Image, Provider, ExtraArg string
	Verbosity                       int

	LeaderElection            bool
	LeaseNamespace, LeaseName string

	Webhooks bool
	CertDir  string

	Host                                              string
	WebhookPort, ServicePort, MetricsPort, HealthPort int
}

// ReadEnvironment fills in all that is not a flag.
func (c *Config) ReadEnvironment(getenv func(string) string) error {
	var errs []error
	text := func(name, initial string) string { return cmp.Or(getenv(name), initial) }
	number := func(name, initial string) int {
		n, err := strconv.ParseUint(text(name, initial), 10, 16)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s is %q: want a whole number from 0 to 65535", name, getenv(name)))
		}
		return int(n)
	}
	on := func(name string) bool {
		b, err := strconv.ParseBool(text(name, "true"))
		if err != nil {
			errs = append(errs, fmt.Errorf("%s is %q: want true or false", name, getenv(name)))
		}
		return b
	}
	c.Version, c.Pod = getenv("RELEASE_VERSION"), getenv("POD_NAME")
	c.Owner = getenv("OWNER_CLUSTER_ROLE")
	c.Watched, c.Namespace = text("WATCH_NAMESPACE", api.DefaultNamespace), text("CLUSTER_AUTOSCALER_NAMESPACE",
		api.DefaultNamespace)
	c.DeschedulerNamespace, c.Home = text("DESCHEDULER_NAMESPACE",
		api.DeschedulerNamespace), text("POD_NAMESPACE", c.Watched)
	c.Name, c.Image = text("CLUSTER_AUTOSCALER_NAME", api.DefaultName), getenv("CLUSTER_AUTOSCALER_IMAGE")
	c.Provider, c.ExtraArg = getenv("CLUSTER_AUTOSCALER_CLOUD_PROVIDER"), getenv("CLUSTER_AUTOSCALER_EXTRA_ARGS")
	c.Verbosity = number("CLUSTER_AUTOSCALER_VERBOSITY", "1")
	c.LeaderElection = on("LEADER_ELECTION")
	c.LeaseNamespace, c.LeaseName = text("LEADER_ELECTION_NAMESPACE", api.DefaultNamespace), text("LEADER_ELECTION_ID",
		"cluster-autoscaler-operator-leader")
	c.Webhooks, c.WebhookPort = on("WEBHOOKS_ENABLED"), number("WEBHOOKS_PORT", "8443")
	c.CertDir, c.MetricsPort = text("WEBHOOKS_CERT_DIR",
		"/etc/cluster-autoscaler-operator/tls"), number("METRICS_PORT", "8080")
	if _, err := flags.Parse([]string{"--cloud-provider=" + cmp.Or(c.Provider, "clusterapi")}); err != nil {
		errs = append(errs, fmt.Errorf("CLUSTER_AUTOSCALER_CLOUD_PROVIDER: %w", err))
	}
	return errors.Join(errs...)
}
