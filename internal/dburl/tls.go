package dburl

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
)

// The values of the tls option.
const (
	tlsDisabled  = "disabled"
	tlsPreferred = "preferred" // encrypt if the server can, as the mysql client does
	tlsRequired  = "required"  // encrypt, with any certificate
	tlsVerify    = "verify"    // encrypt, and check the certificate and its host name
)

type tlsOptions struct{ mode, ca, cert, key string }

func (o tlsOptions) validate() error {
	switch o.mode {
	case "", tlsDisabled, tlsPreferred, tlsRequired, tlsVerify:
	default:
		return errors.New("tls must be disabled, preferred, required or verify")
	}
	if o.ca != "" && o.effectiveMode() != tlsVerify {
		return errors.New("tls-ca has no effect unless tls is verify; remove one of them")
	}
	if (o.cert == "") != (o.key == "") {
		return errors.New("tls-cert and tls-key go together; give both")
	}
	return nil
}

func (o tlsOptions) effectiveMode() string {
	switch {
	case o.mode != "":
		return o.mode
	case o.ca != "":
		return tlsVerify
	}
	return tlsPreferred
}

// TLS returns how to encrypt a connection to a server that offers it, or nil for not at all,
// and whether a server that does not offer it must be refused.
func (u URL) TLS() (config *tls.Config, required bool, err error) {
	mode := u.tls.effectiveMode()
	config, err = u.tlsConfig(mode)
	return config, mode == tlsRequired || mode == tlsVerify, err
}

func (u URL) tlsConfig(mode string) (*tls.Config, error) {
	if mode == tlsDisabled || mode == tlsPreferred && u.Network() == "unix" {
		return nil, nil
	}
	host, _, _ := net.SplitHostPort(u.Address)
	config := &tls.Config{ServerName: host, InsecureSkipVerify: mode != tlsVerify}
	if u.tls.ca != "" {
		pem, err := os.ReadFile(u.tls.ca)
		if err != nil {
			return nil, fmt.Errorf("cannot read tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls-ca %s holds no PEM certificate", u.tls.ca)
		}
	}
	if u.tls.cert != "" {
		certificate, err := tls.LoadX509KeyPair(u.tls.cert, u.tls.key)
		if err != nil {
			return nil, fmt.Errorf("cannot load tls-cert and tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
