package shadow

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// sysbench prepares oltp_read_write on a table of some size.
func (m shadowed) sysbench(t *testing.T, rows int, args ...string) *harness.Cmd {
	common := []string{"oltp_read_write", "--mysql-db=sales", fmt.Sprint("--table-size=", rows)}
	return m.Sysbench(t, append(common, args...)...)
}

// underLoad runs transactions on 16 connections, and meanwhile repeats each job at least some times.
func (m shadowed) underLoad(t *testing.T, rows, transactions, times int, jobs ...func(c *harness.Conn, i int)) {
	t.Helper()
	load := m.sysbench(t, rows, "--threads=16", "--time=0", fmt.Sprint("--events=", transactions),
		"--mysql-ignore-errors=1213,1205,1020,1412,1615,1062", "run").Start()
	var running sync.WaitGroup
	for _, job := range jobs {
		c := m.Connect(t, "sales")
		running.Go(func() {
			for i := 0; i < times || load.Running() && i < harness.Scale(2, 10)*times; i++ {
				job(c, i)
			}
		})
	}
	result := load.Wait(t)
	running.Wait()
	if result.Code != 0 {
		t.Fatalf("sysbench failed: %+v", result)
	}
}

// tryAll runs statements that may lose a race.
func tryAll(t *testing.T, c *harness.Conn, statements ...string) {
	lostRace := []uint16{1213, 1205, 1020, 1412, 1452, 1060, 1061, 1091}
	for _, statement := range statements {
		if err := c.Try(statement); err != nil && !slices.Contains(lostRace, harness.ErrorCode(err)) {
			t.Errorf("%s: %v", statement, err)
		}
	}
}

func TestIdenticalServersNeverDiffer(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		run := func(name string, rows int, test func(*testing.T, shadowed)) {
			t.Run(name, func(t *testing.T) {
				target, shadow := harness.Shared(t, flavor), harness.Shared(t, flavor)
				m := startShadowed(t, target.Endpoint, shadow.Endpoint, "compare-results = true")
				m.sysbench(t, rows, "prepare").Output()
				test(t, m)
				r := m.wantAlike(t)
				harness.Equal(t, r.Diverged == nil, true)
				harness.Equal(t, shadow.Checksum(t, "shadow.sbtest1"), target.Checksum(t, "archive.sbtest1"))
				t.Logf("%d statements, inconclusive: %v, left out: %v", r.Statements, r.Reasons, r.Skipped)
			})
		}
		run("plain", 10_000, func(t *testing.T, m shadowed) { m.underLoad(t, 10_000, harness.Scale(100, 3000), 0) })
		run("hot rows, foreign keys and DDL", 100, func(t *testing.T, m shadowed) {
			m.Exec(t, `CREATE TABLE sales.child (id INT AUTO_INCREMENT PRIMARY KEY, parent INT,
				FOREIGN KEY (parent) REFERENCES sales.sbtest1 (id) ON DELETE CASCADE)`)
			random := rand.New(rand.NewPCG(1, 2))
			children := func(c *harness.Conn, _ int) {
				parent := 1 + random.IntN(100)
				tryAll(t, c, "BEGIN", fmt.Sprintf("INSERT INTO child (parent) VALUES (%d)", parent),
					"SELECT COUNT(*), SUM(k) FROM child JOIN sbtest1 ON sbtest1.id = parent", "COMMIT",
					fmt.Sprintf("SELECT * FROM sbtest1 WHERE id = %d", parent))
			}
			ddl := func(c *harness.Conn, i int) {
				if i >= harness.Scale(1, 10) {
					return
				}
				// A server can deadlock between row and metadata locks, which only a timeout ends.
				tryAll(t, c, "SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1",
					"ALTER TABLE sbtest1 ADD COLUMN extra INT DEFAULT 7", "CREATE INDEX by_c ON sbtest1 (c)",
					"ALTER TABLE sbtest1 DROP COLUMN extra", "DROP INDEX by_c ON sbtest1")
			}
			m.underLoad(t, 100, harness.Scale(100, 1500), 20, children, ddl)
		})
	})
}

