package azure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

// Config is what a Provider is made from.
type Config struct {
	Subscription, ResourceGroup string
	// SDK has the cloud's endpoints, and any transport of a test.
	SDK        azcore.ClientOptions
	Credential azcore.TokenCredential
	Identity   string // names the Credential in a message

	// AKSCluster and AKSResourceGroup locate the node pools. Where they are empty, the ResourceGroup's name may.
	AKSCluster, AKSResourceGroup string
	PricesURL                    string // of the retail prices, or empty for the dated table
	ListSizes                    bool   // ask Azure even about the sizes that the table has
	ForceDelete, NoStorageLabels bool
	SetLife, VMLife              time.Duration // of the listings; zero is the default

	Nodes, Discovery []string // --nodes and --node-group-auto-discovery
	ScanInterval     time.Duration
	MayWrite         func() error
	Cluster          kit.Cluster // nil for a dump
}

// settings reads the environment, and below it the cloud config. Its errors never hold a text setting's value.
type settings struct {
	file   map[string]any // by key in lower case
	getenv func(string) string
	err    error
}

func readSettings(path string, getenv func(string) string) (*settings, error) {
	s := &settings{file: map[string]any{}, getenv: getenv}
	if path == "" {
		return s, nil
	}
	content, err := kit.ReadConfig(path)
	if err != nil {
		return nil, fmt.Errorf("--cloud-config: %w", err)
	}
	var file map[string]any
	if err := json.Unmarshal(content, &file); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok { // its message would quote a part of a secret
			line += strings.Count(string(content[:syntax.Offset]), "\n")
		}
		return nil, fmt.Errorf("--cloud-config: %s, line %d: want a JSON object, as in azure.json", path, line)
	}
	for key, value := range file {
		s.file[strings.ToLower(key)] = value
	}
	return s, nil
}

// lookup takes keys of the file and variables, which have an underscore. Of those that are set, the last wins.
func (s *settings) lookup(names []string) (name, value string) {
	for _, n := range names {
		var given string
		if strings.Contains(n, "_") {
			given = s.getenv(n)
		} else if v := s.file[strings.ToLower(n)]; v != nil {
			given = fmt.Sprint(v)
		}
		if given = strings.TrimSpace(given); given != "" {
			name, value = n, given
		}
	}
	return name, value
}

func (s *settings) text(names ...string) string {
	_, value := s.lookup(names)
	return value
}

func (s *settings) on(usual bool, names ...string) bool {
	name, value := s.lookup(names)
	on, err := strconv.ParseBool(strings.ToLower(cmp.Or(value, strconv.FormatBool(usual))))
	if err != nil {
		s.err = errors.Join(s.err, fmt.Errorf("%s is %.40q: want true or false", name, value))
	}
	return on
}

func (s *settings) seconds(names ...string) time.Duration {
	name, value := s.lookup(names)
	n, err := strconv.ParseUint(cmp.Or(value, "0"), 10, 31)
	if err != nil {
		s.err = errors.Join(s.err, fmt.Errorf("%s is %.40q: want a whole number of seconds", name, value))
	}
	return time.Duration(n) * time.Second
}

// fill sets all that cluster-autoscaler's settings say. Those for the ETag and for flexible sets are always on here.
func (s *settings) fill(c *Config) (err error) {
	if kind := s.text("vmType", "ARM_VM_TYPE"); kind != "" && !strings.EqualFold(kind, "vmss") {
		return fmt.Errorf("vmType or ARM_VM_TYPE is %.40q: only vmss is supported, for scale sets of either mode", kind)
	}
	c.Subscription = s.text("subscriptionId", "ARM_SUBSCRIPTION_ID")
	c.ResourceGroup = s.text("resourceGroup", "ARM_RESOURCE_GROUP")
	c.AKSCluster = s.text("clusterName", "CLUSTER_NAME")
	c.AKSResourceGroup = s.text("clusterResourceGroup", "ARM_CLUSTER_RESOURCE_GROUP")
	c.ListSizes = s.on(false, "enableDynamicInstanceList", "AZURE_ENABLE_DYNAMIC_INSTANCE_LIST")
	c.ForceDelete = s.on(false, "enableForceDelete", "AZURE_ENABLE_FORCE_DELETE")
	c.NoStorageLabels = !s.on(true, "enableLabelPredictionsOnTemplate", "AZURE_ENABLE_LABEL_PREDICTIONS_ON_TEMPLATE")
	c.SetLife = s.seconds("vmssCacheTTLInSeconds", "vmssCacheTTL", "AZURE_VMSS_CACHE_TTL_IN_SECONDS", "AZURE_VMSS_CACHE_TTL")
	c.VMLife = s.seconds("vmssVirtualMachinesCacheTTLInSeconds", "vmssVmsCacheTTL",
		"AZURE_VMSS_VMS_CACHE_TTL_IN_SECONDS", "AZURE_VMSS_VMS_CACHE_TTL")
	var private bool
	if c.SDK.Cloud, private, err = s.cloud(); err != nil {
		return err
	}
	if c.Credential, c.Identity, err = s.credential(c.SDK, private); err != nil {
		err = fmt.Errorf("signing in to Azure with %s: %w", c.Identity, err)
	}
	return cmp.Or(s.err, err)
}
