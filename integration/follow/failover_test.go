package follow

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestFailoverByGTID(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		if flavor != harness.MariaDB && !harness.Soak() {
			t.Skip("two more MySQL servers are for the long run")
		}
		primary := startSource(t, flavor)
		standby := harness.Replica{Server: startSource(t, flavor, "--log-slave-updates")}
		standby.Exec(t, "FLUSH BINARY LOGS")
		standby.Follow(t, primary.Endpoint)
		primary.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.t (v INT)", "INSERT INTO shop.t VALUES (1)")
		j := newJob(t, primary.Endpoint, harness.Shared(t, harness.MariaDB).Endpoint)
		j.catchUp()
		primary.Exec(t, "INSERT INTO shop.t VALUES (2)")
		j.catchUp()
		primary.Exec(t, "INSERT INTO shop.t VALUES (3)")
		standby.CatchUp(t, primary)
		primary.Kill()
		standby.Exec(t, "STOP REPLICA", "ALTER TABLE shop.t ADD w INT", "INSERT INTO shop.t VALUES (4, 4)")

		j.source = standby.Endpoint
		j.catchUp()
		j.wantEqual()

		// The old primary lacks what the target now has.
		primary.Restart(t)
		j.source = primary.Endpoint
		j.fails("Starting over")
	})
}
