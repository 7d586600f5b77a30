// Package session carries one client's conversation with the target: the login, the commands and their replies.
//
// One goroutine does all of it. It reads a command, has package rewrite decide what to send,
// and decodes the reply only as far as it must to find its end and the names in it.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
)

// closeTimeout bounds the final packets on a connection that is being given up.
const closeTimeout = 2 * time.Second

func closeDeadline() time.Time { return time.Now().Add(closeTimeout) }

// service is what a client can do once it has logged in: route SQL, or read a binary log.
type service interface {
	// routeLogin may change a login, or a change of user, before the target sees it.
	routeLogin(*wire.Login)
	// finishLogin queues the target's answer for the client, and may change it. An error ends the session.
	finishLogin(*result) error
	// handle answers one command, which is never empty. An error ends the session.
	handle(command []byte) error
	close()
}

// Session is one client connection and the target connection that belongs to it.
type Session struct {
	current func() *Options
	options *Options // as they were when the client connected

	client   clientLeg
	target   targetLeg
	activity activity
	reporter reporter
	service  service

	stopAborting      func() bool
	commandAtLastLook uint64 // see passOnHangUp
}

// New takes ownership of a client's connection. current returns the options in force:
// a session takes a new Rewriter between transactions, and keeps the rest from its start.
func New(client net.Conn, current func() *Options) *Session {
	s := &Session{current: current, options: current()}
	s.client.conn = transport.NewConn(client, transport.Client)
	s.target.client = &s.client
	s.reporter = reporter{logger: s.options.Logger, observer: s.options.Observer, client: client}
	s.reporter.shapeObserver, _ = s.options.Observer.(ShapeObserver)
	s.activity.start()
	return s
}

// Run carries the conversation to its end, closes both connections and logs why.
// Ending ctx cuts the conversation off. A panic ends only this session.
func (s *Session) Run(ctx context.Context) Ending {
	err := catchPanic(func() error { return s.converse(ctx) })
	if ctx.Err() != nil && endingOf(err) != ProxyFault {
		err = errDrained
	}
	if closeErr := catchPanic(func() error { return s.close(err) }); closeErr != nil {
		err = closeErr
	}
	s.activity.state.Store(closed)
	s.reporter.ended(err)
	return endingOf(err)
}

// Reject is Run for a client that there is no room for. It sends why, and never troubles the target.
func (s *Session) Reject(why error) {
	s.client.sendFinalError(s.reporter.refusal(why))
	_ = s.client.conn.Close()
}

// Drain ends the session as soon as it is between commands and outside a transaction.
// It may be called from any goroutine.
func (s *Session) Drain() {
	switch s.activity.drain() {
	case idle, idleWithTableLocks:
		s.client.conn.Interrupt(errDrained)
	case streaming: // a dump never ends by itself, and its replica can resume
		s.target.conn.Interrupt(errDrained)
	}
}

func catchPanic(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return f()
}

func (s *Session) converse(ctx context.Context) error {
	if err := s.waitWhileHeld(ctx); err != nil {
		return err
	}
	if err := s.logIn(ctx); err != nil {
		return err
	}
	if err := s.watch(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err := s.serveCommand(ctx); err != nil {
			return err
		}
	}
	return errDrained
}

func (s *Session) logIn(ctx context.Context) error {
	login := &authenticator{
		options: s.options, client: &s.client, target: &s.target, activity: &s.activity, reporter: &s.reporter,
	}
	if err := s.target.dial(ctx, s.options.Target, s.options.Limits.loginTimeout()); err != nil {
		return login.targetUnavailable(err)
	}
	s.stopAborting = context.AfterFunc(ctx, func() {
		s.client.conn.Abort(errDrained)
		s.target.conn.Abort(errDrained)
	})
	if s.target.conn.Socket().RemoteAddr().String() == s.client.conn.Socket().LocalAddr().String() {
		return login.targetUnavailable(s.target.conn.Blame(errOwnAddress))
	}
	if err := s.target.readGreeting(); err != nil {
		return login.targetUnavailable(err)
	}
	s.reporter.connectionID = s.target.greeting.ConnectionID
	if err := login.greet(); err != nil {
		return err
	}
	if s.options.Relay != nil { // made while the client works out its answer
		s.service = newRelayer(s)
	} else {
		s.service = newRenamer(s, login)
	}
	login.service = s.service
	s.target.conn.LimitStalls(s.options.Limits.TargetStall) // from here, as the client may be let in early
	return login.logIn()
}

// watch replaces the limits of the login with those of the conversation, and makes each leg end with the other.
func (s *Session) watch() error {
	client, target, limits := s.client.conn, s.target.conn, s.options.Limits
	client.SetLimit(cmp.Or(limits.PacketBytes, wire.MaxPacket))
	target.SetLimit(wire.MaxPacket)
	client.LimitStalls(limits.ClientStall)
	client.FlushBeforeWaiting(target)
	target.FlushBeforeWaiting(client)
	client.SetDeadline(time.Time{})
	target.SetDeadline(time.Time{})
	return errors.Join(
		// What the target said before it left is still read and passed on.
		target.OnHangUp(func(transport.HangUp) { client.Interrupt(target.Blame(errHungUp)) }),
		client.OnHangUp(s.onClientHangUp),
	)
}

func (s *Session) serveCommand(ctx context.Context) error {
	if err := s.awaitCommand(); err != nil {
		return err
	}
	client := s.client.conn
	client.StartCommand()
	command, err := client.ReadPacket()
	if err != nil {
		return err
	}
	s.activity.commands.Add(1)
	switch {
	case len(command) == 0:
		return client.Blame(fmt.Errorf("%w: an empty command", wire.ErrMalformed))
	case command[0] == mysql.COM_QUIT:
		s.target.quit()
		return errQuit
	}
	if err := s.waitWhileHeld(ctx); err != nil {
		return err
	}
	if err := s.service.handle(command); err != nil {
		return err
	}
	err = client.Flush()
	s.client.trim()
	s.target.trim()
	return err
}

func (s *Session) awaitCommand() error {
	if !s.activity.becomeIdle(s.target.InTransaction(), s.target.tablesLocked) {
		s.target.quit()
		return errDrained
	}
	err := s.client.conn.Await()
	switch {
	case !s.activity.becomeBusy():
		s.target.quit()
		return errDrained
	case err == nil:
		return nil
	case endingOf(err) == TargetFault:
		s.client.conn.StartCommand()
		s.target.forwardFinalError()
	case errors.Is(err, io.EOF) && !s.target.InTransaction():
		s.target.quit()
		return errQuit
	}
	return err
}

// close hangs up on the target first, so that it starts to roll back before the client can come again.
func (s *Session) close(why error) error {
	defer s.client.conn.Close()
	if s.service != nil {
		defer s.service.close()
	}
	if s.target.conn != nil {
		s.stopAborting()
		_ = s.target.conn.Close()
	}
	fault, blamed := errors.AsType[*transport.PeerError](why)
	if blamed && fault.Peer == transport.Client && isBadPacket(why) {
		s.client.sendFinalError(s.reporter.refusal(fmt.Errorf("%w: %w", ErrBadPacket, fault.Err)))
	}
	return nil
}
