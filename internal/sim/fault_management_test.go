package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/provider/machines"
)

// managementAPI is the API server of a machinesFake: discovery, access reviews, and reads, watches and conditional
// writes of Machines and their groups.
type managementAPI struct {
	trial          *trial
	group, version string

	sets     []*machineSet
	objects  map[string]*stored // by kind and name, such as "machines/red-1"
	history  []*stored          // every version, in order
	watchers []*watcher
}

type object = map[string]any

// stored is one version of an object. Its resource version is its place in the history.
type stored struct {
	plural, namespace, name string
	event                   string
	version                 string
	labels                  labels.Set
	text                    json.RawMessage
}

var managementKinds = map[string]string{
	"machines": "Machine", "machinesets": "MachineSet", "machinedeployments": "MachineDeployment",
}

func newManagementAPI(r *trial, group, version string) *managementAPI {
	return &managementAPI{trial: r, group: group, version: version, objects: map[string]*stored{}}
}

func (a *managementAPI) hasDeployments() bool { return a.group == machines.ClusterAPIGroup }

func (a *managementAPI) set(name string) *machineSet {
	return a.sets[slices.IndexFunc(a.sets, func(s *machineSet) bool { return s.name == name })]
}

func (a *managementAPI) put(plural string, s *machineSet, name string, meta, spec, status object) {
	o := &stored{
		plural: plural, namespace: s.namespace, name: name, event: "MODIFIED", version: strconv.Itoa(len(a.history) + 1),
		labels: labels.Set{"set": s.name, a.group + "/cluster-name": s.cluster},
	}
	maps.Copy(meta, object{
		"name": name, "namespace": o.namespace, "uid": plural + name, "resourceVersion": o.version, "labels": o.labels,
	})
	o.text = encode(object{
		"apiVersion": a.group + "/" + a.version, "kind": managementKinds[plural],
		"metadata": meta, "spec": spec, "status": status,
	})
	if a.objects[plural+"/"+name] == nil {
		o.event = "ADDED"
	}
	a.objects[plural+"/"+name] = o
	a.publish(o)
}

func encode(v any) json.RawMessage {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}

func ownedBy(plural, name string) []object {
	return []object{{"kind": managementKinds[plural], "name": name, "uid": plural + name, "controller": true}}
}

func (a *managementAPI) putSet(s *machineSet) {
	const capacity = "capacity.cluster-autoscaler.kubernetes.io/"
	top := object{"generation": s.generation, "annotations": map[string]string{
		a.group + "/cluster-api-autoscaler-node-group-min-size": strconv.Itoa(s.spec.Min),
		a.group + "/cluster-api-autoscaler-node-group-max-size": strconv.Itoa(s.spec.Max),

		capacity + "cpu": s.spec.CPU.String(), capacity + "memory": "16Gi",
		capacity + "labels":       corev1.LabelTopologyZone + "=" + s.spec.Zone,
		"bellows.io/hourly-price": fmt.Sprint(s.spec.Price),
	}}
	spec := object{"replicas": s.replicas, "clusterName": s.cluster, "selector": object{"matchLabels": object{"set": s.name}}}
	status := object{"replicas": s.observed}
	if !a.hasDeployments() {
		a.put("machinesets", s, s.name, top, spec, status)
		return
	}
	a.put("machinedeployments", s, s.name, top, spec, status)
	owned := object{"generation": s.generation, "ownerReferences": ownedBy("machinedeployments", s.name)}
	a.put("machinesets", s, s.name, owned, spec, status)
}

func (a *managementAPI) setReplicas(s *machineSet, replicas int, by *writer) {
	if replicas != s.replicas {
		s.replicas, s.writer = replicas, by
		s.generation++
		a.putSet(s)
	}
}

