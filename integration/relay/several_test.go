package relay

import (
	"math/rand/v2"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// createRentals makes a schema with one or two of everything, and foreign keys that form a cycle.
func createRentals(t *testing.T, source *harness.Server, schema string) {
	t.Helper()
	source.Exec(t, "CREATE DATABASE "+schema, "USE "+schema,
		"CREATE TABLE store (id INT PRIMARY KEY, manager INT)",
		"CREATE TABLE staff (id INT PRIMARY KEY, store INT, CONSTRAINT works_at FOREIGN KEY (store) REFERENCES store (id))",
		"ALTER TABLE store ADD CONSTRAINT managed_by FOREIGN KEY (manager) REFERENCES staff (id)",
		"CREATE TABLE payment (staff INT, amount INT)",
		"CREATE TRIGGER rounded BEFORE INSERT ON payment FOR EACH ROW SET NEW.amount = ABS(NEW.amount)",
		"CREATE VIEW takings AS SELECT staff, SUM(amount) AS total FROM payment GROUP BY staff",
		"CREATE VIEW staff_list AS SELECT id FROM staff",
		"CREATE FUNCTION "+schema+"_balance () RETURNS INT READS SQL DATA RETURN (SELECT SUM(amount) FROM payment)",
		"CREATE PROCEDURE "+schema+"_report () SELECT * FROM takings",
		"CREATE EVENT "+schema+"_nightly ON SCHEDULE EVERY 1 DAY DISABLE DO DELETE FROM payment",
		"INSERT INTO store VALUES (1, NULL)", "INSERT INTO staff VALUES (1, 1)", "UPDATE store SET manager = 1",
		"INSERT INTO payment VALUES (1, -5), (1, 7)")
}

const rentalObjects = `SELECT table_name FROM information_schema.tables WHERE table_schema = 'rentals'
	UNION ALL SELECT routine_name FROM information_schema.routines WHERE routine_schema = 'rentals'
	UNION ALL SELECT event_name FROM information_schema.events WHERE event_schema = 'rentals' ORDER BY 1`

// dropsSchemasWithPrograms kills the relay at random bytes of the five statements that one DROP DATABASE becomes.
func dropsSchemasWithPrograms(t *testing.T, source *harness.Server, replica harness.Replica, follow func(harness.Endpoint)) {
	relay := harness.Relay(t, source.Endpoint, `ambiguous-database-ddl = "fan-out"
route = ["north.*=rentals.{schema}_{table}", "south.*=rentals.{schema}_{table}", "wide.a=left_part.a", "wide.b=right_part.b"]`)
	cutter := harness.NewCutter(t, relay.Endpoint)
	follow(cutter.Endpoint)
	source.Exec(t, "CREATE DATABASE wide", "CREATE TABLE wide.a (n INT)", "CREATE TABLE wide.b (n INT)", "CREATE TABLE wide.c (n INT)")
	createRentals(t, source, "south")
	awaitMark(t, source, replica)
	onlySouth := replica.Column(t, rentalObjects)
	harness.Equal(t, len(onlySouth), 8)

	random := rand.New(rand.NewPCG(5, 6))
	for round := range harness.Scale(2, 30) {
		createRentals(t, source, "north")
		awaitMark(t, source, replica)
		harness.Equal(t, replica.Value(t, "SELECT total FROM rentals.north_takings"), "12")
		cutter.Freeze(true)
		source.Exec(t, "DROP DATABASE north")
		cut := cutter.CutAfter(250 + random.IntN(700))
		harness.Await(t, "the cut", cut)
		relay.Restart(t)
		cutter.CutAfter(1 << 40)
		if round%2 == 1 { // the replica then drops what it has fetched and not run
			replica.Exec(t, "STOP REPLICA IO_THREAD", "START REPLICA")
		}
		awaitMark(t, source, replica)
		harness.Equal(t, replica.Column(t, rentalObjects), onlySouth)
	}
	harness.Equal(t, replica.Value(t, "SELECT rentals.south_balance()"), "12")
}

func TestRelaySendsSeveralStatementsUnderGTIDs(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		// A replica with a log of its own checks the order of GTIDs.
		args := []string{"--log-bin=binlog", "--log-slave-updates"}
		if flavor == harness.MariaDB {
			args = append(args, "--gtid-strict-mode")
		}
		source, replica := binlogSource(t, flavor), relayReplica(t, flavor, args...)
		dropsSchemasWithPrograms(t, source, replica, func(from harness.Endpoint) { replica.Follow(t, from) })
		if flavor == harness.MariaDB {
			harness.Equal(t, replica.Value(t, "SELECT @@gtid_binlog_pos"), source.Value(t, "SELECT @@gtid_binlog_pos"))
		}
	})
}
