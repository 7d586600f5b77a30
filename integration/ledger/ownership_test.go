package ledger

import (
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// These tests stage the orders in which a statement could outlive its table's owner.

func awaitLastStatements(t *testing.T, server *harness.Server) {
	t.Helper()
	harness.Eventually(t, "the last statements to end", func() bool {
		return server.Value(t, "SELECT COUNT(*) FROM information_schema.processlist "+
			"WHERE id <> CONNECTION_ID() AND info LIKE '%archive%'") == "0"
	})
}

// stage is a proxy in front of a server, with a client that holds a table.
type stage struct {
	t      *testing.T
	server *harness.Server
	proxy  *harness.Proxy
	holder *harness.Conn
}

func eachStage(t *testing.T, test func(s stage)) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		s := stage{t, server, ledgerServe(t, server), server.Connect(t, "")}
		s.proxy.Exec(t, "CREATE TABLE sales.t0 (sales INT) COMMENT 'sales'",
			"CREATE TABLE crm.t3 (crm INT) COMMENT 'crm'",
			"INSERT INTO crm.t3 VALUES (1)")
		test(s)
		awaitLastStatements(t, server)
		ledgerWantTrueOwners(t, server, s.proxy)
	})
}

func (s stage) start(statement string) <-chan error {
	conn, answer := s.proxy.Connect(s.t, ""), make(chan error, 1)
	go func() { answer <- conn.Try(statement) }()
	return answer
}

// queue sends a statement that will wait at the server.
func (s stage) queue(statement string) <-chan error {
	answer := s.start(statement)
	verb, _, _ := strings.Cut(statement, " ")
	s.server.AwaitQueued(s.t, verb)
	return answer
}

// awaitHandover waits until a RENAME that takes sales.t0 away has been admitted.
func (s stage) awaitHandover() {
	conn := s.proxy.Connect(s.t, "")
	harness.Eventually(s.t, "the RENAME to begin", func() bool { return conn.Try("SELECT 1 FROM sales.t0") != nil })
}

// wantBlockedOrDone checks a statement that must be refused while an abandoned one waits. MariaDB ends that by itself.
func (s stage) wantBlockedOrDone(conn *harness.Conn, statement, abandoned string) {
	err := conn.Try(statement)
	if s.server.IsQueued(s.t, abandoned) || err != nil {
		harness.WantError(s.t, err, 1105, "ErrLedgerBusy", "KILL ")
	}
}

func TestACreateQueuedBehindADropKeepsItsOwner(t *testing.T) {
	eachStage(t, func(s stage) {
		s.holder.ExecAll("BEGIN", "SELECT * FROM archive.t0")
		dropped := s.queue("DROP TABLE sales.t0")
		created := s.queue("CREATE TABLE IF NOT EXISTS sales.t0 (sales INT) COMMENT 'sales'")
		s.holder.Exec("COMMIT")
		harness.Check(s.t, <-dropped)
		harness.Check(s.t, <-created)
		ledgerWantConflict(s.t, s.proxy.Connect(s.t, ""), "DELETE FROM crm.t0")
	})
}

func TestAnAbandonedDropKeepsItsNamesThroughTwoCrashes(t *testing.T) {
	eachStage(t, func(s stage) {
		// Another account, from which the process list hides the DROP.
		s.server.Exec(s.t, "CREATE USER writer IDENTIFIED BY 'p'", "GRANT ALL ON archive.* TO writer")
		s.holder.ExecAll("BEGIN", "SELECT * FROM archive.t0")
		s.queue("DROP TABLE IF EXISTS sales.t0, sales.t1")
		s.proxy.Restart(s.t)
		s.proxy.Restart(s.t)
		const create = "CREATE TABLE IF NOT EXISTS crm.t1 (crm INT) COMMENT 'crm'"
		writer := s.proxy.As("writer", "p").Connect(s.t, "")
		s.wantBlockedOrDone(writer, create, "DROP%")
		s.holder.Exec("COMMIT")
		harness.Eventually(s.t, "the name to be free", func() bool { return writer.Try(create) == nil })
		writer.Exec("INSERT INTO crm.t1 (crm) VALUES (1)")
	})
}

func TestAHandoverWaitsForAQueuedWrite(t *testing.T) {
	eachStage(t, func(s stage) {
		s.holder.Exec("LOCK TABLES archive.t0 READ")
		deleted := s.queue("DELETE FROM sales.t0")
		renamed := s.start("RENAME TABLE sales.t0 TO sales.t1, crm.t3 TO crm.t0")
		s.awaitHandover()
		s.holder.Exec("UNLOCK TABLES")
		harness.Check(s.t, <-deleted)
		harness.Check(s.t, <-renamed)
		harness.Equal(s.t, s.proxy.Value(s.t, "SELECT COUNT(*) FROM crm.t0"), "1")
	})
}

