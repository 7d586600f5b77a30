package session

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/internal/wire"
)

// loginPacketLimit is all that a client can make the proxy hold before the target has let it in.
const loginPacketLimit = 1 << 20

// understood lists the capabilities under which the proxy can follow a conversation.
// Compression and optional metadata are not among them, nor is anything newer than this list.
const understood = wire.Capabilities(mysql.CLIENT_LONG_PASSWORD | mysql.CLIENT_FOUND_ROWS | mysql.CLIENT_LONG_FLAG |
	mysql.CLIENT_CONNECT_WITH_DB | mysql.CLIENT_NO_SCHEMA | mysql.CLIENT_ODBC | mysql.CLIENT_LOCAL_FILES |
	mysql.CLIENT_IGNORE_SPACE | mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_INTERACTIVE | mysql.CLIENT_IGNORE_SIGPIPE |
	mysql.CLIENT_TRANSACTIONS | mysql.CLIENT_RESERVED | mysql.CLIENT_SECURE_CONNECTION | mysql.CLIENT_MULTI_STATEMENTS |
	mysql.CLIENT_MULTI_RESULTS | mysql.CLIENT_PS_MULTI_RESULTS | mysql.CLIENT_PLUGIN_AUTH | mysql.CLIENT_CONNECT_ATTRS |
	mysql.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA | mysql.CLIENT_CAN_HANDLE_EXPIRED_PASSWORDS | mysql.CLIENT_SESSION_TRACK |
	mysql.CLIENT_DEPRECATE_EOF | mysql.CLIENT_QUERY_ATTRIBUTES | mysql.MULTI_FACTOR_AUTHENTICATION)

const (
	withTLS    = wire.Capabilities(mysql.CLIENT_SSL)
	withSchema = wire.Capabilities(mysql.CLIENT_CONNECT_WITH_DB)
)

func (l Limits) loginTimeout() time.Duration { return cmp.Or(l.LoginTimeout, DefaultLoginTimeout) }

func (t Target) dial(ctx context.Context, timeout time.Duration) (*wire.Conn, error) {
	socket, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, t.Network(), t.Address)
	if err != nil {
		return nil, &wire.PeerError{Peer: wire.Server, Err: err}
	}
	conn := wire.NewConn(socket, wire.Server)
	conn.SetLimit(loginPacketLimit)
	conn.SetDeadline(time.Now().Add(timeout))
	return conn, nil
}

// readGreeting returns a *mysql.MyError if the target sent one instead.
func readGreeting(target *wire.Conn) (wire.Greeting, error) {
	payload, err := target.ReadPacket()
	if err != nil {
		return wire.Greeting{}, err
	}
	if failure, err := wire.ParseErr(payload); err == nil {
		return wire.Greeting{}, target.Blame(failure)
	}
	greeting, err := wire.ParseGreeting(payload)
	if err != nil {
		return wire.Greeting{}, target.Blame(err)
	}
	return greeting, nil
}

func (s *Session) dial(ctx context.Context) (err error) {
	if s.target, err = s.options.Target.dial(ctx, s.options.Limits.loginTimeout()); err != nil {
		return s.unavailable(err)
	}
	return nil
}

func (s *Session) greet() (err error) {
	if s.greeting, err = readGreeting(s.target); err != nil {
		return s.unavailable(err)
	}
	s.nonce = wire.Nonce(s.greeting.AuthData)
	return nil
}

// unavailable tells the client why there is no target to log in to, and returns err.
func (s *Session) unavailable(err error) error {
	failure, targetsOwn := errors.AsType[*mysql.MyError](err)
	if !targetsOwn {
		failure = s.refusal(fmt.Errorf("%w: cannot connect to %s: %w; check that it is up, and the address and TLS options given for it",
			ErrTargetUnavailable, s.options.Target.Address, errors.Unwrap(err)))
	}
	if s.client.Sequence() == 0 {
		s.sayInPlaceOfGreeting(failure)
	} else {
		s.sayLast(failure)
	}
	return err
}

// sayInPlaceOfGreeting leaves out the SQLSTATE, which at this point a client would show as part of the message.
func (s *Session) sayInPlaceOfGreeting(failure *mysql.MyError) {
	s.sayLast(&mysql.MyError{Code: failure.Code, Message: failure.Message})
}

