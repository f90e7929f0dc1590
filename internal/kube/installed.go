package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
)

// Job is what an installed program does, whether it is Bellows or the program that Bellows replaces.
type Job string

// The jobs.
const (
	Autoscaler  Job = "autoscaler"
	Descheduler Job = "descheduler"
)

// Installed is an autoscaler or a descheduler, as its manifest describes it.
type Installed struct {
	Job                   Job
	Kind, Namespace, Name string
	// Object is the Deployment, the CronJob or the Pod that it was read from.
	Object runtime.Object
	Pod    *corev1.PodSpec
	// Index is the program's container.
	Index int
	// Args are its flags. A $(VARIABLE) whose value the manifest does not hold is left as it is.
	Args []string
	// Wrapped means that a shell or the like starts the program, so that Args are unknown.
	Wrapped bool
}

// FindInstalled lists the autoscalers and deschedulers among the Deployments and CronJobs of a namespace, or of all
// if it is empty. If one kind cannot be listed, the other's are returned with the error.
func FindInstalled(ctx context.Context, client kubernetes.Interface, namespace string) ([]*Installed, error) {
	var found []*Installed
	see := func(o runtime.Object) error {
		if in := InstalledAs(o); in != nil {
			found = append(found, in)
		}
		return nil
	}
	deployments := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return client.AppsV1().Deployments(namespace).List(ctx, o)
	}).EachListItemWithAlloc(ctx, metav1.ListOptions{}, see)
	cronJobs := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return client.BatchV1().CronJobs(namespace).List(ctx, o)
	}).EachListItemWithAlloc(ctx, metav1.ListOptions{}, see)
	return found, errors.Join(deployments, cronJobs)
}

// InstalledAs reads a Deployment, a CronJob or a Pod, and returns nil if it runs neither job. A Deployment's pod
// stands for the Deployment, which cluster-autoscaler's role may not read.
func InstalledAs(o runtime.Object) *Installed {
	in := &Installed{Object: o}
	switch o := o.(type) {
	case *appsv1.Deployment:
		in.Kind = "Deployment"
		in.Namespace = o.Namespace
		in.Name = o.Name
		in.Pod = &o.Spec.Template.Spec
	case *batchv1.CronJob:
		in.Kind = "CronJob"
		in.Namespace = o.Namespace
		in.Name = o.Name
		in.Pod = &o.Spec.JobTemplate.Spec.Template.Spec
	case *corev1.Pod:
		in.Kind = "Pod"
		in.Namespace = o.Namespace
		in.Name = o.Name
		in.Pod = &o.Spec
		if owner := metav1.GetControllerOf(o); owner != nil && owner.Kind == "ReplicaSet" {
			if name, ok := strings.CutSuffix(owner.Name, "-"+o.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
				in.Kind, in.Name = "Deployment", name
			}
		}
	default:
		return nil
	}
	for in.Index = range in.Pod.Containers {
		if in.recognise() {
			return in
		}
	}
	return nil
}

var (
	imageProgram = regexp.MustCompile(
		`(?:^|/)(bellows|cluster-autoscaler|descheduler)(?:-amd64|-arm64)?(?::[^/]*|@[^/]*)?$`)
	// reference is a variable in an argument, or the escape that keeps one from being expanded.
	reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	jobs      = map[string]Job{"bellows": Autoscaler, "cluster-autoscaler": Autoscaler, "descheduler": Descheduler}
	commands  = map[string]Job{"run": Autoscaler, "deschedule": Descheduler}
)

// recognise goes by the container's command line or, if that starts no program that we know, by its image. None of
// the images has an entry point, so the program may stand first among the arguments.
func (in *Installed) recognise() bool {
	c := in.Container()
	var image string
	if m := imageProgram.FindStringSubmatch(c.Image); m != nil {
		image = m[1]
	}
	args := slices.Concat(c.Command, c.Args)
	word := func() bool { return len(args) > 0 && !strings.HasPrefix(args[0], "-") }
	switch {
	case !word():
		in.Job = jobs[image]
	case jobs[path.Base(args[0])] != "":
		in.Job = jobs[path.Base(args[0])]
		args = args[1:]
		if word() && jobs[path.Base(args[0])] == "" {
			in.Job, args = commands[args[0]], args[1:]
		}
	default:
		in.Job, in.Wrapped = jobs[image], true
		if image == "bellows" && strings.Contains(strings.Join(args, " "), "deschedule") {
			in.Job = Descheduler
		}
		args = nil
	}
	if in.Job == "" {
		return false
	}
	for _, arg := range args {
		in.Args = append(in.Args, reference.ReplaceAllStringFunc(arg, in.expand))
	}
	return true
}

func (in *Installed) expand(ref string) string {
	if ref == "$$" {
		return "$"
	}
	if value, held := in.lookupEnv(ref[2 : len(ref)-1]); held {
		return value
	}
	return ref
}

// Container is the program's own.
func (in *Installed) Container() *corev1.Container { return &in.Pod.Containers[in.Index] }

// ServiceAccount is the name of the account that it runs as.
func (in *Installed) ServiceAccount() string { return cmp.Or(in.Pod.ServiceAccountName, "default") }

// Getenv returns a variable of the container, if the manifest holds its value. It reads no Secret or ConfigMap.
func (in *Installed) Getenv(name string) string {
	value, _ := in.lookupEnv(name)
	return value
}

// lookupEnv tells a variable that is empty from one whose value the manifest does not hold.
func (in *Installed) lookupEnv(name string) (value string, held bool) {
	for _, v := range slices.Backward(in.Container().Env) {
		if v.Name != name {
			continue
		}
		if from := v.ValueFrom; from != nil && from.FieldRef != nil {
			value = map[string]string{"metadata.namespace": in.Namespace,
				"spec.serviceAccountName": in.ServiceAccount()}[from.FieldRef.FieldPath]
			return value, value != ""
		}
		return v.Value, v.ValueFrom == nil
	}
	return "", false
}

func (in *Installed) String() string { return fmt.Sprintf("%s %s/%s", in.Kind, in.Namespace, in.Name) }
