package explain

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/report/internal/list"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Subject is a node, pod, group or demand to explain.
type Subject cluster.Subject

// longestName is beyond a namespace with a name, and beyond the URL of an instance group.
const longestName = 512

// kinds has each way to write a kind.
var kinds = map[string]string{
	"node": cluster.SubjectNode, "nodes": cluster.SubjectNode, "no": cluster.SubjectNode,
	"pod": cluster.SubjectPod, "pods": cluster.SubjectPod, "po": cluster.SubjectPod,
	"group": cluster.SubjectGroup, "groups": cluster.SubjectGroup,
	"headroom": plan.SubjectHeadroom,
	"podgroup": plan.SubjectGang, "podgroups": plan.SubjectGang, "pg": plan.SubjectGang,
	"capacitybuffer": plan.SubjectBuffer, "capacitybuffers": plan.SubjectBuffer, "cb": plan.SubjectBuffer,
	"provisioningrequest": plan.SubjectRequest, "provisioningrequests": plan.SubjectRequest,
	"provreq":       plan.SubjectRequest,
	"capacityquota": plan.SubjectQuota, "capacityquotas": plan.SubjectQuota, "cq": plan.SubjectQuota,
}

// ParseSubject reads node/NAME, pod/NAMESPACE/NAME or group/NAME, or a demand's Subject. Kinds may be written as
// kubectl allows.
func ParseSubject(arg string) (Subject, error) {
	kind, name, _ := strings.Cut(arg, "/")
	kind = kinds[strings.ToLower(kind)]
	if kind == "" || name == "" || len(name) > longestName {
		return Subject{}, fmt.Errorf("cannot explain %q: want node/NAME, pod/NAMESPACE/NAME or group/NAME",
			text.Cut(arg, 80))
	}
	return Subject{Kind: kind, Name: name}, nil
}

func (s Subject) String() string { return cluster.Subject(s).String() }

// UnknownError says that no object has a Subject's name.
type UnknownError struct {
	Subject

	Nearest []string `json:"nearest"`
}

func (e *UnknownError) Error() string {
	message := fmt.Sprintf("there is no %s %q", e.Kind, e.Name)
	if len(e.Nearest) == 0 {
		return message + ", nor one with a similar name: bellows plan -o wide lists the nodes, groups and pending pods"
	}
	guesses := list.Map(e.Nearest, func(name string) string { return e.Kind + "/" + name })
	return message + ": did you mean " + strings.Join(guesses, " or ") + "?"
}

// resolve finds the name that is meant: the very one, the only one that ends in it after a slash, or the only node
// that has it as its host name.
func (s Subject) resolve(names iter.Seq[string]) (name string, ok bool) {
	var endings []string
	ending := "/" + s.Name
	for name := range names {
		if name == s.Name {
			return name, true
		}
		if strings.HasSuffix(name, ending) || s.Kind == cluster.SubjectNode && strings.HasPrefix(name, s.Name+".") {
			endings = append(endings, name)
		}
	}
	if len(endings) != 1 {
		return "", false
	}
	return endings[0], true
}

// nearest returns up to three names, the closest first, that hold the Subject's or differ from it in under half.
func (s Subject) nearest(names iter.Seq[string]) []string {
	type guess struct {
		name   string
		errors int
	}
	var guesses []guess
	asked := strings.ToLower(s.Name)
	limit, slashes := len(asked)/2, strings.Count(asked, "/")
	for name := range names {
		lower := strings.ToLower(name)
		tail := lower // as many parts as were asked for
		for strings.Count(tail, "/") > slashes {
			_, tail, _ = strings.Cut(tail, "/")
		}
		if strings.Contains(lower, asked) {
			guesses = append(guesses, guess{name, 0})
		} else if max(len(tail)-len(asked), len(asked)-len(tail)) <= limit {
			if d := text.Distance(asked, tail); d <= limit {
				guesses = append(guesses, guess{name, d})
			}
		}
	}
	slices.SortFunc(guesses, func(a, b guess) int {
		return cmp.Or(a.errors-b.errors, len(a.name)-len(b.name), cmp.Compare(a.name, b.name))
	})
	guesses = slices.Compact(guesses)
	return list.Map(guesses[:min(3, len(guesses))], func(g guess) string { return g.name })
}
