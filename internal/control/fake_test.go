package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/cluster/custom"
	"github.com/bellows-autoscaler/bellows/internal/control/mark"
	"github.com/bellows-autoscaler/bellows/internal/plan"
)

// writes are the verbs of the calls that change something.
const writes = "update evict resize remove release"

// call logs a call and makes it, between the world's hooks.
func (w *world) call(name string, do func() error) error {
	w.calls = append(w.calls, name)
	if _, ok := w.at[name]; !ok {
		w.at[name] = w.now.Sub(epoch)
	}
	if w.hook != nil {
		if err := w.hook(name); err != nil {
			return err
		}
	}
	if err := do(); err != nil || w.after == nil {
		return err
	}
	return w.after(name)
}

// nodeState is "open", or the marks on a node.
func nodeState(n *corev1.Node) string {
	var marks []string
	if text, ok := n.Annotations[cluster.RemovalAnnotation]; ok {
		m, _ := mark.Parse(text)
		marks = append(marks, string(m.Stage))
	}
	for _, t := range n.Spec.Taints {
		marks = append(marks, map[string]string{cluster.HardTaint: "taint", cluster.SoftTaint: "soft"}[t.Key])
	}
	if n.Spec.Unschedulable {
		marks = append(marks, "cordon")
	}
	if len(marks) == 0 {
		return "open"
	}
	return strings.Join(marks, "+")
}

func (w *world) GetNode(_ context.Context, name string) (n *corev1.Node, err error) {
	err = w.call("get "+name, func() error {
		n = w.nodes[name].DeepCopy()
		if n == nil {
			return apierrors.NewNotFound(corev1.Resource("nodes"), name)
		}
		return nil
	})
	return n, err
}

func (w *world) UpdateNode(_ context.Context, n *corev1.Node) (*corev1.Node, error) {
	return n, w.call("update "+n.Name+" "+nodeState(n), func() error {
		if w.nodes[n.Name].ResourceVersion != n.ResourceVersion {
			return apierrors.NewConflict(corev1.Resource("nodes"), n.Name, errors.New("changed"))
		}
		w.putNode(n)
		return nil
	})
}

func (w *world) podsOn(node string) (pods []corev1.Pod) {
	for _, p := range w.pods {
		if p.Spec.NodeName == node {
			pods = append(pods, *p)
		}
	}
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}

func (*world) WriteStatus(context.Context, plan.StatusWrite) (custom.Object, error) {
	return nil, errors.New("this world has no object with a status to write")
}

func (w *world) PodsOn(_ context.Context, node string) ([]corev1.Pod, error) {
	err := w.call("pods "+node, func() error { return nil })
	return w.podsOn(node), err
}

func (*world) PodToNominate(context.Context, string, string) (*corev1.Pod, error) {
	return nil, errors.ErrUnsupported
}

func (*world) Nominate(context.Context, *corev1.Pod) error { return errors.ErrUnsupported }

// Evict ends the pod 3 seconds later.
func (w *world) Evict(_ context.Context, e *policyv1.Eviction) error {
	return w.call("evict "+e.Name, func() error {
		p := w.pods[e.Name].DeepCopy()
		if p == nil {
			return apierrors.NewNotFound(corev1.Resource("pods"), e.Name)
		}
		w.evictions = append(w.evictions, e)
		p.ResourceVersion = ""
		p.DeletionTimestamp = new(metav1.NewTime(w.now.Add(time.Duration(*e.DeleteOptions.GracePeriodSeconds) * time.Second)))
		w.pods[e.Name] = p
		w.observe(cluster.Put{Object: p})
		if !w.podsLinger {
			w.in(3*time.Second, func() { w.endPod(e.Name) })
		}
		return nil
	})
}

func (w *world) group(id string) *cluster.Group {
	return w.groups[slices.IndexFunc(w.groups, func(g *cluster.Group) bool { return g.ID == id })]
}

func (w *world) instance(id string) *cluster.Instance {
	for _, g := range w.groups {
		if i := slices.IndexFunc(g.Instances, func(i cluster.Instance) bool { return i.ID == id }); i >= 0 {
			return &g.Instances[i]
		}
	}
	return nil
}

func (w *world) Fleet(context.Context) (*cluster.Fleet, error) {
	fleet := clustertest.Fleet(w.groups...)
	if w.anonymous {
		fleet.Owner = ""
		for _, g := range fleet.Groups {
			for i := range g.Instances {
				g.Instances[i].Owner = ""
			}
		}
	}
	return fleet, w.call("fleet", func() error { return nil })
}

func (w *world) Wait(context.Context) {}

func (w *world) fleetChanged() { w.events = append(w.events, FleetChanged{}) }

// Resize makes machines that never get a node.
func (w *world) Resize(_ context.Context, group string, from, to int) error {
	return w.call(fmt.Sprintf("resize %s %d %d", group, from, to), func() error {
		g := w.group(group)
		if g.Target != from {
			return &cluster.Failure{Kind: cluster.Retry, Message: "the target has changed"}
		}
		for ; g.Target < to; g.Target++ {
			g.Instances = append(g.Instances, cluster.Instance{ID: fmt.Sprintf("%s-%d", group, g.Target), State: cluster.Creating, Created: w.now})
		}
		return nil
	})
}

// Remove fails the test if it would kill a pod or cross a minimum.
func (w *world) Remove(_ context.Context, group string, ids []string) error {
	return w.call("remove "+strings.Join(ids, " "), func() error {
		g := w.group(group)
		for _, id := range ids {
			if n := w.nodes[id]; n != nil && !strings.HasPrefix(nodeState(n), "deleting+") {
				w.t.Errorf("%s was removed while %s", id, nodeState(n))
			}
			for _, p := range w.podsOn(id) {
				if p.OwnerReferences[0].Kind != "DaemonSet" {
					w.t.Errorf("%s was removed with %s on it", id, p.Name)
				}
			}
			if i := w.instance(id); i != nil && !i.Marked {
				i.Marked = true
				g.Target--
				if !w.marksOnly {
					w.deleteMachine(id)
				}
			}
		}
		if g.Target < g.Min {
			w.t.Errorf("%s went below its minimum", group)
		}
		return nil
	})
}

// deleteMachine takes 2 seconds.
func (w *world) deleteMachine(id string) {
	w.instance(id).State = cluster.Deleting
	w.fleetChanged()
	w.in(2*time.Second, func() {
		for _, g := range w.groups {
			g.Instances = slices.DeleteFunc(g.Instances, func(i cluster.Instance) bool { return i.ID == id })
		}
		delete(w.nodes, id)
		w.observe(cluster.Gone{Kind: cluster.Nodes, Key: id})
		for _, p := range w.podsOn(id) {
			w.endPod(p.Name)
		}
		w.fleetChanged()
	})
}

func (w *world) Release(_ context.Context, _ string, ids []string) error {
	return w.call("release "+strings.Join(ids, " "), func() error {
		for _, id := range ids {
			w.instance(id).Marked = false
		}
		return nil
	})
}

func (w *world) GetDeployment(context.Context, string, string) (*appsv1.Deployment, error) {
	return nil, errors.ErrUnsupported
}

func (w *world) PatchPod(context.Context, *corev1.Pod, *corev1.Pod) error {
	return errors.ErrUnsupported
}
