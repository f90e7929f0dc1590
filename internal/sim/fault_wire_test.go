package sim

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/kube"
)

var (
	wireEncoder = scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme),
		schema.GroupVersions{corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion})
	wireDecoder = scheme.Codecs.UniversalDeserializer()
)

// connect gives the replica the clients of bellows run, behind its fence. Their transport is the replica itself, so
// no socket is opened.
func (p *replica) connect() {
	p.fence.Reviews = true
	p.fence.Open(time.Time{})
	config := p.fence.Guard(&rest.Config{
		Host: "http://127.0.0.1", QPS: -1, Transport: p, UserAgent: "bellows",
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
	})
	client := coreclient.NewForConfigOrDie(config)
	access := kube.NewAccess(nil, p.options.Namespace, nil, func() {})
	p.client = kube.API{Client: client, Apps: appsclient.NewForConfigOrDie(config), Steering: client, Access: access}
	p.status = kube.NewStatus(client, access, p.options.Namespace, "status")
}

// RoundTrip is the API server's front door.
func (p *replica) RoundTrip(r *http.Request) (*http.Response, error) {
	if isAboutRelease(r) {
		return respond(p.serveRelease(r))
	}
	var sent runtime.Object
	if r.Body != nil {
		body, err := io.ReadAll(r.Body)
		if err == nil {
			sent, _, err = wireDecoder.Decode(body, nil, nil)
		}
		if err = errors.Join(err, r.Body.Close()); err != nil {
			return nil, err
		}
	}
	return respond(p.serve(r, sent))
}

func respond(reply runtime.Object, err error) (*http.Response, error) {
	code := http.StatusOK
	if refusal := (*apierrors.StatusError)(nil); errors.As(err, &refusal) {
		reply = &refusal.ErrStatus
		code = int(refusal.ErrStatus.Code)
	} else if err != nil {
		return nil, err
	}
	body, err := runtime.Encode(wireEncoder, reply)
	return &http.Response{
		StatusCode: code, Header: http.Header{"Content-Type": {runtime.ContentTypeProtobuf}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, err
}

func (p *replica) serve(r *http.Request, sent runtime.Object) (runtime.Object, error) {
	switch o := sent.(type) {
	case *corev1.Node:
		return p.serveUpdate(o)
	case *corev1.Pod:
		return o, p.serveNomination(r, o)
	case *policyv1.Eviction:
		return &metav1.Status{Status: metav1.StatusSuccess}, p.serveEviction(o)
	case *corev1.ConfigMap:
		if r.Method == http.MethodPut && o.ResourceVersion == "" {
			p.breaks(6, "the status is updated without a resource version")
		}
		sending := p.sending
		return o, p.send(writeStatus, "", func(bool) error { return p.stored.put(o, sending) })
	}
	query := r.URL.Query()
	node, isNode := strings.CutPrefix(r.URL.Path, "/api/v1/nodes/")
	host, isPods := strings.CutPrefix(query.Get("fieldSelector"), "spec.nodeName=")
	switch {
	case r.Method != http.MethodGet || query.Has("resourceVersion"):
	case isNode:
		return p.serveNode(node)
	case path.Base(path.Dir(r.URL.Path)) == "pods":
		return p.servePod(r.URL.Path)
	case isPods:
		return p.servePods(host)
	case strings.HasSuffix(r.URL.Path, "/configmaps/status"):
		return p.serveStatus()
	}
	p.breaks(1, "%s %s is neither a live read nor a write that is known to be safe", r.Method, r.URL)
	return nil, errors.ErrUnsupported
}

func (p *replica) serveNode(name string) (n *corev1.Node, err error) {
	p.touched[name]++
	err = p.send(readNode, name, func(bool) (err error) {
		n, err = p.getNode(name)
		return err
	})
	return n, err
}

func (p *replica) serveUpdate(n *corev1.Node) (stored *corev1.Node, err error) {
	p.askedToUpdate(n)
	what := n.Name
	if p.story != nil {
		what += " to " + marks(n) + " " + n.Annotations[cluster.RemovalAnnotation]
	}
	p.contested = n.Name
	err = p.send(updateNode, what, func(bool) (err error) {
		old := p.node(n.Name)
		if stored, err = p.updateNode(n); err == nil {
			p.updated(old, stored)
		}
		return err
	})
	return stored, err
}

func (p *replica) serveEviction(e *policyv1.Eviction) error {
	p.askedToEvict(e)
	err := p.send(evictPod, e.Name, func(bool) error { return p.admitEviction(e) })
	if errors.Is(err, errKilled) || errors.Is(err, errNoReply) {
		p.cutShort(p.pods[keyOf(e)])
	}
	return err
}

func (p *replica) servePods(node string) (*corev1.PodList, error) {
	var list corev1.PodList
	var seen look
	err := p.send(readPods, node, func(bool) error {
		if m := p.machines[node]; m != nil {
			for _, on := range m.pods {
				list.Items = append(list.Items, *on.object)
			}
			seen = p.lookAt(m)
		}
		return nil
	})
	if err == nil {
		p.looks[node] = seen
	}
	return &list, err
}

func (p *replica) serveStatus() (*corev1.ConfigMap, error) {
	var read statusMap
	err := p.send(readStatus, "", func(bool) error {
		read = p.stored
		if read.object == nil {
			return apierrors.NewNotFound(corev1.Resource("configmaps"), "status")
		}
		return nil
	})
	if err == nil && p.controller == nil {
		p.timers = read.timers
		p.lineage = read.lineage
		p.proofs = read.proofs
		p.served = read.served
	}
	return read.object, err
}

// statusMap is the status ConfigMap.
type statusMap struct {
	legacy

	object   *corev1.ConfigMap
	revision int
}

// legacy is the part of a witness that passes to the replica that reads its hints.
type legacy struct {
	lineage time.Duration
	timers  []running
	proofs  []*machine
	served  bool
}

func (s *statusMap) put(m *corev1.ConfigMap, l legacy) error {
	switch configMaps := corev1.Resource("configmaps"); {
	case s.object == nil && m.ResourceVersion != "":
		return apierrors.NewNotFound(configMaps, m.Name)
	case s.object != nil && m.ResourceVersion == "":
		return apierrors.NewAlreadyExists(configMaps, m.Name)
	case s.object != nil && m.ResourceVersion != s.object.ResourceVersion:
		return apierrors.NewConflict(configMaps, m.Name, errors.New("the object has been modified"))
	}
	s.revision++
	m.ResourceVersion = strconv.Itoa(s.revision)
	s.object, s.legacy = m, l
	return nil
}

func (r *trial) node(name string) *corev1.Node { return get[*corev1.Node](r.api, cluster.Nodes, name) }
