package ledger

import (
	"fmt"
	"net/http"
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
