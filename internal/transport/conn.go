// Package transport carries MySQL packets over sockets: framing, buffers, TLS, compression and time limits.
package transport

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"

	"github.com/tableroute/tableroute/internal/wire"
)

const headerSize = 4

// The ways in which a peer can break the framing.
var (
	ErrOutOfOrder = errors.New("packet out of order")
	ErrTooLarge   = errors.New("packet too large")
)

// Peer says who is at the other end of a connection.
type Peer string

// The two ends of the protocol.
const (
	Client Peer = "client"
	Server Peer = "target"
)

// PeerError is a failure of one peer, after which its connection is unusable.
// Every error from a [Conn] is one.
type PeerError struct {
	Peer Peer
	Err  error
}

func (e *PeerError) Error() string { return string(e.Peer) + ": " + e.Err.Error() }
func (e *PeerError) Unwrap() error { return e.Err }

// Conn reads and writes packets on one leg of a conversation, with that leg's own sequence numbers.
// One goroutine owns it; others may call only Interrupt, Abort, WhileReading and Traffic.
type Conn struct {
	peer        Peer
	socket      net.Conn // for deadlines and closing
	stream      net.Conn // socket, or TLS over it
	sequence    uint8
	limit       int
	task        *task // nil unless the socket is on a loop
	spent       int   // see spend
	partner     *Conn
	compression *compression // nil without

	in         buffer // in.bytes[start:end] is received and unread
	start, end int
	out        buffer // out.bytes[:pending] is written and unsent
	pending    int
	kept       buffer // an earlier in, whose packet is still in use

	// operations is odd while the peer is being waited for and ought to respond.
	operations     atomic.Uint64
	interruption   *atomic.Pointer[error] // shared with twins
	received, sent atomic.Uint64
	periodic       atomic.Pointer[periodicCheck]
	hasDeadline    bool
	closedFor      error // see CloseWrite
	stopWatching   []func()
}

// NewConn takes ownership of socket.
func NewConn(socket net.Conn, peer Peer) *Conn {
	return &Conn{
		peer: peer, socket: socket, stream: accelerate(socket), limit: wire.MaxPacket, task: taskOf(socket),
		in: newBuffer(), out: newBuffer(), interruption: new(atomic.Pointer[error]),
	}
}

// Socket returns the underlying connection, for its addresses and deadlines.
func (c *Conn) Socket() net.Conn { return c.socket }

// Sequence returns the number that the next frame carries, in either direction.
func (c *Conn) Sequence() uint8 { return c.sequence }

// StartCommand starts the numbers again, as each command does.
func (c *Conn) StartCommand() { c.SetSequence(0) }

// SetSequence sets the number of the next frame, and of the next compressed packet.
func (c *Conn) SetSequence(n uint8) { c.restart(n, n) }

// RestartAfterAckRequest numbers what follows a binlog event that asks for a semi-sync acknowledgement.
// Frames go on from 1. So do MariaDB's compressed packets, but MySQL's replicas insist on 0.
func (c *Conn) RestartAfterAckRequest(isMariaDB bool) {
	if isMariaDB {
		c.restart(1, 1)
	} else {
		c.restart(1, 0)
	}
}

func (c *Conn) restart(frame, compressed uint8) {
	if c.compression != nil {
		_ = c.Flush() // what is queued belongs to the old series; after a failure the next write fails too
		c.compression.sequence = compressed
	}
	c.sequence = frame
}

// SetLimit caps the payloads that ReadPacket accepts, at most at [wire.MaxPacket].
func (c *Conn) SetLimit(bytes int) { c.limit = min(bytes, wire.MaxPacket) }

// FlushBeforeWaiting makes c flush partner whenever it has to go to the socket for more, so
// that what is relayed is batched while it arrives in bulk and is never held back.
func (c *Conn) FlushBeforeWaiting(partner *Conn) { c.partner = partner }

// Traffic returns how many bytes were received and sent.
func (c *Conn) Traffic() (received, sent uint64) { return c.received.Load(), c.sent.Load() }

// Blame attributes err to c's peer.
func (c *Conn) Blame(err error) error { return &PeerError{c.peer, err} }

// StartTLS runs the TLS handshake, in the role opposite to the peer's.
func (c *Conn) StartTLS(config *tls.Config) error {
	if err := c.Flush(); err != nil {
		return err
	}
	c.LeaveLoop()
	// A client sends its hello right behind the request for TLS, so it may have been read already.
	stream := &prefixedConn{c.stream, prefixedReader{c.takeUnread(), c.stream}}
	secured := tls.Client(stream, config)
	if c.peer == Client {
		secured = tls.Server(stream, config)
	}
	if err := secured.Handshake(); err != nil {
		return c.failure(err)
	}
	c.stream = secured
	return nil
}

// IsTLS reports whether StartTLS has succeeded.
func (c *Conn) IsTLS() bool {
	_, ok := c.stream.(*tls.Conn)
	return ok
}

// Keep lets the packet that was read last outlive further reads, until Trim. Only the first call counts.
func (c *Conn) Keep() {
	if c.kept.bytes != nil {
		return
	}
	unread := c.in.bytes[c.start:c.end]
	c.kept, c.in = c.in, newBuffer()
	c.in.grow(max(len(unread), bulkSize), unread)
	c.start, c.end = 0, len(unread)
}

// Trim gives back the memory that large packets needed. It invalidates what ReadPacket returned.
func (c *Conn) Trim() {
	c.spent = 0
	if c.kept.bytes != nil {
		c.kept.shrink(nil)
		c.kept = buffer{}
	}
	if unread := c.in.bytes[c.start:c.end]; c.in.borrowed() && len(unread) <= residentSize {
		c.in.shrink(unread)
		c.start, c.end = 0, len(unread)
	}
	if c.out.borrowed() && c.pending == 0 {
		c.out.shrink(nil)
	}
}

// Close closes the connection without flushing it.
func (c *Conn) Close() error {
	for _, stop := range c.stopWatching {
		stop()
	}
	c.stopWatching = nil
	c.start, c.end, c.pending = 0, 0, 0
	c.Trim()
	return c.stream.Close()
}

// takeUnread empties the input, and returns a copy of what it held.
func (c *Conn) takeUnread() []byte {
	unread := append([]byte(nil), c.in.bytes[c.start:c.end]...)
	c.start, c.end = 0, 0
	return unread
}

// prefixedReader yields some bytes before the rest. Unlike an [io.MultiReader], it can be read again after an error.
type prefixedReader struct {
	prefix []byte
	rest   io.Reader
}

func (r *prefixedReader) Read(p []byte) (int, error) {
	if len(r.prefix) == 0 {
		return r.rest.Read(p)
	}
	n := copy(p, r.prefix)
	r.prefix = r.prefix[n:]
	return n, nil
}

// prefixedConn is a connection that is read through a prefixedReader.
type prefixedConn struct {
	net.Conn
	in prefixedReader
}

func (c *prefixedConn) Read(p []byte) (int, error) { return c.in.Read(p) }
