package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
	"github.com/bellows-autoscaler/bellows/internal/report/status"
)

// chooseAutoscaler picks the one that acts: not scaled to zero, not a dry run, and first by name. It may be nil.
func chooseAutoscaler(all []*kube.Installed) *dump.Autoscaler {
	all = slices.DeleteFunc(all, func(in *kube.Installed) bool {
		return in == nil || in.Job != kube.Autoscaler || in.Kind != "Deployment"
	})
	if len(all) == 0 {
		return nil
	}
	idle := func(in *kube.Installed) int {
		if d, ok := in.Object.(*appsv1.Deployment); ok && d.Spec.Replicas != nil && *d.Spec.Replicas == 0 {
			return 2
		} else if slices.Contains(in.Args, "--dry-run") || slices.Contains(in.Args, "--dry-run=true") {
			return 1
		}
		return 0
	}
	in := slices.MinFunc(all, func(a, b *kube.Installed) int {
		return cmp.Or(idle(a)-idle(b), strings.Compare(a.String(), b.String()))
	})
	a := &dump.Autoscaler{Name: in.String(), Args: flags.Tuning(in.Args), Env: map[string]string{}, Wrapped: in.Wrapped}
	for _, name := range machines.Variables() {
		if value := in.Getenv(name); value != "" {
			a.Env[name] = value
		}
	}
	return a
}

// environmentOf reads our own environment and, where that is silent, an installed autoscaler's, which may be nil.
func environmentOf(a *dump.Autoscaler) func(string) string {
	if a == nil {
		return os.Getenv
	}
	return func(name string) string { return cmp.Or(os.Getenv(name), a.Env[name]) }
}

func dumpedAutoscaler(in *dump.Dump) *dump.Autoscaler {
	var all []*kube.Installed
	for _, d := range in.Deployments {
		all = append(all, kube.InstalledAs(d))
	}
	return cmp.Or(chooseAutoscaler(all), in.Autoscaler)
}

// liveAutoscaler does without what it may not read, as an autoscaler's own role may not read Deployments.
func liveAutoscaler(ctx context.Context, client kubernetes.Interface) *dump.Autoscaler {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	all, _ := kube.FindInstalled(ctx, client, metav1.NamespaceAll)
	return chooseAutoscaler(all)
}

// liveStatus returns the text of the status ConfigMap, if it can be read.
func liveStatus(ctx context.Context, client kubernetes.Interface, s *flags.Settings) string {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	stored, err := client.CoreV1().ConfigMaps(s.Control.Namespace).Get(ctx, s.Reporting.StatusName, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return stored.Data[status.Key]
}

// adopt gives the settings the autoscaler's flags, and says which of its flags and variables are in use.
func adopt(s *flags.Settings, a *dump.Autoscaler) (notes []string) {
	if a == nil {
		return nil
	}
	var variables []string
	for _, name := range machines.Variables() {
		if a.Env[name] != "" && os.Getenv(name) == "" {
			variables = append(variables, name+"="+a.Env[name])
		}
	}
	if len(variables) > 0 {
		notes = append(notes, fmt.Sprintf("using these variables of %s, which the environment can override: %s",
			a.Name, strings.Join(variables, " ")))
	}
	if a.Wrapped {
		return append(notes,
			a.Name+" starts its autoscaler through another program, so its flags are unknown; give them on the command line")
	}
	taken, unusable := s.Adopt(a.Args)
	if len(taken) > 0 {
		notes = append(notes, fmt.Sprintf("using these flags of %s, which the command line can override: %s",
			a.Name, strings.Join(taken, " ")))
	}
	if len(unusable) > 0 {
		notes = append(notes, fmt.Sprintf("not using these flags of %s, whose values are unknown or of no use here: %s",
			a.Name, strings.Join(unusable, " ")))
	}
	return notes
}