// logIn relays the login, so the proxy holds no passwords and the target's grants decide.
func (s *Session) logIn() error {
	deadline := time.Now().Add(s.options.Limits.loginTimeout())
	s.client.SetLimit(loginPacketLimit)
	s.client.SetDeadline(deadline)
	s.target.SetDeadline(deadline.Add(grace))

	login, err := s.receiveLogin()
	if err != nil {
		abandonGreeting(s.target, s.greeting)
		return err
	}
	secure, err := s.chooseTargetTLS()
	if err = cmp.Or(err, declineCompression(login)); err != nil {
		s.sayLast(s.refusal(err))
		abandonGreeting(s.target, s.greeting)
		return errDenied
	}
	s.capabilities = login.Capabilities & s.greeting.Capabilities & understood
	s.service.routeLogin(&login)
	login.Capabilities = s.capabilities &^ withSchema
	if len(login.Schema) > 0 {
		login.Capabilities |= withSchema
	}
	if secure {
		if err := s.secureTarget(&login); err != nil {
			return s.unavailable(err)
		}
	}
	s.deferPassword(&login)
	if err := s.target.Send(login.Append(nil)); err != nil {
		return s.unavailable(err)
	}
	admitted, err := s.authenticate(&login)
	if err == nil && !admitted {
		return errDenied
	}
	return err
}

// receiveLogin greets the client and returns its answer, which outlives further reads.
func (s *Session) receiveLogin() (wire.Login, error) {
	offer := s.greeting
	offer.Capabilities &= understood
	if s.options.TLS != nil {
		offer.Capabilities |= withTLS
	}
	err := s.client.Send(offer.Append(nil))
	if err == nil {
		err = s.client.Await()
	}
	if err != nil && !isTimeout(err) {
		return wire.Login{}, errProbe
	}
	payload, err := s.client.ReadPacket()
	if err == nil && s.options.TLS != nil && wire.IsTLSRequest(payload) {
		if err = s.client.StartTLS(s.options.TLS); err == nil {
			payload, err = s.client.ReadPacket()
		}
	}
	if err != nil {
		return wire.Login{}, explainLoginFailure(err)
	}
	login, err := wire.ParseLogin(bytes.Clone(payload))
	if err != nil {
		return wire.Login{}, s.client.Blame(err)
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

// declineCompression catches the clients that ask for it without a look at the greeting. Let in, they would hang.
func declineCompression(login wire.Login) error {
	if login.Capabilities.Has(mysql.CLIENT_COMPRESS | mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM) {
		return fmt.Errorf("%w: the client insists on compression, which the proxy does not offer; turn it off in the client", ErrUnsupportedCommand)
	}
	return nil
}

// chooseTargetTLS decides whether the target leg is to be encrypted, or refuses the client.
func (s *Session) chooseTargetTLS() (bool, error) {
	target := s.options.Target
	offered, wanted := s.greeting.Capabilities.Has(mysql.CLIENT_SSL), s.client.IsTLS() || target.LendTLS
	switch {
	case s.options.RequireTLS && !isPrivate(s.client):
		return false, fmt.Errorf("%w: this proxy takes only TLS connections; turn TLS on in the client", ErrTLSRequired)
	case target.RequireTLS && (!offered || target.TLS == nil):
		return false, fmt.Errorf("%w: %s does not offer TLS, which the proxy requires of it; give that server a certificate", ErrTargetUnavailable, target.Address)
	case target.RequireTLS && !wanted:
		return false, fmt.Errorf("%w: the way to the target must be encrypted, and a plain client would pass there for one with TLS; "+
			"turn TLS on in the client, or start the proxy with --lend-identity tls", ErrTLSRequired)
	}
	return target.TLS != nil && offered && wanted, nil
}

func (s *Session) secureTarget(login *wire.Login) error {
	login.Capabilities |= withTLS
	if err := s.target.WritePacket(login.AppendTLSRequest(nil)); err != nil {
		return err
	}
	return s.target.StartTLS(s.options.Target.TLS)
}

// isPrivate reports whether a password may cross the connection in the clear.
func isPrivate(c *wire.Conn) bool { return c.IsTLS() || c.Socket().LocalAddr().Network() != "tcp" }

// authenticate relays the exchange that follows a login or a change of user, and the target's verdict.
func (s *Session) authenticate(login *wire.Login) (admitted bool, err error) {
	verdict, err := s.exchange(cmp.Or(string(login.Plugin), mysql.AUTH_NATIVE_PASSWORD))
	if err != nil {
		return false, explainLoginFailure(err)
	}
	if admitted = verdict.failure == nil; admitted {
		s.identity.Store(&identity{
			connectionID: s.greeting.ConnectionID, user: string(login.User), clientTLS: s.client.IsTLS(), targetTLS: s.target.IsTLS(),
		})
	} else {
		s.log().Info("the target refused a login", zap.Uint16("code", verdict.failure.Code))
	}
	if err := s.service.finishLogin(&verdict); err != nil {
		return false, err
	}
	if err := s.writeEnding(&verdict); err != nil {
		return false, err
	}
	err = s.client.Flush()
	s.trim()
	return admitted, err
}
