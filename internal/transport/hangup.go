package transport

import (
	"errors"
	"fmt"
	"os"
	"time"
)

// HangUp is how a peer has left.
type HangUp uint8

const (
	// StoppedSending is a peer that has closed the connection or only its sending side: TCP does not tell which.
	StoppedSending HangUp = iota
	// Gone is a peer that can no longer receive either.
	Gone
)

// OnHangUp calls f, on another goroutine and maybe more than once, when the peer has left.
// What it sent before may still be unread. f must not block.
func (c *Conn) OnHangUp(f func(HangUp)) error {
	stop, err := watchHangUp(c.socket, f)
	if err != nil {
		return fmt.Errorf("watching the %s's connection: %w", c.peer, err)
	}
	c.stopWatching = append(c.stopWatching, stop)
	return nil
}

// periodicCheck is what WhileReading was given.
type periodicCheck struct {
	period time.Duration
	check  func() error
}

// WhileReading has the connection's owner call check from within a read, about once in each period from now on.
// An error from check fails that read. It may be called from any goroutine; only the first call counts.
func (c *Conn) WhileReading(period time.Duration, check func() error) {
	if c.periodic.CompareAndSwap(nil, &periodicCheck{period, check}) {
		c.setReadDeadline(time.Now().Add(period))
	}
}

// runPeriodicCheck takes the error of a read, and returns nil if the read should be tried again.
func (c *Conn) runPeriodicCheck(err error) error {
	periodic := c.periodic.Load()
	if periodic == nil || c.hasDeadline || c.interruption.Load() != nil || !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	c.setReadDeadline(time.Now().Add(periodic.period))
	return periodic.check()
}

// HasAnotherCommand reports whether more is left to read than a COM_QUIT. It keeps the current packet valid.
// It would wait for a peer that has not hung up.
func (c *Conn) HasAnotherCommand() bool {
	const quitSize = headerSize + 1
	switch {
	case c.Buffered() > quitSize:
		return true
	case c.compression != nil: // unpacking would change the number that the current reply continues from
		_, err := c.compression.in.Peek(compressedHeaderSize + quitSize + 1)
		return err == nil
	}
	c.Keep()
	return c.fill(quitSize+1) == nil
}

// CloseWrite tells the peer that nothing more will be sent. Any later failure is put down to cause.
func (c *Conn) CloseWrite(cause error) {
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok {
		c.closedFor = cause
		_ = socket.CloseWrite() // fails only if the peer has gone, which the next read reports
	}
}
