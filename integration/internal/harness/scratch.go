package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

const (
	scratchPattern = "tableroute-run-%d"
	ramDisk        = "/dev/shm"
	// A container's default RAM disk is too small for a data directory.
	ramDiskNeeded = 4 << 30
)

var scratchRoot = sync.OnceValues(func() (string, error) {
	// Not os.TempDir: on macOS its length leaves no room for a Unix socket's name.
	parent := "/tmp"
	var disk syscall.Statfs_t
	if syscall.Statfs(ramDisk, &disk) == nil && float64(disk.Bavail)*float64(disk.Bsize) >= ramDiskNeeded {
		parent = ramDisk
	}
	removeAbandonedScratch(parent)
	return os.MkdirTemp(parent, fmt.Sprintf(scratchPattern, os.Getpid())+"-")
})

// removeAbandonedScratch deletes the folders of runs that crashed, which would otherwise hold RAM until a reboot.
func removeAbandonedScratch(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), scratchPattern, &pid); err == nil &&
			errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
}

func removeScratch() {
	if root, err := scratchRoot(); err == nil {
		_ = os.RemoveAll(root)
	}
}

// runDir makes a folder that lasts until the end of the run.
func runDir() (string, error) {
	root, err := scratchRoot()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(root, "")
}

// Dir makes a folder, on a RAM disk if there is one, that is removed after the test.
func Dir(t T) string {
	t.Helper()
	dir, err := runDir()
	Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// File writes a scratch file and returns its path.
func File(t T, name, content string) string {
	t.Helper()
	path := filepath.Join(Dir(t), name)
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// reservations holds the UDP twin of each port that was given out, which keeps other runs' hands off it.
var reservations sync.Map

// FreeAddr returns a loopback address on which nothing listens. Its port is below the range that
// the kernel gives to outgoing connections, so it stays free while its owner restarts.
func FreeAddr(t T) string {
	t.Helper()
	for range 1000 {
		addr := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		twin, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		reservations.Store(addr, twin)
		if probe, err := net.Listen("tcp", addr); err == nil {
			Check(t, probe.Close())
			return addr
		}
	}
	t.Fatalf("found no free port on loopback")
	return ""
}

// Root returns the top folder of the repository.
func Root(t T) string {
	t.Helper()
	dir, err := os.Getwd()
	Check(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("found no go.mod: run this inside the repository")
	return ""
}
