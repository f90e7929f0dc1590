package rig

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/yaml"
)

// Options shape a control plane that a test has to itself. Flags come after the rig's own, and so win.
type Options struct {
	APIServerFlags []string
	SchedulerFlags []string
	// SchedulerConfig is a KubeSchedulerConfiguration in YAML. The rig fills in clientConnection and leaderElection.
	SchedulerConfig string
	// Controllers replaces DefaultControllers. If it is empty but not nil, kube-controller-manager does not run.
	Controllers []string
	// NoKubelets leaves bound pods Pending, and deleted ones terminating.
	NoKubelets bool
	// Rate is the requests a second of the scheduler and of each controller, if not 1000.
	Rate int
}

// DefaultControllers are those that kube-controller-manager runs. There is no garbage collector, so deleting an
// object leaves those that it owns.
var DefaultControllers = []string{"deployment", "replicaset", "statefulset", "daemonset", "job", "disruption",
	"persistentvolume-binder", "pvc-protection", "pv-protection"}

// The machine controllers are an administrator under a name of their own.
const (
	controllersUser       = "machine-controllers"
	controllersKubeconfig = "controllers.kubeconfig"
)

// Only service accounts and the machine controllers' evictions are audited. The tests and the control plane itself act
// as the administrator.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: Metadata, userGroups: ["system:serviceaccounts"]}
- {level: Metadata, users: [` + controllersUser + `], resources: [{resources: [pods/eviction]}]}
- {level: None}
`

// plane is one control plane's programs.
type plane struct {
	dir      string
	programs map[string]string // path by name
	children map[string]*child
	admin    *rest.Config
	builtIn  sets.Set[types.UID] // the objects that it started with
	// auditRead is how much of the audit log has been searched for the machine controllers' evictions.
	auditRead int
}

// startPlane returns once the API server is ready. The other programs catch up by themselves.
func startPlane(t testing.TB, o Options) *plane {
	t.Helper()
	if scratch == "" {
		t.Fatal("TestMain must call rig.Main")
	}
	p := &plane{programs: map[string]string{}, children: map[string]*child{}}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"} {
		p.programs[name] = Program(t, name)
	}
	if err := p.start(t.Context(), o); err != nil {
		p.stop()
		t.Fatalf("starting the control plane: %v", err)
	}
	return p
}

func (p *plane) start(ctx context.Context, o Options) (err error) {
	if p.dir, err = os.MkdirTemp(scratch, "plane-"); err != nil {
		return err
	}
	store, err1 := freeAddress()
	peer, err2 := freeAddress()
	api, err3 := freeAddress()
	if err := errors.Join(err1, err2, err3, p.writeCredentials(api)); err != nil {
		return err
	}
	if err := p.run("etcd", "--data-dir="+p.file("etcd"), "--unsafe-no-fsync", "--listen-peer-urls=http://"+peer,
		"--listen-client-urls=http://"+store, "--advertise-client-urls=http://"+store); err != nil {
		return err
	}
	if err := p.startAPIServer(ctx, api, store, o.APIServerFlags); err != nil {
		return err
	}
	if p.builtIn, err = p.everything(ctx); err != nil {
		return err
	}
	return p.startControllers(o)
}

func (p *plane) writeCredentials(address string) error {
	certificate, key, err1 := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	signer, err2 := keyutil.MakeEllipticPrivateKeyPEM()
	p.admin = &rest.Config{Host: "https://" + address, BearerToken: rand.Text(), QPS: -1, WarningHandler: rest.NoWarnings{}}
	p.admin.CAData = certificate
	controllersToken := rand.Text()
	tokens := fmt.Sprintf("%s,admin,admin,system:masters\n%s,%[3]s,%[3]s,system:masters\n",
		p.admin.BearerToken, controllersToken, controllersUser)
	return errors.Join(err1, err2,
		p.write("tls.crt", certificate), p.write("tls.key", key), p.write("signer.key", signer),
		p.write("tokens.csv", []byte(tokens)),
		p.writeKubeconfig(p.file(controllersKubeconfig), controllersToken),
		p.writeKubeconfig(p.file("admin.kubeconfig"), p.admin.BearerToken))
}

func (p *plane) writeKubeconfig(path, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"rig": {Server: p.admin.Host, CertificateAuthorityData: p.admin.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"rig": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"rig": {Cluster: "rig", AuthInfo: "rig"}},
		CurrentContext: "rig",
	}, path)
}

func (p *plane) startAPIServer(ctx context.Context, address, store string, extra []string) error {
	if err := p.write("audit.yaml", []byte(auditPolicy)); err != nil {
		return err
	}
	host, port, _ := strings.Cut(address, ":")
	flags := []string{
		"--etcd-servers=http://" + store,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--endpoint-reconciler-type=none", // it refuses a loopback address
		"--tls-cert-file=" + p.file("tls.crt"), "--tls-private-key-file=" + p.file("tls.key"),
		"--token-auth-file=" + p.file("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=rig", "--service-account-key-file=" + p.file("signer.key"),
		"--service-account-signing-key-file=" + p.file("signer.key"),
		"--service-cluster-ip-range=10.0.0.0/24", "--allow-privileged", "--enable-priority-and-fairness=false",
		// Nothing runs that would make default service accounts, or take the taint off a new node.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--audit-policy-file=" + p.file("audit.yaml"), "--audit-log-path=" + p.file("audit.log"), "--audit-log-maxsize=10000",
	}
	return p.runAPIServer(ctx, append(flags, extra...))
}

// runAPIServer returns once it is ready.
func (p *plane) runAPIServer(ctx context.Context, flags []string) error {
	if err := p.run("kube-apiserver", flags...); err != nil {
		return err
	}
	kube, err := kubernetes.NewForConfig(p.admin)
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 3*time.Minute, false, func(ctx context.Context) (bool, error) {
		return kube.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil, p.health()
	})
}

func (p *plane) startControllers(o Options) error {
	rate := cmp.Or(o.Rate, 1000)
	kubeconfig := p.file("admin.kubeconfig")
	flags := []string{"--kubeconfig=" + kubeconfig, "--secure-port=0", "--leader-elect=false",
		fmt.Sprint("--kube-api-qps=", rate), fmt.Sprint("--kube-api-burst=", rate)}

	config := object{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "podMaxBackoffSeconds": 1}
	if err := yaml.Unmarshal([]byte(cmp.Or(o.SchedulerConfig, "{}")), &config); err != nil {
		return fmt.Errorf("reading the scheduler's configuration: %w", err)
	}
	config["clientConnection"] = object{"kubeconfig": kubeconfig, "qps": rate, "burst": rate}
	config["leaderElection"] = object{"leaderElect": false}
	text, err := yaml.Marshal(config)
	if err := errors.Join(err, p.write("scheduler.yaml", text)); err != nil {
		return err
	}
	if err := p.run("kube-scheduler", append([]string{"--config=" + p.file("scheduler.yaml"), "--secure-port=0"}, o.SchedulerFlags...)...); err != nil {
		return err
	}

	if o.Controllers == nil {
		o.Controllers = DefaultControllers
	}
	if len(o.Controllers) == 0 {
		return nil
	}
	return p.run("kube-controller-manager", append(flags, "--controllers="+strings.Join(o.Controllers, ","),
		"--flex-volume-plugin-dir="+p.file("flex"))...)
}

func (p *plane) run(name string, args ...string) error {
	// Collecting garbage less often saves the CPU that the tests are short of.
	c, err := spawn(p.programs[name], args, []string{"GOGC=300", "ETCD_UNSUPPORTED_ARCH=arm64"}, p.file(name+".log"))
	if err == nil {
		p.children[name] = c
	}
	return err
}

// health is an error if any of the programs has ended.
func (p *plane) health() error {
	var errs []error
	for _, c := range p.children {
		errs = append(errs, c.obituary())
	}
	return errors.Join(errs...)
}

func (p *plane) stop() {
	for _, c := range p.children {
		c.kill()
	}
	_ = os.RemoveAll(p.dir) // Main tries again
}

func (p *plane) file(name string) string { return filepath.Join(p.dir, name) }

func (p *plane) write(name string, data []byte) error { return os.WriteFile(p.file(name), data, 0o600) }

// pool holds the default control planes that no test is using. Starting one costs more than most tests do, so
// there are only ever as many as are in use at once.
var pool planePool

type planePool struct {
	mu   sync.Mutex
	idle []*plane
}

// take returns an idle plane as its last test left it, or nil.
func (pp *planePool) take() *plane {
	pp.mu.Lock()
	defer pp.mu.Unlock()
	if len(pp.idle) == 0 {
		return nil
	}
	p := pp.idle[0]
	pp.idle = slices.Delete(pp.idle, 0, 1)
	return p
}

func (pp *planePool) put(p *plane) {
	pp.mu.Lock()
	defer pp.mu.Unlock()
	pp.idle = append(pp.idle, p)
}

func (pp *planePool) stop() {
	for p := pp.take(); p != nil; p = pp.take() {
		p.stop()
	}
}
