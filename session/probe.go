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
	var leg targetLeg
	if err := leg.dial(ctx, t, DefaultLoginTimeout); err != nil {
		return err
	}
	defer leg.conn.Close()
	defer context.AfterFunc(ctx, func() { leg.conn.Abort(context.Cause(ctx)) })()
	if err := leg.readGreeting(); err != nil {
		return err
	}
	leg.abandonGreeting()
	return nil
}

// abandonGreeting answers a greeting with a login that is meant to fail. A server blocks an
// address after max_connect_errors handshakes that break off, but does not count refused logins.
func (t *targetLeg) abandonGreeting() {
	const utf8GeneralCI = 33
	login := wire.Login{
		Capabilities: t.greeting.Capabilities & wire.Capabilities(mysql.CLIENT_LONG_PASSWORD|mysql.CLIENT_PROTOCOL_41|
			mysql.CLIENT_SECURE_CONNECTION|mysql.CLIENT_PLUGIN_AUTH),
		Collation: utf8GeneralCI,
		User:      []byte(probeUser),
		Plugin:    []byte(cmp.Or(t.greeting.Plugin, mysql.AUTH_NATIVE_PASSWORD)),
	}
	t.failLogin(login.Append(nil))
}

// failLogin sends answer, and then meets each challenge without a password until the target has decided.
func (t *targetLeg) failLogin(answer []byte) {
	t.conn.SetDeadline(closeDeadline())
	for range probeTurns {
		if t.conn.Send(answer) != nil {
			return
		}
		reply, err := t.conn.ReadPacket()
		if err != nil || wire.IsErr(reply) {
			return
		}
		if wire.IsOKOrErr(reply) { // the target has an anonymous account
			t.quit()
			return
		}
		answer = nil
	}
}
