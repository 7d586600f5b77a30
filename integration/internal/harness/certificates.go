package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Certificates are the paths of PEM files: an authority, and a certificate that it signed
// for localhost and 127.0.0.1, good for a server or a client.
type Certificates struct{ CA, Cert, Key string }

// NewCertificates makes a new authority and certificate.
func NewCertificates(t T) *Certificates {
	t.Helper()
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, NotBefore: from, NotAfter: until,
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	authorityKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	leafKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)

	write := func(name, kind string, der []byte) string {
		return File(t, name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	sign := func(name string, certificate *x509.Certificate, key *ecdsa.PrivateKey) string {
		der, err := x509.CreateCertificate(rand.Reader, certificate, authority, key.Public(), authorityKey)
		Check(t, err)
		return write(name, "CERTIFICATE", der)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(leafKey)
	Check(t, err)
	return &Certificates{
		CA:   sign("ca.pem", authority, authorityKey),
		Cert: sign("cert.pem", leaf, leafKey),
		Key:  write("key.pem", "PRIVATE KEY", keyDER),
	}
}
