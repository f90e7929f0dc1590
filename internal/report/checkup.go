package report

import (
	"github.com/bellows-autoscaler/bellows/internal/cluster"
)

// Checkup is what doctor found. It is also doctor's JSON.
type Checkup struct {
	// Counts has the number of checks with each result.
	Counts        map[Result]int `json:"counts"`
	Installations []Examined     `json:"installations"`
}

// Examined is one installation and its checks.
type Examined struct {
	Job            string  `json:"job"`
	Kind           string  `json:"kind"`
	Namespace      string  `json:"namespace"`
	Name           string  `json:"name"`
	ServiceAccount string  `json:"serviceAccount"`
	Image          string  `json:"image,omitempty"`
	InPod          bool    `json:"inPod"`
	Checks         []Check `json:"checks"`
}

// Result is how a check came out.
type Result string

// The results.
const (
	OK         Result = "ok"
	NotChecked Result = "not checked"
	Warning    Result = "warning"
	Fault      Result = "fault"
)

// Check is one answer. A check that finds several things gives one for each.
type Check struct {
	Name    string         `json:"check"`
	Result  Result         `json:"result"`
	Reason  cluster.Reason `json:"reason,omitempty"`
	Message string         `json:"message"`
	Details []string       `json:"details,omitempty"`
	Fix     string         `json:"fix,omitempty"`
	// Command carries the fix out in a POSIX shell. Its lines may be indented, and those that start with kubectl folded.
	Command string `json:"command,omitempty"`
}
