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
