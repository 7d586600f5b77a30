//go:build !linux

package transport

import "net"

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
