package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cluster is one test's view of a control plane, which starts with no nodes, pods or custom resources.
// The clients and the kubeconfig are the administrator's.
type Cluster struct {
	Config     *rest.Config
	Kubeconfig string
	Kube       kubernetes.Interface
	Client     client.Client

	t     testing.TB
	ctx   context.Context // unlike the test's, it lasts through the test's clean-ups
	plane *plane

	standIns  sync.WaitGroup
	processes []*Process
	env       []string // for every command

	mu      sync.Mutex
	killed  []string
	trouble error // the last error that a stand-in met and retried
}

// New returns an empty cluster on a control plane that other tests used before and will use after. Changes to the
// objects that the API server starts with, such as its roles, are not undone: they need [NewOwn].
func New(t testing.TB) *Cluster {
	t.Helper()
	p := pool.take()
	if p != nil {
		if err := p.reset(t.Context()); err != nil { // what another test left is no fault of this one
			t.Logf("replacing a control plane that could not be emptied: %v", err)
			p.stop()
			p = nil
		}
	}
	if p == nil {
		p = startPlane(t, Options{})
	}
	t.Cleanup(func() { pool.put(p) })
	return attach(t, p, Options{})
}

// NewOwn returns a cluster on a control plane of its own, at the price of several seconds of CPU.
func NewOwn(t testing.TB, o Options) *Cluster {
	t.Helper()
	p := startPlane(t, o)
	t.Cleanup(p.stop)
	return attach(t, p, o)
}

func attach(t testing.TB, p *plane, o Options) *Cluster {
	t.Helper()
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	c := &Cluster{Config: rest.CopyConfig(p.admin), Kubeconfig: p.file("admin.kubeconfig"), t: t, ctx: ctx, plane: p}
	t.Cleanup(func() {
		defer c.standIns.Wait()
		defer cancel()
		if killed := c.TakeKilled(); len(killed) > 0 {
			t.Errorf("pods lost their machine without being evicted: %s", strings.Join(killed, ", "))
		}
		if t.Failed() {
			t.Log(c.describe())
		}
	})
	var err error
	c.Kube, err = kubernetes.NewForConfig(c.Config)
	c.must(err)
	c.Client, err = client.New(c.Config, client.Options{Log: klog.Background()})
	c.must(err)
	c.takeDrained() // what an earlier test left unread
	if !o.NoKubelets {
		c.startKubelets()
	}
	return c
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// RestartAPIServer kills the API server, starts it again and waits until it is ready. The other programs take a while
// to get over that, so it is for a cluster from [NewOwn].
func (c *Cluster) RestartAPIServer() {
	c.t.Helper()
	server := c.plane.children["kube-apiserver"]
	server.kill()
	c.must(c.plane.runAPIServer(c.ctx, server.cmd.Args[1:]))
}

// LogFile returns the path of the output of a control plane's program, such as kube-scheduler.
func (c *Cluster) LogFile(program string) string { return c.plane.file(program + ".log") }

// FreeAddress returns a loopback host and port for a program to listen on.
func (c *Cluster) FreeAddress() string {
	c.t.Helper()
	address, err := freeAddress()
	c.must(err)
	return address
}

// Create stores objects, and fills them in with what the server returned.
func (c *Cluster) Create(objects ...client.Object) {
	c.t.Helper()
	for _, o := range objects {
		c.must(c.Client.Create(c.ctx, o))
	}
}

// CreateYAML stores every document of a manifest.
func (c *Cluster) CreateYAML(manifest string) {
	c.t.Helper()
	for _, o := range c.decode(manifest) {
		c.Create(o)
	}
}

func (c *Cluster) decode(manifest string) (objects []*unstructured.Unstructured) {
	c.t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var o *unstructured.Unstructured
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return objects
		}
		if c.must(err); o != nil {
			objects = append(objects, o)
		}
	}
}

// Update reads an object afresh, calls change and stores the object, again after any conflict.
func (c *Cluster) Update(o client.Object, change func()) {
	c.t.Helper()
	c.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := c.Client.Get(c.ctx, client.ObjectKeyFromObject(o), o); err != nil {
			return err
		}
		change()
		return c.Client.Update(c.ctx, o)
	}))
}

// Delete deletes objects.
func (c *Cluster) Delete(objects ...client.Object) {
	c.t.Helper()
	for _, o := range objects {
		c.must(c.Client.Delete(c.ctx, o))
	}
}

// Namespace makes a namespace unless it exists.
func (c *Cluster) Namespace(name string) {
	c.t.Helper()
	c.must(client.IgnoreAlreadyExists(c.Client.Create(c.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})))
}

// Nodes returns the nodes by name.
func (c *Cluster) Nodes() []corev1.Node {
	c.t.Helper()
	var list corev1.NodeList
	c.must(c.Client.List(c.ctx, &list))
	return list.Items
}

// Pods returns the pods, in any namespace, that [Pod] made under a name.
func (c *Cluster) Pods(app string) []corev1.Pod {
	c.t.Helper()
	var list corev1.PodList
	c.must(c.Client.List(c.ctx, &list, client.MatchingLabels{appLabel: app}))
	return list.Items
}

// Events returns the events that have a reason, in any namespace.
func (c *Cluster) Events(reason string) []corev1.Event {
	c.t.Helper()
	var list corev1.EventList
	c.must(c.Client.List(c.ctx, &list, client.MatchingFields{"reason": reason}))
	return list.Items
}

// noteTrouble keeps a stand-in's error for the report of a failed test.
func (c *Cluster) noteTrouble(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trouble = err
}

// describe says how the cluster stands, for the reader of a failure.
func (c *Cluster) describe() string {
	const most = 40
	var (
		b     strings.Builder
		nodes corev1.NodeList
		pods  corev1.PodList
	)
	b.WriteString("the cluster at the end:\n")
	err := errors.Join(c.plane.health(), c.Client.List(c.ctx, &nodes, client.Limit(most)), c.Client.List(c.ctx, &pods, client.Limit(most)))
	for _, n := range nodes.Items {
		fmt.Fprintf(&b, "node %s %s\n", n.Name, strings.Join(Marks(&n), " "))
	}
	for _, p := range pods.Items {
		fmt.Fprintf(&b, "pod %s/%s %s node=%q terminating=%t\n", p.Namespace, p.Name, p.Status.Phase, p.Spec.NodeName, p.DeletionTimestamp != nil)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := errors.Join(err, c.trouble); err != nil {
		fmt.Fprintf(&b, "last error in the rig: %v\n", err)
	}
	return b.String()
}