func (a *managementAPI) putMachine(s *machineSet, m *machineObject) {
	const soldOut = "InsufficientInstanceCapacity"
	meta := object{
		"creationTimestamp": metav1.NewTime(m.created), "annotations": m.annotations,
		"ownerReferences": ownedBy("machinesets", s.name),
	}
	spec := object{"clusterName": s.cluster}
	status := object{"phase": "Provisioning"}
	switch {
	case m.stage == failed && a.hasDeployments():
		status["conditions"] = []object{
			{"type": "InfrastructureReady", "status": "False", "reason": "NotReady", "message": soldOut},
		}
	case m.stage == failed:
		status = object{"phase": "Failed", "errorReason": "InvalidConfiguration", "errorMessage": soldOut}
	case m.joined:
		spec["providerID"] = idPrefix + m.name
		status = object{"phase": "Running", "nodeRef": object{"name": m.name}}
	case m.stage == booted:
		spec["providerID"], status["phase"] = idPrefix+m.name, "Provisioned"
	}
	if !m.deleted.IsZero() {
		meta["deletionTimestamp"], meta["finalizers"] = metav1.NewTime(m.deleted), []string{"machine." + a.group}
		status["phase"] = "Deleting"
	}
	a.put("machines", s, m.name, meta, spec, status)
}

func (a *managementAPI) dropMachine(s *machineSet, m *machineObject) {
	s.machines = slices.DeleteFunc(s.machines, func(o *machineObject) bool { return o == m })
	key := "machines/" + m.name
	last := *a.objects[key]
	delete(a.objects, key)
	last.event = "DELETED"
	last.version = strconv.Itoa(len(a.history) + 1)
	last.text = encode(object{
		"apiVersion": a.group + "/" + a.version, "kind": "Machine",
		"metadata": object{"name": m.name, "namespace": s.namespace, "resourceVersion": last.version},
	})
	a.publish(&last)
}

// managementLine is a provider's transport to the API.
type managementLine struct {
	line line
	api  *managementAPI
}

func (l managementLine) RoundTrip(r *http.Request) (*http.Response, error) {
	sent := time.Now()
	serve := func(arrived *http.Request) (*http.Response, error) {
		// An API server gives up on a request when its sender does.
		if limit, err := time.ParseDuration(r.URL.Query().Get("timeout")); err == nil && time.Since(sent) > limit {
			return nil, errNoReply
		}
		return l.api.serve(r.Context(), arrived)
	}
	return httpLine{line: l.line, sort: sortManagement, serve: serve, refusals: map[mishap]refusal{
		throttled: apiRefusal(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests),
		conflict:  apiRefusal(http.StatusConflict, metav1.StatusReasonConflict),
	}}.RoundTrip(r)
}

func apiRefusal(code int, reason metav1.StatusReason) refusal {
	status := object{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason}
	return refusal{code, string(encode(status))}
}

func sortManagement(r *http.Request, body []byte) (verb, string) {
	what := r.Method + " " + r.URL.RequestURI()
	switch {
	case r.Method == http.MethodGet || strings.HasSuffix(r.URL.Path, "accessreviews"):
		return readFleet, what + " " + string(body)
	case path.Base(r.URL.Path) == "scale":
		return resizeGroup, what + " " + string(body[strings.LastIndex(string(body), "{"):])
	case strings.Contains(string(body), "/delete-machine"):
		return markMachines, what
	}
	return unmarkMachines, what
}

// serve takes the context of the request's sender, with which a watch ends.
func (a *managementAPI) serve(ctx context.Context, r *http.Request) (*http.Response, error) {
	rest, served := strings.CutPrefix(r.URL.Path, "/apis/"+a.group+"/"+a.version)
	parts, namespace := strings.Split(rest, "/")[1:], ""
	if len(parts) > 2 && parts[0] == "namespaces" {
		parts, namespace = parts[2:], parts[1]
	}
	var reply any
	switch {
	case strings.HasSuffix(r.URL.Path, "/selfsubjectaccessreviews"):
		reply = object{"status": object{"allowed": true}}
	case r.URL.Path == "/apis/"+a.group:
		reply = metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: a.version}}}
	case !served:
		reply = apiRefusal(http.StatusNotFound, metav1.StatusReasonNotFound)
	case len(parts) == 0:
		reply = a.discovery()
	case r.URL.Query().Has("watch"):
		return &http.Response{StatusCode: http.StatusOK, Request: r, Body: a.watch(ctx, r, parts[0], namespace)}, nil
	case len(parts) == 1:
		reply = a.list(r, parts[0], namespace)
	default:
		reply = a.serveObject(r, parts[0], parts[1])
	}
	if no, ok := reply.(refusal); ok {
		return replyTo(r, no.status, no.body), nil
	}
	return replyTo(r, http.StatusOK, string(encode(reply))), nil
}

