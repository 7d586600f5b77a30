package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// cpuTime returns the user and system time of a process. It is zero except on Linux.
func cpuTime(process *harness.Process) time.Duration {
	if process == nil || runtime.GOOS != "linux" {
		return 0
	}
	// This is clock_getcpuclockid(3). The figures in /proc count 10 ms ticks, too coarse for a short turn.
	const schedulerClock = 2
	var used unix.Timespec
	if unix.ClockGettime(int32(^process.PID()<<3|schedulerClock), &used) != nil {
		return 0
	}
	return time.Duration(used.Nano())
}

// idleTime returns how long all cores together have been idle. It is zero except on Linux.
func idleTime() time.Duration {
	var uptime, idle float64
	text, _ := os.ReadFile("/proc/uptime")
	_, _ = fmt.Sscan(string(text), &uptime, &idle)
	return time.Duration(idle * float64(time.Second))
}

// The lines of /proc/PID/status that resident reads.
const (
	now  = "VmRSS:"
	peak = "VmHWM:"
)

// resident returns a process's memory in bytes, now or at its peak. It needs Linux.
func (b *bench) resident(process *harness.Process, when string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	harness.Check(b.t, err)
	_, line, _ := strings.Cut(string(status), when)
	var kibibytes float64
	_, err = fmt.Sscan(line, &kibibytes)
	harness.Check(b.t, err)
	return kibibytes * 1024
}
