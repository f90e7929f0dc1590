package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// initializeTime is how long a node that has registered waits for the cloud controller manager.
	initializeTime = time.Second

	cloudTaint      = "node.cloudprovider.kubernetes.io/uninitialized"
	clusterAPITaint = "node.cluster.x-k8s.io/uninitialized"
)

// MachineBooted registers a [Node], Ready but not yet usable: it gets its provider ID and most of its labels a second
// later, and has a taint until then. A fake cloud may call it from any goroutine.
func (c *Cluster) MachineBooted(n *corev1.Node) error {
	n = n.DeepCopy()
	if err := c.register(n); err != nil {
		return err
	}
	c.standIns.Go(func() {
		for {
			select {
			case <-c.ctx.Done():
				return
			case <-time.After(initializeTime):
			}
			err := c.initialize(n)
			if err == nil {
				return
			}
			c.noteTrouble(err)
		}
	})
	return nil
}

// register does the kubelet's part of making a node.
func (c *Cluster) register(n *corev1.Node) error {
	n = n.DeepCopy()
	n.Spec.ProviderID = ""
	n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: cloudTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	maps.DeleteFunc(n.Labels, func(key, _ string) bool {
		return !slices.Contains([]string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable}, key)
	})
	return client.IgnoreAlreadyExists(c.Client.Create(c.ctx, n))
}

// initialize does the cloud controller manager's part, unless the node has gone.
func (c *Cluster) initialize(want *corev1.Node) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var n corev1.Node
		if err := c.Client.Get(c.ctx, client.ObjectKeyFromObject(want), &n); err != nil {
			return err
		}
		n.Spec.ProviderID = want.Spec.ProviderID
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == cloudTaint })
		for key, value := range want.Labels {
			metav1.SetMetaDataLabel(&n.ObjectMeta, key, value)
		}
		return c.Client.Update(c.ctx, &n)
	}))
}

// OpenNode lifts a node's not-ready taint, unless the node has gone. It may be called from any goroutine.
func (c *Cluster) OpenNode(name string) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var n corev1.Node
		if err := c.Client.Get(c.ctx, client.ObjectKey{Name: name}, &n); err != nil {
			return err
		}
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
		return c.Client.Update(c.ctx, &n)
	}))
}

// BreakNode has a node's kubelet report that it is not ready.
func (c *Cluster) BreakNode(name string) {
	c.t.Helper()
	broken := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady",
		LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()}
	c.must(c.Client.Status().Patch(c.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}},
		mergePatch(object{"status": object{"conditions": []corev1.NodeCondition{broken}}})))
}

// Deadlock gives a ready node the condition KernelDeadlock, as node-problem-detector does.
func (c *Cluster) Deadlock(name string) {
	c.t.Helper()
	patch := fmt.Sprintf(`{"status":{"conditions":[{"type":"KernelDeadlock","status":"True","lastTransitionTime":%q}]}}`,
		time.Now().UTC().Format(time.RFC3339))
	c.must(c.Client.Status().Patch(c.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}},
		client.RawPatch(types.StrategicMergePatchType, []byte(patch))))
}

// MachineDeleted takes a node away, with whatever still runs on it. A fake cloud may call it from any goroutine.
func (c *Cluster) MachineDeleted(node string) error {
	if err := c.Client.Delete(c.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}); client.IgnoreNotFound(err) != nil {
		return err
	}
	var pods corev1.PodList
	if err := c.Client.List(c.ctx, &pods, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return err
	}
	for _, p := range pods.Items {
		if err := c.losePod(&p); err != nil {
			return err
		}
	}
	return nil
}

// TakeKilled returns the pods that were still on a machine when it was deleted, and forgets them. Any that are not
// taken fail the test. Those that a machine controller drained are among them, since its drain would otherwise hide
// an autoscaler that had not drained.
func (c *Cluster) TakeKilled() []string {
	c.t.Helper()
	drained := c.takeDrained()
	c.mu.Lock()
	defer c.mu.Unlock()
	killed := slices.Concat(c.killed, drained)
	c.killed = nil
	return killed
}

// takeDrained reads on in the audit log, for the pods that the machine controllers have tried to evict.
func (c *Cluster) takeDrained() (pods []string) {
	c.t.Helper()
	log, err := os.ReadFile(c.plane.file("audit.log"))
	c.must(err)
	for line := range bytes.Lines(log[c.plane.auditRead:]) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		c.plane.auditRead += len(line)
		if bytes.Contains(line, []byte(`"uid":"`+controllersUser+`"`)) {
			var e auditEvent
			c.must(json.Unmarshal(line, &e))
			pods = append(pods, fmt.Sprintf("%s/%s by its machine's controller", e.ObjectRef.Namespace, e.ObjectRef.Name))
		}
	}
	slices.Sort(pods)
	return slices.Compact(pods)
}
