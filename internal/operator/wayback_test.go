package operator

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// The resources that own the operands stay on the way back, so the garbage collector deletes none of this.
func TestTheWayBackDeletesEveryKindThatTheOperandsHave(t *testing.T) {
	page, err := os.ReadFile("../../docs/start/migrate-openshift.md")
	if err != nil {
		t.Fatal(err)
	}
	var deleted []string
	command := regexp.MustCompile(`oc delete (\S+)[\s\\]+--all-namespaces[\s\\]+--selector=` + managerLabel + "=" + managerName)
	for _, found := range command.FindAllSubmatch(page, -1) {
		deleted = append(deleted, strings.Split(string(found[1]), ",")...)
	}
	o, openShift := new(operator), site{openShift: true}
	for _, made := range []operand{o.autoscaler(openShift, scaling{}, moving{}), o.descheduler(openShift, moving{})} {
		for _, object := range slices.Concat([]client.Object{made.deployment, made.policy}, made.needs, made.extras) {
			kind, err := apiutil.GVKForObject(object, scheme.Scheme)
			if err != nil {
				t.Fatal(err)
			}
			if plural, _ := meta.UnsafeGuessKindToResource(kind); !slices.Contains(deleted, plural.Resource) {
				t.Errorf("the %s %s is left behind", kind.Kind, object.GetName())
			}
		}
	}
}
