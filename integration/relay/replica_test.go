package relay

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// relayReplica starts a replica with parallel workers.
func relayReplica(t *testing.T, flavor harness.Flavor, args ...string) harness.Replica {
	t.Helper()
	options := harness.Options{GTID: true, Args: []string{"--replica-parallel-workers=4"}}
	if flavor == harness.MariaDB {
		options.Args = []string{"--slave-parallel-threads=4", "--slave-parallel-mode=conservative"}
	}
	options.Args = append(options.Args, args...)
	return harness.Replica{Server: harness.Start(t, flavor, options)}
}

// relayDisturb cuts the replica's connection at random bytes, and now and then kills the relay, until the replica has caught up.
func relayDisturb(t *testing.T, source *harness.Server, relay *harness.Proxy, replica harness.Replica, options ...string) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	cutter := harness.NewCutter(t, relay.Endpoint)
	cut, cuts, kills := cutter.CutAfter(8000), 0, 0
	replica.Follow(t, cutter.Endpoint, options...)
	for applied := false; !applied; {
		harness.Eventually(t, "a cut, or the end of the log", func() bool {
			select {
			case <-cut:
				return true
			default:
				applied = replica.Applied(t, source)
				return applied
			}
		})
		if cuts > harness.Scale(100, 2000) {
			t.Fatalf("the replica has not caught up after %d cuts", cuts)
		}
		// A login must fit in the allowance, or the replica would only wait and try again.
		cut = cutter.CutAfter(8000 + random.IntN(60000))
		if cuts++; cuts%4 == 1 {
			relay.Restart(t)
			kills++
		}
	}
	cutter.CutAfter(1 << 40)
	t.Logf("%d cuts and %d kills", cuts-1, kills)
	if cuts < 3 {
		t.Errorf("only %d cuts fell inside the log", cuts-1)
	}
}

func TestRelayReplicaSurvivesKillsAndCuts(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source := binlogSource(t, flavor)
		replica := relayReplica(t, flavor)
		relay := harness.Relay(t, source.Endpoint, binlogRules)
		steps := harness.Scale(40, 600)
		// With annotations, MariaDB's replica would correct its count at each one.
		plain, fancy := "SET binlog_annotate_row_events = OFF", "SET binlog_annotate_row_events = ON, GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10"
		if flavor != harness.MariaDB {
			plain, fancy = "SET binlog_rows_query_log_events = OFF", "SET binlog_rows_query_log_events = ON, binlog_transaction_compression = ON"
		}
		workload := newBinlogWorkload(t, source.Endpoint, plain)
		workload.withoutXA = flavor != harness.MariaDB
		workload.run(2 * steps)
		workload.exec(fancy)
		workload.run(steps)
		workload.exec("SET GLOBAL binlog_checksum = NONE", plain)
		workload.run(steps)

		relayDisturb(t, source, relay, replica)
		binlogSameTables(t, source.Endpoint, replica.Endpoint)

		// The ledger is now at the end of the log, and the whole log passes again.
		workload.exec("INSERT INTO sales.orders (note) VALUES (REPEAT('large', 4 << 20))")
		replica.Forget(t)
		replica.Follow(t, relay.Endpoint)
		workload.withoutXA = false
		workload.run(steps)
		replica.CatchUp(t, source)
		binlogSameTables(t, source.Endpoint, replica.Endpoint)
		relayTakesHeartbeats(t, source, relay, replica)
	})
}

// relayTakesHeartbeats checks that the replica goes on after heartbeats, although longer names have put its count beyond the source's.
func relayTakesHeartbeats(t *testing.T, source *harness.Server, relay *harness.Proxy, replica harness.Replica) {
	t.Helper()
	const write = "INSERT INTO sales.plain VALUES (0, 'beat')"
	source.Exec(t, "FLUSH BINARY LOGS", write, write, write)
	replica.CatchUp(t, source)
	idle := relay.Metric(t, "tableroute_relay_events_total")
	harness.Eventually(t, "heartbeats", func() bool {
		return relay.Metric(t, "tableroute_relay_events_total") > idle+2 || replica.Failure(t) != ""
	})
	source.Exec(t, write)
	replica.CatchUp(t, source)
}

func TestRelayToNewerReplicaOverTLS(t *testing.T) {
	t.Parallel()
	source := binlogSource(t, harness.MySQL)
	source.Exec(t, "SET sql_log_bin = 0", "CREATE USER secure IDENTIFIED BY 'secret' REQUIRE SSL", "GRANT REPLICATION SLAVE ON *.* TO secure")
	replica := relayReplica(t, harness.MySQL96)
	relay := harness.Relay(t, source.Endpoint, binlogRules)
	relay.Endpoint = relay.As("secure", "secret")
	workload := newBinlogWorkload(t, source.Endpoint)
	workload.withoutXA = true
	workload.run(harness.Scale(100, 1200))
	workload.exec("SET gtid_next = 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:tagged:1'", "CREATE TABLE sales.tagged (n INT)", "SET gtid_next = AUTOMATIC")
	relayDisturb(t, source, relay, replica, "SOURCE_SSL=1")
	binlogSameTables(t, source.Endpoint, replica.Endpoint)
}

