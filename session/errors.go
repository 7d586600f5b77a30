package session

import (
	"errors"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/routing"
)

const (
	// ErrTargetUnavailable is a target that cannot be reached, or not as securely as configured.
	ErrTargetUnavailable routing.Cause = "ErrTargetUnavailable"
	// ErrTLSRequired is a client that must use TLS and did not.
	ErrTLSRequired routing.Cause = "ErrTLSRequired"
	// ErrPasswordExchange is a password that cannot be carried between a secure leg and a plain one.
	ErrPasswordExchange routing.Cause = "ErrPasswordExchange"
	// ErrUnsupportedCommand is a protocol command that cannot be routed.
	ErrUnsupportedCommand routing.Cause = "ErrUnsupportedCommand"
	// ErrBadPacket is a packet that is malformed, out of order or too large.
	ErrBadPacket routing.Cause = "ErrBadPacket"
	// ErrInternal is a fault in the proxy itself.
	ErrInternal routing.Cause = "ErrInternal"
)

// Ending says how a session ended. There are few of them, so that they can label a metric.
type Ending string

// The ways in which a session ends.
const (
	Closed      Ending = "closed"       // the client left between commands
	Drained     Ending = "drained"      // the proxy is shutting down
	Probed      Ending = "probe"        // the client left without a word, as a health check does
	Denied      Ending = "denied"       // the target or the proxy refused the login
	ClientFault Ending = "client_fault" // the client vanished, stalled or broke the protocol
	TargetFault Ending = "target_fault" // the target did
	ProxyFault  Ending = "proxy_fault"  // a panic, or a resource that ran out
)

var (
	errQuit       = errors.New("the client quit")
	errProbe      = errors.New("the client left before logging in")
	errDenied     = errors.New("login refused")
	errDrained    = errors.New("the proxy is shutting down")
	errOwnAddress = errors.New("that is the proxy's own address")
	errHungUp     = errors.New("closed the connection")
)

func endingOf(err error) Ending {
	fault, blamed := errors.AsType[*transport.PeerError](err)
	switch {
	case errors.Is(err, errQuit):
		return Closed
	case errors.Is(err, errDrained):
		return Drained
	case errors.Is(err, errProbe):
		return Probed
	case errors.Is(err, errDenied):
		return Denied
	case !blamed:
		return ProxyFault
	case fault.Peer == transport.Client:
		return ClientFault
	}
	return TargetFault
}

func isBadPacket(err error) bool {
	return errors.Is(err, wire.ErrMalformed) ||
		errors.Is(err, transport.ErrOutOfOrder) || errors.Is(err, transport.ErrTooLarge)
}
