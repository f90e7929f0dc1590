package rbac

import (
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// ReasonMissingPermission means that the role lacks a rule.
const ReasonMissingPermission cluster.Reason = "MissingPermission"

// Rule grants the permission and nothing else.
func (p Permission) Rule() rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{APIGroups: []string{p.Group}, Resources: []string{p.Resource}, Verbs: p.Verbs}
	if p.Name != "" {
		rule.ResourceNames = []string{p.Name}
	}
	return rule
}

// Rules splits permissions into the rules of a ClusterRole and those of a Role in Bellows' namespace.
func Rules(needs []Permission) (clusterRole, role []rbacv1.PolicyRule) {
	for _, p := range needs {
		if p.Namespace == "" {
			clusterRole = append(clusterRole, p.Rule())
		} else {
			role = append(role, p.Rule())
		}
	}
	return clusterRole, role
}

// Describe says what the permission allows, and what happens without it.
func (p Permission) Describe() string { return p.allows() + ": " + p.Without }

func (p Permission) allows() string {
	what := p.Resource
	if p.Group != "" {
		what += " in API group " + p.Group
	}
	if p.Name != "" {
		what += " named " + p.Name
	}
	return strings.Join(p.Verbs, " or ") + " " + what
}

// yaml is the rule as it can be pasted into a role.
func (p Permission) yaml() string {
	names := ""
	if p.Name != "" {
		names = fmt.Sprintf(", resourceNames: [%s]", p.Name)
	}
	return fmt.Sprintf("{apiGroups: ['%s'], resources: ['%s']%s, verbs: [%s]}",
		p.Group, p.Resource, names, strings.Join(p.Verbs, ", "))
}

// Missing says that the permission is lacking. Its fix ends in a rule that can be pasted into a role's YAML.
func (p Permission) Missing() cluster.Finding {
	role := "the ClusterRole"
	if p.Namespace != "" {
		role = "the Role in namespace " + p.Namespace
	}
	return cluster.Finding{
		Reason:  ReasonMissingPermission,
		Message: "forbidden to " + p.Describe(),
		Fix:     "add to " + role + " the rule " + p.yaml(),
	}
}
