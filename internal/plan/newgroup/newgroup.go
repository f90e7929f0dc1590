// Package newgroup reads and writes the value of --add-group, and adds such groups to a Snapshot.
package newgroup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	// DefaultMax is a group's maximum size unless it has its own, and mostNodes the highest that it may have.
	DefaultMax = 1000
	mostNodes  = 5000

	gpu corev1.ResourceName = "nvidia.com/gpu"
)

// Parse reads terms such as name=big,cpu=16,memory=64Gi,price=0.6.
func Parse(value string) (plan.NewGroup, error) {
	g := plan.NewGroup{Max: DefaultMax, Labels: map[string]string{}}
	seen := map[string]bool{}
	for term := range strings.SplitSeq(value, ",") {
		key, given, _ := strings.Cut(term, "=")
		key, given = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(given)
		if seen[key] && key != "label" && key != "taint" {
			return g, fmt.Errorf("%s is given twice", key)
		}
		seen[key] = true
		if want := set(&g, key, given); want != "" {
			return g, fmt.Errorf("%q: want %s", text.Cut(term, 80), want)
		}
	}
	if !seen["name"] || !seen["cpu"] || !seen["memory"] || !seen["price"] {
		return g, errors.New("want name, cpu, memory and price, as in name=big,cpu=16,memory=64Gi,price=0.6")
	}
	return g, nil
}

// set applies one term, or says what it should have been.
func set(g *plan.NewGroup, key, value string) (want string) {
	var ok bool
	var n int64
	switch a := &g.Allocatable; key {
	case "name":
		g.Name, ok, want = value, value != "" && isLabel("name", value), "at most 63 letters, digits, dots and dashes"
	case "like":
		g.Like, ok, want = value, value != "", "the name of a group"
	case "cpu":
		a.CPU, ok = amount(corev1.ResourceCPU, value, 0.1, 1e4)
		want = "cores from 100m to 10000"
	case "memory":
		a.Memory, ok = amount(corev1.ResourceMemory, value, 64<<20, 1<<50)
		want = "an amount with its unit, such as 64Gi"
	case "disk":
		a.Ephemeral, ok = amount(corev1.ResourceEphemeralStorage, value, 64<<20, 1<<50)
		want = "an amount with its unit, such as 100Gi"
	case "pods":
		a.Pods, ok = count(value, 1e4)
		want = "a count from 1 to 10000"
	case "gpus":
		n, ok = count(value, 1024)
		*a, want = a.With(gpu, n), "a count from 1 to 1024"
	case "max":
		n, ok = count(value, mostNodes)
		g.Max, want = int(n), fmt.Sprint("a count from 1 to ", mostNodes)
	case "price":
		hourly, err := strconv.ParseFloat(value, 64)
		g.Hourly, ok = hourly, err == nil && hourly > 0 && hourly < 1e9
		want = "the price of a node for an hour, as a plain number above 0"
	case "spot":
		spot, err := strconv.ParseBool(strings.ToLower(cmp.Or(value, "true")))
		g.Spot, ok, want = spot, err == nil, "true or false"
	case "label":
		k, v, paired := strings.Cut(value, "=")
		g.Labels[k], ok, want = v, paired && isLabel(k, v), "label=KEY=VALUE"
	case "taint":
		pair, effect, _ := strings.Cut(value, ":")
		k, v, _ := strings.Cut(pair, "=")
		g.Taints = append(g.Taints, corev1.Taint{Key: k, Value: v, Effect: corev1.TaintEffect(effect)})
		ok = isLabel(k, v) && slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect)
		want = "a taint such as taint=dedicated=batch:NoSchedule"
	default:
		want = "one of name, cpu, memory, price, like, gpus, pods, disk, max, spot, label and taint"
	}
	return text.Either(ok, "", want)
}

func isLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
}

func count(value string, most int64) (int64, bool) {
	n, err := strconv.ParseInt(value, 10, 64)
	return n, err == nil && n > 0 && n <= most
}

func amount(name corev1.ResourceName, value string, least, most float64) (int64, bool) {
	if len(value) > 20 || strings.ContainsAny(value, "eE") { // a huge exponent takes the parser very long
		return 0, false
	}
	q, err := resource.ParseQuantity(value)
	if f := q.AsApproximateFloat64(); err != nil || f < least || f > most {
		return 0, false
	}
	return cluster.AmountOf(name, q), true
}

