package ledger

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// ledgerRules send equal table names of two schemas to one target.
const ledgerRules = `
[[sink.dispatchers]]
matcher = ["sales.*"]
target-schema = "archive"

[[sink.dispatchers]]
matcher = ["crm.*"]
target-schema = "archive"
`

// ledgerServe starts a proxy in front of a server, and creates both source schemas if need be.
func ledgerServe(t *testing.T, server *harness.Server, args ...string) *harness.Proxy {
	proxy := harness.Serve(t, server.Endpoint, ledgerRules, args...)
	proxy.Exec(t, "CREATE DATABASE IF NOT EXISTS sales", "CREATE DATABASE IF NOT EXISTS crm")
	return proxy
}

func ledgerWantConflict(t *testing.T, conn *harness.Conn, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		harness.WantError(t, conn.Try(statement), 1105, ledgerConflict)
	}
}

func TestLedgerConflictOutlivesAKill(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := ledgerServe(t, server)
		proxy.Exec(t, "CREATE TABLE crm.other (id INT)", "CREATE TABLE sales.orders (id INT)")
		for range 2 {
			conn := proxy.Connect(t, "crm")
			harness.WantError(t, conn.Try("CREATE TABLE orders (id INT)"), 1105,
				"ErrTableRouteConflict: crm.orders and sales.orders both route to archive.orders (rules 1 and 2); add {schema} to target-table")
			ledgerWantConflict(t, conn, "CREATE TABLE IF NOT EXISTS orders (id INT)", "INSERT INTO orders VALUES (1)",
				"SELECT * FROM orders", "DROP TABLE IF EXISTS orders", "TRUNCATE orders", "RENAME TABLE other TO orders")
			proxy.Restart(t)
		}
		harness.Equal(t, server.Value(t, "SELECT COUNT(*) FROM archive.orders"), "0")

		proxy.Exec(t, "RENAME TABLE sales.orders TO sales.old", "CREATE TABLE crm.orders (id INT)", "INSERT INTO crm.orders VALUES (1)")
		proxy.Restart(t)
		conn := proxy.Connect(t, "")
		ledgerWantConflict(t, conn, "INSERT INTO sales.orders VALUES (1)")
		proxy.Exec(t, "DROP TABLE crm.orders", "CREATE TABLE sales.orders (id INT)")

		server.Exec(t, "DROP TABLE archive.orders") // behind the proxy's back
		conn.Exec("CREATE TABLE crm.orders (id INT)")
	})
}

func TestLedgerKeepsAClaimThatGrantsHide(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	proxy := ledgerServe(t, server)
	proxy.Exec(t, "CREATE TABLE sales.orders (id INT)")
	server.Exec(t, "CREATE USER writer IDENTIFIED BY 'p'", "GRANT INSERT ON archive.* TO writer")
	ledgerWantConflict(t, proxy.As("writer", "p").Connect(t, ""), "INSERT INTO crm.orders VALUES (1)")
	proxy.Exec(t, "INSERT INTO sales.orders VALUES (1)")
}

func TestLedgerFreesTheNameOfAProgramThatIsGone(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := ledgerServe(t, server)
		server.Exec(t, "CREATE USER writer IDENTIFIED BY 'p'", "GRANT INSERT ON archive.* TO writer")
		admin, writer := proxy.Connect(t, ""), proxy.As("writer", "p").Connect(t, "")
		for kind, rest := range map[string]string{
			"PROCEDURE": "() DO 1", "FUNCTION": "() RETURNS INT DETERMINISTIC RETURN 1", "EVENT": " ON SCHEDULE EVERY 1 YEAR DISABLE DO DO 1",
		} {
			admin.Exec("CREATE " + kind + " sales.p" + rest)
			rival := "CREATE " + kind + " crm.P" + rest
			ledgerWantConflict(t, writer, rival)
			ledgerWantConflict(t, admin, rival)
			server.Exec(t, "DROP "+kind+" archive.p")
			admin.Exec(rival)
		}
	})
}

