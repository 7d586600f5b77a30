package relay

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// coordinates are a file and position in a source's log.
type coordinates struct{ file, position string }

func endOfLog(t *testing.T, source *harness.Server) coordinates {
	t.Helper()
	logs := source.Rows(t, "SHOW BINARY LOGS")
	return coordinates{logs[len(logs)-1][0], logs[len(logs)-1][1]}
}

func followFrom(t *testing.T, replica harness.Replica, relay harness.Endpoint, start coordinates) {
	t.Helper()
	replica.FollowFrom(t, relay, start.file, start.position)
}

// mark ends the source's log with a new schema, which no rule routes. The result reports whether a replica has it.
func mark(t *testing.T, source *harness.Server, replica harness.Replica) (arrived func() bool) {
	t.Helper()
	name := fmt.Sprint("mark_", rand.Uint64())
	source.Exec(t, "CREATE DATABASE "+name)
	return func() bool {
		if failure := replica.Failure(t); failure != "" {
			t.Fatalf("the replica has stopped: %s", failure)
		}
		return len(replica.Rows(t, "SHOW DATABASES LIKE '"+name+"'")) > 0
	}
}

// awaitMark is CatchUp for a replica that may have no GTIDs.
func awaitMark(t *testing.T, source *harness.Server, replica harness.Replica) {
	t.Helper()
	harness.Eventually(t, "the replica to catch up", mark(t, source, replica))
}

// withoutGTIDs starts a source and a replica with parallel workers, in their servers' default GTID mode.
func withoutGTIDs(t *testing.T, flavor harness.Flavor) (*harness.Server, harness.Replica) {
	t.Helper()
	args := []string{"--replica-parallel-workers=4"}
	if flavor == harness.MariaDB {
		args = []string{"--slave-parallel-threads=4", "--slave-parallel-mode=conservative"}
	}
	return harness.Start(t, flavor, harness.Options{Binlog: true}),
		harness.Replica{Server: harness.Start(t, flavor, harness.Options{Args: args})}
}

func TestRelayByFileAndPosition(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source, replica := withoutGTIDs(t, flavor)
		t.Run("kills, cuts and reloads", func(t *testing.T) { survivesByPosition(t, source, replica) })
		t.Run("mysqlbinlog", func(t *testing.T) { stopsAtAPosition(t, source, replica) })
		t.Run("a cut inside a statement", func(t *testing.T) { resumesInsideAStatement(t, source, replica) })
		t.Run("a refusal inside a transaction", func(t *testing.T) { resumesAfterARefusal(t, source, replica) })
		t.Run("several statements", func(t *testing.T) {
			replica.Forget(t)
			start := endOfLog(t, source)
			dropsSchemasWithPrograms(t, source, replica, func(from harness.Endpoint) { followFrom(t, replica, from, start) })
		})
	})
}

// noisyRules are binlogRules with a filter on the schema noise, and in turn without, which changes many lengths.
func noisyRules(round int) string {
	events := []string{"'all dml'", "'delete'"}[round%2]
	return binlogRules + "[[filter.event-filters]]\nmatcher = ['noise.*']\nignore-event = [" + events + "]\n"
}

func survivesByPosition(t *testing.T, source *harness.Server, replica harness.Replica) {
	source.Exec(t, "CREATE DATABASE before_the_dump")
	start := endOfLog(t, source)
	workload := newBinlogWorkload(t, source.Endpoint)
	workload.withoutXA = source.Flavor != harness.MariaDB
	workload.exec("CREATE DATABASE noise", "CREATE TABLE noise.t (note TEXT)",
		"CREATE FUNCTION sales.twice (n INT) RETURNS INT DETERMINISTIC RETURN 2 * n")
	settings := []string{
		"/*M! SET binlog_annotate_row_events = OFF */", "SET binlog_format = MIXED",
		"SET binlog_format = ROW /*!80000 , binlog_transaction_compression = ON */ /*M! , binlog_annotate_row_events = ON */",
		"SET GLOBAL binlog_checksum = NONE /*!80000 , SESSION binlog_transaction_compression = OFF */",
	}
	for _, setting := range settings {
		workload.exec(setting)
		for range harness.Scale(2, 16) {
			workload.run(15)
			workload.exec("USE sales", "BEGIN", "INSERT INTO plain VALUES (twice(1), 'around noise')",
				"INSERT INTO noise.t SELECT REPEAT('n', 3000) FROM plain LIMIT 4",
				"INSERT INTO plain VALUES (2, 'around noise')", "DELETE FROM noise.t", "COMMIT")
		}
	}
	arrived := mark(t, source, replica)

	relay := harness.Relay(t, source.Endpoint, noisyRules(0))
	cutter := harness.NewCutter(t, relay.Endpoint)
	random := rand.New(rand.NewPCG(3, 4))
	cut, cuts, kills := cutter.CutAfter(8000), 0, 0
	followFrom(t, replica, cutter.Endpoint, start)
	for {
		harness.Eventually(t, "a cut, or the end of the log", func() bool { return harness.Closed(cut) || arrived() })
		if !harness.Closed(cut) {
			break
		}
		switch cuts++; cuts % 3 {
		case 0:
			relay.WriteConfig(t, noisyRules(cuts/3))
			fallthrough
		case 1:
			relay.Restart(t)
			kills++
		}
		cut = cutter.CutAfter(8000 + random.IntN(harness.Scale(90_000, 40_000)))
	}
	cutter.CutAfter(1 << 40)
	t.Logf("%d cuts and %d kills", cuts, kills)
	if kills < harness.Scale(2, 40) {
		t.Errorf("only %d kills fell inside the log", kills)
	}

	// A reload under a live stream starts another routed log, and heartbeats then name that one.
	sourceFile := func() string {
		status := replica.Status(t)
		return status["Source_Log_File"] + status["Master_Log_File"]
	}
	workload.run(5)
	awaitMark(t, source, replica)
	series, _, _ := strings.Cut(sourceFile(), ".")
	relay.Reload(t, binlogRules)
	relay.WaitForLog(t, "reloaded")
	workload.run(5)
	awaitMark(t, source, replica)
	if now := sourceFile(); !strings.HasPrefix(now, "binlog_routed") || strings.HasPrefix(now, series) {
		t.Errorf("the replica reads %s after a reload, and read %s before", now, series)
	}
	showsItsPosition(t, source, relay)

	// A replica that fetches its relay log again goes by the positions in event headers.
	replica.Exec(t, "STOP REPLICA")
	status := replica.Status(t)
	applied := coordinates{
		status["Relay_Source_Log_File"] + status["Relay_Master_Log_File"],
		status["Exec_Source_Log_Pos"] + status["Exec_Master_Log_Pos"],
	}
	workload.run(5)
	workload.exec("DROP DATABASE noise", "DROP FUNCTION IF EXISTS sales.twice")
	followFrom(t, replica, relay.Endpoint, applied)
	awaitMark(t, source, replica)
	binlogSameTables(t, source.Endpoint, replica.Endpoint)

	// Another folder cannot tell what the position means.
	replica.Exec(t, "STOP REPLICA")
	followFrom(t, replica, harness.Relay(t, source.Endpoint, binlogRules).Endpoint, applied)
	harness.Contains(t, relayAwaitFailure(t, replica), "1236", "ErrFilePosition", "state-dir")
}

