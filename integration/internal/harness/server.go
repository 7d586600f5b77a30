package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
)

// The account of every server. It has all privileges, from any host.
const (
	User     = "tester"
	Password = "tester-secret"
)

const accountScript = `SET sql_log_bin = 0;
DROP USER IF EXISTS root@'127.0.0.1', root@'::1';
CREATE USER IF NOT EXISTS ` + User + ` IDENTIFIED BY '` + Password + `';
GRANT ALL ON *.* TO ` + User + ` WITH GRANT OPTION;
`

// Options change a private server.
type Options struct {
	Binlog bool          // write a row-format binary log, binlog.000001 onwards, in DataDir
	GTID   bool          // turn on MySQL's GTID mode; without it each version keeps its default, which is on in 9.6
	TLS    *Certificates // without it MySQL has a self-signed certificate and MariaDB has no TLS
	Args   []string      // further mysqld options, which win over the harness's own
	// Restarts turns on the doublewrite buffer. Without it a kill can tear a page, and the server never starts again.
	Restarts bool
}

// Server is a real database server with a scratch data directory.
type Server struct {
	Endpoint
	*Process
	DataDir string
	Socket  string // root logs in here without a password

	dir                string
	args               []string
	restarts           bool
	accounts, settings [][]string // as they were at the first start
}

var lastServerID atomic.Int32

// Start starts a server for this test alone, which may kill, restart or reconfigure it.
// It costs a second or two; prefer Shared.
func Start(t T, flavor Flavor, options Options) *Server {
	t.Helper()
	s := newServer(t, flavor, options)
	t.Cleanup(func() {
		if s.Process != nil {
			s.finish(t)
		}
		s.discard()
	})
	s.Restart(t)
	return s
}

func newServer(t T, flavor Flavor, options Options) *Server {
	t.Helper()
	dir, err := runDir()
	Check(t, err)
	s := &Server{
		Endpoint: Endpoint{Addr: FreeAddr(t), User: User, Password: Password, Flavor: flavor},
		DataDir:  filepath.Join(dir, "data"),
		Socket:   filepath.Join(dir, "socket"),
		dir:      dir,
		restarts: options.Restarts,
	}
	newDataDir(t, flavor, s.DataDir, options.Args)
	initFile := filepath.Join(dir, "init.sql")
	Check(t, os.WriteFile(initFile, []byte(accountScript), 0o600))
	s.args = slices.Concat([]string{
		"--no-defaults", "--datadir=" + s.DataDir, "--tmpdir=" + dir, "--socket=" + s.Socket, "--init-file=" + initFile,
		"--bind-address=" + s.Host(), "--port=" + s.Port(), "--skip-name-resolve", "--loose-mysqlx=OFF",
		fmt.Sprintf("--server-id=%d", lastServerID.Add(1)), "--relay-log=relay", "--secure-file-priv=" + dir,
		"--performance-schema=OFF", "--event-scheduler=OFF", "--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0",
		"--innodb-buffer-pool-load-at-startup=0", "--innodb-buffer-pool-dump-at-shutdown=0",
		"--max-allowed-packet=1G", "--max-connections=500", "--max-connect-errors=1000000", "--local-infile=1",
		"--character-set-server=utf8mb4", "--log-bin-trust-function-creators=1",
	}, storageArgs(flavor), options.args(flavor))
	return s
}

func (o Options) args(flavor Flavor) []string {
	args := []string{"--skip-log-bin"}
	if o.Binlog {
		args = []string{"--log-bin=binlog", "--binlog-format=ROW"}
	}
	if o.GTID && flavor != MariaDB {
		args = append(args, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	}
	if o.Restarts {
		args = append(args, "--innodb-doublewrite=ON")
	}
	if o.TLS != nil {
		args = append(args, "--ssl-ca="+o.TLS.CA, "--ssl-cert="+o.TLS.Cert, "--ssl-key="+o.TLS.Key)
	}
	return append(args, o.Args...)
}

// Restart kills the server if it still runs, and starts it on the same port and data. Commits are not flushed
// by default: to keep the last ones, call Stop first or set --innodb-flush-log-at-trx-commit=2.
func (s *Server) Restart(t T) {
	t.Helper()
	if s.Process != nil {
		if !s.restarts {
			t.Fatalf("start this server with Options.Restarts")
		}
		s.Kill()
	}
	process, err := spawn(exec.Command(s.Flavor.Program(t, "mysqld"), s.args...))
	Check(t, err)
	s.Process = process
	s.await(t, "accept a login", func() bool { return s.housekeep(s.noteFreshState) == nil })
}

func (s *Server) discard() {
	if s.Process != nil {
		s.Kill()
	}
	_ = os.RemoveAll(s.dir)
}
