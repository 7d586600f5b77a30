package harness

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// debianPackages gives the package of each tool, by the start of the tool's name. The first match wins.
var debianPackages = []struct{ prefix, packages string }{
	{"mariadb", "mariadb-server mariadb-client"},
	{"sysbench", "sysbench"},
	{"haproxy", "haproxy"},
	{"jq", "jq"},
	{"kcat", "kcat"},
	{"chromium", "chromium"},
	{"mydumper", "mydumper"},
	{"myloader", "mydumper"},
	{"pt-", "percona-toolkit"},
	{"java", "default-jdk-headless"},
	{JDBCDriver, "libmariadb-java"},
}

// JDBCDriver is the name under which Tool finds MariaDB Connector/J.
const JDBCDriver = "/usr/share/java/mariadb-java-client.jar"

// Tool returns the path of a program such as "sysbench", "haproxy", "mydumper", "pt-archiver" or "java",
// and installs it if need be. One that cannot be had skips the test, or fails it when CI=true.
func Tool(t T, name string) string {
	t.Helper()
	return locate(t, name, func() (path string, err error) {
		// Looking takes the lock too, or it could find a part of what another test is still installing.
		err = withCacheLock(func() error {
			path, err = findOrInstall(name)
			return err
		})
		return path, err
	})
}

func findOrInstall(name string) (string, error) {
	if path, err := findTool(name); err == nil {
		return path, nil
	}
	for _, known := range debianPackages {
		if strings.HasPrefix(name, known.prefix) {
			if err := aptInstall(known.packages); err != nil {
				return "", fmt.Errorf("install it with \"sudo apt-get install %s\" or your system's equivalent (%w)",
					known.packages, err)
			}
			return findTool(name)
		}
	}
	return "", errors.New("install it and put it on PATH")
}

var located sync.Map // of string to func() (string, error)

// locate calls find once per run for each name, so that a failed installation is not tried for every test.
func locate(t T, name string, find func() (string, error)) string {
	t.Helper()
	stored, known := located.LoadOrStore(name, sync.OnceValues(find))
	once, _ := stored.(func() (string, error))
	path, err := once()
	if err == nil {
		return path
	}
	message := fmt.Sprintf("%s is missing: %v", name, err)
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s", message)
	}
	if !known {
		logSkip(message)
	}
	t.Skipf("%s", message)
	return ""
}

// logSkip tells "make test" what is missing, since "go test" shows a skip only with -v.
func logSkip(message string) {
	if log, err := os.OpenFile(os.Getenv("SKIP_LOG"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = fmt.Fprintln(log, "Tests were skipped because", message)
		_ = log.Close()
	}
}

func findTool(name string) (string, error) {
	if filepath.IsAbs(name) {
		_, err := os.Stat(name)
		return name, err
	}
	// Daemons are not on an ordinary user's PATH.
	if path, err := exec.LookPath(filepath.Join("/usr/sbin", name)); err == nil {
		return path, nil
	}
	return exec.LookPath(name)
}

// aptScript installs its arguments. While policy-rc.d exits with 101, Debian starts no service.
const aptScript = `set -e
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
	trap 'rm -f $policy' EXIT
	trap 'exit 1' INT TERM
	printf '#!/bin/sh\nexit 101\n' >$policy
	chmod +x $policy
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-remove --no-install-recommends "$@"`

func aptInstall(packages string) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return err
	}
	command := append([]string{"sh", "-c", aptScript, "sh"}, strings.Fields(packages)...)
	if os.Geteuid() != 0 {
		command = append([]string{"sudo", "--non-interactive"}, command...)
	}
	return install(packages, command...)
}

// mysqlProgram looks in the cache, then for an installation of the same series, and then installs into the cache.
func mysqlProgram(f Flavor, name string) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, string(f))
	var path string
	err = withCacheLock(func() error {
		cached := filepath.Join(prefix, "bin", name)
		path = cmp.Or(executable(cached), systemMySQL(f, name))
		if path != "" {
			return nil
		}
		path = cached
		return condaInstall(prefix, "mysql-server="+f.version(), "mysql-client="+f.version())
	})
	return path, err
}

func executable(name string) string {
	path, _ := findTool(name)
	if info, err := os.Stat(path); err != nil || info.Mode()&0o111 == 0 {
		return ""
	}
	return path
}

func systemMySQL(f Flavor, name string) string {
	path := executable(name)
	if path == "" {
		return ""
	}
	series := f.version()[:strings.LastIndex(f.version(), ".")+1]
	banner, err := exec.Command(path, "--no-defaults", "--version").Output()
	if err != nil || !strings.Contains(string(banner), "Ver "+series) || strings.Contains(string(banner), "MariaDB") {
		return ""
	}
	return path
}

func condaInstall(prefix string, packages ...string) error {
	args := append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel",
		"conda-forge"}, packages...)
	what := strings.Join(packages, " ")
	for _, manager := range []string{"micromamba", "mamba", "conda"} {
		if path := executable(manager); path != "" {
			return install(what, append([]string{path}, args...)...)
		}
	}
	return fmt.Errorf("put that series of MySQL on PATH, or install micromamba or conda, "+
		"which will be asked for %s from conda-forge", what)
}

func install(what string, command ...string) error {
	fmt.Fprintf(os.Stderr, "installing %s\n", what)
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("installing %s: %w: %s", what, err, strings.TrimSpace(tail(string(out))))
	}
	return nil
}

func cacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "tableroute")
	return dir, os.MkdirAll(dir, 0o750)
}

// withCacheLock keeps concurrent runs from seeing each other's half-finished work.
func withCacheLock(work func() error) error {
	dir, err := cacheDir()
	if err != nil {
		return err
	}
	return withLock(filepath.Join(dir, "lock"), work)
}

func withLock(path string, work func() error) error {
	lock, err := os.Create(path)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return work()
}
