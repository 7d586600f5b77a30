package transport

import (
	"cmp"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// turnLimit is how often the watchdog looks at a busy loop. A turn that it sees twice loses the loop.
// It is only a backstop for work that failed to leave the loop, and each look wakes two threads.
const turnLimit = 50 * time.Millisecond

// Loops run conversations as coroutines, on one epoll loop for each core.
//
// A Go process has one poller for all its threads, and each wait there costs a failed read and a pass through
// the scheduler. A loop instead resumes a conversation directly, when its socket is ready. The conversation is
// ordinary blocking code, and may block on anything: it should call [Conn.LeaveLoop] first, and if it does not,
// a watchdog gives the loop to a new goroutine.
//
// A nil *Loops runs each conversation on a plain goroutine.
type Loops struct{ loops []*loop }

// StartLoops returns nil if count is 0, and on systems other than Linux.
// Each busy loop occupies one of GOMAXPROCS, also while it waits for a socket.
func StartLoops(count int) (*Loops, error) {
	if count <= 0 {
		return nil, nil
	}
	all := &Loops{}
	for range count {
		l, err := startLoop()
		if err != nil {
			all.Close()
			return nil, err
		}
		all.loops = append(all.loops, l)
	}
	return all, nil
}

// Adopt takes over a connection. It returns the one to use in its place, and a function that starts
// the conversation on it and must be called once. Only that conversation may read, write or close it.
func (all *Loops) Adopt(conn net.Conn) (adopted net.Conn, start func(conversation func())) {
	if all == nil {
		return conn, startGoroutine
	}
	t := &task{loop: all.emptiest()}
	socket, err := t.adopt(conn)
	if err != nil { // not a socket, or out of descriptors: the connection is as it was
		return conn, startGoroutine
	}
	return socket, func(conversation func()) { t.start(socket, conversation) }
}

func (all *Loops) emptiest() *loop {
	return slices.MinFunc(all.loops, func(a, b *loop) int {
		return cmp.Compare(a.population.Load(), b.population.Load())
	})
}

// Close must come after the last conversation has ended.
func (all *Loops) Close() {
	if all == nil {
		return
	}
	for _, l := range all.loops {
		_, _ = unix.Write(l.stopFD, []byte{1, 0, 0, 0, 0, 0, 0, 1}) // any count but 0 will do
		<-l.stopped
	}
}

// loop is an epoll set, and the goroutine that is working through its events at present.
type loop struct {
	poller     poller
	stopFD     int
	stopped    chan struct{}
	population atomic.Int32 // of sockets

	mu      sync.Mutex
	sockets map[int32]*loopSocket // by id, as a descriptor may be reused while its events are still in hand
	lastID  int32

	// These belong to the goroutine that has the loop, which changes only when turn does.
	ready []*task
	next  int // of ready

	turn     atomic.Uint64 // odd while a task runs
	watching atomic.Bool
	watchdog *time.Timer
	lastSeen atomic.Uint64 // the turn at the watchdog's last look
}

// stopID stands for stopFD in the epoll set. Sockets count from 1.
const stopID = 0

func startLoop() (*loop, error) {
	l := &loop{stopped: make(chan struct{}), sockets: map[int32]*loopSocket{}}
	if err := l.poller.open(); err != nil {
		return nil, err
	}
	var err error
	l.stopFD, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		l.poller.close()
		return nil, os.NewSyscallError("eventfd", err)
	}
	if err := l.poller.add(l.stopFD, stopID, unix.EPOLLIN); err != nil {
		l.closeDescriptors()
		return nil, err
	}
	l.watchdog = time.AfterFunc(time.Hour, l.checkTurn)
	l.watchdog.Stop()
	go l.run()
	return l, nil
}

func (l *loop) closeDescriptors() {
	l.poller.close()
	_ = unix.Close(l.stopFD)
}

func (l *loop) add(s *loopSocket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s.id == stopID || l.sockets[s.id] != nil {
		l.lastID++
		s.id = l.lastID
	}
	l.sockets[s.id] = s
	l.population.Add(1)
}

// forget leaves the epoll set to the kernel, which takes a socket out of it when it is closed.
func (l *loop) forget(s *loopSocket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sockets, s.id)
	l.population.Add(-1)
}

// run works until the loop is closed, or until the watchdog has given it to another goroutine.
func (l *loop) run() {
	for open := true; open; open = l.poll() {
		for l.next < len(l.ready) {
			t := l.ready[l.next]
			l.ready[l.next] = nil
			l.next++
			turn := l.turn.Add(1)
			l.watch()
			t.runOnLoop()
			if !l.turn.CompareAndSwap(turn, turn+1) {
				return
			}
		}
	}
	l.watchdog.Stop()
	l.closeDescriptors()
	close(l.stopped)
}

// poll waits for events, and lists the tasks that they wake. It reports false once the loop is closed.
func (l *loop) poll() bool {
	l.ready, l.next = l.ready[:0], 0
	events := l.poller.wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range events {
		if event.Fd == stopID {
			return false
		}
		s := l.sockets[event.Fd]
		if s == nil {
			continue
		}
		if claimed := s.notice(event.Events); claimed {
			l.ready = append(l.ready, s.task)
		}
	}
	return true
}

// watch starts the watchdog unless it is running.
func (l *loop) watch() {
	if !l.watching.Load() && l.watching.CompareAndSwap(false, true) {
		l.watchdog.Reset(turnLimit)
	}
}

// checkTurn is the watchdog. It rests while the loop does.
func (l *loop) checkTurn() {
	turn := l.turn.Load()
	switch {
	case l.lastSeen.Swap(turn) != turn:
		l.watchdog.Reset(turnLimit)
	case turn%2 == 1:
		l.watchdog.Reset(turnLimit)
		if l.turn.CompareAndSwap(turn, turn+1) {
			l.run()
		}
	default:
		l.watching.Store(false)
		if l.turn.Load() != turn { // a turn began while watching was still set
			l.watch()
		}
	}
}
