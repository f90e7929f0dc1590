package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

// ward is a cluster with an installation for doctor to examine. The installation's pods run no program.
type ward struct {
	t *testing.T
	c *rig.Cluster
	// laptop may do anything, and fails the test if it writes or asks for a Secret.
	laptop     rig.Command
	deployment *appsv1.Deployment
}

func newWard(t *testing.T, c *rig.Cluster) *ward {
	t.Helper()
	master := rig.Node("master", "4", "16Gi")
	master.Labels["node-role.kubernetes.io/control-plane"] = ""
	c.Create(master)
	id := c.Identity(rig.Allow("*", []string{"*"}, "*"))
	t.Cleanup(func() {
		for _, call := range id.Calls() {
			if call.Resource == "secrets" || !slices.Contains([]string{"get", "list", "watch"}, call.Verb) && !strings.HasSuffix(call.Resource, "reviews") {
				t.Errorf("doctor called %v", call)
			}
		}
	})
	return &ward{t: t, c: c, laptop: rig.Command{As: id}}
}

func (w *ward) account(namespace, name string, role rig.Role) *rig.Identity {
	w.t.Helper()
	w.c.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	id := w.c.ServiceAccount(namespace, name)
	id.Grant(role)
	return id
}

func deploymentOf(namespace string, command ...string) *appsv1.Deployment {
	pod := rig.Pod("scaler-"+namespace, "10m", "10Mi")
	pod.Spec.ServiceAccountName, pod.Spec.Containers[0].Command = "scaler", command
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "master"}
	set := rig.ReplicaSet(pod, 1).Spec
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "scaler"},
		Spec: appsv1.DeploymentSpec{Selector: set.Selector, Template: set.Template}}
}

// install makes the Deployment and the account "scaler", and waits for the pod.
func (w *ward) install(namespace string, role rig.Role, command ...string) *rig.Identity {
	w.t.Helper()
	id := w.account(namespace, "scaler", role)
	w.deployment = deploymentOf(namespace, command...)
	w.c.Create(w.deployment)
	w.pod()
	return id
}

func (w *ward) container() *corev1.Container { return &w.deployment.Spec.Template.Spec.Containers[0] }

// pod waits for a rollout to end.
func (w *ward) pod() *corev1.Pod {
	w.t.Helper()
	w.c.Eventually("the rollout", func() error {
		d, err := w.c.Kube.AppsV1().Deployments(w.deployment.Namespace).Get(w.t.Context(), w.deployment.Name, metav1.GetOptions{})
		return errors.Join(err, rig.Equal(d.Status.ObservedGeneration, d.Generation), rig.Equal(d.Status.UpdatedReplicas, 1))
	})
	app := "scaler-" + w.deployment.Namespace
	w.c.WaitRunning(app, 1)
	return &w.c.Pods(app)[0]
}

// inPod has what a kubelet gives a pod: the server's address, and a token that is bound to the pod.
func (w *ward) inPod(env ...string) rig.Command {
	w.t.Helper()
	pod := w.pod()
	id := w.c.ServiceAccount(pod.Namespace, "scaler")
	token, err := w.c.Kube.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(w.t.Context(), "scaler", &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{Kind: "Pod", Name: pod.Name}},
	}, metav1.CreateOptions{})
	mustSucceed(w.t, err)
	config, err := clientcmd.LoadFromFile(id.Kubeconfig)
	mustSucceed(w.t, err)
	for _, user := range config.AuthInfos {
		user.Token = token.Status.Token
	}
	mustSucceed(w.t, clientcmd.WriteToFile(*config, id.Kubeconfig))
	return rig.Command{As: id, Env: append(env, "KUBERNETES_SERVICE_HOST=127.0.0.1")}
}

// checkup is doctor's JSON, as its manual has it.
type checkup struct {
	Counts        map[string]int
	Installations []struct {
		Name   string
		InPod  bool
		Checks []check
	}
	code int
}

