package gce

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	poolLabel      = "cloud.google.com/gke-nodepool"
	maxPodsLabel   = "cloud.google.com/gke-max-pods-per-node"
	podSlotsLabel  = "cloud.google.com/pod-slots"
	priceLabel     = "bellows.io/hourly-price"
	resourcePrefix = "clusterautoscaler-nodetemplate-resources."
)

// kubeEnv is what a template's kube-env says about its nodes. The rest of it holds credentials, so none of that is
// kept, and no message quotes it.
type kubeEnv struct {
	clusterName string
	labels      map[string]string
	taints      []corev1.Taint

	os, distribution, arch string
	pods                   int64
	reserved, extended     corev1.ResourceList
	memoryMargin           margin
	diskMargin             margin
	localSSDs              int64 // that hold ephemeral storage
	noBootStorage          bool
	gpuShares              int64 // how many nvidia.com/gpu each GPU is advertised as

	price   float64 // zero if not given
	options cluster.GroupOptions
	ignored []string
}

// margin is an eviction threshold: bytes, or a share of the capacity.
type margin struct {
	bytes int64
	share float64
}

// parseKubeEnv reads first what is needed to shrink a group (its cluster, labels, price and options), and returns that
// even with an error in what describes a new node. Empty text gives the defaults.
func parseKubeEnv(text string) (e kubeEnv, err error) {
	var raw struct {
		Cluster string `json:"CLUSTER_NAME"`
		Vars    string `json:"AUTOSCALER_ENV_VARS"`
		Labels  string `json:"NODE_LABELS"`
		Taints  string `json:"NODE_TAINTS"`
		Args    string `json:"KUBELET_TEST_ARGS"`
		NewArgs string `json:"KUBELET_ARGS"`
		Pages2M string `json:"HUGEPAGE_2M"`
		Pages1G string `json:"HUGEPAGE_1G"`
	}
	if yaml.Unmarshal([]byte(text), &raw) != nil {
		return e, errors.New("kube-env is not a YAML map of strings")
	}
	vars := pairs(raw.Vars, ";")
	args := pairs(strings.Join(strings.Fields(raw.Args+" "+raw.NewArgs), " "), " ")
	or := func(key, fallback string) string {
		if value, ok := vars[key]; ok {
			return value
		}
		return fallback
	}
	e = kubeEnv{
		clusterName: raw.Cluster, labels: pairs(or("node_labels", raw.Labels), ","),
		os: cmp.Or(vars["os"], "linux"), distribution: vars["os_distribution"], arch: vars["arch"],
		noBootStorage: vars["BLOCK_EPH_STORAGE_BOOT_DISK"] == "true",
	}
	if given, ok := e.labels[priceLabel]; ok {
		e.price = parsePrice(given)
		if e.price == 0 {
			e.ignore(priceLabel, given)
		}
	}
	e.readOptions(pairs(vars["autoscaling_options"], ","))

	if e.os != "linux" && e.os != "windows" {
		return e, fmt.Errorf("kube-env has os=%.40q, which is neither linux nor windows", e.os)
	}
	e.taints, err = parseTaints(or("node_taints", raw.Taints))
	if err != nil {
		return e, err
	}
	e.reserved, err = parseResources("kube_reserved", pairs(or("kube_reserved", args["--kube-reserved"]), ","))
	if err != nil {
		return e, err
	}
	extended := pairs(vars["extended_resources"], ",")
	for key, value := range e.labels {
		if name, ok := strings.CutPrefix(key, resourcePrefix); ok {
			extended[name] = value
		}
	}
	e.extended, err = parseResources("extended_resources", extended)
	if err != nil {
		return e, err
	}
	e.addExtended("hugepages-2Mi", e.countUpTo(28, "HUGEPAGE_2M", raw.Pages2M)*2*mib)
	e.addExtended("hugepages-1Gi", e.countUpTo(20, "HUGEPAGE_1G", raw.Pages1G)*gib)
	e.addExtended(podSlotsLabel, e.count(podSlotsLabel, e.labels[podSlotsLabel]))
	e.readGPUSharing()
	eviction := pairs(vars["evictionHard"], ",")
	e.memoryMargin = e.margin(eviction, "memory.available", margin{bytes: 100 * mib})
	e.diskMargin = e.margin(eviction, "nodefs.available", margin{share: 0.1})
	e.pods = cmp.Or(e.count("the most pods", cmp.Or(e.labels[maxPodsLabel], args["--max-pods"])), 110)
	e.localSSDs = e.count("ephemeral_storage_local_ssd_count", vars["ephemeral_storage_local_ssd_count"])
	return e, nil
}

