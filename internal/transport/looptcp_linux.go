package transport

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A loop accepts and connects by itself, since a detour through Go's poller wakes two or three more threads.

const socketFlags = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC

// serveOnLoop is Serve for a TCP listener. It reports false if it has left the listener alone.
func (a Acceptor) serveOnLoop(ctx context.Context, listener net.Listener) bool {
	tcp, isTCP := listener.(*net.TCPListener)
	if a.Loops == nil || !isTCP {
		return false
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return false
	}
	t := &task{loop: a.Loops.loops[0]}
	port, err := t.duplicate(raw)
	if err != nil {
		return false
	}
	_ = listener.Close()
	done := make(chan struct{})
	t.start(port, func() {
		defer close(done)
		defer port.Close()
		defer context.AfterFunc(ctx, t.wake)()
		for ctx.Err() == nil {
			a.acceptOne(port)
		}
	})
	t.wake() // a listener has no event until a client comes
	<-done
	return true
}

func (a Acceptor) acceptOne(port *loopSocket) {
	fd, peer, err := unix.Accept4(port.fd, socketFlags)
	switch {
	case errors.Is(err, unix.EAGAIN):
		port.task.park(0)
	case errors.Is(err, unix.EINTR), errors.Is(err, unix.ECONNABORTED):
	case err != nil:
		a.Failed(os.NewSyscallError("accept", err))
		port.task.leaveLoop()
		time.Sleep(acceptPause)
		port.task.rejoinLoop()
	default:
		t := &task{loop: a.Loops.emptiest()}
		socket := t.newTCPSocket(fd, tcpAddr(peer))
		t.start(socket, a.Accepted(socket))
	}
}

// dial connects for the task. A name or a path is left to slowDial, which runs off the loop.
func (t *task) dial(address string, slowDial func() (net.Conn, error)) (net.Conn, error) {
	target, err := netip.ParseAddrPort(address)
	if err == nil && target.Addr().Zone() == "" && !target.Addr().Is4In6() {
		return t.connect(target)
	}
	t.leaveLoop()
	defer t.rejoinLoop()
	conn, err := slowDial()
	if err != nil {
		return nil, err
	}
	socket, err := t.adopt(conn)
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	socket.register()
	return socket, nil
}

// connect does not wait for the server: a failure shows in the first read.
func (t *task) connect(target netip.AddrPort) (net.Conn, error) {
	var peer unix.Sockaddr = &unix.SockaddrInet6{Addr: target.Addr().As16(), Port: int(target.Port())}
	family := unix.AF_INET6
	if target.Addr().Is4() {
		family, peer = unix.AF_INET, &unix.SockaddrInet4{Addr: target.Addr().As4(), Port: int(target.Port())}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|socketFlags, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	if err := unix.Connect(fd, peer); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		_ = unix.Close(fd)
		return nil, os.NewSyscallError("connect", err)
	}
	socket := t.newTCPSocket(fd, net.TCPAddrFromAddrPort(target))
	if socket.local.String() == socket.remote.String() { // with nobody listening, the kernel chose that very port
		_ = socket.Close()
		return nil, os.NewSyscallError("connect", unix.ECONNREFUSED)
	}
	socket.register()
	return socket, nil
}

// newTCPSocket sets the options that package net would. Like it, it goes on without any that fail.
func (t *task) newTCPSocket(fd int, remote net.Addr) *loopSocket {
	const keepAliveSeconds, keepAliveProbes = 15, 9
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, keepAliveSeconds)
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, keepAliveSeconds)
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPCNT, keepAliveProbes)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)
	local, _ := unix.Getsockname(fd)
	s := t.newSocket(fd)
	s.local, s.remote = tcpAddr(local), remote
	return s
}

func tcpAddr(address unix.Sockaddr) *net.TCPAddr {
	switch address := address.(type) {
	case *unix.SockaddrInet4:
		return &net.TCPAddr{IP: address.Addr[:], Port: address.Port}
	case *unix.SockaddrInet6:
		return &net.TCPAddr{IP: address.Addr[:], Port: address.Port}
	}
	return &net.TCPAddr{}
}

// duplicate makes a socket of the task from one that Go's poller has. Closing the original takes it out of that.
func (t *task) duplicate(raw syscall.RawConn) (*loopSocket, error) {
	var fd int
	var dupErr error
	err := raw.Control(func(original uintptr) { fd, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	if err = errors.Join(err, os.NewSyscallError("fcntl", dupErr)); err != nil {
		return nil, err
	}
	return t.newSocket(fd), nil
}