func TestRelayRoutesStatementsInTheirOwnContext(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source := binlogSource(t, flavor)
		replica := relayReplica(t, flavor)
		relay := harness.Relay(t, source.Endpoint, binlogRules)
		replica.Follow(t, relay.Endpoint)
		workload := newBinlogWorkload(t, source.Endpoint)
		workload.exec("CREATE TABLE sales.copied AS SELECT 1 AS n")
		if flavor == harness.MariaDB {
			workload.exec("SET binlog_alter_two_phase = ON", "ALTER TABLE sales.copied ADD m INT, ALGORITHM = COPY", "SET binlog_alter_two_phase = OFF")
		}
		binlogStatementWorkload(t, source, workload)
		replica.CatchUp(t, source)
		binlogSameTables(t, source.Endpoint, replica.Endpoint)
	})
}

// binlogStatementWorkload logs statements whose meaning depends on their schema, SQL mode, charset and context events.
func binlogStatementWorkload(t *testing.T, source *harness.Server, w *binlogWorkload) {
	t.Helper()
	file := filepath.Join(filepath.Dir(source.DataDir), "rows.txt")
	harness.Check(t, os.WriteFile(file, []byte("1\tloaded\n2\tloaded\n"), 0o600))
	w.exec("SET binlog_format = STATEMENT", "USE sales", "SET @n = 5",
		"INSERT INTO orders (n, note) VALUES (@n, RAND())",
		"LOAD DATA INFILE '"+file+"' INTO TABLE plain",
		"LOAD DATA INFILE '"+file+"' IGNORE INTO TABLE crm.plain (n, @note) SET note = (SELECT MAX(note) FROM orders)",
		"USE crm", "INSERT INTO plain SELECT n, 'copied' FROM sales.plain ORDER BY n",
		"SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'", `INSERT INTO "plain" SELECT n, '\' FROM "sales"."orders"`, "SET sql_mode = DEFAULT",
		"CREATE TABLE café (n INT, note TEXT)",
		"SET NAMES latin1", "INSERT INTO caf\xe9 VALUES (1, '\xe9')",
		"SET NAMES gbk", "INSERT INTO plain SELECT n, '\xbf\x5c' FROM sales.orders", "SET NAMES utf8mb4",
		"CREATE TEMPORARY TABLE passing (n INT)", "INSERT INTO passing VALUES (3)",
		"INSERT INTO plain SELECT n, 'temporary' FROM passing", "DROP TEMPORARY TABLE passing",
		"SET binlog_format = MIXED")
	w.run(30)
}

func TestRelayArchiveKeepsEveryRow(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source := binlogSource(t, flavor)
		replica := relayReplica(t, flavor)
		relay := harness.Relay(t, source.Endpoint, binlogArchiveRules)
		binlogArchiveWorkload(t, source.Endpoint)
		file := filepath.Join(filepath.Dir(source.DataDir), "rows.txt")
		harness.Check(t, os.WriteFile(file, []byte("1\n"), 0o600))
		source.Exec(t, "CREATE DATABASE scratch", "CREATE TABLE scratch.copied AS SELECT 1 AS n",
			"SET binlog_format = STATEMENT", "LOAD DATA INFILE '"+file+"' INTO TABLE scratch.copied", "DROP DATABASE scratch")
		replica.Follow(t, relay.Endpoint)
		replica.CatchUp(t, source) // which needs the GTID of every skipped statement
		binlogCheckArchive(t, replica.Endpoint)
		relayFiltersXA(t, source, relay, replica)
	})
}

// relayFiltersXA uses one XID for transactions that lose every change, which MySQL would refuse to prepare, and for others.
func relayFiltersXA(t *testing.T, source *harness.Server, relay *harness.Proxy, replica harness.Replica) {
	t.Helper()
	conn := source.Connect(t, "sales")
	for i, end := range []string{"XA COMMIT 'x'", "XA ROLLBACK 'x'", "XA COMMIT 'x' ONE PHASE", "XA COMMIT 'x'"} {
		for _, change := range []string{"DELETE FROM orders", "INSERT INTO queue VALUES (9)"} {
			conn.Exec("INSERT INTO orders (n) VALUES (0)")
			for _, statement := range []string{"XA START 'x'", change, "SAVEPOINT s", change, "XA END 'x'"} {
				conn.Exec(statement)
			}
			if !strings.HasSuffix(end, "ONE PHASE") {
				conn.Exec("XA PREPARE 'x'")
			}
			if i == 0 { // so that the outcome comes on another connection
				replica.CatchUp(t, source)
				relay.Restart(t)
			}
			conn.Exec(end)
		}
		if i == 2 {
			conn.Exec("/*!80000 SET binlog_transaction_compression = ON */")
		}
	}
	for range 2 {
		replica.CatchUp(t, source)
		harness.Equal(t, replica.Checksum(t, "archive.queue"), source.Checksum(t, "sales.queue"))
		harness.Equal(t, replica.Value(t, "SELECT COUNT(*) FROM archive.orders"), "12")
		harness.Equal(t, len(replica.Rows(t, "XA RECOVER")), 0)
		replica.Forget(t)
		replica.Follow(t, relay.Endpoint)
	}
}
