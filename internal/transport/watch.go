package transport

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// ErrStalled is a peer that neither sent nor took anything for too long.
var ErrStalled = errors.New("stalled")

// stallChecks is how many times in one timeout a connection is looked at.
const stallChecks = 4

var longAgo = time.Unix(1, 0)

// Interrupt makes every read that has to go to the socket fail with cause, from now on.
// The first cause is the one that is reported.
func (c *Conn) Interrupt(cause error) {
	c.interruption.CompareAndSwap(nil, &cause)
	_ = c.socket.SetReadDeadline(longAgo) // fails only if already closed
}

// Abort is Interrupt for writes as well.
func (c *Conn) Abort(cause error) {
	c.Interrupt(cause)
	_ = c.socket.SetWriteDeadline(longAgo)
}

// SetDeadline bounds reads and writes; the zero time lifts the bound. It never undoes an Interrupt.
func (c *Conn) SetDeadline(t time.Time) {
	c.hasDeadline = !t.IsZero()
	_ = c.socket.SetWriteDeadline(t)
	c.setReadDeadline(t)
}

func (c *Conn) setReadDeadline(t time.Time) {
	_ = c.socket.SetReadDeadline(t)
	if c.interruption.Load() != nil {
		_ = c.socket.SetReadDeadline(longAgo)
	}
}

// failure explains an error from the socket. An interruption keeps its own blame, if it has one.
func (c *Conn) failure(err error) error {
	if c.closedFor != nil {
		return c.closedFor
	}
	if cause := c.interruption.Load(); cause != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		err = *cause
	}
	if _, blamed := errors.AsType[*PeerError](err); blamed {
		return err
	}
	return c.Blame(err)
}

// LimitStalls fails any read or write, other than Await, that makes no progress for
// timeout; zero is no limit. It samples a counter, which is cheaper than a deadline per call.
func (c *Conn) LimitStalls(timeout time.Duration) {
	if timeout <= 0 {
		return
	}
	w := &stallWatch{conn: c, timeout: timeout}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(timeout/stallChecks, w.check)
	c.stopWatching = append(c.stopWatching, w.stop)
}

type stallWatch struct {
	conn    *Conn
	timeout time.Duration

	mu        sync.Mutex
	timer     *time.Timer // nil once stopped
	seen      uint64
	unchanged int
}

func (w *stallWatch) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		return
	}
	if now := w.conn.operations.Load(); now != w.seen || now%2 == 0 {
		w.seen, w.unchanged = now, 0
	} else if w.unchanged++; w.unchanged == stallChecks {
		w.conn.Abort(fmt.Errorf("%w for %s", ErrStalled, w.timeout))
		return
	}
	w.timer.Reset(w.timeout / stallChecks)
}

func (w *stallWatch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.timer = nil
}

// Interrupted reports whether the connection has been given up, by Interrupt, Abort or CloseWrite.
func (c *Conn) Interrupted() bool { return c.interruption.Load() != nil || c.closedFor != nil }
