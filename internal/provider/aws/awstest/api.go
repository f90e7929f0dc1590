package awstest

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// groupsInAPage is below the limit that was asked for, as AWS allows.
const groupsInAPage = 40

type refusal struct{ code, message string }

// Action names a request's call.
func Action(r *http.Request, body []byte) string {
	if _, target, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		return target
	}
	form, _ := url.ParseQuery(string(body)) // a request with no form is EKS's
	return cmp.Or(form.Get("Action"), "DescribeNodegroup")
}

func serviceOf(action string, form url.Values) string {
	switch {
	case action == "GetProducts":
		return "pricing"
	case action == "DescribeNodegroup":
		return "eks"
	case form.Get("Version") == "2016-11-15":
		return "ec2"
	}
	return "autoscaling"
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a broken one is refused below
	form, _ := url.ParseQuery(string(body))
	action := Action(r, body)
	service := serviceOf(action, form)
	if c.Before != nil {
		c.Before(action)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[action]++
	c.forms[action] = string(body)
	var reply string
	var refused *refusal
	switch {
	case !strings.Contains(r.Header.Get("Authorization"), "/"+service+"/aws4_request"):
		refused = &refusal{"AccessDenied", "the request is not signed for " + service}
	case c.refusals[action] != "":
		refused = &refusal{c.refusals[action], "refused by the test"}
	case c.replies[action] != "":
		reply = c.replies[action]
	default:
		reply, refused = c.serve(action, form, path.Base(r.URL.Path))
	}
	if c.loseReply && !strings.HasPrefix(action, "Describe") && service == "autoscaling" {
		c.loseReply = false
		refused = &refusal{"InternalFailure", "the reply is lost"}
	}
	if refused != nil {
		refuse(w, service, refused)
		return
	}
	switch service {
	case "autoscaling":
		reply = el(action+"Response", el(action+"Result", reply))
	case "ec2":
		reply = el(action+"Response", reply)
	}
	fmt.Fprint(w, reply)
}

func refuse(w http.ResponseWriter, service string, r *refusal) {
	statuses := map[string]int{"AccessDenied": http.StatusForbidden, "InternalFailure": http.StatusInternalServerError}
	status := cmp.Or(statuses[r.code], http.StatusBadRequest)
	body := el("Error", text("Code", r.code), text("Message", r.message))
	switch service {
	case "autoscaling":
		body = el("ErrorResponse", body)
	case "ec2":
		body = el("Response", el("Errors", strings.Replace(body, "AccessDenied", "UnauthorizedOperation", 1)))
	default:
		w.Header().Set("X-Amzn-Errortype", r.code+"Exception")
		body = fmt.Sprintf(`{"message": %q}`, r.message)
	}
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}

func (c *Cloud) serve(action string, form url.Values, lastSegment string) (string, *refusal) {
	switch action {
	case "DescribeAutoScalingGroups":
		return c.list(form), nil
	case "TerminateInstanceInAutoScalingGroup":
		return "", c.terminate(form.Get("InstanceId"), form.Get("ShouldDecrementDesiredCapacity") == "true")
	}
	g := c.groups[cmp.Or(form.Get("AutoScalingGroupName"), strings.TrimPrefix(form.Get("LaunchTemplateId"), "lt-"), lastSegment)]
	switch {
	case g == nil:
	case action == "SetDesiredCapacity":
		desired, err := strconv.Atoi(form.Get("DesiredCapacity"))
		if err != nil || desired < g.Min || desired > g.Max {
			return "", &refusal{"ValidationError", "New SetDesiredCapacity value is outside of the group's limits"}
		}
		g.Desired = desired
		g.reconcile()
		return "", nil
	case action == "DescribeScalingActivities":
		return g.activities(), nil
	case action == "DescribeInstanceRefreshes":
		status := map[bool]string{true: "InProgress", false: "Successful"}[g.Refreshing]
		return el("InstanceRefreshes", el("member", text("Status", status))), nil
	case action == "DescribeNodegroup":
		return `{"nodegroup": ` + g.Nodegroup + "}", nil
	case action == "DescribeLaunchTemplateVersions" && g.NoTemplate:
		return "", &refusal{"InvalidLaunchTemplateId.NotFound", "The specified launch template does not exist."}
	case action == "DescribeLaunchTemplateVersions":
		data := el("launchTemplateData", text("instanceType", g.Type), g.LaunchXML)
		return el("launchTemplateVersionSet", el("item", text("versionNumber", g.Version), data)), nil
	}
	return "", &refusal{"ValidationError", "the fake cannot serve this " + action}
}

func (c *Cloud) terminate(id string, decrement bool) *refusal {
	for _, g := range c.groups {
		i := slices.IndexFunc(g.Instances, func(in *Instance) bool { return in.ID == id })
		if i < 0 {
			continue
		}
		if decrement && g.Desired <= g.Min {
			return &refusal{"ValidationError", "Terminating instance without replacement will violate group's min size constraint."}
		} else if decrement {
			g.Desired--
		}
		g.Instances[i].State = "Terminating:Wait"
		g.reconcile()
		return nil
	}
	return &refusal{"ValidationError", "Instance Id not found - No managed instance found for instance ID: " + id}
}

func (c *Cloud) list(form url.Values) string {
	var names []string
	for i := 1; form.Has(fmt.Sprint("AutoScalingGroupNames.member.", i)); i++ {
		names = append(names, form.Get(fmt.Sprint("AutoScalingGroupNames.member.", i)))
	}
	var found []string
	for _, name := range slices.Sorted(maps.Keys(c.groups)) {
		if g := c.groups[name]; (names == nil || slices.Contains(names, name)) && g.passes(form) {
			found = append(found, cmp.Or(c.frozen[name], g.describe()))
		}
	}
	first, _ := strconv.Atoi(form.Get("NextToken")) // none is the first page
	if next := first + groupsInAPage; next < len(found) {
		return el("AutoScalingGroups", found[first:next]...) + text("NextToken", next)
	}
	return el("AutoScalingGroups", found[first:]...)
}

func (g *Group) passes(form url.Values) bool {
	for i := 1; ; i++ {
		filter := fmt.Sprint("Filters.member.", i)
		name, value := form.Get(filter+".Name"), form.Get(filter+".Values.member.1")
		_, hasKey := g.Tags[value]
		key, byValue := strings.CutPrefix(name, "tag:")
		switch {
		case name == "":
			return true
		case byValue && g.Tags[key] != value, !byValue && !hasKey:
			return false
		}
	}
}

func (g *Group) describe() string {
	template := func(version any) string {
		return el("LaunchTemplate", text("LaunchTemplateId", "lt-"+g.Name), text("Version", version))
	}
	var zones, tags, suspended, instances []string
	for _, zone := range g.Zones {
		zones = append(zones, text("member", zone))
	}
	for _, key := range slices.Sorted(maps.Keys(g.Tags)) {
		tags = append(tags, el("member", text("Key", key), text("Value", g.Tags[key])))
	}
	for _, process := range g.Suspended {
		suspended = append(suspended, el("member", text("ProcessName", process)))
	}
	for _, in := range g.Instances {
		instances = append(instances, el("member",
			text("InstanceId", in.ID), text("AvailabilityZone", in.Zone), text("LifecycleState", in.State),
			text("InstanceType", g.Type), text("ProtectedFromScaleIn", in.Protected), template(in.Version),
			text("HealthStatus", map[bool]string{true: "Unhealthy", false: "Healthy"}[in.Unhealthy])))
	}
	launch := template("$Latest")
	if hasOwn := strings.Contains(g.XML, "MixedInstancesPolicy") || strings.Contains(g.XML, "LaunchConfigurationName"); hasOwn {
		launch = ""
	}
	return el("member", text("AutoScalingGroupName", g.Name), launch, g.XML,
		text("MinSize", g.Min), text("MaxSize", g.Max), text("DesiredCapacity", g.Desired),
		el("AvailabilityZones", zones...), el("Tags", tags...), el("SuspendedProcesses", suspended...),
		el("Instances", instances...))
}

// activities lists the unfinished ones first, and then the newest.
func (g *Group) activities() string {
	var unfinished, finished []string
	for _, a := range slices.Backward(g.Activities[max(0, len(g.Activities)-100):]) {
		member := el("member", text("Description", "Launching a new EC2 instance"), text("StatusCode", a.Status),
			text("StatusMessage", a.Message), text("StartTime", a.Start.UTC().Format(time.RFC3339Nano)),
			text("Details", fmt.Sprintf(`{"Availability Zone": %q}`, a.Zone)))
		if slices.Contains([]string{"Successful", "Failed", "Cancelled"}, a.Status) {
			finished = append(finished, member)
		} else {
			unfinished = append(unfinished, member)
		}
	}
	return el("Activities", slices.Concat(unfinished, finished)...)
}

func el(name string, content ...string) string {
	return "<" + name + ">" + strings.Join(content, "") + "</" + name + ">"
}

func text(name string, value any) string { return el(name, html.EscapeString(fmt.Sprint(value))) }
