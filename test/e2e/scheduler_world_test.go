package e2e

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func mustSucceed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// storeWorld creates generated objects, with their status, and leaves each as the server has it.
func storeWorld(t *testing.T, c *rig.Cluster, objects []runtime.Object) {
	uids := map[types.UID]types.UID{}
	for _, generated := range objects {
		o := generated.(client.Object)
		for i, owner := range o.GetOwnerReferences() {
			if uid, ok := uids[owner.UID]; ok {
				o.GetOwnerReferences()[i].UID = uid
			}
		}
		if claim, ok := o.(*resourcev1.ResourceClaim); ok {
			for i, user := range claim.Status.ReservedFor {
				claim.Status.ReservedFor[i].UID = uids[user.UID]
			}
		}
		wanted := o.DeepCopyObject().(client.Object)
		o.SetUID("")
		o.SetDeletionTimestamp(nil)
		if _, lasting := o.(*corev1.Namespace); lasting {
			mustSucceed(t, client.IgnoreAlreadyExists(c.Client.Create(t.Context(), o)))
			continue
		}
		c.Create(o)
		uids[wanted.GetUID()] = o.GetUID()

		status := func(o client.Object) reflect.Value { return reflect.ValueOf(o).Elem().FieldByName("Status") }
		if _, kept := o.(*corev1.Node); !kept && status(wanted).IsValid() && !status(wanted).IsZero() {
			status(o).Set(status(wanted))
			mustSucceed(t, c.Client.Status().Update(t.Context(), o))
		}
		if wanted.GetDeletionTimestamp() != nil {
			c.Delete(o) // without kubelets it stays terminating
			mustSucceed(t, c.Client.Get(t.Context(), client.ObjectKeyFromObject(o), o))
		}
	}
}

// clearWorld deletes all that storeWorld made, but for the namespaces.
func clearWorld(t *testing.T, c *rig.Cluster, objects []runtime.Object) {
	type collection struct {
		kind      reflect.Type
		namespace string
	}
	cleared := map[collection]bool{}
	for _, stored := range objects {
		o := stored.(client.Object)
		switch o.(type) {
		case *resourcev1.ResourceClaim:
			mustSucceed(t, c.Client.Patch(t.Context(), o, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
			c.Delete(o)
		case *corev1.Namespace:
		default:
			if key := (collection{reflect.TypeOf(o), o.GetNamespace()}); !cleared[key] {
				cleared[key] = true
				mustSucceed(t, c.Client.DeleteAllOf(t.Context(), o, client.InNamespace(key.namespace), client.GracePeriodSeconds(0)))
			}
		}
	}
}

// attempt is one try by the scheduler to place one pod.
type attempt struct {
	pod     string
	scores  map[string]int64  // of the feasible nodes, if there were several
	parts   map[string]string // the same by plugin, for people
	chosen  string
	refusal string
}

func (a *attempt) settled() bool { return a.chosen != "" || a.refusal != "" }

// schedulerLogFlags make kube-scheduler log the lines that readAttempts reads.
var schedulerLogFlags = []string{"--vmodule=schedule_one=10,binder=4"}

var logField = regexp.MustCompile(`(\w+)=("(?:[^"\\]|\\.)*"|\S+)`)

// readAttempts returns the attempts in the scheduler's log, in the order in which it made them.
func readAttempts(log string) (attempts []*attempt) {
	last := map[string]*attempt{}
	for line := range strings.Lines(log) {
		_, rest, _ := strings.Cut(line, `] "`)
		message, rest, _ := strings.Cut(rest, `"`)
		if !strings.HasSuffix(line, "\n") {
			continue
		}
		fields := map[string]string{}
		for _, m := range logField.FindAllStringSubmatch(rest, -1) {
			if fields[m[1]] = m[2]; m[2][0] == '"' {
				fields[m[1]], _ = strconv.Unquote(m[2])
			}
		}
		switch a := last[fields["pod"]]; message {
		case "Attempting to schedule pod":
			a = &attempt{pod: fields["pod"], scores: map[string]int64{}, parts: map[string]string{}}
			attempts, last[a.pod] = append(attempts, a), a
		case "Plugin scored node for pod":
			a.parts[fields["node"]] += " " + fields["plugin"] + "=" + fields["score"]
		case "Calculated node's final score for pod":
			a.scores[fields["node"]], _ = strconv.ParseInt(fields["score"], 10, 64)
		case "Successfully bound pod to node", "AssumePodVolumes": // one with volumes to provision is never bound
			a.chosen = fields["node"]
		case "Unable to schedule pod; no fit; waiting", "Error scheduling pod; retrying":
			a.refusal = fields["err"]
		}
	}
	return attempts
}
