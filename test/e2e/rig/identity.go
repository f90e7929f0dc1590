package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Identity is a service account, with a kubeconfig that acts as it.
type Identity struct {
	User       string
	Kubeconfig string

	cluster *Cluster
	uid     string // tells it from an earlier test's account of the same name
}

// Identity makes a service account in kube-system that holds a role throughout the cluster.
func (c *Cluster) Identity(role Role) *Identity {
	c.t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{GenerateName: "bellows-", Namespace: metav1.NamespaceSystem}}
	c.Create(account)
	id := c.ServiceAccount(account.Namespace, account.Name)
	id.Grant(role)
	return id
}

// ServiceAccount returns the identity of an account that exists, such as one that a chart made.
func (c *Cluster) ServiceAccount(namespace, name string) *Identity {
	c.t.Helper()
	accounts := c.Kube.CoreV1().ServiceAccounts(namespace)
	account, err := accounts.Get(c.ctx, name, metav1.GetOptions{})
	c.must(err)
	const year = 365 * 24 * 60 * 60 // the default of an hour would end a soak
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(year))}}
	token, err := accounts.CreateToken(c.ctx, name, request, metav1.CreateOptions{})
	c.must(err)
	id := &Identity{User: "system:serviceaccount:" + namespace + ":" + name, Kubeconfig: filepath.Join(c.t.TempDir(), "kubeconfig"),
		cluster: c, uid: string(account.UID)}
	c.must(c.plane.writeKubeconfig(id.Kubeconfig, token.Status.Token))
	return id
}

// Grant adds a role to what the identity may do, and waits until the server honours it.
func (id *Identity) Grant(role Role) {
	c := id.cluster
	c.t.Helper()
	if len(role) == 0 {
		return
	}
	granted := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: "bellows-"}, Rules: role}
	c.Create(granted)
	c.Create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: granted.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: granted.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: id.User}},
	})
	probe := authorizationv1.ResourceAttributes{Group: role[0].APIGroups[0], Resource: role[0].Resources[0], Verb: role[0].Verbs[0]}
	if names := role[0].ResourceNames; len(names) > 0 {
		probe.Name = names[0]
	}
	c.Eventually("the role to take effect", func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: id.User, ResourceAttributes: &probe}}
		c.Create(review)
		return Equal(review.Status.Allowed, true)
	})
}

// Call is one request to the API server.
type Call struct {
	Verb     string
	Resource string // such as pods/eviction; empty for discovery
	Name     string
	URI      string
	Status   int
	// Forbidden means that RBAC refused it.
	Forbidden bool
}

func (c Call) String() string { return fmt.Sprintf("%s %s (%d)", c.Verb, c.URI, c.Status) }

type auditEvent struct {
	AuditID, Verb, RequestURI string

	User           struct{ UID string }
	ObjectRef      struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
	Annotations    struct {
		Decision string `json:"authorization.k8s.io/decision"`
	}
}

// Calls returns the identity's requests so far, from the audit log.
func (id *Identity) Calls() (calls []Call) {
	c := id.cluster
	c.t.Helper()
	log, err := os.ReadFile(c.plane.file("audit.log"))
	c.must(err)
	seen := sets.New[string]() // a watch is logged when it starts and when it ends
	for line := range bytes.Lines(log) {
		if !bytes.Contains(line, []byte(id.uid)) || !bytes.HasSuffix(line, []byte("\n")) {
			continue
		}
		var e auditEvent
		c.must(json.Unmarshal(line, &e))
		if e.User.UID != id.uid || seen.Has(e.AuditID) {
			continue
		}
		seen.Insert(e.AuditID)
		calls = append(calls, Call{Verb: e.Verb, Resource: strings.TrimSuffix(e.ObjectRef.Resource+"/"+e.ObjectRef.Subresource, "/"),
			Name: e.ObjectRef.Name, URI: e.RequestURI, Status: e.ResponseStatus.Code, Forbidden: e.Annotations.Decision == "forbid"})
	}
	return calls
}

// Forbidden returns the calls that the identity's role did not allow.
func (id *Identity) Forbidden() []Call {
	id.cluster.t.Helper()
	return slices.DeleteFunc(id.Calls(), func(c Call) bool { return !c.Forbidden })
}

// Writes returns the calls that were not reads.
func (id *Identity) Writes() []Call {
	id.cluster.t.Helper()
	return slices.DeleteFunc(id.Calls(), func(c Call) bool {
		return slices.Contains([]string{"get", "list", "watch"}, c.Verb)
	})
}
