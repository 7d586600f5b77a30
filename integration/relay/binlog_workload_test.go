package relay

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// binlogRules make some names longer and some shorter. Two sources share archive, and take turns to own archive.turn.
const binlogRules = `
route = [
  "sales.turn=archive.turn",
  "crm.turn=archive.turn",
  "sales.*=archive.{schema}_{table}_kept_for_the_record",
  "crm.*=archive.{schema}_{table}_kept_for_the_record",
  "customer_relations.*=c.{table}",
]
`

// binlogTarget is binlogRules written out.
func binlogTarget(source string) string {
	switch schema, table, _ := strings.Cut(source, "."); {
	case schema == "customer_relations":
		return "c." + table
	case schema != "sales" && schema != "crm":
		return source
	case table == "turn":
		return "archive.turn"
	default:
		return "archive." + schema + "_" + table + "_kept_for_the_record"
	}
}

// binlogSource starts a server with a binary log and GTIDs.
func binlogSource(t *testing.T, flavor harness.Flavor, args ...string) *harness.Server {
	t.Helper()
	return harness.Start(t, flavor, harness.Options{Binlog: true, GTID: true, Args: args})
}

// binlogSameTables checks that target has exactly the source's tables, under their routed names and with equal rows.
func binlogSameTables(t *testing.T, source, target harness.Endpoint) {
	t.Helper()
	var want []string
	for _, table := range source.Tables(t) {
		want = append(want, binlogTarget(table))
	}
	slices.Sort(want)
	got := target.Tables(t)
	slices.Sort(got)
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Fatalf("the target has %v, want %v", got, want)
	}
	for _, table := range source.Tables(t) {
		if got, want := target.Checksum(t, binlogTarget(table)), source.Checksum(t, table); got != want {
			t.Errorf("%s has checksum %s, but %s has %s", binlogTarget(table), got, table, want)
		}
	}
}

// binlogWorkload is a seeded mix of DML, DDL and log rotation. Tables named plain have no key, so that a repeated row shows.
type binlogWorkload struct {
	conn    *harness.Conn
	random  *rand.Rand
	serial  int
	owner   string // of archive.turn
	schemas []string
	// withoutXA is for a log that will be cut: with or without a relay, a MySQL replica with
	// parallel workers stops with error 1399 when its connection breaks inside an XA transaction.
	withoutXA bool
}

func newBinlogWorkload(t *testing.T, source harness.Endpoint, settings ...string) *binlogWorkload {
	t.Helper()
	w := &binlogWorkload{
		conn: source.Connect(t, ""), random: rand.New(rand.NewPCG(8, 9)),
		owner: "sales", schemas: []string{"sales", "crm", "customer_relations", "unrouted"},
	}
	w.exec(settings...)
	for _, schema := range w.schemas {
		w.create(schema)
	}
	w.exec("CREATE TABLE sales.turn (n INT)")
	return w
}

func (w *binlogWorkload) exec(statements ...string) {
	for _, statement := range statements {
		w.conn.Exec(statement)
	}
}

func (w *binlogWorkload) create(schema string) {
	w.exec("CREATE DATABASE "+schema, "USE "+schema,
		"CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, n INT, note LONGTEXT)",
		"CREATE TABLE plain (n INT, note VARCHAR(40))",
		// The constraint's name is taken in archive by the time that crm comes.
		"CREATE TABLE item (id INT PRIMARY KEY, parent INT, CONSTRAINT parental FOREIGN KEY (parent) REFERENCES item (id))",
		"CREATE TRIGGER noted AFTER INSERT ON orders FOR EACH ROW INSERT INTO plain VALUES (NEW.n, 'trigger')")
}

func (w *binlogWorkload) run(steps int) {
	for range steps {
		w.serial++
		schema := w.schemas[w.random.IntN(len(w.schemas))]
		w.exec("USE " + schema)
		if w.serial%5 == 0 {
			w.define()
		} else {
			w.write()
		}
	}
}

func (w *binlogWorkload) write() {
	n := w.serial
	switch choice := w.random.IntN(6); {
	case choice == 0:
		w.exec("BEGIN", fmt.Sprintf("INSERT INTO orders (n, note) VALUES (%d, REPEAT('é', 5000)), (%[1]d, 'sales.orders')", n),
			"SAVEPOINT s", fmt.Sprintf("INSERT INTO crm.plain VALUES (%d, 'other schema')", n), "COMMIT")
	case choice == 1:
		w.exec(fmt.Sprintf("UPDATE sales.orders, crm.plain SET sales.orders.n = sales.orders.n + 1, crm.plain.note = '%d' "+
			"WHERE sales.orders.id = 1 AND crm.plain.n > %d", n, n-20))
	case choice == 2:
		w.exec(fmt.Sprintf("DELETE FROM plain WHERE n = %d", w.random.IntN(n)))
	case choice == 3 && !w.withoutXA:
		w.exec(fmt.Sprintf("XA START '%d'", n), fmt.Sprintf("INSERT INTO plain VALUES (%d, 'xa')", n),
			fmt.Sprintf("XA END '%d'", n), fmt.Sprintf("XA PREPARE '%d'", n), fmt.Sprintf("XA COMMIT '%d'", n))
	default:
		w.exec(fmt.Sprintf("INSERT INTO plain VALUES (%d, 'plain')", n), fmt.Sprintf("INSERT INTO %s.turn VALUES (%d)", w.owner, n))
	}
}