func TestAHandoverWaitsForADeadProxysWrite(t *testing.T) {
	eachStage(t, func(s stage) {
		s.holder.Exec("LOCK TABLES archive.t0 READ")
		s.queue("DELETE FROM sales.t0")
		s.proxy.Restart(s.t)
		renamed := s.start("RENAME TABLE sales.t0 TO sales.t1, crm.t3 TO crm.t0")
		s.awaitHandover()
		s.holder.Exec("UNLOCK TABLES")
		harness.Check(s.t, <-renamed)
		harness.Equal(s.t, s.proxy.Value(s.t, "SELECT COUNT(*) FROM crm.t0"), "1")
	})
}

func TestAnAbandonedSwapIsSettledByItsTablesColumns(t *testing.T) {
	eachStage(t, func(s stage) {
		s.holder.ExecAll("BEGIN", "SELECT * FROM archive.t0")
		s.queue(swap)
		s.proxy.Restart(s.t)
		s.holder.Exec("COMMIT")
	})
}

func TestDropDatabaseTakesATableThatIsBeingCreated(t *testing.T) {
	eachStage(t, func(s stage) {
		s.holder.Exec("LOCK TABLES archive.t3 WRITE")
		created := s.queue("CREATE TABLE sales.t1 COMMENT 'sales' SELECT crm AS sales FROM crm.t3")
		dropped := s.start("DROP DATABASE sales")
		s.holder.Exec("UNLOCK TABLES")
		harness.Check(s.t, <-created)
		harness.Check(s.t, <-dropped)
		harness.Equal(s.t, s.server.Tables(s.t), []string{"archive.t3"})
	})
}

func TestAnAbandonedDropDatabaseKeepsOthersOutOfItsSchema(t *testing.T) {
	eachStage(t, func(s stage) {
		s.proxy.Exec(s.t, "DROP DATABASE crm")
		s.holder.ExecAll("BEGIN", "SELECT * FROM archive.t0")
		s.queue("DROP DATABASE sales")
		s.proxy.Restart(s.t)
		const create = "CREATE DATABASE IF NOT EXISTS crm"
		conn := s.proxy.Connect(s.t, "")
		s.wantBlockedOrDone(conn, create, "DROP%")
		s.holder.Exec("COMMIT")
		harness.Eventually(s.t, "the schema to be free", func() bool { return conn.Try(create) == nil })
		conn.Exec("CREATE TABLE crm.t1 (crm INT) COMMENT 'crm'")
	})
}

func TestATransactionCannotCreateUnderOlderRules(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	proxy := ledgerServe(t, server)
	server.Exec(t, "CREATE DATABASE logs")
	conn := proxy.Connect(t, "")
	conn.Exec("BEGIN")
	proxy.Reload(t, "route = ['sales.log*=logs']\n"+ledgerRules)
	proxy.WaitForLog(t, "reloaded")
	harness.WantError(t, conn.Try("CREATE TABLE sales.log1 (id INT)"), 1105, "old rules")
	conn.ExecAll("COMMIT", "CREATE TABLE sales.log1 (id INT)")
	harness.Equal(t, server.Tables(t), []string{"logs.log1"})
}

func TestDroppingATableWithoutAnOwnerIsWarnedOfOrRefused(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	ledgerServe(t, server).Exec(t, "CREATE TABLE sales.a (id INT)", "CREATE TABLE sales.b (id INT)")

	careful := harness.Serve(t, server.Endpoint, "drop-unowned = 'refuse'\n"+ledgerRules).Connect(t, "")
	for _, statement := range []string{"DROP TABLE IF EXISTS crm.a", "TRUNCATE crm.a",
		"CREATE OR REPLACE TABLE crm.a (id INT)"} {
		harness.WantError(t, careful.Try(statement), 1105, "ErrNotOwned", "archive.a", "check --adopt")
	}
	careful.ExecAll("DROP TABLE IF EXISTS crm.c", "CREATE TABLE crm.c (id INT)", "TRUNCATE crm.c", "DROP TABLE crm.c")

	plain := harness.Serve(t, server.Endpoint, ledgerRules)
	plain.Exec(t, "DROP TABLE IF EXISTS crm.none", "DROP TABLE IF EXISTS crm.a", "TRUNCATE crm.b")
	plain.WaitForLog(t, "TRUNCATE on crm.b destroys archive.b, which has no owner")
	harness.Contains(t, plain.Logs(), "DROP on crm.a destroys archive.a")
	harness.Equal(t, strings.Contains(plain.Logs(), "crm.none"), false)
}
