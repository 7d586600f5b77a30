package relay

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestRelayFollowsTemporaryTablesByConnection(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		const config = `route = ["sales.*=archive.{table}"]
[filter]
rules = ["sales.orders"]
[[filter.event-filters]]
matcher = ["sales.orders"]
ignore-event = ["delete"]`
		source := binlogSource(t, flavor, "--binlog-format=STATEMENT")
		replica := relayReplica(t, flavor)
		relay := harness.Relay(t, source.Endpoint, config)
		replica.Follow(t, relay.Endpoint)
		source.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.orders (n INT)")
		loader, hider := source.Connect(t, "sales"), source.Connect(t, "sales")

		loader.Exec("CREATE TEMPORARY TABLE staged (n INT)")
		loader.Exec("INSERT INTO staged VALUES (1)")
		replica.CatchUp(t, source)
		relay.Restart(t)
		loader.Exec("INSERT INTO staged VALUES (2)")
		loader.Exec("ALTER TABLE staged RENAME TO ready")
		replica.CatchUp(t, source)
		relay.Reload(t, config)
		relay.WaitForLog(t, "reloaded")
		loader.Exec("INSERT INTO ready VALUES (3)")
		loader.Exec("INSERT INTO orders SELECT n FROM ready")

		// The filter guards the real table against every connection that can see it.
		hider.Exec("CREATE TEMPORARY TABLE orders (n INT)")
		loader.Exec("DELETE FROM orders")
		hider.Exec("DROP TEMPORARY TABLE orders")
		hider.Exec("DELETE FROM orders")

		for range 2 { // the second time, the journal has every definition
			replica.CatchUp(t, source)
			harness.Equal(t, replica.Column(t, "SELECT n FROM archive.orders ORDER BY n"), []string{"1", "2", "3"})
			loader.Exec("DROP TEMPORARY TABLE IF EXISTS ready")
			replica.CatchUp(t, source)
			replica.Forget(t)
			replica.Follow(t, relay.Endpoint)
		}
	})
}
