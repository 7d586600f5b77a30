package relay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestRelaySemiSyncAcknowledgesOnlyWhatArrived(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		sourceArgs := []string{"--plugin-load-add=semisync_source.so", "--rpl-semi-sync-source-enabled", "--rpl-semi-sync-source-timeout=600000"}
		replicaArgs := []string{"--plugin-load-add=semisync_replica.so", "--rpl-semi-sync-replica-enabled"}
		counters := "Rpl_semi_sync_source_"
		if flavor == harness.MariaDB {
			sourceArgs = []string{"--rpl-semi-sync-master-enabled", "--rpl-semi-sync-master-timeout=600000", "--binlog-annotate-row-events=0"}
			replicaArgs, counters = []string{"--rpl-semi-sync-slave-enabled"}, "Rpl_semi_sync_master_"
		}
		source := binlogSource(t, flavor, sourceArgs...)
		status := func(name string) string {
			return source.Rows(t, "SHOW GLOBAL STATUS LIKE '"+counters+name+"'")[0][1]
		}
		replica := relayReplica(t, flavor, replicaArgs...)
		rules := binlogRules + "[[filter.event-filters]]\nmatcher = ['sales.*']\nignore-event = ['delete', 'truncate table']\n"
		relay := harness.Relay(t, source.Endpoint, rules)
		cutter := harness.NewCutter(t, relay.Endpoint)
		replica.TurnTLSOff(t) // The cutter must see an acknowledgement.
		replica.Follow(t, cutter.Endpoint)
		harness.Eventually(t, "a semi-sync replica", func() bool { return status("clients") == "1" })

		// Shorter and skipped events put the replica's count behind the source's. Its own would never release a commit.
		writer := source.Connect(t, "")
		source.Exec(t, "CREATE DATABASE customer_relations", "CREATE TABLE customer_relations.t (n INT)", "INSERT INTO customer_relations.t VALUES (1)",
			"CREATE DATABASE sales", "CREATE TABLE sales.t (n INT, note LONGTEXT)", "TRUNCATE sales.t",
			"INSERT INTO sales.t VALUES (0, REPEAT('large', 4 << 20))", "FLUSH BINARY LOGS")
		waitsForTheReplica := func() {
			// Longer events put it ahead, where its own would cover commits that it has not seen.
			for n := range 100 {
				writer.Exec(fmt.Sprintf("INSERT INTO sales.t (n) VALUES (%d)", n))
			}
			acknowledged := status("yes_tx")
			cutter.Freeze(true)
			committed := make(chan error, 1)
			go func() { committed <- writer.Try("INSERT INTO sales.t (n) VALUES (-1)") }()
			harness.Eventually(t, "the commit to wait", func() bool {
				if len(committed) > 0 {
					t.Fatal("the commit was acknowledged although the replica is cut off")
				}
				states := source.Column(t, "SELECT state FROM information_schema.processlist")
				return strings.Contains(strings.Join(states, "\n"), "semi-sync ACK")
			})
			harness.Equal(t, status("yes_tx"), acknowledged)
			cutter.Freeze(false)
			harness.Check(t, <-committed)
		}
		waitsForTheReplica()
		replica.CatchUp(t, source)

		replica.Exec(t, "STOP REPLICA")
		followFrom(t, replica, cutter.Endpoint, endOfLog(t, source))
		waitsForTheReplica()
		// The replica gets a commit, and its acknowledgement is lost. The next connection has to make up for that.
		lost := cutter.LoseRequest("binlog_routed")
		writer.Exec("INSERT INTO sales.t (n) VALUES (-2)")
		harness.Await(t, "the cut", lost)
		waitsForTheReplica()

		harness.Equal(t, status("no_tx"), "0")
		awaitMark(t, source, replica)
		binlogSameTables(t, source.Endpoint, replica.Endpoint)
	})
}
