package operator

import (
	"context"
	"crypto/tls"

	"k8s.io/apimachinery/pkg/api/meta"
)

// serving returns the settings of a server, which follow the cluster's TLS profile from one connection to the next.
func (o *operator) serving(certificate certificateSource) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := new(tls.Config)
		if profile := o.tls.Load(); profile != nil {
			var err error
			if config, err = profile.Config(); err != nil {
				return nil, err
			}
		}
		config.GetCertificate = certificate
		return config, nil
	}}
}

// readTLSProfile serves the start and the standbys, where no loop runs.
func (o *operator) readTLSProfile(ctx context.Context) error {
	u, err := o.get(ctx, apiServers.WithVersion("v1"), "", "cluster")
	if meta.IsNoMatchError(err) {
		return nil
	} else if u == nil {
		return err
	}
	var s site
	if err := s.learn(u, ""); err != nil {
		return err
	}
	o.tls.Store(s.tls)
	return nil
}