func TestLedgerRaceBetweenTwoProxies(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	schemas := [2]string{"sales", "crm"}
	var conns [2]*harness.Conn
	for i := range conns {
		conns[i] = ledgerServe(t, server, "--state-url", server.URL(), "--state-lease", "1m").Connect(t, schemas[i])
	}
	for round := range harness.Scale(200, 2000) {
		var errs [2]error
		var racing sync.WaitGroup
		for i, conn := range conns {
			// With IF NOT EXISTS the target would let both win.
			racing.Go(func() {
				errs[i] = conn.Try(fmt.Sprintf("CREATE TABLE IF NOT EXISTS t%d (%s INT) ENGINE = MEMORY", round, schemas[i]))
			})
		}
		racing.Wait()
		winner := map[bool]int{true: 0, false: 1}[errs[0] == nil]
		harness.Check(t, errs[winner])
		harness.WantError(t, errs[1-winner], 1105, ledgerConflict)
		conns[winner].Exec(fmt.Sprintf("INSERT INTO t%d (%s) VALUES (1)", round, schemas[winner]))

		if round%20 == 0 { // The loser sees a drop at once, and the winner's old claim counts no more.
			conns[1-winner].Exec(fmt.Sprintf("DROP TABLE %s.t%d", schemas[winner], round))
			conns[1-winner].Exec(fmt.Sprintf("CREATE TABLE t%d (id INT)", round))
			ledgerWantConflict(t, conns[winner], fmt.Sprintf("INSERT INTO t%d VALUES (1)", round))
			conns[winner].Exec(fmt.Sprintf("DROP TABLE %s.t%d", schemas[1-winner], round))
			conns[winner].Exec(fmt.Sprintf("CREATE TABLE t%d (id INT)", round))
		}
	}
}

const ledgerNames = 4

// ledgerRandomDDL never moves a table between schemas, so a table's comment names its true source for life.
func ledgerRandomDDL(random *rand.Rand) string {
	schemas, n := []string{"sales", "crm"}, random.Perm(ledgerNames)
	first := random.IntN(2)
	one, other := schemas[first], schemas[1-first]
	switch random.IntN(6) {
	case 0:
		return fmt.Sprintf("DROP TABLE %s.t%d", one, n[0])
	case 1:
		return fmt.Sprintf("RENAME TABLE %s.t%d TO %[1]s.t%[3]d", one, n[0], n[1])
	case 2, 3:
		return fmt.Sprintf("RENAME TABLE %[1]s.t%[3]d TO %[1]s.t%[4]d, %[2]s.t%[5]d TO %[2]s.t%[3]d", one, other, n[0], n[1], n[2])
	}
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s.t%d (id INT) COMMENT '%[1]s'", one, n[0])
}

// ledgerWantTrueOwners checks every name of both schemas against the comments of the target's tables.
func ledgerWantTrueOwners(t *testing.T, server *harness.Server, proxy *harness.Proxy) {
	t.Helper()
	conn := proxy.Connect(t, "")
	defer conn.Close()
	for n := range ledgerNames {
		owner := strings.Join(server.Column(t, "SELECT table_comment FROM information_schema.tables WHERE table_schema = 'archive' AND table_name = ?", fmt.Sprint("t", n)), "")
		for _, schema := range []string{"sales", "crm"} {
			read := fmt.Sprintf("SELECT 1 FROM %s.t%d", schema, n)
			if owner != "" && owner != schema {
				ledgerWantConflict(t, conn, read)
				continue
			}
			// A killed proxy's statements count as in flight until its lease ends.
			want := map[bool]uint16{true: 1146, false: 0}[owner == ""]
			harness.Eventually(t, read+" to reach the target", func() bool { return harness.ErrorCode(conn.Try(read)) == want })
		}
	}
}

func TestLedgerSurvivesKillsInAStreamOfDDL(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"embedded", "shared"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			server := harness.Shared(t, harness.MySQL)
			args, kills := []string(nil), harness.Scale(6, 150)
			if store == "shared" {
				args, kills = []string{"--state-url", server.URL(), "--state-lease", "3s"}, harness.Scale(2, 60)
			}
			proxy := ledgerServe(t, server, args...)
			random := rand.New(rand.NewPCG(4, 4))
			for range kills {
				ledgerKillDuringDDL(t, proxy, random)
				harness.Eventually(t, "the target to finish the last statement", func() bool {
					return server.Value(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE db = 'archive'") == "0"
				})
				proxy.Restart(t)
				ledgerWantTrueOwners(t, server, proxy)
			}
		})
	}
}

func ledgerKillDuringDDL(t *testing.T, proxy *harness.Proxy, random *rand.Rand) {
	conn := proxy.Connect(t, "sales")
	defer conn.Close()
	for range 30 {
		_ = conn.Try(ledgerRandomDDL(random)) // Most fail, for want of a table or for a conflict.
	}
	time.AfterFunc(time.Duration(random.IntN(50_000))*time.Microsecond, proxy.Kill)
	statements := rand.New(rand.NewPCG(random.Uint64(), 0))
	for {
		if err := conn.Try(ledgerRandomDDL(statements)); err != nil && harness.ErrorCode(err) == 0 {
			proxy.Wait(t)
			return
		}
	}
}

