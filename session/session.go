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
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/tableroute/tableroute/internal/wire"
)

const (
	// grace bounds the last words on a connection that is being given up.
	grace = 2 * time.Second
	// keptScratch is the most that an idle session keeps of each scratch buffer, in elements.
	keptScratch = 1 << 10
)

func graceFromNow() time.Time { return time.Now().Add(grace) }

// service is what a client can do once it has logged in.
type service interface {
	// routeLogin may change a login, or a change of user, before the target sees it.
	routeLogin(*wire.Login)
	// finishLogin may change the target's answer before the client sees it. An error ends the session.
	finishLogin(*ending) error
	// handle answers one command, which is never empty. An error ends the session.
	handle(command []byte) error
	close()
}

// Session is one client connection and the target connection that belongs to it.
type Session struct {
	current func() *Options
	options *Options // as they were when the client connected
	service service

	client, target *wire.Conn
	greeting       wire.Greeting
	capabilities   wire.Capabilities
	nonce          []byte // the target's latest challenge
	status         uint16 // the server status in the target's latest OK or EOF
	lost           error  // why a look-up could not be finished

	held    []byte // the packet that ends the current result
	scratch []byte // the packet being encoded

	stopAborting func() bool
	draining     atomic.Bool
	state        atomic.Int32
	identity     atomic.Pointer[identity]
	commands     atomic.Uint64
	started      time.Time
}

// New takes ownership of a client's connection. current returns the options in force:
// a session takes a new Rewriter between transactions, and keeps the rest from its start.
func New(client net.Conn, current func() *Options) *Session {
	s := &Session{current: current, options: current(), client: wire.NewConn(client, wire.Client), started: time.Now()}
	s.identity.Store(&identity{})
	return s
}

// Run carries the conversation to its end, closes both connections and logs why.
// Ending ctx cuts the conversation off. A panic ends only this session.
func (s *Session) Run(ctx context.Context) Ending {
	err := contain(func() error { return s.converse(ctx) })
	if ctx.Err() != nil && endingOf(err) != ProxyFault {
		err = errDrained
	}
	if closeErr := contain(func() error { return s.close(err) }); closeErr != nil {
		err = closeErr
	}
	ending := endingOf(err)
	switch ending {
	case ClientFault, TargetFault:
		s.log().Warn("connection failed", zap.String("ending", string(ending)), zap.Error(err))
	case ProxyFault:
		s.log().Error("connection failed", zap.String("ending", string(ending)), zap.Error(err))
	default:
		if logger := s.options.Logger; logger != nil && logger.Level() == zap.DebugLevel {
			s.log().Debug("connection ended", zap.String("ending", string(ending)), zap.Error(err))
		}
	}
	return ending
}

// Reject is Run for a client that there is no room for. It sends why, and never troubles the target.
func (s *Session) Reject(why error) {
	s.sayInPlaceOfGreeting(s.refusal(why))
	_ = s.client.Close()
}

func contain(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return f()
}

func (s *Session) converse(ctx context.Context) error {
	if err := s.dial(ctx); err != nil {
		return err
	}
	s.stopAborting = context.AfterFunc(ctx, func() {
		s.client.Abort(errDrained)
		s.target.Abort(errDrained)
	})
	if err := s.greet(); err != nil {
		return err
	}
	s.service = s.newService()
	if err := s.logIn(); err != nil {
		return err
	}
	if err := s.watch(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err := s.serveCommand(); err != nil {
			return err
		}
	}
	return errDrained
}

func (s *Session) newService() service {
	if s.options.Relay != nil {
		return relayer{s}
	}
	return newRenamer(s)
}

