package grpctest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Endpoint is where a server listens, with the files that its clients need.
type Endpoint struct {
	Address string
	// Cert is the one self-signed certificate of both sides, and Key its key.
	Cert, Key string
	// Config is a file for --cloud-config.
	Config string
}

// Serve runs a gRPC server on loopback until the test ends. It demands mutual TLS unless the options have other
// credentials.
func Serve(t testing.TB, register func(*grpc.Server), opts ...grpc.ServerOption) Endpoint {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	e := Endpoint{Address: listener.Addr().String(), Config: filepath.Join(t.TempDir(), "config.yaml")}
	e.Cert, e.Key = Certificate(t)
	must(t, os.WriteFile(e.Config, fmt.Appendf(nil, "address: %s\ncert: %s\nkey: %s\ncacert: %[2]s\ngrpc_timeout: 30s\n", e.Address, e.Cert, e.Key), 0o600))

	pair, err := tls.LoadX509KeyPair(e.Cert, e.Key)
	must(t, err)
	clients, err := cert.NewPool(e.Cert)
	must(t, err)
	mutual := credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert})
	server := grpc.NewServer(append([]grpc.ServerOption{grpc.Creds(mutual), grpc.WaitForHandlers(true)}, opts...)...)
	register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return e
}

// Certificate writes a self-signed certificate for 127.0.0.1 and its key, and returns the files.
func Certificate(t testing.TB) (certFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	self := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	must(t, err)
	certPEM, err := cert.EncodeCertificates(&x509.Certificate{Raw: der})
	must(t, err)
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	must(t, err)
	dir := t.TempDir()
	certFile, keyFile = filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	must(t, os.WriteFile(certFile, certPEM, 0o600))
	must(t, os.WriteFile(keyFile, keyPEM, 0o600))
	return certFile, keyFile
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
