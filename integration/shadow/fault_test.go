package shadow

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// wantDiverged waits for the replay to stop, and checks that it says so everywhere.
func (m shadowed) wantDiverged(t *testing.T, after time.Time, reason string) {
	t.Helper()
	m.WaitForLog(t, "the shadow has diverged; mirroring has stopped")
	r := m.report(t)
	if r.Mirroring || r.Diverged == nil || r.Diverged.Since.Before(after) || r.Diverged.Since.After(time.Now()) {
		t.Fatalf("want a divergence after %v: %s", after, r.text)
	}
	harness.Contains(t, r.Diverged.Reason, reason)
	harness.Contains(t, m.Logs(), "since", reason)
	harness.Equal(t, m.Metric(t, "tableroute_shadow_mirroring"), 0.0)
	harness.Equal(t, m.Metric(t, "tableroute_shadow_diverged"), 1.0)
	harness.Equal(t, m.Metric(t, "tableroute_shadow_diverged_since_seconds"), float64(r.Diverged.Since.Unix()))
}

func TestAFrozenShadowCostsNoErrorAndBoundedMemory(t *testing.T) {
	const queueBytes, statementBytes = 4 << 20, 256 << 10
	shadow := harness.Start(t, harness.MariaDB, harness.Options{})
	m := startShadowed(t, harness.Shared(t, harness.MariaDB).Endpoint, shadow.Endpoint,
		fmt.Sprint("queue-bytes = ", queueBytes), `timeout = "1h"`)
	c := m.Connect(t, "sales")
	c.Exec("CREATE TABLE t (n INT)")
	m.wantAlike(t)
	frozen := time.Now()
	shadow.Signal(t, syscall.SIGSTOP)
	defer shadow.Signal(t, syscall.SIGCONT)

	inserts, insert := harness.Scale(300, 4000),
		"INSERT INTO t VALUES (LENGTH('"+strings.Repeat("x", statementBytes)+"'))"
	for i := range inserts {
		if c.Exec(insert); i == 4 {
			r := m.report(t)
			if !r.Mirroring || r.QueueBytes < 5*statementBytes || r.QueueBytes > queueBytes {
				t.Errorf("the queue should be filling: %s", r.text)
			}
		}
	}
	m.wantDiverged(t, frozen, "queue overflowed")
	harness.Equal(t, m.Value(t, "SELECT COUNT(*) FROM sales.t"), fmt.Sprint(inserts))
	if peak := m.Metric(t, "go_memstats_heap_sys_bytes"); peak > 48<<20 {
		t.Errorf("the heap grew to %.0f bytes while %d passed", peak, inserts*statementBytes)
	}
	harness.Equal(t, m.Stop(t).Code, 0)
}

// wantWaiting waits until the replay has found the shadow out of reach.
func (m shadowed) wantWaiting(t *testing.T) (r shadowReport) {
	t.Helper()
	harness.Eventually(t, "the replay waits", func() bool {
		r = m.report(t)
		return r.Waiting != "" || !r.Mirroring
	})
	harness.Equal(t, r.Mirroring, true)
	harness.Equal(t, m.Metric(t, "tableroute_shadow_waiting"), 1.0)
	return r
}

func TestAShadowThatFails(t *testing.T) {
	target := harness.Shared(t, harness.MariaDB)
	shadow := harness.Start(t, harness.MariaDB,
		harness.Options{Restarts: true, Args: []string{"--innodb-flush-log-at-trx-commit=1"}})
	signal := func(s syscall.Signal) func(*testing.T) { return func(t *testing.T) { shadow.Signal(t, s) } }
	m := startShadowed(t, target.Endpoint, shadow.Endpoint, `timeout = "4s"`)
	c := m.Connect(t, "sales")
	c.ExecAll("CREATE TABLE t (n INT)", "SET @n = 7")
	rows := 0
	for _, fault := range []struct{ cause, mend func(*testing.T) }{
		{func(*testing.T) { shadow.Kill() }, func(t *testing.T) { shadow.Restart(t) }},
		{signal(syscall.SIGSTOP), signal(syscall.SIGCONT)},
	} {
		m.wantAlike(t)
		fault.cause(t)
		for range 100 {
			c.Exec("INSERT INTO t VALUES (@n + ?)", 1)
		}
		rows += 100
		harness.Equal(t, m.Value(t, "SELECT COUNT(*) FROM sales.t"), fmt.Sprint(rows))
		m.wantWaiting(t)
		fault.mend(t)
		r := m.wantAlike(t)
		harness.Equal(t, r.Diverged == nil, true)
		harness.Equal(t, shadow.Value(t, "SELECT COUNT(*) FROM shadow.t WHERE n = 8"), fmt.Sprint(rows))
	}
}