// watch replaces the limits of the login with those of the conversation, and ties the fate of each leg to the other's.
func (s *Session) watch() error {
	limits := s.options.Limits
	s.client.SetLimit(cmp.Or(limits.PacketBytes, wire.MaxPacket))
	s.target.SetLimit(wire.MaxPacket)
	s.client.LimitStalls(limits.ClientStall)
	s.target.LimitStalls(limits.TargetStall)
	s.client.FlushBeforeWaiting(s.target)
	s.target.FlushBeforeWaiting(s.client)
	s.client.SetDeadline(time.Time{})
	s.target.SetDeadline(time.Time{})
	return errors.Join(
		// What the target said before it left is still read and passed on.
		s.target.OnHangUp(func() { s.client.Interrupt(s.target.Blame(errHungUp)) }),
		// So is the client's COM_QUIT, but nothing more is waited for.
		s.client.OnHangUp(func() {
			s.target.Interrupt(s.client.Blame(errHungUp))
			_ = s.target.Socket().SetWriteDeadline(graceFromNow())
		}),
	)
}

func (s *Session) serveCommand() error {
	if err := s.awaitCommand(); err != nil {
		return err
	}
	s.client.SetSequence(0)
	command, err := s.client.ReadPacket()
	if err != nil {
		return err
	}
	s.commands.Add(1)
	switch {
	case len(command) == 0:
		return s.client.Blame(fmt.Errorf("%w: an empty command", wire.ErrMalformed))
	case command[0] == mysql.COM_QUIT:
		return s.quit(errQuit)
	}
	if err := s.service.handle(command); err != nil {
		return err
	}
	err = s.client.Flush()
	s.trim()
	return err
}

func (s *Session) awaitCommand() error {
	if !s.rest() {
		return s.quit(errDrained)
	}
	err := s.client.Await()
	switch {
	case !s.wake():
		return s.quit(errDrained)
	case err == nil:
		return nil
	case endingOf(err) == TargetFault:
		s.client.SetSequence(0)
		s.passOnPartingError()
	case errors.Is(err, io.EOF) && !s.inTransaction():
		return s.quit(errQuit)
	}
	return err
}

// quit says goodbye to the target, which otherwise counts an aborted client, and returns why.
func (s *Session) quit(why error) error {
	_ = s.target.Socket().SetWriteDeadline(graceFromNow())
	s.target.SetSequence(0)
	_ = s.target.Send([]byte{mysql.COM_QUIT})
	return why
}

// send starts a command on the target.
func (s *Session) send(pieces ...[]byte) error {
	s.target.SetSequence(0)
	err := s.target.Send(pieces...)
	if err != nil {
		s.passOnPartingError()
	}
	return err
}

// post queues a command that has no reply. It travels with the next one, or when the client falls silent.
func (s *Session) post(command []byte) error {
	s.target.SetSequence(0)
	return s.target.WritePacket(command)
}

// passOnPartingError gives the client the reason that a target sent as it hung up: a timeout, or a packet too large.
// The proxy adds no error of its own here, as a client would take it to mean that the statement did not happen.
func (s *Session) passOnPartingError() {
	s.target.SetDeadline(graceFromNow())
	if payload, err := s.target.ReadPacket(); err == nil {
		if failure, err := wire.ParseErr(payload); err == nil {
			s.sayLast(failure)
		}
	}
}

func (s *Session) inTransaction() bool { return s.status&mysql.SERVER_STATUS_IN_TRANS != 0 }

func (s *Session) trim() {
	s.client.Trim()
	s.target.Trim()
	s.held, s.scratch = trimmed(s.held), trimmed(s.scratch)
}

func trimmed[T any](scratch []T) []T {
	if cap(scratch) > keptScratch {
		return nil
	}
	return scratch
}

// close hangs up on the target first, so that it starts to roll back before the client can come again.
func (s *Session) close(why error) error {
	defer s.client.Close()
	if s.service != nil {
		defer s.service.close()
	}
	if s.target != nil {
		s.stopAborting()
		_ = s.target.Close()
	}
	if fault, ok := errors.AsType[*wire.PeerError](why); ok && fault.Peer == wire.Client && isBadPacket(why) {
		s.sayLast(s.refusal(fmt.Errorf("%w: %w", ErrBadPacket, fault.Err)))
	}
	return nil
}

// log is for rare events: it makes a logger each time, so that an idle session keeps none.
func (s *Session) log() *zap.Logger {
	if s.options.Logger == nil {
		return zap.NewNop()
	}
	return s.options.Logger.With(zap.Stringer("client", s.client.Socket().RemoteAddr()), zap.Uint32("connection", s.greeting.ConnectionID))
}
