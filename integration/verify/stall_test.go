package verify

import (
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// noGTIDs overrides the default of MySQL 9.6. MariaDB ignores it.
const noGTIDs = "--loose-gtid-mode=OFF"

// newStalledPair has a table whose row 2 really differs, and a source that keeps a log, so far without MySQL's GTIDs.
func newStalledPair(t *testing.T, target *harness.Server) (verifyPair, *harness.Server) {
	t.Helper()
	source := harness.Start(t, target.Flavor, harness.Options{Binlog: true, Args: []string{noGTIDs}})
	p := newVerifyPair(t, source.Endpoint, target.Endpoint)
	p.live = true
	p.both("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0)")
	p.target.Exec("UPDATE t SET v = -1 WHERE id = 2")
	return p, source
}

// wantPatience changes row 1 while the target's feed is stalled, for many times --settle.
func (p verifyPair) wantPatience(resume func()) {
	p.t.Helper()
	p.source.Exec("UPDATE t SET v = v + 1 WHERE id = 1")
	impatient := p.run("--settle", "10ms", "--max-lag", "50ms")
	harness.Contains(p.t, impatient.Stdout, "not compared: the target is too far behind")
	harness.Equal(p.t, strings.Contains(impatient.Stdout, "id="), false)

	patient := p.command("--settle", "10ms").Start()
	patient.WaitForLog(p.t, "the target is behind the source")
	resume()
	harness.Contains(p.t, patient.Wait(p.t).Stdout, ": 2 rows, 1 changed\n     changed id=2 (v)\n")
}

func logEnd(t *testing.T, source *harness.Server) (file, position string) {
	t.Helper()
	show := "SHOW BINARY LOG STATUS"
	if source.Flavor == harness.MariaDB || source.Flavor == harness.MySQL80 {
		show = "SHOW MASTER STATUS"
	}
	end := source.Rows(t, show)[0]
	return end[0], end[1]
}

func turnGTIDsOn(t *testing.T, server *harness.Server) {
	t.Helper()
	server.Exec(t, "SET GLOBAL enforce_gtid_consistency = ON", "SET GLOBAL gtid_mode = OFF_PERMISSIVE",
		"SET GLOBAL gtid_mode = ON_PERMISSIVE", "SET GLOBAL gtid_mode = ON")
}

func TestAStalledReplicaIsWaitedFor(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		options := harness.Options{Args: []string{"--replicate-rewrite-db=sales->archive", noGTIDs}}
		replica := harness.Replica{Server: harness.Start(t, flavor, options)}
		p, source := newStalledPair(t, replica.Server)
		relay := harness.Relay(t, source.Endpoint, "", "--route", "sales.*=archive.{table}")
		stall := func(thread string) {
			t.Helper()
			p.source.Exec("UPDATE t SET v = v + 1 WHERE id = 1")
			const value = "SELECT v FROM t WHERE id = 1"
			harness.Eventually(t, "a change arrives",
				func() bool { return p.target.Value(value) == p.source.Value(value) })
			replica.Exec(t, "STOP REPLICA "+thread)
			p.wantPatience(func() { replica.Exec(t, "START REPLICA") })
		}

		for _, feed := range []harness.Endpoint{source.Endpoint, relay.Endpoint} {
			file, position := logEnd(t, source)
			replica.FollowFrom(t, feed, file, position)
			stall("SQL_THREAD")
			stall("IO_THREAD")
			replica.Exec(t, "STOP REPLICA", "RESET REPLICA ALL")
		}

		if flavor != harness.MariaDB {
			source.Exec(t, "FLUSH BINARY LOGS")
			turnGTIDsOn(t, source)
			turnGTIDsOn(t, replica.Server)
			file, _ := logEnd(t, source)
			source.Exec(t, "PURGE BINARY LOGS TO '"+file+"'")
		}
		network := harness.NewCutter(t, relay.Endpoint)
		replica.Follow(t, network.Endpoint)
		stall("SQL_THREAD")

		// GTIDs need no privilege, and show a stall that the replica knows nothing of.
		p.both("SET sql_log_bin = 0; CREATE USER reader IDENTIFIED BY 'reader'; " +
			"GRANT SELECT ON *.* TO reader; SET sql_log_bin = 1")
		p.from, p.to = p.from.As("reader", "reader"), p.to.As("reader", "reader")
		network.Freeze(true)
		p.wantPatience(func() { network.Freeze(false) })
	})
}

func TestAStalledFollowIsWaitedFor(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		// MySQL is followed by file and position here, and MariaDB by GTID.
		p, source := newStalledPair(t, harness.Shared(t, flavor))
		file, position := logEnd(t, source)
		if flavor == harness.MariaDB {
			file, position = "", source.Value(t, "SELECT @@gtid_binlog_pos")
		}
		state := harness.Dir(t)
		catchUp := func() {
			harness.Tableroute(t, "follow", "--route", "sales.*=archive.{table}",
				"--source", p.from.URL(), "--target", p.to.URL(),
				"--state-dir", state,
				"--start-at", strings.TrimPrefix(file+":"+position, ":"), "--until-caught-up").Output()
		}
		catchUp()
		p.wantPatience(catchUp)

		// What a retired follow has left can still be compared.
		p.source.Exec("DELETE FROM t WHERE id = 1")
		harness.Contains(t, p.run("--settle", "0").Stdout, "1 changed, 1 extra")
	})
}