// The shop has a table for each kind of change that a rehearsal must find.
var shopTables = []string{
	"CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(20) COLLATE utf8mb4_general_ci)",
	"INSERT INTO customers VALUES (1, 'adams'), (2, 'Baker'), (3, 'de Vries'), (4, 'Evans')",
	"CREATE TABLE products (id INT PRIMARY KEY, price DECIMAL(8,2))",
	"INSERT INTO products VALUES (0, 10), (1, 11), (2, 12), (3, 13)",
	"CREATE TABLE reviews (id INT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(10))",
	"CREATE TABLE orders (id INT PRIMARY KEY, customer INT, note CHAR(60), KEY by_customer (customer))",
}

func shopTraffic(t *testing.T) func(*harness.Conn, int) {
	return func(c *harness.Conn, i int) {
		for _, err := range []error{
			c.Try("SELECT id, name FROM customers ORDER BY name"),
			c.Try("SELECT price FROM products WHERE id = ?", i%4),
			c.Try("INSERT INTO reviews (title) VALUES (?)", strings.Repeat("good ", 1+i%3)),
			c.Try("SELECT id, note FROM orders WHERE customer = ?", i),
		} {
			if err != nil {
				t.Error(err)
			}
		}
	}
}

// startChangedShop returns a proxy whose shadow has lost an index, and has another collation,
// a stricter SQL mode and one other value.
func startChangedShop(t *testing.T, keys ...string) shadowed {
	target := harness.Start(t, harness.MariaDB, harness.Options{Args: []string{"--sql-mode="}})
	shadow := harness.Shared(t, harness.MariaDB)
	config := shadowConfig(shadow.Endpoint, append(keys, "compare-results = true")...)
	m := shadowed{harness.Serve(t, target.Endpoint, config, "--target", target.URL()), target.Endpoint, shadow.Endpoint}
	m.Exec(t, append([]string{"CREATE DATABASE sales", "USE sales"}, shopTables...)...)
	m.sysbench(t, 10_000, "prepare").Output()
	m.wantAlike(t)
	const fill = "INSERT INTO orders SELECT seq, seq DIV 3, REPEAT('x', 60) FROM seq_1_to_300000"
	target.Exec(t, "USE archive", fill)
	shadow.Exec(t, "USE shadow", "DROP INDEX by_customer ON orders", fill,
		"ALTER TABLE customers MODIFY name VARCHAR(20) COLLATE utf8mb4_bin",
		"UPDATE products SET price = 9 WHERE id = 2")
	return m
}

func TestChangesOnTheShadowComeFirstInTheReport(t *testing.T) {
	m := startChangedShop(t)
	m.underLoad(t, 10_000, harness.Scale(60, 1000), 12, shopTraffic(t))
	const unindexed = "SELECT id, note FROM orders WHERE customer = ?"
	var r shadowReport
	var slow shadowShape
	harness.Eventually(t, "the slow shape has its plans", func() bool {
		r = m.caughtUp(t)
		slow = r.Shapes[slices.IndexFunc(r.Shapes, func(s shadowShape) bool { return s.Shape == unindexed })]
		return len(slow.Plans.Shadow) > 0
	})
	harness.Equal(t, r.Verdict, "differs")
	var top []string
	for _, shape := range r.Shapes[:3] {
		top = append(top, fmt.Sprint(shape.Shape, slices.Sorted(maps.Keys(shape.Differences))))
	}
	harness.Equal(t, top, []string{
		"INSERT INTO reviews (title) VALUES (?)[error]",
		"SELECT id, name FROM customers ORDER BY name[order]",
		"SELECT price FROM products WHERE id = ?[results]",
	})
	harness.Equal(t, len(r.Shapes[3].Differences), 0)
	if harness.Soak() { // in a short run on a busy machine, noise may cost another shape more
		harness.Equal(t, r.Shapes[3].Shape, unindexed)
	}
	harness.Equal(t, slow.Plans.Target, []string{"orders: look-up, index by_customer"})
	harness.Equal(t, slow.Plans.Shadow, []string{"orders: full scan"})
	_, text := m.Get(t, "/shadow.txt")
	harness.Contains(t, text, "DIFFERS", "error 1406 (Data too long", "other values of price", "full scan")
	t.Log(text)
}