// pairs reads a list of key=value, and skips its empty entries.
func pairs(list, separator string) map[string]string {
	all := map[string]string{}
	for entry := range strings.SplitSeq(list, separator) {
		if key, value, _ := strings.Cut(strings.TrimSpace(entry), "="); key != "" {
			all[strings.TrimSpace(key)] = strings.Trim(value, ` "'`)
		}
	}
	return all
}

func parseTaints(list string) (taints []corev1.Taint, _ error) {
	effects := []corev1.TaintEffect{
		corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
	}
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		pair, effect, _ := strings.Cut(entry, ":")
		key, value, _ := strings.Cut(pair, "=")
		t := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
		if len(validation.IsQualifiedName(key)) > 0 || !slices.Contains(effects, t.Effect) {
			return nil, fmt.Errorf("kube-env has the taint %.80q, which is not key=value:Effect", entry)
		}
		taints = append(taints, t)
	}
	return taints, nil
}

// plainQuantity leaves out exponents, which can make arithmetic endless.
var plainQuantity = regexp.MustCompile(`^[0-9]{1,16}(\.[0-9]{1,9})?([mkMGT]|[KMGT]i)?$`)

func parseResources(what string, amounts map[string]string) (corev1.ResourceList, error) {
	list := corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		q, err := resource.ParseQuantity(plainQuantity.FindString(amounts[name]))
		if err != nil {
			return nil, fmt.Errorf("%s in kube-env has %.40q of %.80q, which is not a quantity", what, amounts[name], name)
		}
		list[corev1.ResourceName(name)] = q
	}
	return list, nil
}

func (e *kubeEnv) ignore(what, value string) {
	e.ignored = append(e.ignored, fmt.Sprintf("kube-env gives %.40q for %.80s, which is ignored", value, what))
}

// addExtended leaves alone a resource that the user has given.
func (e *kubeEnv) addExtended(name corev1.ResourceName, amount int64) {
	if _, given := e.extended[name]; !given && amount > 0 {
		e.extended[name] = *resource.NewQuantity(amount, resource.BinarySI)
	}
}

func (e *kubeEnv) count(what, text string) int64 { return e.countUpTo(16, what, text) }

// countUpTo reads a number of so many bits. It is zero if the text is empty or bad.
func (e *kubeEnv) countUpTo(bits int, what, text string) int64 {
	n, err := strconv.ParseUint(cmp.Or(text, "0"), 10, bits)
	if err != nil {
		e.ignore(what, text)
		return 0
	}
	return int64(n) //nolint:gosec // it has few bits
}

func (e *kubeEnv) margin(thresholds map[string]string, signal string, usual margin) margin {
	text, given := thresholds[signal]
	if percent, ok := strings.CutSuffix(text, "%"); ok {
		if f, err := strconv.ParseFloat(percent, 64); err == nil && f >= 0 && f <= 100 {
			return margin{share: f / 100}
		}
	} else if list, err := parseResources(signal, map[string]string{"memory": text}); err == nil {
		return margin{bytes: cluster.ResourcesOf(list).Memory}
	}
	if given {
		e.ignore(signal, text)
	}
	return usual
}

func (e *kubeEnv) readOptions(given map[string]string) {
	o := &e.options
	shares := map[string]**float64{
		"scaledownutilizationthreshold": &o.Threshold, "scaledowngpuutilizationthreshold": &o.GPUThreshold,
	}
	spans := map[string]**time.Duration{
		"scaledownunneededtime": &o.UnneededTime, "scaledownunreadytime": &o.UnreadyTime,
		"maxnodeprovisiontime": &o.ProvisionTime,
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		key := strings.ToLower(name)
		if f, err := strconv.ParseFloat(given[name], 64); shares[key] != nil && err == nil && f >= 0 && f <= 1 {
			*shares[key] = &f
		} else if d, err := text.ParseDuration(given[name]); spans[key] != nil && err == nil && d >= 0 {
			*spans[key] = &d
		} else {
			e.ignore(name, given[name])
		}
	}
	if o.ProvisionTime != nil && *o.ProvisionTime == 0 { // every new machine would be given up on
		e.ignore("maxnodeprovisiontime", "0s")
		o.ProvisionTime = nil
	}
}