func (a *managementAPI) discovery() (list metav1.APIResourceList) {
	for plural, kind := range managementKinds {
		if plural != "machinedeployments" || a.hasDeployments() {
			list.APIResources = append(list.APIResources,
				metav1.APIResource{Name: plural, Kind: kind}, metav1.APIResource{Name: plural + "/scale"})
		}
	}
	return list
}

func (o *stored) in(plural, namespace string) bool {
	return o.plural == plural && (namespace == "" || o.namespace == namespace)
}

func (a *managementAPI) list(r *http.Request, plural, namespace string) any {
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return apiRefusal(http.StatusBadRequest, metav1.StatusReasonBadRequest)
	}
	name, named := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")
	var items []json.RawMessage
	for _, key := range slices.Sorted(maps.Keys(a.objects)) {
		if o := a.objects[key]; o.in(plural, namespace) && selector.Matches(o.labels) && (!named || o.name == name) {
			items = append(items, o.text)
		}
	}
	return object{
		"apiVersion": a.group + "/" + a.version, "kind": managementKinds[plural] + "List",
		"metadata": object{"resourceVersion": strconv.Itoa(len(a.history))}, "items": items,
	}
}

func (a *managementAPI) serveObject(r *http.Request, plural, name string) any {
	o := a.objects[plural+"/"+name]
	if o == nil {
		return apiRefusal(http.StatusNotFound, metav1.StatusReasonNotFound)
	}
	if r.Method == http.MethodGet {
		return o.text
	}
	var sent struct {
		Metadata metav1.ObjectMeta
		Spec     struct{ Replicas int }
	}
	if json.NewDecoder(r.Body).Decode(&sent) != nil || sent.Metadata.ResourceVersion == "" {
		a.trial.breaks(6, "%s %s names no resource version", r.Method, r.URL.Path)
	}
	if sent.Metadata.ResourceVersion != o.version {
		return apiRefusal(http.StatusConflict, metav1.StatusReasonConflict)
	}
	s := a.set(o.labels["set"])
	if plural == "machines" {
		m := s.machine(name)
		m.annotations = sent.Metadata.Annotations
		a.putMachine(s, m)
	} else {
		a.setReplicas(s, sent.Spec.Replicas, a.trial.landing)
	}
	return a.objects[plural+"/"+name].text // it has the fields of a Scale too
}

// watcher is the body of a watch's reply.
type watcher struct {
	plural, namespace string
	clear             time.Duration // nothing arrives before this

	ended  <-chan struct{}
	events chan []byte // nil ends the stream
	unread []byte
}

func (a *managementAPI) watch(ctx context.Context, r *http.Request, plural, namespace string) *watcher {
	const mostEvents = 1000
	w := &watcher{plural: plural, namespace: namespace, ended: ctx.Done(), events: make(chan []byte, mostEvents)}
	from, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	for _, o := range a.history[from:] {
		a.notify(w, o)
	}
	a.watchers = append(a.watchers, w)
	seconds, _ := strconv.Atoi(r.URL.Query().Get("timeoutSeconds"))
	a.trial.after(time.Duration(seconds)*time.Second, func() {
		a.watchers = slices.DeleteFunc(a.watchers, func(o *watcher) bool { return o == w })
		a.deliver(w, nil)
	})
	return w
}

func (a *managementAPI) publish(o *stored) {
	a.history = append(a.history, o)
	for _, w := range a.watchers {
		a.notify(w, o)
	}
}

func (a *managementAPI) notify(w *watcher, o *stored) {
	if o.in(w.plural, w.namespace) {
		a.deliver(w, fmt.Appendf(nil, `{"type": %q, "object": %s}`, o.event, o.text))
	}
}

// deliver lags as the cluster's watches do, and stalls for as long as the cloud is away.
func (a *managementAPI) deliver(w *watcher, event []byte) {
	r := a.trial
	w.clear = max(w.clear, r.elapsed+r.scenario.WatchLag, r.away[true])
	r.after(w.clear-r.elapsed, func() { w.events <- event })
}

func (w *watcher) Read(into []byte) (int, error) {
	if len(w.unread) == 0 {
		select {
		case w.unread = <-w.events:
		case <-w.ended:
			return 0, context.Canceled
		}
	}
	if w.unread == nil {
		return 0, io.EOF
	}
	n := copy(into, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

func (*watcher) Close() error { return nil }
