package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/tableroute/tableroute/internal/certificate"
	"github.com/tableroute/tableroute/internal/config"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/session"
)

// The traits of the proxy's own connection that a server would credit to every client.
const (
	lendSocket      = "socket"
	lendCertificate = "certificate"
	lendTLS         = "tls"
)

// secureTarget refuses a way to the server that lends clients a trait which is not in lent.
// A login in the URL is for the commands that share the config; each client brings its own.
func secureTarget(url dburl.URL, lent []string) (session.Target, error) {
	for _, trait := range lent {
		if trait != lendSocket && trait != lendCertificate && trait != lendTLS {
			return session.Target{}, fmt.Errorf("lend-identity has %q; give socket, certificate or tls, "+
				"and repeat the flag for several", trait)
		}
	}
	tlsConfig, required, err := url.TLS()
	switch {
	case err != nil:
		return session.Target{}, err
	case url.Network() == "unix" && !slices.Contains(lent, lendSocket):
		return session.Target{}, errors.New("through a Unix socket every client passes " +
			"for this system user on localhost, " +
			"who may need no password; use TCP, or accept that with --lend-identity socket")
	case tlsConfig != nil && len(tlsConfig.Certificates) > 0 && !slices.Contains(lent, lendCertificate):
		return session.Target{}, errors.New("with tls-cert every client passes for the holder of that certificate; " +
			"remove it, or accept that with --lend-identity certificate")
	}
	return session.Target{Address: url.Address, TLS: tlsConfig, RequireTLS: required,
		LendTLS: slices.Contains(lent, lendTLS)}, nil
}

// secureClients returns the TLS that clients are offered, which is nil for none.
func secureClients(settings config.TLS, stateDir string) (*tls.Config, error) {
	switch {
	case settings == config.TLS{Mode: "disabled"}:
		return nil, nil
	case settings.Mode == "disabled":
		return nil, errors.New("tls-mode is disabled, so tls-cert, tls-key and tls-client-ca have no effect; " +
			"remove them or change the mode")
	case (settings.Cert == "") != (settings.Key == ""):
		return nil, errors.New("tls-cert and tls-key go together; give both")
	}
	own, err := ownCertificate(settings, stateDir)
	if err != nil {
		return nil, err
	}
	offer := &tls.Config{Certificates: []tls.Certificate{own}, MinVersion: tls.VersionTLS12,
		DynamicRecordSizingDisabled: true}
	if settings.ClientCA == "" {
		return offer, nil
	}
	authorities, err := os.ReadFile(settings.ClientCA)
	if err != nil {
		return nil, fmt.Errorf("cannot read tls-client-ca: %w", err)
	}
	offer.ClientAuth, offer.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !offer.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("tls-client-ca %s holds no PEM certificate", settings.ClientCA)
	}
	return offer, nil
}

func ownCertificate(settings config.TLS, stateDir string) (tls.Certificate, error) {
	if settings.Cert == "" {
		return certificate.SelfSigned(stateDir)
	}
	own, err := tls.LoadX509KeyPair(settings.Cert, settings.Key)
	if err != nil {
		return own, fmt.Errorf("cannot load tls-cert and tls-key: %w", err)
	}
	return own, nil
}
