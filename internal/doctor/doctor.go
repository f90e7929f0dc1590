// Package doctor examines an installed autoscaler or descheduler, and says how to fix what is wrong with it. It
// writes nothing but reviews, which the API server does not store. Outside the installation's own pod it reads no
// Secret and contacts nothing but the API server.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/flags"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/report"
)

// Config says what to examine.
type Config struct {
	Cluster *rest.Config
	// Namespace and ServiceAccount narrow the search, if they are set.
	Namespace, ServiceAccount string
	// Args stand in for the arguments of a service account that no Deployment or CronJob is found for.
	Args []string
	// Kubectl holds the flags that point kubectl at this cluster.
	Kubectl []string
	// InCluster means that the process runs in some pod.
	InCluster bool
	// Workload and OpenProvider connect as the controller does, but only to read. They are called only in its pod.
	Workload     func(flags.Client) (*rest.Config, error)
	OpenProvider func(context.Context, *flags.Settings, *rest.Config) (provider.Provider, error)
}

// doctor is one run.
type doctor struct {
	config Config

	client kubernetes.Interface
	now    time.Time
	caller authnv1.UserInfo // empty if the server would not say
	// found is every installation in view, chosen or not.
	found []*kube.Installed
	// own is the installation in whose pod we run, if any.
	own *kube.Installed
	// searchErr says why found may lack some.
	searchErr error
}

// Examine finds the installations that the Config names, and checks each. Faults are in the Checkup: an error means
// that there was nothing to examine.
func Examine(ctx context.Context, c Config) (*report.Checkup, error) {
	if _, err := kube.ServerVersion(ctx, c.Cluster); err != nil {
		return nil, err
	}
	client, err := connect(c.Cluster)
	if err != nil {
		return nil, err
	}
	d := &doctor{config: c, client: client, now: time.Now()}
	reviews := client.AuthenticationV1().SelfSubjectReviews()
	who, err := reviews.Create(ctx, &authnv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		d.caller = who.Status.UserInfo
	}
	chosen, err := d.choose(ctx)
	if err != nil {
		return nil, err
	}
	checkup := &report.Checkup{
		Counts: map[report.Result]int{report.OK: 0, report.NotChecked: 0, report.Warning: 0, report.Fault: 0},
	}
	for _, in := range chosen {
		e := &exam{doctor: d, in: in}
		e.run(ctx)
		for _, check := range e.checks {
			checkup.Counts[check.Result]++
		}
		checkup.Installations = append(checkup.Installations, report.Examined{
			Job: string(in.Job), Kind: in.Kind, Namespace: in.Namespace, Name: in.Name, ServiceAccount: in.ServiceAccount(),
			Image: in.Container().Image, InPod: e.inPod(), Checks: e.checks,
		})
	}
	return checkup, nil
}

// connect returns a client whose calls end, and whose burst of reviews is not spread out.
func connect(cfg *rest.Config) (kubernetes.Interface, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.QPS = -1
	cfg.Timeout = 30 * time.Second
	cfg.WarningHandler = rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("setting up the API client: %w", err)
	}
	return client, nil
}

func (d *doctor) choose(ctx context.Context) ([]*kube.Installed, error) {
	wanted := func(in *kube.Installed) bool {
		return cmp.Or(d.config.Namespace, in.Namespace) == in.Namespace &&
			cmp.Or(d.config.ServiceAccount, in.ServiceAccount()) == in.ServiceAccount()
	}
	d.own = d.ownPod(ctx)
	if d.own != nil && wanted(d.own) {
		return []*kube.Installed{d.own}, nil
	}
	d.found, d.searchErr = kube.FindInstalled(ctx, d.client, d.config.Namespace)
	chosen := slices.DeleteFunc(slices.Clone(d.found), func(in *kube.Installed) bool { return !wanted(in) })
	self := d.self()
	switch {
	case len(chosen) > 0 && len(d.config.Args) > 0:
		return nil, fmt.Errorf("%s has arguments of its own: leave out those after --", chosen[0])
	case len(chosen) > 0:
		return chosen, nil
	case d.config.ServiceAccount != "" && d.config.Namespace != "":
		return []*kube.Installed{d.bare(kube.Account{Namespace: d.config.Namespace, Name: d.config.ServiceAccount})}, nil
	case d.searchErr != nil && self.Name != "" && wanted(d.bare(self)):
		return []*kube.Installed{d.bare(self)}, nil
	case d.searchErr != nil:
		return nil, fmt.Errorf("cannot look for the installation (%s): give --namespace, or --service-account NAMESPACE/NAME",
			cause(d.searchErr))
	}
	where := "any namespace"
	if d.config.Namespace != "" {
		where = "namespace " + d.config.Namespace
	}
	return nil, errors.New("found no such Deployment or CronJob of Bellows, cluster-autoscaler or the descheduler in " +
		where + ": to check an account alone, give --service-account NAMESPACE/NAME")
}

// self is the caller, if that is a service account.
func (d *doctor) self() kube.Account {
	account, ok := strings.CutPrefix(d.caller.Username, "system:serviceaccount:")
	if !ok {
		return kube.Account{}
	}
	namespace, name, _ := strings.Cut(account, ":")
	return kube.Account{Namespace: namespace, Name: name}
}

// ownPod finds the pod that our token is bound to. The host's name would not do, since the pod may share its node's.
func (d *doctor) ownPod(ctx context.Context) *kube.Installed {
	names := d.caller.Extra["authentication.kubernetes.io/pod-name"]
	if !d.config.InCluster || len(names) != 1 {
		return nil
	}
	pod, err := d.client.CoreV1().Pods(d.self().Namespace).Get(ctx, names[0], metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return kube.InstalledAs(pod)
}

// bare stands in for an installation of which only the account is known.
func (d *doctor) bare(a kube.Account) *kube.Installed {
	in := &kube.Installed{
		Job: kube.Autoscaler, Kind: "ServiceAccount", Namespace: a.Namespace, Name: a.Name, Args: d.config.Args,
		Pod: &corev1.PodSpec{ServiceAccountName: a.Name, Containers: make([]corev1.Container, 1)},
	}
	if strings.Contains(a.Name, "descheduler") {
		in.Job = kube.Descheduler
	}
	return in
}