func TestShadowDrainsAndRemembersADivergence(t *testing.T) {
	server := harness.Shared(t, harness.MySQL).Endpoint
	cutter := harness.NewCutter(t, server)
	m := startShadowed(t, server, cutter.Endpoint, `timeout = "1h"`)
	c := m.Connect(t, "sales")
	c.Exec("CREATE TABLE t (n INT)")
	m.wantAlike(t)
	cutter.Freeze(true)
	c.Exec("INSERT INTO t VALUES (1)")
	m.Signal(t, syscall.SIGTERM)
	m.WaitForLog(t, "stopped")
	cutter.Freeze(false)
	harness.Equal(t, m.Wait(t).Code, 0)
	m.Restart(t)
	harness.Equal(t, m.wantAlike(t).Diverged == nil, true)

	m.Restart(t) // by kill -9
	m.Exec(t, "INSERT INTO sales.t VALUES (2)")
	m.wantAlike(t)
	harness.Equal(t, m.Metric(t, "tableroute_shadow_diverged"), 1.0)
	m.WaitForLog(t, "diverged in an earlier run")
	m.WaitForLog(t, "without a drain")

	m.Stop(t)
	harness.Check(t, os.Remove(filepath.Join(m.StateDir, "shadow", "status.json")))
	m.Restart(t)
	harness.Equal(t, m.Metric(t, "tableroute_shadow_diverged"), 0.0)
	cutter.Refuse(true)
	m.Exec(t, "INSERT INTO sales.t VALUES (3)")
	harness.Contains(t, m.wantWaiting(t).Waiting, "cannot connect")
	if strings.Contains(m.Logs()+m.report(t).text, harness.Password) {
		t.Error("the shadow's password is in the log or the report")
	}
}

func TestShadowReloads(t *testing.T) {
	server := harness.Shared(t, harness.MySQL).Endpoint
	m := startShadowed(t, server, server)
	reload := func(config, result string) {
		t.Helper()
		before := m.Metric(t, "tableroute_reloads_total", result)
		m.Reload(t, config)
		harness.Eventually(t, "the reload is a "+result,
			func() bool { return m.Metric(t, "tableroute_reloads_total", result) > before })
	}
	c := m.Connect(t, "sales")
	c.Exec("CREATE TABLE t (n INT)")
	m.caughtUp(t)
	reload(strings.Replace(shadowConfig(server), `"shadow"`, `"elsewhere"`, 1), "failure")
	reload(shadowConfig(server, "compare-results = true"), "failure")
	m.WaitForLog(t, "ErrOwnedTableWouldMove")
	m.WaitForLog(t, "restart for its other settings")

	reload(shadowConfig(server)+`[[shadow.dispatchers]]
matcher = ["crm.*"]
target-schema = "crm_shadow"
[[filter.event-filters]]
matcher = ["sales.*"]
ignore-event = ["delete"]`, "success")
	for _, statement := range []string{"INSERT INTO t VALUES (1)", "DELETE FROM t", "CREATE DATABASE crm",
		"CREATE TABLE crm.t (n INT)"} {
		c.Exec(statement)
	}
	m.wantAlike(t)
	harness.Equal(t, server.Tables(t), []string{"archive.t", "crm.t", "crm_shadow.t", "shadow.t"})
	harness.Equal(t, server.Value(t, "SELECT COUNT(*) FROM shadow.t"), "1")

	removed := time.Now()
	reload(`route = ["sales.*=archive.{table}"]`, "success")
	m.wantDiverged(t, removed, "a reload removed the shadow")
	c.Exec("INSERT INTO t VALUES (2)")
}

func TestShadowRefusesAnIncompleteConfig(t *testing.T) {
	nowhere := harness.FreeAddr(t)
	for config, advice := range map[string]string{
		"[[shadow.dispatchers]]\nmatcher = ['a.*']\ntarget-schema = 'b'":       "set shadow.target",
		"[shadow]\ntarget = '" + nowhere + "'":                                 "needs an account",
		"[shadow]\ntarget = 'mysql://u@" + nowhere + "'\nqueue-bytes = '0MiB'": "above 0",
	} {
		result := harness.Tableroute(t, "serve", "--config", harness.File(t, "c.toml", config), "--state-dir", "state",
			"--target", nowhere, "--listen", harness.FreeAddr(t)).Run()
		harness.Equal(t, result.Code, 2)
		harness.Contains(t, result.Stderr, advice)
	}
}
