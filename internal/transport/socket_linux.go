package transport

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rawSocket receives and sends without telling the Go scheduler, which is sound because the
// socket never blocks. An ordinary system call wakes the runtime's monitor thread and may hand
// the processor to another thread, and for small statements that costs more than the call.
type rawSocket struct {
	net.Conn
	raw           syscall.RawConn
	receive, send transfer
}

// transfer carries one call's arguments and results, so that its callback is allocated once.
type transfer struct {
	trap, flags uintptr
	bytes       []byte
	moved       int
	errno       syscall.Errno
	attempt     func(fd uintptr) (finished bool)
}

func accelerate(socket net.Conn) net.Conn {
	raw, ok := rawConn(socket)
	if !ok {
		return socket
	}
	s := &rawSocket{Conn: socket, raw: raw}
	s.receive = transfer{trap: unix.SYS_RECVFROM, attempt: s.receive.try}
	s.send = transfer{trap: unix.SYS_SENDTO, flags: unix.MSG_NOSIGNAL, attempt: s.send.try}
	return s
}

// rawConn declines wrappers, whose own Read and Write must not be bypassed.
func rawConn(socket net.Conn) (syscall.RawConn, bool) {
	switch socket.(type) {
	case *net.TCPConn, *net.UnixConn:
		raw, err := socket.(syscall.Conn).SyscallConn()
		return raw, err == nil
	}
	return nil, false
}

func (t *transfer) try(fd uintptr) bool {
	t.moved, t.errno = transferBytes(t.trap, fd, t.bytes, t.flags)
	return t.errno != unix.EAGAIN
}

// transferBytes receives or sends, on a socket that never blocks.
func transferBytes(trap, fd uintptr, bytes []byte, flags uintptr) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(
			trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(bytes))), uintptr(len(bytes)), flags, 0, 0)
		if errno != unix.EINTR {
			return int(n), errno
		}
	}
}

func (t *transfer) result(name string, err error) (int, error) {
	t.bytes = nil
	switch {
	case err != nil:
		return 0, err
	case t.errno != 0:
		return 0, os.NewSyscallError(name, t.errno)
	}
	return t.moved, nil
}

func (s *rawSocket) Read(p []byte) (int, error) {
	s.receive.bytes = p
	n, err := s.receive.result("receive", s.raw.Read(s.receive.attempt))
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (s *rawSocket) Write(p []byte) (int, error) {
	sent := 0
	for sent < len(p) {
		s.send.bytes = p[sent:]
		n, err := s.send.result("send", s.raw.Write(s.send.attempt))
		if err != nil {
			return sent, err
		}
		sent += n
	}
	return sent, nil
}

// Pipe returns the two ends of a connection inside this process.
func Pipe() (net.Conn, net.Conn, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	nearFile, farFile := os.NewFile(uintptr(fds[0]), "pipe"), os.NewFile(uintptr(fds[1]), "pipe")
	defer func() { _, _ = nearFile.Close(), farFile.Close() }() // the connections hold duplicates
	near, err := net.FileConn(nearFile)
	if err != nil {
		return nil, nil, err
	}
	far, err := net.FileConn(farFile)
	if err != nil {
		_ = near.Close()
		return nil, nil, err
	}
	return near, far, nil
}
