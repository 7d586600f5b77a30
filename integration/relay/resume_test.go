package relay

import (
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// A MariaDB replica resumes inside a transaction by skipping as many events as it already has.

func TestRelayResumesRefusedTransactionUnderNewFilter(t *testing.T) {
	t.Parallel()
	for _, workers := range []string{"0", "4"} {
		t.Run(workers+" workers", func(t *testing.T) {
			t.Parallel()
			const rules = `route = ["sales.*=archive.{table}", "crm.*=archive.{table}"]`
			source := binlogSource(t, harness.MariaDB)
			replica := relayReplica(t, harness.MariaDB, "--slave-parallel-threads="+workers)
			relay := harness.Relay(t, source.Endpoint, rules)
			replica.Follow(t, relay.Endpoint)
			source.Exec(t, "CREATE DATABASE sales", "CREATE DATABASE crm", "CREATE TABLE sales.orders (n INT)", "CREATE TABLE sales.item (n INT)",
				"CREATE TABLE crm.lead (n INT)", "SET sql_log_bin = 0", "CREATE TABLE crm.orders (n INT)")
			bystander := source.Connect(t, "sales")
			bystander.Exec("SET binlog_format = STATEMENT")
			bystander.Exec("CREATE TEMPORARY TABLE passing SELECT 4 AS n")
			source.Exec(t, "BEGIN", "INSERT INTO crm.lead VALUES (1)", "INSERT INTO crm.orders VALUES (2)", "INSERT INTO sales.item VALUES (3)", "COMMIT")
			harness.Contains(t, relayAwaitFailure(t, replica), "ErrTableRouteConflict")

			relay.Reload(t, rules+"\n[filter]\nrules = ['sales.*']")
			relay.WaitForLog(t, "reloaded")
			replica.Exec(t, "START REPLICA")
			bystander.Exec("INSERT INTO item SELECT n FROM passing")
			replica.CatchUp(t, source)
			harness.Equal(t, replica.Column(t, "SELECT n FROM archive.item ORDER BY n"), []string{"3", "4"})
			harness.Equal(t, replica.Value(t, "SELECT COUNT(*) FROM archive.lead"), "0")
		})
	}
}

func TestRelayResumesCutStatement(t *testing.T) {
	t.Parallel()
	const rules, rows = `route = ["sales.*=archive.{table}"]`, "20000"
	source := binlogSource(t, harness.MariaDB)
	replica := relayReplica(t, harness.MariaDB)
	relay := harness.Relay(t, source.Endpoint, rules)
	cutter := harness.NewCutter(t, relay.Endpoint)
	replica.Follow(t, cutter.Endpoint)
	source.Exec(t, "CREATE DATABASE sales", "USE sales", "CREATE TABLE item (n INT)", "CREATE TABLE bulk (n INT)", "CREATE TABLE plain (n INT) ENGINE=MyISAM")
	resumeUnder := func(config string, statements ...string) {
		replica.CatchUp(t, source)
		cutter.Refuse(true)
		cut := cutter.CutAfter(50_000)
		source.Exec(t, statements...)
		harness.Await(t, "the cut", cut)
		relay.WriteConfig(t, config)
		relay.Restart(t)
		cutter.Refuse(false)
		cutter.Freeze(false)
		replica.CatchUp(t, source)
	}

	// These rows cannot be rolled back, so they must not come twice.
	resumeUnder(rules, "INSERT INTO sales.plain SELECT seq FROM sales.seq_1_to_"+rows)
	harness.Equal(t, replica.Value(t, "SELECT COUNT(*) FROM archive.plain"), rows)
	resumeUnder(rules, "SET binlog_format = STATEMENT", "BEGIN", "INSERT INTO sales.bulk VALUES (0)", "INSERT INTO sales.plain VALUES (0)",
		"DELETE FROM sales.bulk WHERE '"+strings.Repeat("x", 100_000)+"' <> ''", "COMMIT")
	harness.Equal(t, replica.Value(t, "SELECT COUNT(*) FROM archive.plain WHERE n = 0"), "1")

	resumeUnder(rules+"\n[filter]\nrules = ['sales.item']",
		"BEGIN", "INSERT INTO sales.bulk SELECT seq FROM sales.seq_1_to_"+rows, "INSERT INTO sales.item VALUES (1)", "COMMIT")
	harness.Equal(t, replica.Column(t, "SELECT n FROM archive.item"), []string{"1"})
	harness.Equal(t, replica.Value(t, "SELECT COUNT(*) FROM archive.bulk"), "0")
}

func TestRelayReplicaRunsUntilALaterFile(t *testing.T) {
	t.Parallel()
	source := binlogSource(t, harness.MariaDB)
	replica := relayReplica(t, harness.MariaDB, "--slave-parallel-threads=0")
	relay := harness.Relay(t, source.Endpoint, `route = ["sales.*=archive.{table}"]`)
	source.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.item (n INT)")
	replica.Follow(t, relay.Endpoint)
	replica.CatchUp(t, source)
	replica.Exec(t, "STOP REPLICA")

	source.Exec(t, "INSERT INTO sales.item VALUES (1)", "FLUSH BINARY LOGS", "INSERT INTO sales.item VALUES (2)")
	replica.Exec(t, "START REPLICA UNTIL MASTER_LOG_FILE = 'binlog.000002', MASTER_LOG_POS = 4")
	harness.Eventually(t, "the replica to stop", func() bool { return replica.Status(t)["Slave_SQL_Running"] == "No" })
	harness.Equal(t, replica.Column(t, "SELECT n FROM archive.item"), []string{"1"})
}
