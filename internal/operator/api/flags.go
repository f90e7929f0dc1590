package api

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/flags"
)

// FlagsAnnotation on a ClusterAutoscaler holds flags for which its spec has no field.
const FlagsAnnotation = "bellows.io/flags"

var (
	// nextFlag is what parts two flags. A value may hold spaces, as a window does, so a space alone does not.
	nextFlag = regexp.MustCompile(`(^|\s)--`)
	oneFlag  = regexp.MustCompile(`(?s)^([\w-]+)(?:(?:=|\s+)(.*))?$`)
)

// annotatedFlags returns the flags of FlagsAnnotation, each as --name=value or --name.
func (ca *ClusterAutoscaler) annotatedFlags() (args []string, _ error) {
	parts := nextFlag.Split(strings.TrimPrefix(ca.Annotations[FlagsAnnotation], "\ufeff"), -1)
	if stray := strings.TrimSpace(parts[0]); stray != "" {
		return nil, fmt.Errorf("%q is not a flag: want each as --name=value", stray)
	}
	for _, part := range parts[1:] {
		m := oneFlag.FindStringSubmatch(strings.TrimSpace(part))
		if m == nil {
			return nil, fmt.Errorf("%q is not a flag: want each as --name=value", "--"+part)
		}
		name := strings.ReplaceAll(m[1], "_", "-")
		arg := "--" + name
		switch {
		case IsFieldFlag(arg):
			return nil, fmt.Errorf("%s is set by a field of the spec", arg)
		case !flags.Steers(name):
			return nil, fmt.Errorf("%s is unknown, or not a flag that steers decisions", arg)
		case m[0] != m[1]:
			arg += "=" + unquoted(m[2])
		}
		args = append(args, arg)
	}
	_, err := flags.Parse(args)
	return args, err
}

// unquoted takes off the quotes that a value would need in a shell.
func unquoted(value string) string {
	if n := len(value); n >= 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
		return value[1 : n-1]
	}
	return value
}

// ReplacesPodsFirst is that field of rbac.Setup for an operand with these arguments. It is nil unless they ask for
// it, so that no role may patch pods by default.
func ReplacesPodsFirst(args []string) *bool {
	var asked flags.Settings
	if asked.Adopt(args); asked.Control.Plan.ReplacePodsFirst {
		return new(true)
	}
	return nil
}
