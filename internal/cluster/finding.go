package cluster

import (
	"fmt"
	"strings"
)

// Reason is a stable code for why something is so. docs/reasons.md lists them all.
type Reason string

// Finding is a reason, the objects and figures behind it and, where there is one, the change that would alter it.
// Message and Fix are for people: single lower-case clauses with no full stop. Code reads only the other fields.
type Finding struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Command is the shell command that Fix ends with, if it ends with one.
	Command string `json:"command,omitempty"`
	// Subject is the object that Message names as the cause, such as the pod that keeps a node. It is unset where
	// Message says "it", so that the same verdict on two objects is the same Finding.
	Subject  Subject  `json:"subject,omitzero"`
	Severity Severity `json:"severity,omitempty"`
	// Forbidden means that the cause is a permission which the reader lacks, and not the state of the cluster.
	Forbidden bool `json:"-"`
}

// Severity says whether a Finding needs a person. The zero value is for a state that someone may have chosen, or
// that ends by itself.
type Severity string

// SeverityFault marks a broken configuration, which nobody chooses and which lasts until it is fixed.
const SeverityFault Severity = "fault"

// Subject names an object.
type Subject struct {
	Kind string `json:"kind"`
	// Name is NAMESPACE/NAME for a pod, and the ID for a node group.
	Name string `json:"name"`
}

// The kinds of Subject.
const (
	SubjectNode  = "node"
	SubjectPod   = "pod"
	SubjectGroup = "group"
	// SubjectSetting is one term of a flag's value, such as namePrefix=web.
	SubjectSetting = "setting"
)

func (s Subject) String() string { return s.Kind + "/" + s.Name }

// Findingf returns a Finding with no fix.
func Findingf(reason Reason, format string, args ...any) Finding {
	return Finding{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// WithFix returns the finding with the change that would alter it, in place of any earlier one.
func (f Finding) WithFix(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	f.Command = ""
	return f
}

// WithCommand returns the finding with a shell command at the end of its fix.
func (f Finding) WithCommand(format string, args ...any) Finding {
	f.Command = fmt.Sprintf(format, args...)
	if f.Fix != "" {
		f.Fix += ": "
	}
	f.Fix += f.Command
	return f
}

// SplitFix returns the words of the fix and its command apart. Either may be empty. A Command that was left behind
// when Fix was replaced or cut short is dropped.
func (f Finding) SplitFix() (words, command string) {
	words, ends := strings.CutSuffix(f.Fix, f.Command)
	if !ends {
		return f.Fix, ""
	}
	return strings.TrimSuffix(words, ": "), f.Command
}

// About returns the finding with a Subject.
func (f Finding) About(kind, name string) Finding {
	f.Subject = Subject{Kind: kind, Name: name}
	return f
}

// AboutPod returns the finding with a pod as its Subject.
func (f Finding) AboutPod(p *Pod) Finding { return f.About(SubjectPod, p.Key) }

// IsAboutPod reports whether the pod with this key is the Subject.
func (f Finding) IsAboutPod(key string) bool {
	return f.Subject == Subject{Kind: SubjectPod, Name: key}
}

// AsFault returns the finding with SeverityFault.
func (f Finding) AsFault() Finding {
	f.Severity = SeverityFault
	return f
}

// FailureKind tells the controller how to react to a provider's failure.
type FailureKind string

const (
	// StockOut means that the cloud has no such machine now.
	StockOut FailureKind = "StockOut"
	// Quota means that the account may have no more machines, cores or addresses.
	Quota FailureKind = "Quota"
	// Configuration means that the group's definition is wrong.
	Configuration FailureKind = "Configuration"
	// Denied means that the credentials were refused or lack a permission.
	Denied FailureKind = "Denied"
	// Retry means that nothing happened and the same call may work soon: a conflict, or a rate limit.
	Retry FailureKind = "Retry"
	// Unclear means that the call may have taken effect.
	Unclear FailureKind = "Unclear"
	// Other is any other definite failure.
	Other FailureKind = "Other"
)

// Failure is a provider's error, or the reason why a machine did not come up.
type Failure struct {
	Kind    FailureKind `json:"kind"`
	Code    string      `json:"code,omitempty"` // the cloud's own
	Message string      `json:"message"`
	Fix     string      `json:"fix,omitempty"`
}

func (f *Failure) Error() string { return f.Message }
