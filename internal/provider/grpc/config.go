package grpc

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	mostConfigBytes = 1 << 20
	mostReplyBytes  = 64 << 20
)

// endpoint is the file of --cloud-config. Other keys are ignored, as cluster-autoscaler ignores them.
type endpoint struct {
	Address string `json:"address"`
	Cert    string `json:"cert"`
	Key     string `json:"key"`
	CACert  string `json:"cacert"`
	Timeout string `json:"grpc_timeout"`

	timeout time.Duration
}

func readEndpoint(path string) (*endpoint, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(text.Reader(file), mostConfigBytes+1))
	if err != nil {
		return nil, err
	} else if len(data) > mostConfigBytes {
		return nil, errors.New("it is larger than 1 MiB")
	}
	e := new(endpoint)
	if err := yaml.Unmarshal(data, e); err != nil {
		return nil, fmt.Errorf(`want YAML with "address: HOST:PORT": %w`, err)
	}
	_, port, err := net.SplitHostPort(e.Address)
	if !e.isSocket() && (err != nil || port == "" || strings.Contains(port, "/")) {
		return nil, fmt.Errorf("address is %q: want host:port", e.Address)
	}
	e.timeout, err = time.ParseDuration(cmp.Or(e.Timeout, "5s"))
	if err != nil || e.timeout <= 0 {
		return nil, fmt.Errorf("grpc_timeout is %q: want a duration above zero, such as 5s", e.Timeout)
	}
	return e, nil
}

func (e *endpoint) isSocket() bool { return strings.HasPrefix(e.Address, "unix:/") }

func (e *endpoint) credentials() (credentials.TransportCredentials, error) {
	if e.Cert == "" {
		return insecure.NewCredentials(), nil
	}
	if e.Key == "" || e.CACert == "" {
		return nil, errors.New("cert needs both key and cacert")
	}
	if err := cmp.Or(text.CheckPath(e.Cert), text.CheckPath(e.Key), text.CheckPath(e.CACert)); err != nil {
		return nil, fmt.Errorf("cert, key and cacert: %w", err)
	}
	// The pair is read again for each connection, so a renewed one needs no restart.
	pair := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		c, err := tls.LoadX509KeyPair(e.Cert, e.Key)
		return &c, err
	}
	if _, err := pair(nil); err != nil {
		return nil, fmt.Errorf("cert and key: %w", err)
	}
	roots, err := cert.NewPool(e.CACert)
	if err != nil {
		return nil, fmt.Errorf("cacert: %w", err)
	}
	return credentials.NewTLS(&tls.Config{RootCAs: roots, GetClientCertificate: pair}), nil
}

// dial connects lazily. gRPC repeats no call that the server may have seen.
func (e *endpoint) dial(more []grpc.DialOption) (*grpc.ClientConn, error) {
	creds, err := e.credentials()
	if err != nil {
		return nil, err
	}
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = 5 * time.Second
	target := e.Address
	if !e.isSocket() {
		target = (&url.URL{Scheme: "dns", Path: "/" + e.Address}).String()
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(creds), grpc.WithDisableRetry(), grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(mostReplyBytes)), grpc.WithUnaryInterceptor(e.call),
	}
	return grpc.NewClient(target, append(options, more...)...)
}

// call gives every call its deadline, and makes every error a *cluster.Failure.
func (e *endpoint) call(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker,
	opts ...grpc.CallOption,
) error {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	var trailer metadata.MD
	if err := invoke(ctx, method, request, reply, conn, append(opts, grpc.Trailer(&trailer))...); err != nil {
		return e.failure(method, err, len(trailer) > 0)
	}
	return nil
}
