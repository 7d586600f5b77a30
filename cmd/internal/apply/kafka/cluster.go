package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tableroute/tableroute/internal/config"
)

// Cluster is how to reach Kafka and log in.
type Cluster struct {
	brokers string
	options []kgo.Opt
}

// NewCluster checks the settings, and reads the files that they name.
func NewCluster(c config.Kafka) (Cluster, error) {
	brokers := strings.FieldsFunc(c.Brokers, func(r rune) bool { return r == ',' || r == ' ' })
	options := []kgo.Opt{kgo.SeedBrokers(brokers...), kgo.ClientID("tableroute"), kgo.MaxVersions(versions())}
	if c.TLS || c.TLSCA != "" || c.TLSCert != "" || c.TLSKey != "" {
		security, err := tlsConfig(c)
		if err != nil {
			return Cluster{}, err
		}
		options = append(options, kgo.DialTLSConfig(security))
	}
	if (c.SASL == "none") != (c.User == "") {
		return Cluster{}, errors.New("give --kafka-sasl and --kafka-user together")
	}
	switch c.SASL {
	case "plain":
		options = append(options, kgo.SASL(plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()))
	case "scram-sha-256":
		options = append(options, kgo.SASL(scram.Auth{User: c.User, Pass: c.Password}.AsSha256Mechanism()))
	case "scram-sha-512":
		options = append(options, kgo.SASL(scram.Auth{User: c.User, Pass: c.Password}.AsSha512Mechanism()))
	}
	if err := kgo.ValidateOpts(options...); err != nil {
		return Cluster{}, fmt.Errorf("--kafka: %w", err)
	}
	return Cluster{c.Brokers, options}, nil
}

// versions holds two requests back to forms that every broker knows. The later ones add nothing that is
// needed here, and librdkafka's mock cluster garbles its answers to them.
func versions() *kversion.Versions {
	v := kversion.Stable()
	v.SetMaxKeyVersion(kmsg.ApiVersions.Int16(), 2)
	v.SetMaxKeyVersion(kmsg.ListOffsets.Int16(), 3)
	return v
}

func tlsConfig(c config.Kafka) (*tls.Config, error) {
	security := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.TLSCA != "" {
		pem, err := os.ReadFile(c.TLSCA)
		if err != nil {
			return nil, fmt.Errorf("--kafka-tls-ca: %w", err)
		}
		security.RootCAs = x509.NewCertPool()
		if !security.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--kafka-tls-ca: %s holds no certificate in PEM form", c.TLSCA)
		}
	}
	if c.TLSCert != "" || c.TLSKey != "" {
		pair, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("--kafka-tls-cert and --kafka-tls-key: %w", err)
		}
		security.Certificates = []tls.Certificate{pair}
	}
	return security, nil
}

func (c Cluster) newClient(more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(more, c.options...)...)
}
