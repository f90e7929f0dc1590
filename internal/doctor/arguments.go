package doctor

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// locating are the flags without which the other checks would look in the wrong place.
var locating = []string{
	"namespace", "kubeconfig", "client-connection-kubeconfig", "kubernetes", "cloud-provider", "cloud-config",
	"node-group-auto-discovery",
	"leader-elect-resource-name", "leader-elect-resource-namespace", "status-config-map-name",
}

var errUnknownArguments = errors.New("its arguments are unknown")

// checkArguments sets the settings and the workload cluster, or says why no further check can be made.
func (e *exam) checkArguments(ctx context.Context) error {
	if e.in.Wrapped {
		e.skip("a shell or another program starts it, so they are unknown", checkArguments)
		return errUnknownArguments
	}
	mode, args, bare := flags.Live, e.in.Args, e.in.Object == nil
	if e.in.Job == kube.Descheduler {
		mode = flags.Descheduler
	}
	parsed := flags.ParseInstalled(mode, args)
	e.settings = parsed.Settings
	locates := func(name string) bool { return slices.Contains(locating, name) }
	if e.settings == nil || slices.ContainsFunc(parsed.Unknown, locates) {
		e.judgeArguments(parsed)
		return errUnknownArguments
	}
	if err := e.loadPolicy(ctx); parsed.Refusal == nil {
		parsed.Refusal = err
	}
	e.judgeArguments(parsed)
	if bare && !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--cloud-provider") }) {
		e.settings.Provider.Name = ""
	}
	if c := e.settings.Client; c.Kubeconfig == "" && c.Server == "" || bare {
		return nil
	}
	return e.connectWorkload(ctx)
}

func (e *exam) connectWorkload(ctx context.Context) (err error) {
	if !e.inPod() {
		return errors.New("its --kubeconfig or --kubernetes may name another cluster, so run doctor in its pod")
	}
	e.workloadConfig, err = e.config.Workload(e.settings.Client)
	if err == nil {
		_, err = kube.ServerVersion(ctx, e.workloadConfig)
	}
	if err == nil {
		e.workload, err = connect(e.workloadConfig)
	}
	if err != nil {
		e.add(report.Fault, checkArguments,
			cluster.Finding{Reason: ReasonBadArguments, Message: err.Error(), Fix: "correct its --kubeconfig"}, "")
		return errors.New("the cluster that it works on cannot be reached")
	}
	return nil
}

func (e *exam) judgeArguments(parsed flags.Installed) {
	switch bare := e.in.Object == nil; {
	case bare && len(e.config.Args) == 0:
		e.skip("the defaults are assumed; give others after --", checkArguments)
	case parsed.Refusal != nil:
		// The program that Bellows replaces may take them, and a pod that runs shows that it does.
		ours := bare || strings.Contains(e.in.Container().Image, "bellows") && !slices.ContainsFunc(e.pods, running)
		e.add(faultIf(ours), checkArguments, cluster.Finding{
			Reason: ReasonBadArguments, Message: "Bellows would not start with them: " + parsed.Refusal.Error(),
			Fix: "change them in the manifest",
		}, "")
	case len(parsed.Unknown) > 0:
		e.skip("the manifest does not hold the value of --"+strings.Join(parsed.Unknown, " or --"), checkArguments)
	case parsed.Notice != "":
		e.pass(checkArguments, "Bellows takes them all (%s)", parsed.Notice)
	default:
		e.pass(checkArguments, "Bellows takes them all")
	}
}

// loadPolicy returns only the error of a policy that Bellows refuses. One that is refused or out of reach counts as
// empty, and the permissions check says so.
func (e *exam) loadPolicy(ctx context.Context) error {
	s := e.settings
	if s.Policy.File == "" && e.in.Job != kube.Descheduler {
		return nil
	}
	s.Control.Policy = &policy.Policy{}
	content, err := e.policyText(ctx)
	if err != nil {
		e.policyUnknown = cause(err)
		return nil
	}
	parsed, _, err := s.Policy.Parse(content)
	if err != nil {
		e.policyUnknown = "it cannot be parsed"
		return err
	}
	s.Control.Policy = parsed
	return nil
}

func (e *exam) policyText(ctx context.Context) ([]byte, error) {
	p := &e.settings.Policy
	switch {
	case p.File == "":
		return nil, errors.New("no --policy-config-file is known")
	case e.inPod() || e.in.Object == nil:
		return p.Read()
	}
	name, key := mountedFrom(e.in, p.File)
	if name == "" {
		return nil, fmt.Errorf("%s is not from a ConfigMap", p.File)
	}
	stored, err := e.client.CoreV1().ConfigMaps(e.in.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	content, ok := stored.Data[key]
	if !ok {
		return nil, fmt.Errorf("the ConfigMap %s has no key %s", name, key)
	}
	return []byte(content), nil
}

// mountedFrom finds the ConfigMap and the key behind one of the container's files.
func mountedFrom(in *kube.Installed, file string) (configMap, key string) {
	file = path.Join("/", file)
	for _, mount := range in.Container().VolumeMounts {
		rest, ok := strings.CutPrefix(file+"/", path.Clean(mount.MountPath)+"/")
		i := slices.IndexFunc(in.Pod.Volumes, func(v corev1.Volume) bool {
			return v.Name == mount.Name && v.ConfigMap != nil
		})
		if !ok || i < 0 {
			continue
		}
		source := in.Pod.Volumes[i].ConfigMap
		configMap = source.Name
		key = path.Join(mount.SubPath, rest)
		if j := slices.IndexFunc(source.Items, func(item corev1.KeyToPath) bool { return item.Path == key }); j >= 0 {
			key = source.Items[j].Key
		}
	}
	return configMap, key
}
