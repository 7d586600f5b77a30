package ledger

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/routing"
)

// How soon these answers come is tested with a simulated clock, in package routing.
func TestAFrozenLedgerServerGivesRefusalsAndThenRecovers(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	link := harness.NewCutter(t, server.Endpoint)
	proxy := ledgerServe(t, server, "--state-url", link.URL()+"?tls=disabled", "--state-lease", "3s")
	conn := proxy.Connect(t, "")
	conn.Exec("CREATE TABLE sales.t (id INT)")

	link.Freeze(true)
	harness.WantError(t, conn.Try("CREATE TABLE sales.u (id INT)"), 1105, ledgerUnavailable)
	harness.Eventually(t, "the lease to run out", func() bool { return conn.Try("DELETE FROM sales.t") != nil })
	harness.WantError(t, conn.Try("DELETE FROM sales.t"), 1105, ledgerUnavailable)
	status, _ := proxy.Get(t, "/readyz")
	harness.Equal(t, status, http.StatusServiceUnavailable)

	link.Freeze(false)
	harness.Eventually(t, "the proxy to recover", func() bool {
		return conn.Try("CREATE TABLE sales.u (id INT)") == nil
	})
}

func TestABackupsLockOnTheLedgersServerStopsNoRead(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := ledgerServe(t, server, "--state-url", server.URL(), "--state-lease", "3s")
		backup := proxy.Connect(t, "")
		backup.ExecAll("CREATE TABLE sales.t (id INT)", "FLUSH TABLES WITH READ LOCK")
		harness.Eventually(t, "the lease to run out", func() bool {
			backup.Rows("SELECT * FROM sales.t")
			return server.Value(t,
				"SELECT MAX(expires) < UTC_TIMESTAMP(6) - INTERVAL 1 SECOND FROM tableroute.ledger_leases") == "1"
		})
		harness.Contains(t, proxy.Client(t, "mysqldump", "--lock-all-tables", "sales").Output(), "CREATE TABLE `t`")
		backup.ExecAll("UNLOCK TABLES", "CREATE TABLE sales.u (id INT)")
	})
}

// One proxy's pruning can deadlock with another's write. Here a transaction stands in for it, to fix the order.
func TestSharedLedgerWritesAgainAfterADeadlock(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := ledgerServe(t, server, "--state-url", server.URL(), "--state-lease", "1m")
		rival := server.Connect(t, "tableroute")
		// The server rolls back the transaction that has changed fewer rows.
		rival.ExecAll("CREATE TABLE ballast (id INT)", "BEGIN",
			"INSERT INTO ballast VALUES (1)"+strings.Repeat(", (1)", 100),
			"SELECT value FROM ledger_records LOCK IN SHARE MODE")

		conn, answer := proxy.Connect(t, ""), make(chan error, 1)
		go func() { answer <- conn.Try("CREATE TABLE sales.orders (id INT)") }()
		harness.Eventually(t, "the ledger's write to hold the head row and wait", func() bool {
			return server.Value(t,
				"SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'REPLACE%ledger_records%'") != "0"
		})
		rival.ExecAll("SELECT 1 FROM ledger_head FOR UPDATE", "ROLLBACK")

		harness.Check(t, <-answer)
		ledgerWantConflict(t, conn, "CREATE TABLE crm.orders (id INT)")
	})
}

func TestSharedLedgerIgnoresAGlobalSelectLimit(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MariaDB, harness.Options{})
	server.Exec(t, "SET GLOBAL sql_select_limit = 1")
	l := openTestLedger(t, routing.LedgerOptions{URL: server.URL()})
	l.commit(ledgerClaim(ledgerSales, ledgerEntry("sales.t", "archive.t")))
	l.restart()
	harness.Equal(t, len(l.Entries()), 2)
}

func TestSharedLedgerThatWasRestoredAndWrittenPastIsNotTrusted(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	link := harness.NewCutter(t, server.Endpoint)
	away := openTestLedger(t, routing.LedgerOptions{URL: link.URL() + "?tls=disabled", Lease: time.Minute})
	away.commit(ledgerClaim(ledgerSales))
	ledgerPartition(link)
	server.Exec(t, "DELETE FROM tableroute.ledger_records", "UPDATE tableroute.ledger_head SET version = 1")

	other := openTestLedger(t, routing.LedgerOptions{URL: server.URL()})
	for range 3 {
		other.commit(ledgerClaim(ledgerCRM))
	}
	link.Refuse(false)
	harness.Eventually(t, "the proxy to notice", func() bool { return away.standing(ledgerSales) == ledgerUnavailable })
	harness.Contains(t, fmt.Sprint(away.Refresh()), "went back to an earlier state")
}
