package gcetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"google.golang.org/api/compute/v1"
)

type (
	operation      = compute.Operation
	operationError = compute.OperationErrorErrors
)

const mostNames = 1000

var invalid = &operationError{Code: "INVALID_USAGE", Message: "The request is not valid."}

// write makes a change once for each request ID, and answers with an operation that is still running.
func write(change func(*group, request) *operationError) func(*Cloud, request) any {
	return func(c *Cloud, r request) any {
		name := "operation-" + cmp.Or(r.URL.Query().Get("requestId"), strconv.Itoa(len(c.operations)))
		if c.operations[name] == nil {
			c.operations[name] = &operation{Name: name, Status: "DONE"}
			if e := change(r.group, r); e != nil {
				c.operations[name].Error = &compute.OperationError{Errors: []*operationError{e}}
			}
		}
		if c.lose > 0 {
			c.lose--
			panic(http.ErrAbortHandler)
		}
		return &operation{Name: name, Status: "RUNNING"}
	}
}

// wait returns early the first time, as the real one may.
func (c *Cloud) wait(r request) any {
	op := c.operations[r.parts[3]]
	if op == nil {
		return r.missing()
	}
	if op.Progress == 0 {
		op.Progress = 100
		return &operation{Name: op.Name, Status: "RUNNING"}
	}
	return op
}

func (g *group) create(r request) *operationError {
	var body compute.InstanceGroupManagersCreateInstancesRequest
	if json.NewDecoder(r.Body).Decode(&body) != nil || len(body.Instances) == 0 || len(body.Instances) > mostNames || g.Slice > 0 {
		return invalid
	}
	for _, config := range body.Instances {
		if slices.ContainsFunc(g.members, func(in *compute.ManagedInstance) bool { return in.Name == config.Name }) {
			return &operationError{Code: "RESOURCE_ALREADY_EXISTS", Message: fmt.Sprintf("The resource '%s' already exists", config.Name)}
		}
		g.newMember(config.Name)
		g.manager.TargetSize++
	}
	return nil
}

func (g *group) remove(r request) *operationError {
	var body compute.InstanceGroupManagersDeleteInstancesRequest
	if json.NewDecoder(r.Body).Decode(&body) != nil || len(body.Instances) == 0 || len(body.Instances) > mostNames || g.Slice > 0 {
		return invalid
	}
	for _, url := range body.Instances {
		if i := slices.IndexFunc(g.members, func(in *compute.ManagedInstance) bool { return in.Instance == url && in.CurrentAction != "DELETING" }); i >= 0 {
			g.members[i].CurrentAction = "DELETING"
			g.manager.TargetSize--
		} else if !body.SkipInstancesOnValidationError {
			return invalid
		}
	}
	return nil
}

// resize takes the oldest machines, whatever runs on them.
func (g *group) resize(r request) *operationError {
	size, err := strconv.ParseInt(r.URL.Query().Get("size"), 10, 32)
	if err != nil || size < 0 || g.Slice > 0 && size != 0 && size != int64(g.Slice) {
		return invalid
	}
	g.manager.TargetSize = size
	for _, in := range slices.Backward(g.members) {
		if in.CurrentAction == "DELETING" {
			continue
		}
		if size--; size < 0 {
			in.CurrentAction = "DELETING"
		}
	}
	for ; size > 0; size-- {
		g.newMember(fmt.Sprintf("%s-r%03d", g.manager.BaseInstanceName, len(g.members)))
	}
	return nil
}
