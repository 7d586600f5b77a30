package harness

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// pooled is a server that tests take turns to use.
type pooled struct {
	*Server
	accounts, settings [][]string // as they were at the start
}

var pool struct {
	sync.Mutex
	idle []*pooled
}

// Shared lends the test an empty server without a binary log. Nobody else uses it until the test ends, so the test
// may be parallel and use any schema names, and a second call gives a second server. Afterwards its connections,
// schemas and new accounts are removed; if its global settings have changed, it is replaced.
func Shared(t T, flavor Flavor) *Server {
	t.Helper()
	p := takeIdle(flavor)
	if p == nil {
		p = &pooled{Server: newServer(t, flavor, Options{})}
		p.Restart(t)
		p.accounts, p.settings = p.Rows(t, accountsQuery), p.Rows(t, settingsQuery)
	}
	t.Cleanup(func() {
		if !p.Running() {
			t.Logf("the server ended during the test:\n%s", tail(p.Logs()))
		}
		if err := p.wipe(); err != nil {
			t.Logf("not reusing the server: %v", err)
			p.discard()
			return
		}
		pool.Lock()
		defer pool.Unlock()
		pool.idle = append(pool.idle, p)
	})
	return p.Server
}

func takeIdle(flavor Flavor) *pooled {
	pool.Lock()
	defer pool.Unlock()
	at := slices.IndexFunc(pool.idle, func(p *pooled) bool { return p.Flavor == flavor })
	if at < 0 {
		return nil
	}
	p := pool.idle[at]
	pool.idle = slices.Delete(pool.idle, at, at+1)
	return p
}

const (
	accountsQuery = "SELECT user, host FROM mysql.user"
	settingsQuery = "SHOW GLOBAL VARIABLES"
	sessionsQuery = "SELECT id FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND user <> 'system user'"
	// SchemasQuery lists the schemas that are not the server's own.
	SchemasQuery = "SELECT schema_name FROM information_schema.schemata " +
		"WHERE schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') ORDER BY 1"
)

func (p *pooled) wipe() error {
	db, err := p.openSocket()
	if err != nil {
		return err
	}
	defer db.Close()
	if err := eachRow(db, sessionsQuery, func(session []string) error {
		_, _ = db.Exec("KILL " + session[0]) // It may have left by itself.
		return nil
	}); err != nil {
		return err
	}
	if err := eachRow(db, settingsQuery, func(setting []string) error {
		if !slices.ContainsFunc(p.settings, sameRow(setting)) {
			return fmt.Errorf("%s has changed", setting[0])
		}
		return nil
	}); err != nil {
		return err
	}
	if err := eachRow(db, "XA RECOVER", func([]string) error { return errors.New("an XA transaction is prepared") }); err != nil {
		return err
	}
	if err := eachRow(db, SchemasQuery, func(schema []string) error {
		_, err := db.Exec("DROP DATABASE " + sqltext.Identifier(schema[0]))
		return err
	}); err != nil {
		return err
	}
	return eachRow(db, accountsQuery, func(account []string) error {
		if slices.ContainsFunc(p.accounts, sameRow(account)) {
			return nil
		}
		_, err := db.Exec("DROP USER " + sqltext.Identifier(account[0]) + "@" + sqltext.Identifier(account[1]))
		return err
	})
}

func sameRow(row []string) func([]string) bool {
	return func(other []string) bool { return slices.Equal(row, other) }
}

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

// openSocket opens one housekeeping connection, which leaves the test account's login cache cold.
func (s *Server) openSocket() (*sql.DB, error) {
	db, err := open("root@unix(" + s.Socket + ")/?foreign_key_checks=0&lock_wait_timeout=20&readTimeout=1m")
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}
