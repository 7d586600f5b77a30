package relay

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const binlogFoldCase = "--lower-case-table-names=1"

func TestRelayComparesNamesAsItsSourceDoes(t *testing.T) {
	t.Parallel()
	source := binlogSource(t, harness.MariaDB, binlogFoldCase)
	replica := relayReplica(t, harness.MariaDB, binlogFoldCase)
	relay := harness.Relay(t, source.Endpoint, `route = ["sales.*=archive.{table}", "crm.*=archive.{table}"]`)
	replica.Follow(t, relay.Endpoint)
	source.Exec(t, "CREATE DATABASE Sales", "CREATE DATABASE crm", "CREATE TABLE Sales.orders (n INT)", "INSERT INTO sales.orders VALUES (1)",
		"SET binlog_format = STATEMENT", "INSERT INTO SALES.orders VALUES (2)")
	replica.CatchUp(t, source)

	source.Exec(t, "SET sql_log_bin = 0", "CREATE TABLE crm.orders (n INT)", "SET sql_log_bin = 1",
		"SET binlog_format = STATEMENT", "INSERT INTO crm.Orders VALUES (3)")
	harness.Contains(t, relayAwaitFailure(t, replica), "ErrTableRouteConflict")
	harness.Equal(t, replica.Column(t, "SELECT n FROM archive.orders ORDER BY n"), []string{"1", "2"})
}

func TestBinlogReplayFiltersNamesAsItsTargetComparesThem(t *testing.T) {
	t.Parallel()
	source, target := binlogSource(t, harness.MariaDB), binlogSource(t, harness.MariaDB, binlogFoldCase)
	source.Exec(t, "CREATE DATABASE Sales", "CREATE TABLE Sales.Orders (n INT)", "INSERT INTO Sales.Orders VALUES (1)", "DELETE FROM Sales.Orders")
	proxy := harness.Serve(t, target.Endpoint, "case-sensitive = true\n"+binlogArchiveRules)
	binlogMustReplay(t, proxy, binlogScript(t, source))
	harness.Equal(t, target.Column(t, "SELECT n FROM archive.orders"), []string{"1"})
}
