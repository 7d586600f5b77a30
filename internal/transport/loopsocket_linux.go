package transport

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// loopSocket is a connection whose waits park a task. Go's poller knows nothing of it.
// Other goroutines may set its deadlines and ask for its addresses.
type loopSocket struct {
	task          *task
	fd            int // -1 once closed
	id            int32
	local, remote net.Addr

	// readable is cleared by a read that empties the socket, which spares the next one a call that would fail.
	readable                    atomic.Bool
	hangUpEvents                atomic.Uint32
	onHangUp                    atomic.Pointer[func(HangUp)]
	readDeadline, writeDeadline atomic.Int64          // see toDeadline
	failure                     atomic.Pointer[error] // of register
}

// newSocket takes ownership of fd. Its events come only after register.
func (t *task) newSocket(fd int) *loopSocket {
	s := &loopSocket{task: t, fd: fd}
	t.loop.add(s)
	return s
}

// adopt moves a connection from Go's poller to the task. After an error it is still usable.
func (t *task) adopt(conn net.Conn) (*loopSocket, error) {
	raw, ok := rawConn(conn)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	s, err := t.duplicate(raw)
	if err != nil {
		return nil, err
	}
	s.local, s.remote = conn.LocalAddr(), conn.RemoteAddr()
	_ = conn.Close()
	return s, nil
}

// register puts the socket in the loop's epoll set, which at once reports whatever it is ready for.
// If the kernel has no room for it, every use of the socket says so.
func (s *loopSocket) register() {
	s.task.loop.mu.Lock() // the loop must not run the task, which may close the socket, before this has ended
	defer s.task.loop.mu.Unlock()
	if err := s.task.loop.poller.add(s.fd, s.id, unix.EPOLLIN|unix.EPOLLOUT|unix.EPOLLRDHUP); err != nil {
		s.failure.Store(new(err))
		s.task.wake()
	}
}

// notice takes the socket's events from the loop, and reports whether the loop must resume its task.
func (s *loopSocket) notice(events uint32) (claimed bool) {
	if events&unix.EPOLLIN != 0 {
		s.readable.Store(true)
	}
	if hangUp := events & (unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR); hangUp != 0 {
		s.hangUpEvents.Or(hangUp)
		defer s.reportHangUp() // after the claim, or a callback that sets a deadline would take the task off the loop
	}
	return s.task.claim()
}

func (s *loopSocket) watchHangUp(callback func(HangUp)) (stop func()) {
	s.onHangUp.Store(&callback)
	s.reportHangUp()
	return func() { s.onHangUp.Store(nil) }
}

func (s *loopSocket) reportHangUp() {
	if callback, events := s.onHangUp.Load(), s.hangUpEvents.Load(); callback != nil && events != 0 {
		(*callback)(hangUpOf(events))
	}
}

func (s *loopSocket) Read(p []byte) (int, error) {
	for len(p) > 0 {
		deadline := s.readDeadline.Load()
		if err := s.usable(deadline); err != nil {
			return 0, err
		}
		if !s.readable.Swap(false) && s.hangUpEvents.Load() == 0 {
			s.task.park(deadline)
			continue
		}
		n, errno := transferBytes(unix.SYS_RECVFROM, uintptr(s.fd), p, 0)
		switch {
		case errno == unix.EAGAIN:
			s.task.park(deadline)
			continue
		case errno != 0:
			return 0, os.NewSyscallError("receive", errno)
		case n == 0:
			s.readable.Store(true)
			return 0, io.EOF
		case n == len(p):
			s.readable.Store(true)
		}
		return n, nil
	}
	return 0, nil
}

func (s *loopSocket) Write(p []byte) (int, error) {
	sent := 0
	for sent < len(p) {
		deadline := s.writeDeadline.Load()
		if err := s.usable(deadline); err != nil {
			return sent, err
		}
		n, errno := transferBytes(unix.SYS_SENDTO, uintptr(s.fd), p[sent:], unix.MSG_NOSIGNAL)
		switch errno {
		case 0:
			sent += n
		case unix.EAGAIN:
			s.task.park(deadline)
		default:
			return sent, os.NewSyscallError("send", errno)
		}
	}
	return sent, nil
}

func (s *loopSocket) usable(deadline int64) error {
	switch {
	case s.fd < 0:
		return net.ErrClosed
	case s.failure.Load() != nil:
		return *s.failure.Load()
	case deadline != 0 && untilDeadline(deadline) <= 0:
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (s *loopSocket) CloseWrite() error {
	return os.NewSyscallError("shutdown", unix.Shutdown(s.fd, unix.SHUT_WR))
}

func (s *loopSocket) Close() error {
	if s.fd < 0 {
		return net.ErrClosed
	}
	s.task.loop.forget(s)
	fd := s.fd
	s.fd = -1
	return os.NewSyscallError("close", unix.Close(fd))
}

func (s *loopSocket) LocalAddr() net.Addr  { return s.local }
func (s *loopSocket) RemoteAddr() net.Addr { return s.remote }

func (s *loopSocket) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

func (s *loopSocket) SetReadDeadline(t time.Time) error {
	s.readDeadline.Store(toDeadline(t))
	s.task.wake()
	return nil
}

func (s *loopSocket) SetWriteDeadline(t time.Time) error {
	s.writeDeadline.Store(toDeadline(t))
	s.task.wake()
	return nil
}

var processStart = time.Now()

// toDeadline returns a time on the monotonic clock, in nanoseconds from processStart. Only the zero time gives 0.
func toDeadline(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(int64(t.Sub(processStart)), 1)
}

func untilDeadline(deadline int64) time.Duration {
	return time.Duration(deadline) - time.Since(processStart)
}

// taskOf returns nil unless socket is on a loop.
func taskOf(socket net.Conn) *task {
	if s, ok := socket.(*loopSocket); ok {
		return s.task
	}
	return nil
}
