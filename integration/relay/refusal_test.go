package relay

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func relayAwaitFailure(t *testing.T, replica harness.Replica) (failure string) {
	t.Helper()
	harness.Eventually(t, "the replica to stop", func() bool {
		failure = replica.Failure(t)
		return failure != ""
	})
	return failure
}

const relaySharedRules = `"sales.*=archive.{table}", "crm.*=archive.{table}"`

// TestRelayRefusals takes one replica through each refusal and its way out.
func TestRelayRefusals(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source := binlogSource(t, flavor)
		replica := relayReplica(t, flavor)
		relay := harness.Relay(t, source.Endpoint, "route = ["+relaySharedRules+"]")
		source.Exec(t, "CREATE DATABASE sales", "CREATE DATABASE crm", "CREATE TABLE sales.orders (n INT)", "INSERT INTO sales.orders VALUES (1)")
		relayRefusesStatements(t, source, relay)
		replica.Follow(t, relay.Endpoint)
		replica.CatchUp(t, source)
		relayRefusesConflict(t, source, relay, replica)
		relayDropsASchemaWithAView(t, source, replica)
		relayRefusesToShiftColumns(t, source, relay, replica)
	})
}

func relayRefusesStatements(t *testing.T, source *harness.Server, relay *harness.Proxy) {
	conn := relay.Connect(t, "")
	harness.WantError(t, conn.Try("DELETE FROM sales.orders"), 1236, "ErrRelayOnly", "this DELETE statement")
	harness.WantError(t, conn.Try("SELECT n FROM sales.orders WHERE n = ?", 1), 1236, "ErrRelayOnly", "prepared SELECT")
	harness.Equal(t, conn.Value("SELECT @@server_id"), source.Value(t, "SELECT @@server_id"))
	harness.Equal(t, source.Value(t, "SELECT COUNT(*) FROM sales.orders"), "1")
}

func relayRefusesConflict(t *testing.T, source *harness.Server, relay *harness.Proxy, replica harness.Replica) {
	// The table is not in the log, so it is the rows that meet the ledger.
	source.Exec(t, "SET sql_log_bin = 0", "CREATE TABLE crm.orders (n INT)", "SET sql_log_bin = 1", "INSERT INTO crm.orders VALUES (2)")
	for range 2 {
		harness.Contains(t, relayAwaitFailure(t, replica), "1236", "ErrTableRouteConflict", "crm.orders", "sales.orders")
		relay.Restart(t)
		replica.Exec(t, "STOP REPLICA", "START REPLICA")
	}
	relayAwaitFailure(t, replica)
	replica.Exec(t, "CREATE TABLE archive.crm_orders (n INT)")
	relay.WriteConfig(t, `route = ["crm.orders=archive.crm_orders", `+relaySharedRules+"]")
	relay.Restart(t)
	replica.Exec(t, "STOP REPLICA", "START REPLICA")
	replica.CatchUp(t, source)
	harness.Equal(t, replica.Rows(t, "SELECT * FROM archive.orders, archive.crm_orders"), [][]string{{"1", "2"}})
}

func relayDropsASchemaWithAView(t *testing.T, source *harness.Server, replica harness.Replica) {
	source.Exec(t, "CREATE VIEW crm.recent AS SELECT * FROM crm.orders", "DROP DATABASE crm", "CREATE TABLE sales.recent (n INT)")
	replica.CatchUp(t, source)
	harness.Equal(t, replica.Tables(t), []string{"archive.orders", "archive.recent"})
}

func relayRefusesToShiftColumns(t *testing.T, source *harness.Server, relay *harness.Proxy, replica harness.Replica) {
	source.Exec(t, "CREATE TABLE sales.wide (id INT PRIMARY KEY, a INT, b INT)", "INSERT INTO sales.wide VALUES (1, 10, 100)")
	replica.CatchUp(t, source)
	ignoring := func(event string) {
		relay.WriteConfig(t, "route = ["+relaySharedRules+"]\n[[filter.event-filters]]\n"+
			"matcher = ['sales.wide']\nignore-event = ['"+event+"']")
		replica.Exec(t, "STOP REPLICA")
		relay.Restart(t)
		replica.Exec(t, "START REPLICA")
	}
	ignoring("drop column")
	source.Exec(t, "ALTER TABLE sales.wide DROP a", "UPDATE sales.wide SET b = 101")
	harness.Contains(t, relayAwaitFailure(t, replica), "ErrCannotFilter", "sales.wide", "all ddl")
	harness.Equal(t, replica.Rows(t, "SELECT a, b FROM archive.wide"), [][]string{{"10", "100"}})

	// The way out that keeps the column: it goes last, where no value reaches it.
	replica.Exec(t, "ALTER TABLE archive.wide MODIFY a INT AFTER b")
	ignoring("all ddl")
	replica.CatchUp(t, source)
	harness.Equal(t, replica.Rows(t, "SELECT a, b FROM archive.wide"), [][]string{{"10", "101"}})
	relay.WaitForLog(t, "keep the target's table in step")
}

func TestRelayReloadsAndDrainsUnderAReplica(t *testing.T) {
	t.Parallel()
	source := binlogSource(t, harness.MySQL)
	replica := relayReplica(t, harness.MySQL)
	relay := harness.Relay(t, source.Endpoint, `route = ["*.*=r_{schema}.{table}"]`)
	replica.Follow(t, relay.Endpoint)
	source.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.orders (n INT)",
		"CREATE TABLE mysql.ndb_apply_status (epoch INT)", "INSERT INTO mysql.ndb_apply_status VALUES (7)")
	replica.CatchUp(t, source)
	harness.Equal(t, replica.Value(t, "SELECT epoch FROM mysql.ndb_apply_status"), "7")

	relay.Reload(t, `route = ["*.*=r_{schema}.{table}"]`+"\n[filter]\nrules = ['sales.*']")
	relay.WaitForLog(t, "reloaded")
	source.Exec(t, "CREATE TABLE sales.item (n INT)", "CREATE DATABASE other", "CREATE TABLE other.t (n INT)")
	replica.CatchUp(t, source)
	harness.Equal(t, replica.Tables(t), []string{"r_sales.item", "r_sales.orders"})

	if events := relay.Metric(t, "tableroute_relay_events_total"); events < 10 {
		t.Errorf("counted %v events", events)
	}
	harness.Equal(t, relay.Stop(t).Code, 0)
	relay.Restart(t)
	// Even a target that is named after its source may hold more, and so outlives it.
	replica.Exec(t, "CREATE TABLE r_sales.notes (n INT)")
	source.Exec(t, "DROP DATABASE sales", "CREATE DATABASE sales COLLATE latin1_bin", "CREATE TABLE sales.item (s TEXT)")
	replica.CatchUp(t, source)
	harness.Equal(t, replica.Tables(t), []string{"r_sales.item", "r_sales.notes"})
	harness.Equal(t, replica.Value(t, "SELECT table_collation FROM information_schema.tables WHERE table_name = 'item'"), "latin1_bin")
}