func TestLedgerWaitsForARenameThatOutlivesItsProxy(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		for name, rename := range map[string]string{
			"plain":    "RENAME TABLE sales.t0 TO sales.t1",
			"handover": "RENAME TABLE sales.t0 TO sales.t1, crm.t2 TO crm.t0",
		} {
			t.Run(name, func(t *testing.T) { ledgerKillWhileQueued(t, harness.Shared(t, flavor), rename) })
		}
	})
}

func ledgerKillWhileQueued(t *testing.T, server *harness.Server, rename string) {
	proxy := ledgerServe(t, server)
	proxy.Exec(t, "CREATE TABLE sales.t0 (id INT) COMMENT 'sales'", "CREATE TABLE crm.t2 (id INT) COMMENT 'crm'")
	blocker, renamer := server.Connect(t, ""), proxy.Connect(t, "")
	blocker.Exec("BEGIN")
	blocker.Rows("SELECT * FROM archive.t0")
	go func() { _ = renamer.Try(rename) }()
	server.AwaitQueued(t, "RENAME")
	proxy.Restart(t)

	reader, answer := proxy.Connect(t, ""), make(chan error, 1)
	go func() { answer <- reader.Try("SELECT 1 FROM crm.t1") }()
	harness.Eventually(t, "the proxy to wait for the RENAME, or the server to drop it", func() bool {
		return server.IsQueued(t, "PREPARE%") || !server.IsQueued(t, "RENAME%") || len(answer) > 0
	})
	blocker.Exec("COMMIT")
	<-answer
	harness.Eventually(t, "the RENAME to end", func() bool {
		return server.Value(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'RENAME%'") == "0"
	})
	ledgerWantTrueOwners(t, server, proxy)
}

func TestLedgerDropDatabaseTakesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		const rules = "[[sink.dispatchers]]\nmatcher = ['sales.*', 'crm.*']\ntarget-schema = 'archive'\ntarget-table = '{schema}_{table}'"
		proxy := harness.Serve(t, server.Endpoint, rules)
		proxy.Exec(t, "CREATE DATABASE sales", "CREATE DATABASE crm", "CREATE TABLE sales.a (id INT)", "CREATE TABLE crm.a (id INT)")
		server.Exec(t, "CREATE TABLE archive.notes (id INT)", "CREATE TABLE archive.sales_stray (id INT)")
		all := server.Tables(t)

		conn := proxy.Connect(t, "")
		harness.WantError(t, conn.Try("DROP DATABASE sales"), 1105, "sales_stray", "check --adopt")
		harness.WantError(t, conn.Try("DROP DATABASE archive"), 1105)
		harness.Equal(t, server.Tables(t), all)

		// The way out that the error names.
		proxy.Stop(t)
		checkAdopter{t, server.Endpoint, proxy.StateDir}.run(0, "", "--config", proxy.ConfigFile)
		proxy.Restart(t)
		proxy.Exec(t, "DROP DATABASE sales")
		harness.Equal(t, server.Tables(t), []string{"archive.crm_a", "archive.notes"})
		proxy.Exec(t, "DROP DATABASE crm")
		harness.Equal(t, server.Tables(t), []string{"archive.notes"})
	})
}

func TestLedgerStopsAStartThatWouldDoHarm(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	proxy := ledgerServe(t, server)
	proxy.Exec(t, "CREATE TABLE sales.orders (id INT)")
	refused := func(fragments ...string) {
		t.Helper()
		result := proxy.Command(t).Run()
		harness.Equal(t, result.Code, 1)
		harness.Contains(t, result.Stderr, fragments...)
	}
	refused(ledgerUnavailable, "it is locked")
	proxy.Stop(t)

	proxy.WriteConfig(t, strings.Replace(ledgerRules, "archive", "attic", 1))
	refused("ErrOwnedTableWouldMove", "RENAME TABLE `archive`.`orders` TO `attic`.`orders`")

	source := harness.Shared(t, harness.MariaDB)
	source.Exec(t, "CREATE DATABASE sales", "CREATE DATABASE crm", "CREATE TABLE sales.t (id INT)", "CREATE TABLE crm.t (id INT)")
	proxy.WriteConfig(t, "source = '"+source.URL()+"'"+ledgerRules)
	refused("crm.t and sales.t both route to archive.t")
	source.Exec(t, "DROP TABLE crm.t")
	proxy.Restart(t)
	proxy.WaitForLog(t, "rule 2 (crm.*) takes no table")
	proxy.Stop(t)

	path := filepath.Join(proxy.StateDir, "ledger.db")
	harness.Check(t, os.Truncate(path, 100))
	refused(ledgerUnavailable, path, "it is corrupt", "check --adopt")
	left, err := os.ReadFile(path)
	harness.Check(t, err)
	harness.Equal(t, len(left), 100)
}
