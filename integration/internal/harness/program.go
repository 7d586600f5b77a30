package harness

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// Main calls run, usually testing.M's, then stops every child process, removes the scratch
// files and exits with run's code. It also cleans up when interrupted.
func Main(run func() int) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	codes := make(chan int, 1)
	go func() { codes <- run() }()

	code := 130
	select {
	case code = <-codes:
	case <-interrupts:
	}
	killChildren()
	removeScratch()
	os.Exit(code)
}

// Program runs body outside "go test", then its clean-ups, and returns an exit code for Main.
// A skip counts as a failure.
func Program(body func(T)) int {
	p := new(program)
	for step := func() { body(p) }; step != nil; step = p.nextCleanup() {
		// Fatalf ends its goroutine, so each step gets its own.
		var wg sync.WaitGroup
		wg.Go(step)
		wg.Wait()
	}
	if p.Failed() {
		return 1
	}
	return 0
}

type program struct {
	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

func (*program) Helper()        {}
func (p *program) Failed() bool { return p.failed.Load() }

func (p *program) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func (p *program) nextCleanup() func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.cleanups) - 1
	if last < 0 {
		return nil
	}
	next := p.cleanups[last]
	p.cleanups = slices.Delete(p.cleanups, last, last+1)
	return next
}

func (*program) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (p *program) Errorf(format string, args ...any) {
	p.failed.Store(true)
	p.Logf(format, args...)
}

func (p *program) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	runtime.Goexit()
}

func (p *program) Skipf(format string, args ...any) { p.Fatalf(format, args...) }
