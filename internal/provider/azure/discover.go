package azure

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// selection is the sets that the flags ask for. Azure's names and tag names have no letter case, and its tag values do.
type selection struct {
	named  map[string]kit.Group // by name in lower case
	tags   [][2]string          // must all be on a discovered set
	limits map[string]int       // "min" and "max", for a discovered set without such a tag
}

func parseLimit(value string) (int, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 31)
	return int(n), err
}

func parseSelection(nodes, discovery []string) (selection, error) {
	s := selection{named: map[string]kit.Group{}, limits: map[string]int{}}
	for _, spec := range nodes {
		g, err := kit.ParseNodes(strings.TrimSpace(spec))
		if err != nil {
			return s, err
		} else if strings.Contains(g.ID, "/") {
			return s, fmt.Errorf("--nodes=%s: want the bare name of a scale set; Virtual Machines pools are not supported", spec)
		}
		s.named[strings.ToLower(g.ID)] = g
	}
	for _, spec := range discovery {
		terms, ok := strings.CutPrefix(strings.TrimSpace(spec), "label:")
		for term := range strings.SplitSeq(terms, ",") {
			key, value, _ := strings.Cut(term, "=")
			key, value = strings.TrimSpace(key), strings.TrimSpace(value)
			limit, err := parseLimit(value)
			switch was, repeated := s.limits[key]; {
			case !ok || key == "" || value == "" || (key == "min" || key == "max") && err != nil:
				return s, fmt.Errorf("invalid --node-group-auto-discovery %q: want label:KEY=VALUE,...[,min=N,max=N]", spec)
			case key != "min" && key != "max":
				s.tags = append(s.tags, [2]string{key, value})
			case !repeated, key == "min" && limit > was, key == "max" && limit < was:
				s.limits[key] = limit
			}
		}
	}
	if len(s.named)+len(s.tags) == 0 {
		return s, errors.New("azure needs --nodes=MIN:MAX:NAME or --node-group-auto-discovery=label:KEY=VALUE")
	}
	return s, nil
}

// lacking lists the discovery tags that a set does not have.
func (s selection) lacking(set *scaleSet) [][2]string {
	return slices.DeleteFunc(slices.Clone(s.tags), func(tag [2]string) bool { return set.tag(tag[0]) == tag[1] })
}

func (s selection) selects(set *scaleSet) bool {
	_, named := s.named[strings.ToLower(set.name)]
	return named || len(s.tags) > 0 && len(s.lacking(set)) == 0
}

// limitsOf returns a selected set's limits, or why it is left alone.
func (s selection) limitsOf(set *scaleSet) (least, most int, fault *cluster.Finding) {
	if set.state == "deleting" {
		return 0, 0, kit.Finding(kit.ReasonGroupDeleting, "", "the scale set is being deleted")
	}
	const fix = "give it the tags min and max, as whole numbers in that order"
	g, named := s.named[strings.ToLower(set.name)]
	limits := []int{g.Min, g.Max}
	for i, key := range []string{"min", "max"} {
		tagged, err := parseLimit(set.tag(key))
		switch usual, given := s.limits[key]; {
		case named:
		case err == nil:
			limits[i] = tagged
		case set.tag(key) != "":
			return 0, 0, kit.Fault(ReasonBadLimitTags, fix, "its tag %s is %.40q", key, set.tag(key))
		case !given:
			return 0, 0, kit.Fault(ReasonBadLimitTags, fix, "it has no tag %s, and the discovery flag gives none", key)
		default:
			limits[i] = usual
		}
	}
	if limits[0] > limits[1] {
		return 0, 0, kit.Fault(ReasonBadLimitTags, fix, "its minimum of %d is above its maximum of %d", limits[0], limits[1])
	}
	return min(limits[0], set.mostVMs()), min(limits[1], set.mostVMs()), nil
}

// warnings names the flags that select nothing, and the nearest miss.
func (s selection) warnings(all []*scaleSet, resourceGroup string) (warnings []cluster.Finding) {
	const scope = "check the resource group: on AKS it is the node resource group, MC_GROUP_CLUSTER_REGION"
	for _, key := range slices.Sorted(maps.Keys(s.named)) {
		if slices.ContainsFunc(all, func(set *scaleSet) bool { return strings.EqualFold(set.name, key) }) {
			continue
		}
		fix := text.Either(len(all) == 0, scope, "check its name")
		if i := slices.IndexFunc(all, func(set *scaleSet) bool { return strings.EqualFold(set.pool(), key) }); i >= 0 {
			fix = "that is a node pool: name its scale set, " + all[i].name
		}
		warnings = append(warnings, *kit.Fault(kit.ReasonGroupNotFound, fix,
			"--nodes names the scale set %s, which is not in %s", s.named[key].ID, resourceGroup))
	}
	if len(s.tags) == 0 {
		return warnings
	} else if len(all) == 0 {
		return append(warnings, *kit.Fault(kit.ReasonTagsMatchNothing, scope, "%s has no scale set", resourceGroup))
	}
	nearest := slices.MinFunc(all, func(a, b *scaleSet) int { return len(s.lacking(a)) - len(s.lacking(b)) })
	var misses []string
	for _, tag := range s.lacking(nearest) {
		has := nearest.tag(tag[0])
		misses = append(misses, text.Either(has == "", "lacks ", fmt.Sprintf("has %.40q for ", has))+tag[0]+"="+tag[1])
	}
	if len(misses) > 0 {
		warnings = append(warnings, *kit.Fault(kit.ReasonTagsMatchNothing, "put every tag on the scale sets, or on AKS on their pools",
			"no scale set in %s has all of the tags; the nearest, %s, %s", resourceGroup, nearest.name, strings.Join(misses, " and ")))
	}
	return warnings
}