type check struct {
	Check, Result, Reason, Message, Fix, Command string
	Details                                      []string
}

func (c checkup) find(name string, wanted func(check) bool, says ...string) (check, error) {
	for _, in := range c.Installations {
		for _, found := range in.Checks {
			unsaid := slices.ContainsFunc(says, func(s string) bool { return !strings.Contains(fmt.Sprint(found), s) })
			if found.Check == name && wanted(found) && !unsaid {
				return found, nil
			}
		}
	}
	return check{}, fmt.Errorf("no such answer of %s that says %q in %+v", name, says, c)
}

func (w *ward) examine(cmd rig.Command, args ...string) (c checkup) {
	w.t.Helper()
	cmd.Args = append([]string{"doctor", "-o", "json"}, args...)
	result := w.c.Run(cmd)
	if err := json.Unmarshal([]byte(result.Stdout), &c); err != nil || result.Stderr != "" || result.Code != 2*min(1, c.Counts["fault"]) {
		w.t.Fatalf("doctor ended with %+v (%v)", result, err)
	}
	c.code = result.Code
	return c
}

func (w *ward) wantResult(c checkup, name, result string, says ...string) {
	w.t.Helper()
	if _, err := c.find(name, func(c check) bool { return c.Result == result }, says...); err != nil {
		w.t.Errorf("want %s: %v", result, err)
	}
}

// fault waits until a check gives a reason.
func (w *ward) fault(name, reason string, says ...string) (found check) {
	w.t.Helper()
	w.c.Eventually("doctor to find "+reason, func() (err error) {
		found, err = w.examine(w.laptop).find(name, func(c check) bool { return c.Reason == reason }, says...)
		return err
	})
	return found
}

// printedCommand is a block of doctor's text that stands at the indent of commands.
var printedCommand = regexp.MustCompile(`(?m)^\n(    \S.*\n(?:    .*\n)*)`)

// paste runs what the text report prints for a check, as one who copies it from a terminal would.
func (w *ward) paste(found check, env ...string) {
	w.t.Helper()
	cmd := w.laptop
	cmd.Args = []string{"doctor"}
	text := w.c.Run(cmd).Stdout
	w.t.Log("\n" + text)
	for line := range strings.Lines(text) {
		if len(line) > 81 && len(strings.Fields(line)) > 3 {
			w.t.Errorf("a line that could be folded is wider than 80 columns: %s", line)
		}
	}
	words := func(s string) []string { return strings.Fields(strings.ReplaceAll(s, "\\\n", "")) }
	for _, block := range printedCommand.FindAllStringSubmatch(text, -1) {
		if slices.Equal(words(block[1]), words(found.Command)) {
			shell := exec.CommandContext(w.t.Context(), "sh", "-e", "-c", block[1])
			shell.Env = append([]string{"PATH=" + filepath.Dir(rig.Program(w.t, "kubectl")), "KUBECONFIG=" + w.c.Kubeconfig, "HOME=" + w.t.TempDir()}, env...)
			if out, err := shell.CombinedOutput(); err != nil {
				w.t.Fatalf("the fix failed: %v\n%s", err, out)
			}
			return
		}
	}
	w.t.Fatalf("the text lacks the command of %+v", found)
}

// cure pastes the fix of a fault, and waits until doctor finds no fault.
func (w *ward) cure(name, reason string, says ...string) {
	w.t.Helper()
	w.paste(w.fault(name, reason, says...))
	w.healthy(name, says...)
}

// healthy also waits until the check has nothing but ok to say, or at least no longer says some words.
func (w *ward) healthy(name string, unsaid ...string) {
	w.t.Helper()
	w.c.Eventually("doctor to find no fault", func() error {
		c := w.examine(w.laptop)
		if _, err := c.find(name, func(c check) bool { return c.Result != "ok" }, unsaid...); err == nil || c.code != 0 {
			return fmt.Errorf("%+v", c)
		}
		return nil
	})
}
