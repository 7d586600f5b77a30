package shadow

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestALostConnectionIsRestoredWithItsState(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		m := startShadowed(t, harness.Shared(t, flavor).Endpoint, harness.Shared(t, flavor).Endpoint)
		c := m.Connect(t, "")
		c.ExecAll("USE sales", "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v TEXT)",
			"SET @a = 1", "SET @b = @a + 1", "SET @a = 5", "SET NAMES latin1", "SET time_zone = '+05:00'",
			"PREPARE p FROM 'INSERT INTO t (v) VALUES (CONCAT_WS('' '', @a, @b, LAST_INSERT_ID(), FROM_UNIXTIME(1)))'")
		insert, err := c.SQL.PrepareContext(t.Context(), "INSERT INTO t (v) VALUES (?)")
		harness.Check(t, err)
		defer insert.Close()
		write := func() {
			_, err := insert.ExecContext(t.Context(), "caf\xe9")
			harness.Check(t, err)
			c.Exec("EXECUTE p")
			m.wantAlike(t)
		}
		const onShadow = "SELECT id FROM information_schema.processlist WHERE db = 'shadow'"
		write()
		m.shadow.Exec(t, "KILL "+m.shadow.Value(t, onShadow))
		harness.Eventually(t, "the connection is gone", func() bool { return len(m.shadow.Column(t, onShadow)) == 0 })
		c.Exec("EXECUTE p")
		write()

		c.Exec("SET wait_timeout = IF(@@port = " + m.shadow.Port() + ", 1, 1000)")
		m.caughtUp(t)
		harness.Eventually(t, "the shadow has hung up", func() bool { return len(m.shadow.Column(t, onShadow)) == 0 })
		c.Exec("SET wait_timeout = 1000")
		write()
		harness.Equal(t, m.report(t).Diverged == nil, true)
		harness.Equal(t, m.shadow.Column(t, "SELECT v FROM shadow.t WHERE id > 5 ORDER BY id"),
			[]string{"café", "5 2 6 1970-01-01 05:00:01"})
	})
}

func TestACutConnectionNeverDoublesATransaction(t *testing.T) {
	shadow := harness.Shared(t, harness.MariaDB).Endpoint
	cutter := harness.NewCutter(t, shadow)
	url := cutter.URL() + "?tls=disabled"
	config := strings.Replace(shadowConfig(cutter.Endpoint), cutter.URL(), url, 1)
	target := harness.Shared(t, harness.MariaDB).Endpoint
	m := shadowed{harness.Serve(t, target, config), target, shadow}
	c := m.Connect(t, "")
	c.ExecAll("CREATE DATABASE sales", "USE sales", "CREATE TABLE t (n INT)")
	m.caughtUp(t)

	cut := cutter.LoseReply("VALUES (2)")
	c.ExecAll("BEGIN", "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)", "COMMIT")
	harness.Await(t, "the cut", cut)
	harness.Equal(t, m.wantAlike(t).Diverged == nil, true)

	cut = cutter.LoseReply("COMMIT")
	c.ExecAll("BEGIN", "INSERT INTO t VALUES (3)", "COMMIT", "INSERT INTO t VALUES (4)")
	harness.Await(t, "the cut", cut)
	r := m.wantAlike(t)
	harness.Equal(t, r.Verdict, "incomplete")
	harness.Contains(t, r.Summary, "may or may not have")
}

func TestTheQueueAndTheReportOutliveTheProxy(t *testing.T) {
	shadow := harness.Shared(t, harness.MariaDB).Endpoint
	cutter := harness.NewCutter(t, shadow)
	m := startShadowed(t, harness.Shared(t, harness.MariaDB).Endpoint, cutter.Endpoint)
	m.shadow = shadow
	m.Exec(t, "CREATE TABLE sales.t (n INT)")
	const rows = 50
	queueUp := func() int {
		c := m.Connect(t, "sales")
		c.Exec("SET @n = 3")
		insert, err := c.SQL.PrepareContext(t.Context(), "INSERT INTO t VALUES (@n + ?)")
		harness.Check(t, err)
		t.Cleanup(func() { _ = insert.Close() })
		var statements int
		for i := range 2 * rows {
			if i == rows {
				statements = m.wantAlike(t).Statements
				cutter.Refuse(true)
				cutter.Cut()
				c.Exec("DO 0") // which finds the connection gone, so that no write is left in doubt
				m.wantWaiting(t)
			}
			_, err = insert.ExecContext(t.Context(), i)
			harness.Check(t, err)
		}
		return statements
	}

	statements := queueUp()
	harness.Equal(t, m.Stop(t).Code, 0)
	cutter.Refuse(false)
	m.Restart(t)
	r := m.wantAlike(t)
	harness.Equal(t, r.Diverged == nil, true)
	harness.Equal(t, r.Statements, statements+1+rows)

	queueUp()
	m.Exec(t, "DO 'the last'")
	harness.Eventually(t, "all is in the queue's files", func() bool { return folderHolds(t, m.StateDir, "the last") })
	m.Kill()
	cutter.Refuse(false)
	m.Restart(t)
	harness.Equal(t, m.wantAlike(t).Verdict, "incomplete")
}

func TestAReloadStartsTheShadowAndARefusedOneDoesNotStopIt(t *testing.T) {
	target, shadow := harness.Shared(t, harness.MariaDB).Endpoint, harness.Shared(t, harness.MariaDB).Endpoint
	const plain = `route = ["sales.*=archive.{table}"]`
	m := shadowed{harness.Serve(t, target, plain), target, shadow}
	reload := func(config, result string) {
		t.Helper()
		count := func() float64 { return m.Metric(t, "tableroute_reloads_total", result) }
		before := count()
		m.Reload(t, config)
		harness.Eventually(t, "the reload is a "+result, func() bool { return count() > before })
	}
	const create = "CREATE TABLE t (v TEXT)"
	c := m.Connect(t, "")
	c.ExecAll("CREATE DATABASE sales", "USE sales", create, "SET @v = 'early', time_zone = '+03:00'")
	insert, err := c.SQL.PrepareContext(t.Context(), "INSERT INTO t VALUES (CONCAT(@v, FROM_UNIXTIME(?)))")
	harness.Check(t, err)
	defer insert.Close()
	write := func() {
		_, err := insert.ExecContext(t.Context(), 1)
		harness.Check(t, err)
		m.Exec(t, "INSERT INTO sales.t VALUES ('new')")
	}
	shadow.Exec(t, "CREATE DATABASE shadow", "USE shadow", create)
	const moved = `route = ["sales.*=moved.{table}"]`

	reload(strings.Replace(shadowConfig(shadow), plain, moved, 1), "failure")
	status, _ := m.Get(t, "/shadow")
	harness.Equal(t, status, http.StatusNotFound)

	reload(shadowConfig(shadow), "success")
	write()
	m.wantAlike(t)

	reload(moved, "failure")
	write()
	harness.Equal(t, m.wantAlike(t).Diverged == nil, true)
	harness.Equal(t, shadow.Value(t, "SELECT COUNT(*) FROM shadow.t WHERE v = 'early1970-01-01 03:00:01'"), "2")

	reload(plain, "success")
	reload(shadowConfig(shadow), "success")
	write()
	harness.Contains(t, m.wantAlike(t).Summary, "removed the shadow")
}