func showsItsPosition(t *testing.T, source *harness.Server, relay *harness.Proxy) {
	t.Helper()
	harness.Eventually(t, "the stream's position and no lag", func() bool {
		end := endOfLog(t, source)
		_, page := relay.Get(t, "/connections")
		page = strings.Join(strings.Fields(page), "")
		position := fmt.Sprintf("%.0f", relay.Metric(t, "tableroute_relay_stream_position_bytes"))
		return strings.Contains(page, `"file":"`+end.file+`","position":`+end.position) &&
			strings.Contains(page, `"lag_seconds":0}`) && position == end.position
	})
}

// resumesAfterARefusal changes the rules while the replica holds the first half of a transaction.
func resumesAfterARefusal(t *testing.T, source *harness.Server, replica harness.Replica) {
	const rules = `route = ["east.*=both_sides.{table}", "west.*=both_sides.{table}"]`
	replica.Forget(t)
	relay := harness.Relay(t, source.Endpoint, rules)
	followFrom(t, replica, relay.Endpoint, endOfLog(t, source))
	source.Exec(t, "CREATE DATABASE east", "CREATE DATABASE west", "CREATE TABLE east.t (n INT)",
		"SET sql_log_bin = 0", "CREATE TABLE west.t (n INT)", "SET sql_log_bin = 1",
		"BEGIN", "INSERT INTO east.t VALUES (1)", "INSERT INTO west.t VALUES (2)", "INSERT INTO east.t VALUES (3)", "COMMIT")
	harness.Contains(t, relayAwaitFailure(t, replica), "ErrTableRouteConflict")
	relay.Reload(t, rules+"\n[filter]\nrules = ['*.*', '!west.t']")
	relay.WaitForLog(t, "reloaded")
	replica.Exec(t, "START REPLICA IO_THREAD")
	awaitMark(t, source, replica)
	harness.Equal(t, replica.Column(t, "SELECT n FROM both_sides.t ORDER BY n"), []string{"1", "3"})
}

func resumesInsideAStatement(t *testing.T, source *harness.Server, replica harness.Replica) {
	replica.Forget(t)
	relay := harness.Relay(t, source.Endpoint, `route = ["bulk.*=bulk_copy.{table}"]`)
	cutter := harness.NewCutter(t, relay.Endpoint)
	followFrom(t, replica, cutter.Endpoint, endOfLog(t, source))
	source.Exec(t, "CREATE DATABASE bulk", "CREATE TABLE bulk.t (note TEXT)", "CREATE TABLE bulk.plain (note TEXT) ENGINE=MyISAM")
	for _, table := range []string{"t", "plain"} {
		awaitMark(t, source, replica)
		cutter.Freeze(true)
		source.Exec(t, "INSERT INTO bulk."+table+" VALUES (REPEAT('x', 5000))"+strings.Repeat(", (REPEAT('x', 5000))", 39))
		harness.Await(t, "the cut", cutter.CutAfter(100_000))
		cutter.CutAfter(1 << 40)
		awaitMark(t, source, replica)
		harness.Equal(t, replica.Value(t, "SELECT COUNT(*) FROM bulk_copy."+table), "40")
	}
}
