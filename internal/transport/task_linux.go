package transport

import (
	"iter"
	"runtime"
	"sync/atomic"
	"time"
)

// The states of a task. Whoever moves it from parked to running must resume it.
const (
	running int32 = iota
	woken         // running, and to go on once more when it parks
	parked
)

// task is one conversation on a loop: a coroutine that parks whenever one of its sockets is not ready.
type task struct {
	loop   *loop
	state  atomic.Int32
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	apart  bool // it wants a goroutine of its own
	onLoop bool // it is being run by the loop
}

// start leaves the conversation parked, for its socket's first event to begin it on the loop.
func (t *task) start(socket *loopSocket, conversation func()) {
	t.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		growStack()
		conversation()
	})
	t.state.Store(parked)
	socket.register()
}

// growStack takes the stack to the size that a login needs, while there are hardly any frames to move.
//
//go:noinline
func growStack() {
	var frame [4 << 10]byte
	runtime.KeepAlive(&frame)
}

// claim wakes the task, and reports whether the caller must resume it.
func (t *task) claim() bool {
	for {
		switch state := t.state.Load(); {
		case state == woken:
			return false
		case state == running && t.state.CompareAndSwap(running, woken):
			return false
		case state == parked && t.state.CompareAndSwap(parked, running):
			return true
		}
	}
}

// wake may be called from any goroutine.
func (t *task) wake() {
	if t.claim() {
		go t.runApart()
	}
}

func (t *task) runOnLoop() {
	for !t.apart {
		t.onLoop = true
		if !t.step() {
			return
		}
	}
	go t.runApart()
}

func (t *task) runApart() {
	t.onLoop = false
	for t.step() {
	}
}

// step runs the task until it parks, and reports whether it was woken meanwhile.
// A task that has ended never counts as parked, so nothing resumes it again.
func (t *task) step() bool {
	if _, alive := t.resume(); !alive || t.state.CompareAndSwap(running, parked) {
		return false
	}
	t.state.Store(running)
	return true
}

// park waits for an event on any of the task's sockets, a change of a deadline, or the given one. Zero is none.
func (t *task) park(deadline int64) {
	if deadline != 0 {
		defer time.AfterFunc(untilDeadline(deadline), t.wake).Stop()
	}
	t.yield(struct{}{})
}

func (t *task) leaveLoop() {
	t.apart = true
	if t.onLoop {
		t.state.Store(woken)
		t.yield(struct{}{})
	}
}

func (t *task) rejoinLoop() { t.apart = false }
