package session

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
)

// loginPacketLimit is all that a client can make the proxy hold before the target has let it in.
const loginPacketLimit = 1 << 20

// understood lists the capabilities under which the proxy can follow a conversation.
// TLS and compression are chosen for each leg by itself. Optional metadata is not among them, nor is anything newer
// than this list, nor CLIENT_NO_SCHEMA, under which the target would ignore the schema of a routed name.
const understood = wire.Capabilities(mysql.CLIENT_LONG_PASSWORD | mysql.CLIENT_FOUND_ROWS | mysql.CLIENT_LONG_FLAG |
	mysql.CLIENT_CONNECT_WITH_DB | mysql.CLIENT_ODBC | mysql.CLIENT_LOCAL_FILES |
	mysql.CLIENT_IGNORE_SPACE | mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_INTERACTIVE | mysql.CLIENT_IGNORE_SIGPIPE |
	mysql.CLIENT_TRANSACTIONS | mysql.CLIENT_RESERVED | mysql.CLIENT_SECURE_CONNECTION | mysql.CLIENT_MULTI_STATEMENTS |
	mysql.CLIENT_MULTI_RESULTS | mysql.CLIENT_PS_MULTI_RESULTS | mysql.CLIENT_PLUGIN_AUTH | mysql.CLIENT_CONNECT_ATTRS |
	mysql.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA | mysql.CLIENT_CAN_HANDLE_EXPIRED_PASSWORDS |
	mysql.CLIENT_SESSION_TRACK |
	mysql.CLIENT_DEPRECATE_EOF | mysql.CLIENT_QUERY_ATTRIBUTES | mysql.MULTI_FACTOR_AUTHENTICATION)

const (
	withTLS    = wire.Capabilities(mysql.CLIENT_SSL)
	withSchema = wire.Capabilities(mysql.CLIENT_CONNECT_WITH_DB)
)

func (l Limits) loginTimeout() time.Duration { return cmp.Or(l.LoginTimeout, DefaultLoginTimeout) }

// authenticator relays logins, so the proxy holds no passwords and the target's grants decide.
type authenticator struct {
	options  *Options
	client   *clientLeg
	target   *targetLeg
	activity *activity
	reporter *reporter
	service  service
	nonce    []byte // the target's latest challenge

	// Each leg's compression starts after the OK packet that ends its first login.
	clientCompression, targetCompression transport.Algorithm
}

// greet passes the target's greeting on. It fails only for a client that has left.
func (a *authenticator) greet() error {
	a.nonce = wire.Nonce(a.target.greeting.AuthData)
	deadline := time.Now().Add(a.options.Limits.loginTimeout())
	a.client.conn.SetLimit(loginPacketLimit)
	a.client.conn.SetDeadline(deadline)
	a.target.conn.SetDeadline(deadline.Add(closeTimeout))

	offer := a.target.greeting
	offer.Capabilities = offer.Capabilities&understood | withZlib | withZstd
	if a.options.TLS != nil {
		offer.Capabilities |= withTLS
	}
	a.client.greeted = true
	if a.client.conn.Send(offer.Append(nil)) != nil {
		a.target.abandonGreeting()
		return errProbe
	}
	return nil
}

// logIn carries the first login, from the client's answer to the greeting on.
func (a *authenticator) logIn() error {
	login, err := a.receiveLogin()
	if err != nil {
		a.target.abandonGreeting()
		return err
	}
	secure, err := a.chooseTargetTLS()
	if err != nil {
		a.client.sendFinalError(a.reporter.refusal(err))
		a.target.abandonGreeting()
		return errDenied
	}
	a.target.capabilities = login.Capabilities & a.target.greeting.Capabilities & understood
	clientCompression := algorithmOf(login.Capabilities)
	a.service.routeLogin(&login)
	login.Capabilities = a.target.capabilities &^ withSchema
	if len(login.Schema) > 0 {
		login.Capabilities |= withSchema
	}
	a.options.Target.Compression.request(&login, clientCompression, a.target.greeting.Capabilities)
	if secure {
		if err := a.secureTarget(&login); err != nil {
			return a.targetUnavailable(err)
		}
	}
	a.deferPassword(&login)
	if err := a.target.conn.Send(login.Append(nil)); err != nil {
		return a.targetUnavailable(err)
	}
	a.clientCompression, a.targetCompression = clientCompression, algorithmOf(login.Capabilities)
	admitted, err := a.authenticate(&login)
	if err == nil && !admitted {
		return errDenied
	}
	return err
}

// targetUnavailable tells the client why there is no target to log in to, and returns err.
func (a *authenticator) targetUnavailable(err error) error {
	failure, fromTarget := errors.AsType[*mysql.MyError](err)
	if !fromTarget {
		failure = a.reporter.refusal(fmt.Errorf(
			"%w: cannot connect to %s: %w; check that it is up, and the address and TLS options given for it",
			ErrTargetUnavailable, a.options.Target.Address, errors.Unwrap(err)))
	}
	a.client.sendFinalError(failure)
	return err
}

// receiveLogin returns the client's answer to the greeting, which outlives further reads.
func (a *authenticator) receiveLogin() (wire.Login, error) {
	if err := a.client.conn.Await(); err != nil && !isTimeout(err) {
		return wire.Login{}, errProbe
	}
	payload, err := a.client.conn.ReadPacket()
	if err == nil && a.options.TLS != nil && wire.IsTLSRequest(payload) {
		if err = a.client.conn.StartTLS(a.options.TLS); err == nil {
			payload, err = a.client.conn.ReadPacket()
		}
	}
	if err != nil {
		return wire.Login{}, explainLoginFailure(err)
	}
	login, err := wire.ParseLogin(bytes.Clone(payload))
	if err != nil {
		return wire.Login{}, a.client.conn.Blame(err)
	}
	return login, nil
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

func explainLoginFailure(err error) error {
	switch {
	case isTimeout(err):
		return fmt.Errorf("the login timed out: %w", err)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the login was not finished: %w", err)
	}
	return err
}

// authenticate relays the exchange that follows a login or a change of user, and the target's answer.
func (a *authenticator) authenticate(login *wire.Login) (admitted bool, err error) {
	answer, err := a.exchange(cmp.Or(string(login.Plugin), mysql.AUTH_NATIVE_PASSWORD))
	if err != nil {
		return false, explainLoginFailure(err)
	}
	admitted = answer.failure == nil
	if admitted {
		a.target.conn.StartCompression(a.targetCompression)
		a.activity.identity.Store(&identity{
			connectionID: a.target.greeting.ConnectionID, user: string(login.User),
			clientTLS: a.client.conn.IsTLS(), targetTLS: a.target.conn.IsTLS(),
			clientCompression: a.clientCompression, targetCompression: a.targetCompression,
		})
	} else {
		a.reporter.log().Info("the target refused a login", zap.Uint16("code", answer.failure.Code))
	}
	if err := a.service.finishLogin(&answer); err != nil {
		return false, err
	}
	err = a.sendAnswer(admitted)
	a.client.trim()
	a.target.trim()
	return admitted, err
}

// sendAnswer flushes the packet that ends a login.
func (a *authenticator) sendAnswer(admitted bool) error {
	err := a.client.conn.Flush()
	if admitted {
		a.client.conn.StartCompression(a.clientCompression)
	}
	return err
}
