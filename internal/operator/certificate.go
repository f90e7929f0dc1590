package operator

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const certificateSecret = managerName + "-cert"

// addCertificate registers the webhooks, with the mounted certificate or else one that the rotator keeps in a Secret.
func (o *operator) addCertificate(ctx context.Context, mgr manager.Manager, scratch string) (certificateSource, error) {
	if o.hasMounted() {
		if err := o.useMounted(ctx, mgr); err != nil {
			return nil, err
		}
		return o.watchMounted(mgr)
	}
	var current atomic.Pointer[tls.Certificate]
	source := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if pair := current.Load(); pair != nil {
			return pair, nil
		}
		return nil, errors.New("the Secret " + certificateSecret + " holds no certificate yet")
	}
	return source, o.useRotator(ctx, mgr, scratch, &current)
}

func (c *Config) hasMounted() bool {
	_, err := os.Stat(filepath.Join(c.CertDir, corev1.TLSCertKey))
	return !errors.Is(err, fs.ErrNotExist)
}

// watchMounted follows the mounted pair as it is renewed.
func (c *Config) watchMounted(mgr manager.Manager) (certificateSource, error) {
	watcher, err := certwatcher.New(filepath.Join(c.CertDir, corev1.TLSCertKey),
		filepath.Join(c.CertDir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, err
	}
	return watcher.GetCertificate, mgr.Add(watcher)
}

// metricsCertificate is the mounted one, or else one that is made in memory.
func (c *Config) metricsCertificate(mgr manager.Manager) (certificateSource, error) {
	if c.hasMounted() {
		return c.watchMounted(mgr)
	}
	return selfSigned()
}

func selfSigned() (certificateSource, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }, err
}

// useRotator keeps the Secret's certificate in current.
func (o *operator) useRotator(
	ctx context.Context, mgr manager.Manager, scratch string, current *atomic.Pointer[tls.Certificate],
) error {
	key := client.ObjectKey{Namespace: o.Home, Name: certificateSecret}
	// The rotator fills the Secret, but does not make it.
	makeSecret := func(ctx context.Context) error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		if err := o.tieToInstallation(ctx, secret); err != nil {
			return err
		}
		return client.IgnoreAlreadyExists(o.client.Create(ctx, secret))
	}
	if err := makeSecret(ctx); err != nil {
		return err
	}
	if err := o.register(ctx, nil, false); err != nil {
		return err
	}
	if err := rotator.AddRotator(mgr, &rotator.CertRotator{
		SecretKey: key, CertDir: scratch, CAName: managerName, CAOrganization: "Bellows",
		DNSName:  webhookService + "." + o.Home + ".svc",
		IsReady:  make(chan struct{}),
		Webhooks: []rotator.WebhookInfo{{Name: webhookConfiguration, Type: rotator.Validating}},
	}); err != nil {
		return err
	}
	// The Secret is read, not mounted: a kubelet would take a minute to show the first certificate.
	return mgr.Add(follower(func(ctx context.Context) error {
		var secret corev1.Secret
		if err := o.client.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
			return errors.Join(err, makeSecret(ctx))
		} else if err != nil {
			return err
		}
		pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		if err != nil {
			return err
		}
		current.Store(&pair)
		// The rotator gives up unless it sees the certificate arrive as a file.
		return os.WriteFile(filepath.Join(scratch, corev1.TLSCertKey), secret.Data[corev1.TLSCertKey], 0o600)
	}))
}

// useMounted registers the webhooks again whenever the mounted authority changes.
func (o *operator) useMounted(ctx context.Context, mgr manager.Manager) error {
	var registered []byte
	refresh := func(ctx context.Context) error {
		authority, err := os.ReadFile(filepath.Join(o.CertDir, "ca.crt"))
		// OpenShift's certificates come without their authority. It must not put that in the place of another issuer's.
		inject := errors.Is(err, fs.ErrNotExist)
		if inject {
			authority, err = os.ReadFile(filepath.Join(o.CertDir, corev1.TLSCertKey))
		}
		if err != nil || bytes.Equal(authority, registered) {
			return err
		}
		if err = o.register(ctx, authority, inject); err == nil {
			registered = authority
		}
		return err
	}
	if err := refresh(ctx); err != nil {
		return err
	}
	return mgr.Add(follower(refresh))
}

// follower runs again and again, on standbys too, since they also answer the API server.
type follower func(context.Context) error

func (follower) NeedLeaderElection() bool { return false }

func (f follower) Start(ctx context.Context) error {
	for {
		pause := 30 * time.Second
		if err := f(ctx); err != nil {
			klog.FromContext(ctx).Info("Waiting for the certificate or the TLS profile", "err", err)
			pause = time.Second
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}
