package session

import (
	"cmp"
	"context"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
)

const (
	// probeUser is the name under which the target logs a handshake that no client finished.
	probeUser = "tableroute_probe"
	// probeTurns bounds the challenges that are answered on the way to being refused.
	probeTurns = 4
)

var noPassword = []byte{0}

// Probe reports whether the target greets a new connection. It needs no account.
func (t Target) Probe(ctx context.Context) error {
	conn, err := t.dial(ctx, DefaultLoginTimeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	greeting, err := readGreeting(conn)
	if err == nil {
		abandonGreeting(conn, greeting)
	}
	return err
}

// abandonGreeting answers a greeting with a login that is meant to fail. A server blocks an
// address after max_connect_errors handshakes that break off, but does not count refused logins.
func abandonGreeting(target *wire.Conn, greeting wire.Greeting) {
	const utf8GeneralCI = 33
	login := wire.Login{
		Capabilities: greeting.Capabilities & wire.Capabilities(mysql.CLIENT_LONG_PASSWORD|mysql.CLIENT_PROTOCOL_41|
			mysql.CLIENT_SECURE_CONNECTION|mysql.CLIENT_PLUGIN_AUTH),
		Collation: utf8GeneralCI,
		User:      []byte(probeUser),
		Plugin:    []byte(cmp.Or(greeting.Plugin, mysql.AUTH_NATIVE_PASSWORD)),
	}
	failLogin(target, login.Append(nil))
}

// failLogin sends answer, and then meets each challenge without a password until there is a verdict.
func failLogin(target *wire.Conn, answer []byte) {
	target.SetDeadline(graceFromNow())
	for range probeTurns {
		if target.Send(answer) != nil {
			return
		}
		reply, err := target.ReadPacket()
		if err != nil || wire.IsErr(reply) {
			return
		}
		if isVerdict(reply) { // the target has an anonymous account
			target.SetSequence(0)
			_ = target.Send([]byte{mysql.COM_QUIT})
			return
		}
		answer = nil
	}
}
