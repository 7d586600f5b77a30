//go:build !linux

package transport

import (
	"context"
	"net"
)

func accelerate(socket net.Conn) net.Conn { return socket }

func borrowHuge(size int) *[]byte { return allocateHuge(size) }

func giveBackHuge(*[]byte) {}

// watchHangUp cannot watch here, so a peer's absence is noticed when it is next read or written.
func watchHangUp(net.Conn, func(HangUp)) (stop func(), err error) { return func() {}, nil }

// Pipe returns the two ends of a connection inside this process.
func Pipe() (net.Conn, net.Conn, error) {
	near, far := net.Pipe()
	return near, far, nil
}

// Loops needs Linux. Here each conversation has a plain goroutine.
type Loops struct{}

// StartLoops returns nil.
func StartLoops(int) (*Loops, error) { return nil, nil }

// Adopt returns conn as it is, and a function that starts a goroutine.
func (*Loops) Adopt(conn net.Conn) (net.Conn, func(conversation func())) { return conn, startGoroutine }

// Close does nothing.
func (*Loops) Close() {}

type task struct{}

func taskOf(net.Conn) *task { return nil }

func (Acceptor) serveOnLoop(context.Context, net.Listener) bool { return false }

func (*task) dial(_ string, slowDial func() (net.Conn, error)) (net.Conn, error) { return slowDial() }

func (*task) leaveLoop()  {}
func (*task) rejoinLoop() {}
