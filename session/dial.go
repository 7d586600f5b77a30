package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
)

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
