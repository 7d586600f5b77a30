package ledger

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// In a transaction, MySQL's information_schema is as old as the first read. No owner may be judged by that.

// oldTransaction returns a client whose transaction has read, and locks no table of the test.
func oldTransaction(t *testing.T, server *harness.Server, proxy *harness.Proxy) *harness.Conn {
	server.Exec(t, "CREATE DATABASE IF NOT EXISTS other", "CREATE TABLE IF NOT EXISTS other.t (id INT)")
	conn := proxy.Connect(t, "")
	conn.ExecAll("BEGIN", "SELECT * FROM other.t")
	return conn
}

const swap = "RENAME TABLE sales.t0 TO sales.spare, crm.t3 TO crm.t0, sales.spare TO sales.t3"

func TestAnOldTransactionSettlesAnAbandonedSwap(t *testing.T) {
	for name, setting := range map[string]string{
		"default": "DO 0", "ansi": "SET sql_mode = 'ANSI'", "unquoted": "SET sql_quote_show_create = 0",
		"latin1": "SET NAMES latin1",
	} {
		t.Run(name, func(t *testing.T) {
			eachStage(t, func(s stage) {
				s.proxy.Exec(s.t, "ALTER TABLE crm.t3 ADD `größe` DECIMAL(8,2) UNSIGNED NOT NULL DEFAULT 1, "+
					"ADD `key` ENUM('a,b', 'it''s') CHARACTER SET latin1, ADD KEY (crm), ADD CHECK (crm > 0)")
				s.holder.ExecAll("BEGIN", "SELECT * FROM archive.t0")
				s.queue(swap)
				s.proxy.Restart(s.t)
				conn := oldTransaction(s.t, s.server, s.proxy)
				conn.Exec(setting)
				s.holder.Exec("COMMIT")
				awaitLastStatements(s.t, s.server)

				owner := s.server.Value(s.t, "SELECT table_comment FROM information_schema.tables "+
					"WHERE table_schema = 'archive' AND table_name = 't0'")
				rival := map[string]string{"sales": "crm", "crm": "sales"}[owner]
				ledgerWantConflict(s.t, conn, "INSERT INTO "+rival+".t0 () VALUES ()")
				conn.ExecAll("INSERT INTO "+owner+".t0 () VALUES ()", "COMMIT")
			})
		})
	}
}

func TestASwapSentInAnOldTransactionIsSettled(t *testing.T) {
	eachStage(t, func(s stage) {
		conn := oldTransaction(s.t, s.server, s.proxy)
		s.proxy.Exec(s.t, swap)
		s.holder.ExecAll("BEGIN", "SELECT * FROM archive.t0")
		go func() { _ = conn.Try("RENAME TABLE crm.t0 TO crm.spare, sales.t3 TO sales.t0, crm.spare TO crm.t3") }()
		s.server.AwaitQueued(s.t, "RENAME")
		s.proxy.Restart(s.t)
		s.holder.Exec("COMMIT")
	})
}

func TestAnOldTransactionVoidsNoNewProgramsClaim(t *testing.T) {
	eachStage(t, func(s stage) {
		conn := oldTransaction(s.t, s.server, s.proxy)
		s.proxy.Exec(s.t, "CREATE PROCEDURE sales.p() DO 1", "CREATE FUNCTION sales.f() RETURNS INT NO SQL RETURN 1")
		ledgerWantConflict(s.t, conn, "CALL crm.p()", "SELECT crm.f()", "DROP PROCEDURE crm.p")
	})
}

func TestAnOldTransactionSeesANewForeignKey(t *testing.T) {
	eachStage(t, func(s stage) {
		conn := oldTransaction(s.t, s.server, s.proxy)
		s.proxy.Exec(s.t, "SET foreign_key_checks = 0",
			"CREATE TABLE sales.child (id INT, FOREIGN KEY (id) REFERENCES sales.parent (id))")
		ledgerWantConflict(s.t, conn, "CREATE TABLE crm.parent (id INT PRIMARY KEY)")
	})
}

func TestAnOldTransactionDropsNoNewTableWithoutAnOwner(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := harness.Serve(t, server.Endpoint, "drop-unowned = 'refuse'\n"+ledgerRules)
		proxy.Exec(t, "CREATE DATABASE crm")
		conn := oldTransaction(t, server, proxy)
		server.Exec(t, "CREATE TABLE archive.a (id INT)")
		for _, statement := range []string{"TRUNCATE crm.a", "DROP TABLE crm.a", "DROP DATABASE crm"} {
			harness.WantError(t, conn.Try(statement), 1105, "ErrNotOwned")
		}
	})
}

func TestAnOldTransactionFindsTheTableOfARenamedColumn(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := harness.Serve(t, server.Endpoint, "route = ['sales.*=archive.s_{table}', 'crm.*=archive.c_{table}']")
		proxy.Exec(t, "CREATE DATABASE sales", "CREATE DATABASE crm",
			"CREATE TABLE sales.t (id INT, m INT)", "CREATE TABLE crm.t (id INT, n INT)",
			"INSERT INTO sales.t VALUES (1, 3)", "INSERT INTO crm.t VALUES (1, 2)")
		conn := oldTransaction(t, server, proxy)
		proxy.Exec(t, "ALTER TABLE sales.t RENAME COLUMN m TO n")
		harness.Equal(t, conn.Rows("SELECT (SELECT t.n FROM sales.t) FROM crm.t"), [][]string{{"3"}})
	})
}

// A look-up that loses a deadlock takes the client's transaction with it.
func TestAClientHearsOfADeadlockThatALookUpLost(t *testing.T) {
	for name, statement := range map[string]string{
		"an owner": "INSERT INTO crm.t0 VALUES (1)", "a table without one": "DROP TABLE crm.t1",
	} {
		t.Run(name, func(t *testing.T) {
			eachStage(t, func(s stage) {
				s.server.Exec(s.t, "CREATE TABLE archive.t1 (id INT)")
				conn := s.proxy.Connect(s.t, "")
				conn.ExecAll("BEGIN", "INSERT INTO crm.t3 VALUES (2)")
				// It locks t0 and t1, waits for t3, and then fails.
				const rename = "RENAME TABLE archive.t0 TO archive.t1, archive.t3 TO archive.t4"
				renamed := make(chan error, 1)
				go func() { renamed <- s.holder.Try(rename) }()
				s.server.AwaitQueued(s.t, "RENAME")

				err := conn.Try(statement)
				conn.Exec("COMMIT")
				harness.WantError(s.t, <-renamed, 1050)
				wasRolledBack := s.server.Value(s.t, "SELECT COUNT(*) FROM archive.t3") == "1"
				harness.Equal(s.t, harness.ErrorCode(err) == 1213, wasRolledBack)
				s.server.Exec(s.t, "DROP TABLE IF EXISTS archive.t1")
			})
		})
	}
}
