package harness

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a running child.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// Result is what a finished process left.
type Result struct {
	Stdout, Stderr string
	Code           int // -1 if a signal ended it
}

var children sync.Map // of *Process

// spawner starts every child from one thread that never ends, because Linux sends the
// parent-death signal when the starting thread ends, not the process.
var spawner = sync.OnceValue(func() chan<- func() {
	jobs := make(chan func())
	go func() {
		runtime.LockOSThread()
		for job := range jobs {
			job()
		}
	}()
	return jobs
})

// spawn starts cmd and collects whichever of its outputs are not directed elsewhere.
func spawn(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	cmd.SysProcAttr = dieWithParent()
	cmd.WaitDelay = 10 * time.Second
	started := make(chan error)
	spawner() <- func() { started <- cmd.Start() }
	if err := <-started; err != nil {
		return nil, err
	}
	children.Store(p, nil)
	go func() {
		_ = cmd.Wait() // Result reports the exit code.
		children.Delete(p)
		close(p.done)
	}()
	return p, nil
}

func killChildren() {
	for child := range children.Range {
		if p, ok := child.(*Process); ok {
			p.Kill()
		}
	}
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Logs returns what the process has written to stderr so far.
func (p *Process) Logs() string { return p.stderr.String() }

// Stdout returns what the process has written to stdout so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Running reports whether the process has not yet ended.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Signal sends a signal; SIGSTOP and SIGCONT freeze and thaw the process.
func (p *Process) Signal(t T, signal os.Signal) {
	t.Helper()
	Check(t, p.cmd.Process.Signal(signal))
}

// Kill ends the process as kill -9 does, if it still runs, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// Stop sends SIGTERM and waits for the process to end.
func (p *Process) Stop(t T) Result {
	t.Helper()
	p.Signal(t, syscall.SIGTERM)
	return p.Wait(t)
}

// Wait waits for the process to end by itself.
func (p *Process) Wait(t T) Result {
	t.Helper()
	limit := time.Duration(Scale(3, 15)) * Patience
	select {
	case <-p.done:
	case <-time.After(limit):
		p.Kill()
		t.Fatalf("%s did not end within %v:\n%s", p.name(), limit, tail(p.Logs()))
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Logs(), Code: p.cmd.ProcessState.ExitCode()}
}

// WaitForLog waits until the process has written text to stderr.
func (p *Process) WaitForLog(t T, text string) {
	t.Helper()
	p.await(t, fmt.Sprintf("log %q", text), func() bool { return strings.Contains(p.Logs(), text) })
}

// WaitForListener waits until addr accepts a connection, which it closes at once.
func (p *Process) WaitForListener(t T, addr string) {
	t.Helper()
	p.await(t, "listen on "+addr, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}

// await is Eventually, but gives up as soon as the process has ended.
func (p *Process) await(t T, action string, done func() bool) {
	t.Helper()
	var met bool
	poll(func() bool {
		running := p.Running()
		met = done()
		return met || !running
	})
	if !met {
		t.Fatalf("%s did not %s:\n%s", p.name(), action, tail(p.Logs()))
	}
}

// finish ends a process with its test, which fails if the process crashed or raced.
func (p *Process) finish(t T) {
	p.Kill()
	logs := p.Logs()
	for _, sign := range []string{"WARNING: DATA RACE", "\ngoroutine 1 ", " [running]:\n"} {
		if at := strings.Index(logs, sign); at >= 0 {
			t.Errorf("%s crashed or raced:\n%s", p.name(), logs[max(at-500, 0):min(at+6000, len(logs))])
			return
		}
	}
	if t.Failed() && logs != "" {
		t.Logf("stderr of %s:\n%s", p.name(), tail(logs))
	}
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

func tail(text string) string { return text[max(len(text)-4000, 0):] }

// output is a buffer that may be read while a child writes to it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
