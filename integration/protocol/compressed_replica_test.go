package protocol

import (
	"fmt"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// Semi-sync restarts the packet numbers in the middle of a dump, and sends acknowledgements against its flow.
func TestASemiSyncReplicaFollowsARelayWithCompression(t *testing.T) {
	flavors := []harness.Flavor{harness.MariaDB, harness.MySQL, harness.MySQL80, harness.MySQL96}
	for _, flavor := range flavors[:harness.Scale(2, len(flavors))] {
		t.Run(string(flavor), func(t *testing.T) {
			sourceArgs := []string{"--rpl-semi-sync-master-enabled", "--rpl-semi-sync-master-timeout=120000"}
			replicaArgs := []string{"--rpl-semi-sync-slave-enabled", "--slave-compressed-protocol"}
			counters, options := "Rpl_semi_sync_master_", []string{}
			if flavor != harness.MariaDB {
				sourceArgs = []string{"--plugin-load-add=semisync_source.so",
					"--rpl-semi-sync-source-enabled", "--rpl-semi-sync-source-timeout=120000"}
				replicaArgs = []string{"--plugin-load-add=semisync_replica.so", "--rpl-semi-sync-replica-enabled"}
				counters, options = "Rpl_semi_sync_source_", []string{"SOURCE_COMPRESSION_ALGORITHMS='zstd'"}
			}
			source := harness.Start(t, flavor, harness.Options{Binlog: true, GTID: true, Args: sourceArgs})
			replica := harness.Replica{Server: harness.Start(t, flavor, harness.Options{GTID: true, Args: replicaArgs})}
			status := func(name string) string {
				return source.Rows(t, "SHOW GLOBAL STATUS LIKE '"+counters+name+"'")[0][1]
			}
			relay := harness.Relay(t, source.Endpoint, "", "--route", protocolRoute)
			replica.Follow(t, relay.Endpoint, options...)
			harness.Eventually(t, "a semi-sync replica", func() bool { return status("clients") == "1" })
			_, before := relay.Get(t, "/connections")
			harness.Contains(t, before, `"client_compression": "z`, `"target_compression": "z`)

			source.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.item (id INT PRIMARY KEY, body LONGTEXT)")
			for id, size := range []int{1, 1000, 1, 1, rawFrame + 1, 1, 300_000, 1} {
				source.Exec(t, fmt.Sprintf("INSERT INTO shop.item VALUES (%d, REPEAT('x', %d))", id, size))
			}
			replica.CatchUp(t, source)
			harness.Equal(t, replica.Checksum(t, "archive.item_routed"), source.Checksum(t, "shop.item"))
			harness.Equal(t, status("no_tx"), "0")
			harness.Equal(t, relay.Metric(t, `tableroute_connections_ended_total{ending="client_fault"}`), 0)
			harness.Equal(t, relay.Metric(t, `tableroute_connections_ended_total{ending="target_fault"}`), 0)
			harness.Equal(t, relay.Metric(t, `tableroute_connections_ended_total{ending="closed"}`), 0)
		})
	}
}
