package harness

import (
	"database/sql"
	"errors"
	"slices"
	"sync"

	"github.com/tableroute/tableroute/internal/sqltext"
)

var pool struct {
	sync.Mutex
	idle []*Server
}

// Shared lends the test an empty server without a binary log. Nobody else uses it until the test ends, so the test
// may be parallel and use any schema names, and a second call gives a second server. Afterwards it is
// wiped; if its global settings have changed, it is replaced.
func Shared(t T, flavor Flavor) *Server {
	t.Helper()
	s := takeIdle(flavor)
	if s == nil {
		s = newServer(t, flavor, Options{})
		s.Restart(t)
	}
	t.Cleanup(func() {
		if !s.Running() {
			t.Logf("the server ended during the test:\n%s", tail(s.Logs()))
		}
		if err := s.housekeep(s.checkReusable, s.wipe); err != nil {
			t.Logf("not reusing the server: %v", err)
			s.discard()
			return
		}
		pool.Lock()
		defer pool.Unlock()
		pool.idle = append(pool.idle, s)
	})
	return s
}

func takeIdle(flavor Flavor) *Server {
	pool.Lock()
	defer pool.Unlock()
	at := slices.IndexFunc(pool.idle, func(s *Server) bool { return s.Flavor == flavor })
	if at < 0 {
		return nil
	}
	s := pool.idle[at]
	pool.idle = slices.Delete(pool.idle, at, at+1)
	return s
}

const (
	accountsQuery = "SELECT user, host FROM mysql.user"
	settingsQuery = "SHOW GLOBAL VARIABLES"
	sessionsQuery = "SELECT id FROM information_schema.processlist WHERE id <> CONNECTION_ID() " +
		"AND user <> 'system user'"
	// SchemasQuery lists the schemas that are not the server's own.
	SchemasQuery = "SELECT schema_name FROM information_schema.schemata " +
		"WHERE schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') ORDER BY 1"
)

// Wipe ends every connection, and drops every schema and every account that tests made.
func (s *Server) Wipe(t T) {
	t.Helper()
	Check(t, s.housekeep(s.wipe))
}

// housekeep runs steps as root on the socket, which leaves the test account's login cache cold.
func (s *Server) housekeep(steps ...func(*sql.DB) error) error {
	db, err := open("root@unix(" + s.Socket + ")/?foreign_key_checks=0&lock_wait_timeout=20&multiStatements=true&readTimeout=2m")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	for _, step := range steps {
		if err := step(db); err != nil {
			return err
		}
	}
	return nil
}

// noteFreshState records what wipe and checkReusable compare with. A restart keeps the first record.
func (s *Server) noteFreshState(db *sql.DB) (err error) {
	if s.settings != nil {
		return db.Ping()
	}
	s.accounts, err = collect(db.Query(accountsQuery))
	if err == nil {
		s.settings, err = collect(db.Query(settingsQuery))
	}
	return err
}

func (s *Server) checkReusable(db *sql.DB) error {
	settings, err := collect(db.Query(settingsQuery))
	if err != nil {
		return err
	}
	if !slices.EqualFunc(settings, s.settings, slices.Equal) {
		return errors.New("its global settings have changed")
	}
	return eachRow(db, "XA RECOVER", func([]string) error { return errors.New("an XA transaction is prepared") })
}

func (s *Server) wipe(db *sql.DB) error {
	if err := eachRow(db, sessionsQuery, func(session []string) error {
		_, _ = db.Exec("KILL " + session[0]) // It may have left by itself.
		return nil
	}); err != nil {
		return err
	}
	if err := eachRow(db, SchemasQuery, func(schema []string) error {
		name := sqltext.Identifier(schema[0])
		_, err := db.Exec("DROP DATABASE " + name)
		if ErrorCode(err) == errReadOnlySchema {
			_, err = db.Exec("ALTER DATABASE " + name + " READ ONLY = 0; DROP DATABASE " + name)
		}
		return err
	}); err != nil {
		return err
	}
	return eachRow(db, accountsQuery, func(account []string) error {
		if slices.ContainsFunc(s.accounts, func(fresh []string) bool { return slices.Equal(fresh, account) }) {
			return nil
		}
		drop := "DROP USER " + sqltext.Identifier(account[0]) + "@" + sqltext.Identifier(account[1])
		if account[1] == "" {
			drop = "DROP ROLE " + sqltext.Identifier(account[0]) // as MariaDB lists one
		}
		_, err := db.Exec(drop)
		return err
	})
}

const errReadOnlySchema = 3989

func eachRow(db *sql.DB, query string, visit func(row []string) error) error {
	table, err := collect(db.Query(query))
	if err != nil {
		return err
	}
	for _, row := range table {
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}
