package relay

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestRelayFiltersGrantsAndAccounts(t *testing.T) {
	t.Parallel()
	const scope = "route = ['sales.*=archive.{table}']\n[filter]\nrules = ['sales.*']\n"
	source, replica := binlogSource(t, harness.MariaDB), relayReplica(t, harness.MariaDB)
	relay := harness.Relay(t, source.Endpoint, scope)
	replica.Follow(t, relay.Endpoint)
	source.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.t (n INT)", "CREATE DATABASE other",
		"CREATE TABLE other.t (n INT)", "CREATE PROCEDURE other.p () SELECT 1", "CREATE USER analyst",
		"GRANT SELECT ON other.t TO analyst", "GRANT EXECUTE ON PROCEDURE other.p TO analyst", "GRANT INSERT ON other.* TO analyst",
		"REVOKE SELECT ON other.t FROM analyst", "GRANT SELECT ON sales.t TO analyst")
	replica.CatchUp(t, source)
	grants := replica.Column(t, "SHOW GRANTS FOR analyst")
	harness.Equal(t, grants[1:], []string{"GRANT SELECT ON `archive`.`t` TO `analyst`@`%`"})

	relay.Reload(t, scope+"[[filter.event-filters]]\nmatcher = ['*.*']\nignore-event = ['account']")
	relay.WaitForLog(t, "reloaded")
	source.Exec(t, "SET PASSWORD FOR analyst = PASSWORD('new')", "CREATE ROLE reader", "GRANT reader TO analyst",
		"SET DEFAULT ROLE reader FOR analyst", "DELETE FROM mysql.tables_priv", "FLUSH PRIVILEGES", "DROP USER analyst")
	replica.CatchUp(t, source)
	harness.Equal(t, replica.Column(t, "SHOW GRANTS FOR analyst"), grants)
}

func TestBinlogReplayStopsBeforeColumnsShift(t *testing.T) {
	t.Parallel()
	source, target := binlogSource(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	source.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.t (id INT PRIMARY KEY, a INT, b INT)",
		"INSERT INTO sales.t VALUES (1, 10, 100)", "ALTER TABLE sales.t DROP a", "UPDATE sales.t SET b = 101")
	proxy := harness.Serve(t, target.Endpoint, "[[filter.event-filters]]\nmatcher = ['sales.*']\nignore-event = ['drop column']")
	harness.Contains(t, binlogReplay(t, proxy, binlogScript(t, source)).Stderr, "ErrCannotFilter", "sales.t")
	harness.Equal(t, target.Rows(t, "SELECT a, b FROM sales.t"), [][]string{{"10", "100"}})

	// An applier that writes SQL names its columns, so for it the filter is safe.
	proxy.Exec(t, "ALTER TABLE sales.t DROP a", "UPDATE sales.t SET b = 101")
	harness.Equal(t, target.Rows(t, "SELECT a, b FROM sales.t"), [][]string{{"10", "101"}})
}

// A source sends no heartbeat while it has events, and here it never reaches the end of a filtered transaction
// until the relay has sent some of its own.
func TestRelaySendsHeartbeatsWhileItFilters(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source, replica := binlogSource(t, flavor), relayReplica(t, flavor)
		start := endOfLog(t, source)
		insert := "INSERT INTO noise.t VALUES ('" + strings.Repeat("x", 500) + "')"
		statements := []string{"CREATE DATABASE sales", "CREATE TABLE sales.t (n INT)", "CREATE DATABASE noise",
			"CREATE TABLE noise.t (note TEXT)", "BEGIN", insert, "INSERT INTO sales.t VALUES (1)"}
		for range 1000 {
			statements = append(statements, insert)
		}
		source.Exec(t, append(statements, "INSERT INTO sales.t VALUES (2)", "COMMIT")...)

		for _, byPosition := range []bool{false, true} {
			slow := newTrickle(t, source.Endpoint, 20_000)
			relay := harness.Relay(t, slow.Endpoint, "route = ['sales.*=a.{table}']\n[filter]\nrules = ['sales.*']")
			replica.TurnTLSOff(t) // One record of it takes seconds on this link.
			if byPosition {
				followFrom(t, replica, relay.Endpoint, start)
			} else {
				replica.Follow(t, relay.Endpoint)
			}
			harness.Eventually(t, "heartbeats", func() bool { return heartbeats(t, replica) >= 3 })
			harness.Equal(t, slow.passed.Load() < 500_000, true)
			slow.release()
			replica.CatchUp(t, source)
			harness.Equal(t, replica.Column(t, "SELECT n FROM a.t"), []string{"1", "2"})
			replica.Forget(t)
		}
	})
}

func heartbeats(t *testing.T, replica harness.Replica) int {
	t.Helper()
	query := "SELECT COALESCE(SUM(count_received_heartbeats), 0) FROM performance_schema.replication_connection_status"
	if replica.Flavor == harness.MariaDB {
		query = "SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'Slave_received_heartbeats'"
	}
	count, err := strconv.Atoi(replica.Value(t, query))
	harness.Check(t, err)
	return count
}
