// Package certificate makes and keeps the self-signed certificate that the proxy offers when it is given none.
package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	certName      = "server-cert.pem"
	keyName       = "server-key.pem"
	validForYears = 10
)

// SelfSigned returns the certificate kept in dir, and makes one if there is none that is still valid.
// With no dir it is kept nowhere.
func SelfSigned(dir string) (tls.Certificate, error) {
	certFile, keyFile := filepath.Join(dir, certName), filepath.Join(dir, keyName)
	if dir != "" {
		if kept, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil && time.Now().Before(kept.Leaf.NotAfter) {
			return kept, nil
		}
		if err := checkReplaceable(certFile); err != nil {
			return tls.Certificate{}, err
		}
	}
	cert, key, err := generate()
	if err == nil && dir != "" {
		err = errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(keyFile, key, 0o600),
			os.WriteFile(certFile, cert, 0o600))
	}
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("cannot make a self-signed certificate: %w", err)
	}
	return tls.X509KeyPair(cert, key)
}

var subject = pkix.Name{CommonName: "tableroute self-signed"}

// checkReplaceable keeps a certificate that an operator put in the folder, and its key, from being overwritten.
func checkReplaceable(certFile string) error {
	text, _ := os.ReadFile(certFile)
	if block, _ := pem.Decode(text); block != nil {
		if kept, err := x509.ParseCertificate(block.Bytes); err == nil &&
			kept.Subject.CommonName != subject.CommonName {
			return fmt.Errorf("%s has expired or does not match %s; renew it, or remove both to get a self-signed one",
				certFile, keyName)
		}
	}
	return nil
}

// generate uses an elliptic curve, whose keys take no time to make.
func generate() (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:     subject,
		NotBefore:   time.Now().AddDate(0, 0, -1),
		NotAfter:    time.Now().AddDate(validForYears, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), nil
}
