package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
)

var binary struct {
	sync.Once
	path string
	err  error
}

// Binary builds tableroute, with the race detector if the tests have it.
func Binary(t T) string {
	t.Helper()
	root := Root(t)
	binary.Do(func() { binary.path, binary.err = build(root) })
	Check(t, binary.err)
	return binary.path
}

// build links into bin/, where the next package of tests finds the binary up to date. Each run gets its own copy.
func build(root string) (string, error) {
	info, ok := debug.ReadBuildInfo()
	race := strconv.FormatBool(ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
	shared := filepath.Join(root, "bin", "under-test", "race-"+race)
	if err := os.MkdirAll(filepath.Dir(shared), 0o750); err != nil {
		return "", err
	}
	dir, err := runDir()
	if err != nil {
		return "", err
	}
	own := filepath.Join(dir, "tableroute")
	return own, withLock(shared+".lock", func() error {
		cmd := exec.Command("go", "build", "-race="+race, "-buildvcs=false", "-ldflags=-w", "-o", shared,
			"./cmd/tableroute")
		cmd.Dir = root
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
		// Another process copies: a file open for writing here could leak into a child, and then not be run.
		return exec.Command("cp", shared, own).Run()
	})
}
