package harness

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// storageArgs keep the data directory small. They must be the same when it is made and when it is used.
func storageArgs(f Flavor) []string {
	args := []string{"--innodb-redo-log-capacity=32M"}
	if f == MariaDB {
		args = []string{"--innodb-log-file-size=32M"}
	}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return append(args, "--innodb-doublewrite=0", "--innodb-use-native-aio=0")
}

// newDataDir fills dir from a cached template: copying one is many times quicker than initialising.
func newDataDir(t T, f Flavor, dir string, serverArgs []string) {
	t.Helper()
	server := f.Program(t, "mysqld")
	command := []string{server, "--no-defaults", "--initialize-insecure"}
	if f == MariaDB {
		command = []string{Tool(t, "mariadb-install-db"), "--no-defaults", "--auth-root-authentication-method=normal",
			"--skip-test-db", "--skip-name-resolve"}
	}
	command = append(command, storageArgs(f)...)
	for _, arg := range serverArgs {
		// MySQL fixes this setting when it initialises.
		if strings.HasPrefix(strings.ReplaceAll(arg, "_", "-"), "--lower-case-table-names") {
			command = append(command, arg)
		}
	}

	binary, err := os.Stat(server)
	Check(t, err)
	cache, err := cacheDir()
	Check(t, err)
	key := sha256.Sum256(fmt.Append(nil, command, binary.Size(), binary.ModTime().Unix()))
	template := filepath.Join(cache, fmt.Sprintf("data-%s-%x", f, key[:6]))
	if _, err := os.Stat(template); err != nil {
		Check(t, withCacheLock(func() error { return initialise(command, template) }))
	}
	Check(t, os.CopyFS(dir, os.DirFS(template)))
}

func initialise(command []string, template string) error {
	if _, err := os.Stat(template); err == nil {
		return nil // Another run held the lock and made it.
	}
	unfinished := template + ".new"
	if err := os.RemoveAll(unfinished); err != nil {
		return err
	}
	cmd := exec.Command(command[0], slices.Concat(command[1:], []string{"--datadir=" + unfinished})...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, tail(string(out)))
	}
	// Replication needs each copy to draw its own server UUID.
	if err := os.RemoveAll(filepath.Join(unfinished, "auto.cnf")); err != nil {
		return err
	}
	return os.Rename(unfinished, template)
}
