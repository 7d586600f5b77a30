package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// cpuTime returns the user and system time of a process, or zero where there is no /proc.
func cpuTime(process *harness.Process) time.Duration {
	if process == nil {
		return 0
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.PID()))
	if err != nil {
		return 0
	}
	_, afterName, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(afterName)
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	const tick = 10 * time.Millisecond // fixed by Linux's ABI
	return time.Duration(user+system) * tick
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