func (w *binlogWorkload) define() {
	switch w.serial / 5 % 6 {
	case 0:
		w.exec("FLUSH BINARY LOGS")
	case 1:
		next := map[string]string{"sales": "crm", "crm": "sales"}[w.owner]
		w.exec("DROP TABLE "+w.owner+".turn", "CREATE TABLE "+next+".turn (n INT)")
		w.owner = next
	case 2:
		w.exec("CREATE TABLE swapped LIKE plain", "INSERT INTO swapped SELECT * FROM plain",
			"RENAME TABLE plain TO old, swapped TO plain", "DROP TABLE old")
	case 3:
		w.exec("ALTER TABLE item DROP FOREIGN KEY parental", "ALTER TABLE item ADD CONSTRAINT parental FOREIGN KEY (parent) REFERENCES item (id)")
	case 4:
		w.exec("DROP DATABASE crm")
		w.create("crm")
		if w.owner == "crm" {
			w.exec("CREATE TABLE turn (n INT)")
		}
	default:
		w.exec("TRUNCATE item", "INSERT INTO item VALUES (1, NULL), (2, 1)", "CREATE INDEX passing ON plain (n)", "DROP INDEX passing ON plain")
	}
}

// binlogArchiveRules keep every row that sales ever had, and nothing of scratch.
const binlogArchiveRules = `
route = ["sales.*=archive.{table}"]

[filter]
rules = ["sales.*"]

[[filter.event-filters]]
matcher = ["sales.orders", "sales.old"]
ignore-event = ["delete", "truncate table", "drop table"]
`

// binlogArchiveWorkload mixes kept and filtered changes inside single statements, in every order.
func binlogArchiveWorkload(t *testing.T, source harness.Endpoint) {
	t.Helper()
	source.Exec(t, "CREATE DATABASE sales", "CREATE DATABASE scratch", "USE sales",
		"CREATE TABLE sales.orders (id INT AUTO_INCREMENT PRIMARY KEY, n INT)", "CREATE TABLE sales.old (id INT)",
		"CREATE TABLE sales.queue (id INT)", "CREATE TABLE scratch.notes (id INT, n INT)",
		"INSERT INTO sales.orders VALUES (1, 0), (2, 0), (3, 0)", "INSERT INTO sales.old VALUES (1)",
		"INSERT INTO sales.queue VALUES (1), (2), (3)", "INSERT INTO scratch.notes VALUES (1, 0)",
		"BEGIN",
		"UPDATE sales.orders o STRAIGHT_JOIN scratch.notes s USING (id) SET o.n = o.n + 1, s.n = s.n + 1",
		"INSERT INTO sales.old VALUES (2)",
		"UPDATE scratch.notes s STRAIGHT_JOIN sales.orders o USING (id) SET s.n = s.n + 1, o.n = o.n + 10",
		"INSERT INTO sales.old VALUES (3)",
		"DELETE q, o FROM sales.queue q STRAIGHT_JOIN sales.orders o USING (id) WHERE id = 2",
		"INSERT INTO sales.old VALUES (4)",
		"DELETE o, q FROM sales.orders o STRAIGHT_JOIN sales.queue q USING (id) WHERE id = 3",
		"DELETE FROM sales.old",
		"INSERT INTO sales.old VALUES (5)",
		"COMMIT",
		"DELETE FROM sales.orders", "TRUNCATE sales.old", "DROP TABLE sales.old",
		"SET binlog_format = STATEMENT", "SET @n = 7",
		"INSERT INTO scratch.notes VALUES (@n, RAND())",
		"BEGIN", "DELETE FROM sales.orders WHERE id < @n", "INSERT INTO sales.orders (n) VALUES (@n)", "COMMIT",
		"SET binlog_format = ROW", "DROP DATABASE scratch")
}

func binlogCheckArchive(t *testing.T, target harness.Endpoint) {
	t.Helper()
	harness.Equal(t, target.Tables(t), []string{"archive.old", "archive.orders", "archive.queue"})
	harness.Equal(t, target.Rows(t, "SELECT * FROM archive.orders"), [][]string{{"1", "11"}, {"2", "0"}, {"3", "0"}, {"4", "7"}})
	harness.Equal(t, target.Column(t, "SELECT * FROM archive.old ORDER BY 1"), []string{"1", "2", "3", "4", "5"})
	harness.Equal(t, target.Column(t, "SELECT * FROM archive.queue"), []string{"1"})
}
