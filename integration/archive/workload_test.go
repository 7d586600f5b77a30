package archive

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const ordersDefinition = " (id INT PRIMARY KEY, serial INT NOT NULL, note VARCHAR(20)) PARTITION BY RANGE (id) " +
	"(PARTITION low VALUES LESS THAN (10), PARTITION middle VALUES LESS THAN (20), PARTITION high VALUES LESS THAN (30))"

// workload changes shop.orders at random. It has few keys, so that they are used again, and gives each row that
// it makes a new serial. So each serial that was ever committed must end up once: in the table or in its history.
type workload struct {
	t      *testing.T
	random *rand.Rand
	// run runs one statement, and reports whether it is known to have succeeded. If not, the connection is new.
	run func(statement string) bool

	serials            int
	committed, perhaps []string
}

func newWorkload(t *testing.T, run func(string) bool) *workload {
	seed, _ := strconv.ParseUint(os.Getenv("ARCHIVE_SEED"), 10, 64)
	w := &workload{t: t, random: rand.New(rand.NewPCG(seed, 18)), run: run}
	w.ensureTable()
	return w
}

// must repeats statements that can be repeated, until all have succeeded in a row.
func (w *workload) must(statements ...string) {
	for slices.ContainsFunc(statements, func(statement string) bool { return !w.run(statement) }) {
		w.t.Logf("again: %s", statements[0])
	}
}

func (w *workload) ensureTable() {
	w.must("CREATE DATABASE IF NOT EXISTS shop", "CREATE TABLE IF NOT EXISTS shop.orders"+ordersDefinition)
}

func (w *workload) step() {
	if w.random.IntN(6) > 0 {
		w.transaction()
		return
	}
	switch partition := []string{"low", "middle", "high"}[w.random.IntN(3)]; w.random.IntN(7) {
	case 0:
		w.must("TRUNCATE shop.orders")
	case 1:
		w.must("ALTER TABLE shop.orders TRUNCATE PARTITION " + partition)
	case 2:
		if !w.run("ALTER TABLE shop.orders DROP PARTITION high") ||
			!w.run("ALTER TABLE shop.orders ADD PARTITION (PARTITION high VALUES LESS THAN (30))") {
			w.recreate("DROP TABLE IF EXISTS shop.orders")
		}
	case 3:
		w.recreate("DROP TABLE IF EXISTS shop.orders")
	case 4:
		w.recreate("DROP DATABASE IF EXISTS shop")
	case 5:
		w.serials++
		column := fmt.Sprint("extra", w.serials)
		if w.run("ALTER TABLE shop.orders ADD "+column+" INT DEFAULT 7") && w.random.IntN(2) == 0 {
			w.transaction()
			w.run("ALTER TABLE shop.orders DROP " + column)
		}
	default:
		w.changeOnline()
	}
}

func (w *workload) recreate(drop string) {
	w.must(drop)
	w.ensureTable()
}

// changeOnline does what the tools for that do, with no writer at work.
func (w *workload) changeOnline() {
	w.must("DROP TABLE IF EXISTS shop._orders_new, shop._orders_old", "CREATE TABLE shop._orders_new"+ordersDefinition,
		fmt.Sprintf("ALTER TABLE shop._orders_new MODIFY note VARCHAR(%d)", 10+w.random.IntN(30)),
		"INSERT INTO shop._orders_new SELECT id, serial, note FROM shop.orders")
	w.run("RENAME TABLE shop.orders TO shop._orders_old, shop._orders_new TO shop.orders")
	w.must("DROP TABLE IF EXISTS shop._orders_new, shop._orders_old")
}

func (w *workload) transaction() {
	statements, made := []string{"BEGIN"}, []string(nil)
	for range 1 + w.random.IntN(6) {
		switch id := w.random.IntN(30); w.random.IntN(5) {
		case 0:
			statements = append(statements, fmt.Sprintf("DELETE FROM shop.orders WHERE id BETWEEN %d AND %d", id, id+3))
		case 1:
			statements = append(statements, fmt.Sprintf("UPDATE shop.orders SET note = 'n%d' WHERE id > %d",
				w.random.IntN(99), id))
		default:
			w.serials++
			made = append(made, strconv.Itoa(w.serials))
			statements = append(statements, fmt.Sprintf("REPLACE INTO shop.orders (id, serial) VALUES (%d, %d)", id,
				w.serials))
		}
	}
	switch {
	case slices.ContainsFunc(statements, func(statement string) bool { return !w.run(statement) }):
	case w.random.IntN(5) == 0:
		w.run("ROLLBACK")
	case w.run("COMMIT"):
		w.committed = append(w.committed, made...)
	default:
		w.perhaps = append(w.perhaps, made...)
	}
}

// wantEachRowOnce also makes sure that the workload was worth running.
func (w *workload) wantEachRowOnce(target harness.Endpoint) {
	t := w.t
	t.Helper()
	count := map[string]int{}
	for _, serial := range target.Column(t, "SELECT serial FROM archive.orders UNION ALL SELECT serial FROM "+
		"archive.orders_history") {
		count[serial]++
	}
	for _, serial := range w.committed {
		if count[serial] == 0 {
			t.Errorf("the row %s is lost", serial)
		}
	}
	for serial, n := range count {
		if n > 1 || !slices.Contains(w.committed, serial) && !slices.Contains(w.perhaps, serial) {
			t.Errorf("the row %s is there %d times: %s", serial, n,
				lines(t, target, "SELECT _event, _at FROM archive.orders_history WHERE serial = "+serial))
		}
	}
	wantRows(t, target, "SELECT DISTINCT _event FROM archive.orders_history", "delete", "drop", "truncate")
	harness.Equal(t, slices.DeleteFunc(target.Tables(t),
		func(name string) bool { return !strings.HasPrefix(name, "archive.") }),
		[]string{"archive.orders", "archive.orders_history"})
}
