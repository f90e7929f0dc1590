package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/policy"
)

const (
	tokenKey = "prometheusAuthToken"
	// serviceAccountDir holds a pod's own token, and the authorities that its cluster wants it to trust.
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	maxAnswer         = 16 << 20
)

// prometheus runs an instant query, and returns each node's share. No error holds the token.
func (m *Meter) prometheus(ctx context.Context, source *policy.Prometheus, query string) (map[string]float64, error) {
	if source == nil {
		return nil, errors.New("the policy has no Prometheus among its metricsProviders")
	}
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	u, err := url.Parse(source.URL)
	if err != nil {
		return nil, errors.New("the URL of Prometheus is not valid")
	}
	token, err := m.token(ctx, source, u)
	if err != nil {
		return nil, err
	}
	shares, err := m.ask(ctx, u, token, query)
	if err == nil {
		return shares, nil
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	message := err.Error()
	if token != "" {
		message = strings.ReplaceAll(message, token, "[token]") // a proxy may echo what it refuses
	}
	return nil, fmt.Errorf("asking Prometheus at %s: %.300s", u.Host, message)
}

// token is the policy's Secret or else the pod's own token, which opens the cluster too and so goes only over TLS.
// A user's credentials from a kubeconfig are never sent.
func (m *Meter) token(ctx context.Context, source *policy.Prometheus, u *url.URL) (string, error) {
	if source.SecretName == "" {
		if u.Scheme != "https" || filepath.ToSlash(filepath.Dir(m.cfg.BearerTokenFile)) != serviceAccountDir {
			return "", nil
		}
		token, err := os.ReadFile(m.cfg.BearerTokenFile)
		return strings.TrimSpace(string(token)), err
	}
	// At a high verbosity client-go would log the reply.
	secret, err := m.client.Secrets(source.SecretNamespace).Get(klog.NewContext(ctx, klog.Logger{}), source.SecretName,
		metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading the token for Prometheus: %w", err)
	}
	token := strings.TrimSpace(string(secret.Data[tokenKey]))
	if token == "" {
		return "", fmt.Errorf("the Secret %s/%s has no key %s", source.SecretNamespace, source.SecretName, tokenKey)
	}
	return token, nil
}

// authorities are the system's and the cluster's. They are read each time, since they rotate.
func (m *Meter) authorities() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(m.cfg.CAData)
	if file := m.cfg.CAFile; file != "" {
		for _, name := range []string{file, filepath.Join(filepath.Dir(file), "service-ca.crt")} {
			if pem, err := os.ReadFile(name); err == nil {
				pool.AppendCertsFromPEM(pem)
			}
		}
	}
	return pool
}

func (m *Meter) ask(ctx context.Context, u *url.URL, token, query string) (map[string]float64, error) {
	connection := &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{RootCAs: m.authorities()},
	}
	client, err := promapi.NewClient(promapi.Config{Address: u.String(), Client: &http.Client{
		Transport: prometheusTransport{connection, token},
		// A redirect would take the token to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, err
	}
	result, _, err := promv1.NewAPI(client).Query(ctx, query, time.Time{})
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, fmt.Errorf("the answer is larger than %d MiB", maxAnswer>>20)
	}
	if err != nil {
		return nil, err
	}
	vector, ok := result.(model.Vector)
	if !ok {
		return nil, errors.New("the query must give a vector")
	}
	return sharesOf(vector)
}

// prometheusTransport adds the token, if there is one, and limits the size of the reply.
type prometheusTransport struct {
	next  http.RoundTripper
	token string
}

func (t prometheusTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := t.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	return response, nil
}

// sharesOf rejects the whole result for one value out of range, which shows that the query has another unit.
func sharesOf(vector model.Vector) (map[string]float64, error) {
	shares := map[string]float64{}
	for _, sample := range vector {
		if sample == nil || math.IsNaN(float64(sample.Value)) {
			continue
		}
		node := string(sample.Metric[model.InstanceLabel])
		share := float64(sample.Value)
		switch _, twice := shares[node]; {
		case node == "":
			return nil, errors.New("each series needs the label instance, with a node's name")
		case twice:
			return nil, fmt.Errorf("the query gives several series for %q, so aggregate it by instance", node)
		case share < 0 || share > 1:
			return nil, fmt.Errorf("the query gives %v for %q, and must give a share from 0 to 1", share, node)
		}
		shares[node] = share
	}
	if len(shares) == 0 {
		return nil, errors.New("the query gives no series")
	}
	return shares, nil
}
