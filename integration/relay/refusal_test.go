package relay

import (
	"regexp"
	"strings"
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

// relaySkip makes the replica pass over the transaction that a refusal names, as docs/binlog.md says to.
func relaySkip(t *testing.T, replica harness.Replica, failure string) {
	t.Helper()
	gtid := regexp.MustCompile(`GTID ([\w:-]+),`).FindStringSubmatch(failure)[1]
	if replica.Flavor == harness.MariaDB {
		replica.Exec(t, "STOP REPLICA", "SET GLOBAL gtid_slave_pos = '"+gtid+"'", "START REPLICA")
		return
	}
	replica.Exec(t, "STOP REPLICA", "SET gtid_next = '"+gtid+"'", "BEGIN", "COMMIT", "SET gtid_next = AUTOMATIC", "START REPLICA")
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
		relayRefusesFilePosition(t, source, relay, replica)
		relayRefusesConflict(t, source, relay, replica)
		relayNamesManualStep(t, source, relay, replica)
	})
}

func relayRefusesStatements(t *testing.T, source *harness.Server, relay *harness.Proxy) {
	conn := relay.Connect(t, "")
	harness.WantError(t, conn.Try("DELETE FROM sales.orders"), 1236, "ErrRelayOnly")
	harness.WantError(t, conn.Try("SELECT n FROM sales.orders WHERE n = ?", 1), 1236, "ErrRelayOnly")
	harness.Equal(t, conn.Value("SELECT @@server_id"), source.Value(t, "SELECT @@server_id"))
	harness.Equal(t, source.Value(t, "SELECT COUNT(*) FROM sales.orders"), "1")
}

func relayRefusesFilePosition(t *testing.T, source *harness.Server, relay *harness.Proxy, replica harness.Replica) {
	replica.Follow(t, relay.Endpoint)
	change := "CHANGE REPLICATION SOURCE TO SOURCE_AUTO_POSITION=0, SOURCE_LOG_FILE='binlog.000001', SOURCE_LOG_POS=4"
	if replica.Flavor == harness.MariaDB {
		change = "CHANGE MASTER TO MASTER_USE_GTID=no, MASTER_LOG_FILE='binlog.000001', MASTER_LOG_POS=4"
	}
	replica.Exec(t, "STOP REPLICA", change, "START REPLICA")
	harness.Contains(t, relayAwaitFailure(t, replica), "1236", "ErrFilePosition", "--allow-file-position")
	replica.Forget(t)
	replica.Follow(t, relay.Endpoint)
	replica.CatchUp(t, source)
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

func relayNamesManualStep(t *testing.T, source *harness.Server, relay *harness.Proxy, replica harness.Replica) {
	source.Exec(t, "CREATE VIEW crm.recent AS SELECT * FROM crm.orders")
	replica.CatchUp(t, source)
	source.Exec(t, "DROP DATABASE crm", "CREATE TABLE sales.recent (n INT)")
	failure := relayAwaitFailure(t, replica)
	harness.Contains(t, failure, "1236", "ErrManualStep")
	statements := regexp.MustCompile(`then skip it: ([^"]+)"`).FindStringSubmatch(relay.Logs())[1]
	replica.Exec(t, strings.Split(statements, "; ")...)
	harness.Equal(t, replica.Tables(t), []string{"archive.orders"})
	relaySkip(t, replica, failure)
	replica.CatchUp(t, source)
	harness.Equal(t, replica.Tables(t), []string{"archive.orders", "archive.recent"})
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
