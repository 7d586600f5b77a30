package session

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/certificate"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/internal/wiretest"
)

func TestTheTargetGetsTheRoutedSchemaAndOnlyKnownCapabilities(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		s.change(func(o *Options) { o.Target.Compression = CompressZstd })
		unsafe := wire.Capabilities(mysql.CLIENT_NO_SCHEMA | mysql.CLIENT_OPTIONAL_RESULTSET_METADATA)
		client := s.connect().LogIn(wire.Login{Schema: []byte("sales"), Capabilities: unsafe})
		login := s.target.Logins()[0]
		equal(t, string(login.Schema), "archive")
		equal(t, login.Capabilities, wiretest.Basic|withZstd)
		equal(t, client.Do("\x11other\x00\x00sales\x00\x2d\x00mysql_native_password\x00"), []string{ok})
		contains(t, s.target.Commands()[len(s.target.Commands())-1], "\x11other\x00\x00archive\x00")
		equal(t, s.session.Info().User, "other")
	})
}

func TestChallengesAndARefusalAreRelayed(t *testing.T) {
	const challenge = "\xfeanother_plugin\x00data"
	denied := wiretest.Err(1045, "Access denied")
	eachTransport(t, func(t *testing.T, s *scene) {
		client := s.connect()
		client.Answer(wire.Login{})
		equal(t, client.Read(), challenge)
		client.Send("answer")
		equal(t, client.Read(), denied)
		equal(t, <-s.ended, Denied)
	}, func(target *wiretest.Target) {
		target.Login = func(p *wiretest.Peer) {
			p.Send(challenge)
			if p.Read() == "answer" {
				p.Send(denied)
			}
		}
	})
}

func TestAPasswordFromATLSClientIsEncryptedForAPlainTarget(t *testing.T) {
	key, err := passwordKey()
	must(t, err)
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	must(t, err)
	own, err := certificate.SelfSigned("")
	must(t, err)
	eachTransport(t, func(t *testing.T, s *scene) {
		s.change(func(o *Options) { o.TLS = &tls.Config{Certificates: []tls.Certificate{own}} })
		client := s.connect()
		login := wire.Login{Capabilities: wiretest.Basic | withTLS, Plugin: []byte(mysql.AUTH_CACHING_SHA2_PASSWORD)}
		client.Read()
		client.Send(string(login.AppendTLSRequest(nil)))
		must(t, client.Conn.StartTLS(&tls.Config{InsecureSkipVerify: true}))
		client.Send(string(login.Append(nil)))
		equal(t, client.Read(), string(passwordNeeded))
		client.Send("secret\x00")
		equal(t, client.Read(), ok)
		equal(t, client.Do(selectOrders), []string{ok})
	}, func(target *wiretest.Target) {
		target.Login = func(p *wiretest.Peer) {
			p.Send(string(passwordNeeded))
			p.Read()
			p.Send("\x01" + string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})))
			password, _ := rsa.DecryptOAEP(sha1.New(), rand.Reader, key, []byte(p.Read()), nil)
			for i := range password {
				password[i] ^= wiretest.Nonce[i]
			}
			if string(password) != "secret\x00" {
				p.Close()
			}
			p.Send(ok)
		}
	})
}

func TestATargetThatCannotBeUsedIsNamed(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		s.change(func(o *Options) { o.Target.RequireTLS = true })
		s.connect().Answer(wire.Login{})
		contains(t, s.client.Read(), s.target.Address+" does not offer TLS")
		must(t, s.options.Load().Target.Probe(t.Context()))

		missing := t.TempDir() + "/none.sock"
		s.change(func(o *Options) { o.Target.Address = missing })
		contains(t, s.connect().Read(), "ErrTargetUnavailable: cannot connect to "+missing)
		equal(t, <-s.ended, TargetFault)
	})
}

func TestAClientIsLetInWhileTheTargetIsAskedAboutItsSession(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		loggedIn := make(chan struct{})
		s.target.OnSettings(func(p *wiretest.Peer) {
			<-loggedIn
			p.Send(wiretest.Rows(0, "ANSI_QUOTES", "utf8mb4", "utf8mb4", "0")...)
		})
		client := s.connect().LogIn(wire.Login{Schema: []byte("sales")})
		close(loggedIn)
		equal(t, client.Do("\x03"+`DELETE FROM "orders"`), []string{ok})
		contains(t, s.target.Commands()[0], "sales_orders")
	})
}

func TestAFailedLookUpAtLoginAnswersTheFirstCommand(t *testing.T) {
	failure := wiretest.Err(1184, "init_connect command failed")
	eachTransport(t, func(t *testing.T, s *scene) {
		s.target.OnSettings(wiretest.Reply(failure))
		equal(t, s.logIn().Do(selectOrders), []string{failure})
		equal(t, <-s.ended, Denied)
	})
}

func TestATargetThatStallsInTheLookUpAtLoginIsGivenUp(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *scene) {
		s.change(func(o *Options) { o.Limits = Limits{TargetStall: 200 * time.Millisecond, LoginTimeout: time.Hour} })
		s.target.OnSettings(wiretest.Reply())
		s.connect().Answer(wire.Login{})
		equal(t, <-s.ended, TargetFault)
	})
}