// Flag is the --add-group that gives a suggested group, which is like another but for its size and price.
func Flag(g plan.NewGroup) string {
	return fmt.Sprintf("--add-group=name=%s,cpu=%s,memory=%dMi,pods=%d,price=%s,like=%s",
		g.Name, cluster.Amount(corev1.ResourceCPU, g.Allocatable.CPU), g.Allocatable.Memory>>20, g.Allocatable.Pods,
		strconv.FormatFloat(g.Hourly, 'f', -1, 64), g.Like)
}

// Resolve checks a new group's name against those that exist. It returns the position of the one that the group is like,
// or -1. That may be named by what follows its last slash.
func Resolve(g plan.NewGroup, existing []string) (int, error) {
	if slices.Contains(existing, g.Name) {
		return -1, fmt.Errorf("invalid --add-group: there is a group named %s already", g.Name)
	}
	if i := slices.Index(existing, g.Like); i >= 0 || g.Like == "" {
		return i, nil
	}
	ends := func(id string) bool { return strings.HasSuffix(id, "/"+g.Like) }
	if i := slices.IndexFunc(existing, ends); i >= 0 && !slices.ContainsFunc(existing[i+1:], ends) {
		return i, nil
	}
	return -1, fmt.Errorf("invalid --add-group: like=%s must name one group, and there are: %s",
		text.Cut(g.Like, 80), cmp.Or(text.Some(existing, ", "), "none"))
}

// Node is a node of the new group. Like is one of the group that it is like, or nil.
func Node(g plan.NewGroup, like *cluster.Node) *cluster.Node {
	n := &cluster.Node{Name: g.Name + "-template", Labels: labels.Set{corev1.LabelOSStable: "linux"}}
	size := g.Allocatable
	if like != nil {
		maps.Copy(n.Labels, like.Labels)
		delete(n.Labels, corev1.LabelHostname)
		n.Taints, n.Features, n.CSI = like.Taints, like.Features, like.CSI
		size.Pods = cmp.Or(size.Pods, like.Allocatable.Pods)
		size.Ephemeral = cmp.Or(size.Ephemeral, like.Allocatable.Ephemeral)
		for _, p := range like.Pods {
			if p.Mirror {
				n.Pods, n.Requested = append(n.Pods, p), n.Requested.Plus(p.Requests, 1)
			}
		}
	}
	size.Pods, size.Ephemeral = cmp.Or(size.Pods, 110), cmp.Or(size.Ephemeral, 100<<30)
	n.Capacity, n.Allocatable = size, size
	n.Labels[corev1.LabelInstanceTypeStable] = g.Name
	delete(n.Labels, corev1.LabelInstanceType)
	maps.Copy(n.Labels, g.Labels)
	n.Taints = slices.Concat(n.Taints, g.Taints)
	return n
}

// Add returns the Snapshot with the groups, which are empty. The verdicts are those of a plan for the Snapshot as it is.
func Add(s *cluster.Snapshot, verdicts []plan.GroupVerdict, groups []plan.NewGroup) (*cluster.Snapshot, error) {
	var ids []string
	var templates []*cluster.Node
	for _, v := range verdicts {
		ids, templates = append(ids, v.Group.ID), append(templates, v.Template)
	}
	with := new(*s)
	with.Groups = slices.Clone(s.Groups)
	for _, g := range groups {
		i, err := Resolve(g, ids)
		if err != nil {
			return nil, err
		}
		var like *cluster.Node
		if i >= 0 {
			if like = templates[i]; like == nil {
				return nil, fmt.Errorf("invalid --add-group: nothing is known of the nodes of %s", ids[i])
			}
		}
		n := Node(g, like)
		ids, templates = append(ids, g.Name), append(templates, n)
		with.Groups = append(with.Groups, &cluster.Group{
			ID: g.Name, Max: g.Max, Template: n, Price: cluster.Price{Hourly: g.Hourly}, Spot: g.Spot,
		})
	}
	slices.SortFunc(with.Groups, func(a, b *cluster.Group) int { return cmp.Compare(a.ID, b.ID) })
	return with, nil
}
