package transport

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// busyMilliseconds is how long a loop keeps its thread after an event.
const busyMilliseconds = 5

// poller is an edge-triggered epoll set.
//
// While events keep coming it waits in the kernel, unseen by Go's scheduler, whose monitor thread would otherwise
// take the processor away again and again. The runtime can still stop it, as its signal ends the wait.
// When they pause it waits in Go's poller instead. That sees the set only through a gate, a second set,
// which stays shut meanwhile so that no other thread wakes for each event.
type poller struct {
	fd, gateFD int
	gate       *os.File
	rawGate    syscall.RawConn
	events     [128]unix.EpollEvent
}

func (p *poller) open() (err error) {
	p.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	p.gateFD, p.gate, p.rawGate, err = openPolledSet()
	if err != nil {
		_ = unix.Close(p.fd)
		return err
	}
	if err := unix.EpollCtl(p.gateFD, unix.EPOLL_CTL_ADD, p.fd, &unix.EpollEvent{}); err != nil {
		p.close()
		return os.NewSyscallError("epoll_ctl", err)
	}
	return nil
}

// openPolledSet makes an epoll set that Go's poller can wait for.
func openPolledSet() (fd int, file *os.File, raw syscall.RawConn, err error) {
	fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return 0, nil, nil, os.NewSyscallError("epoll_create1", err)
	}
	nonblockErr := os.NewSyscallError("fcntl", unix.SetNonblock(fd, true))
	file = os.NewFile(uintptr(fd), "epoll")
	raw, err = file.SyscallConn()
	if err = errors.Join(nonblockErr, err); err != nil {
		_ = file.Close()
		return 0, nil, nil, err
	}
	return fd, file, raw, nil
}

func (p *poller) close() { _, _ = p.gate.Close(), unix.Close(p.fd) }

// add reports the descriptor's events under id, starting with whatever it is ready for now.
func (p *poller) add(fd int, id int32, events uint32) error {
	event := unix.EpollEvent{Events: events | unix.EPOLLET, Fd: id}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &event))
}

// wait returns some events, or none after a signal. They are valid until the next call.
func (p *poller) wait() []unix.EpollEvent {
	count, interrupted := p.collect(busyMilliseconds)
	if count > 0 || interrupted {
		return p.events[:count]
	}
	return p.events[:p.waitIdle()]
}

// waitIdle ignores errors: they leave the gate shut or the wait undone, and so mean only another turn in the kernel.
func (p *poller) waitIdle() (count int) {
	if unix.EpollCtl(p.gateFD, unix.EPOLL_CTL_MOD, p.fd, &unix.EpollEvent{Events: unix.EPOLLIN}) != nil {
		return 0
	}
	_ = p.rawGate.Read(func(uintptr) bool {
		var interrupted bool
		count, interrupted = p.collect(0)
		return count > 0 || interrupted
	})
	_ = unix.EpollCtl(p.gateFD, unix.EPOLL_CTL_MOD, p.fd, &unix.EpollEvent{})
	return count
}

func (p *poller) collect(milliseconds uintptr) (count int, interrupted bool) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT,
		uintptr(p.fd), uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), milliseconds, 0, 0)
	if errno != 0 { // nothing else can fail with these arguments
		return 0, true
	}
	return int(n), false
}
