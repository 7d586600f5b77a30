package transport

import (
	"cmp"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// hangUps is one epoll set that reports nothing but hang-ups, for every watched socket, so watching
// takes no goroutine per connection and no work per statement. It exists while anything is watched.
var hangUps hangUpSet

type hangUpSet struct {
	mu        sync.Mutex
	file      *os.File
	fd        int
	callbacks map[int32]func(HangUp)
	lastID    int32
}

func watchHangUp(socket net.Conn, callback func(HangUp)) (stop func(), err error) {
	if s, onLoop := socket.(*loopSocket); onLoop {
		return s.watchHangUp(callback), nil
	}
	raw, ok := rawConn(socket)
	if !ok {
		return func() {}, nil
	}
	return hangUps.add(raw, callback)
}

func (s *hangUpSet) add(socket syscall.RawConn, callback func(HangUp)) (stop func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		if err := s.open(); err != nil {
			return nil, err
		}
	}
	for s.lastID++; s.callbacks[s.lastID] != nil; {
		s.lastID++
	}
	id := s.lastID
	s.callbacks[id] = callback
	var addErr error
	err = socket.Control(func(fd uintptr) { // closing the socket takes it out of the set
		event := unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLET, Fd: id}
		addErr = unix.EpollCtl(s.fd, unix.EPOLL_CTL_ADD, int(fd), &event)
	})
	if err = cmp.Or(err, os.NewSyscallError("epoll_ctl", addErr)); err != nil {
		s.remove(id)
		return nil, err
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.remove(id)
	}, nil
}

func (s *hangUpSet) open() error {
	fd, file, raw, err := openPolledSet()
	if err != nil {
		return err
	}
	s.file, s.fd, s.callbacks = file, fd, map[int32]func(HangUp){}
	go s.dispatch(raw)
	return nil
}

func (s *hangUpSet) remove(id int32) {
	delete(s.callbacks, id)
	if len(s.callbacks) == 0 {
		_ = s.file.Close()
		s.file = nil
	}
}

// dispatch runs callbacks until the set is closed.
func (s *hangUpSet) dispatch(set syscall.RawConn) {
	var events [64]unix.EpollEvent
	var count int
	poll := func(fd uintptr) bool {
		var err error
		count, err = unix.EpollWait(int(fd), events[:], 0)
		return count > 0 || err == unix.EINTR
	}
	for set.Read(poll) == nil {
		for _, event := range events[:max(count, 0)] {
			s.mu.Lock()
			callback := s.callbacks[event.Fd]
			s.mu.Unlock()
			if callback != nil {
				callback(hangUpOf(event.Events))
			}
		}
	}
}

func hangUpOf(events uint32) HangUp {
	if events&(unix.EPOLLHUP|unix.EPOLLERR) != 0 {
		return Gone
	}
	return StoppedSending
}
