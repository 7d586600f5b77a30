package protocol

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// reloadTo replaces the config and waits until the proxy has taken it.
func reloadTo(t *testing.T, proxy *harness.Proxy, config string) {
	t.Helper()
	const done = `"msg":"reloaded"`
	before := strings.Count(proxy.Logs(), done)
	proxy.Reload(t, config)
	harness.Eventually(t, "the reload is done", func() bool { return strings.Count(proxy.Logs(), done) > before })
}

func TestReloadsUnderLoadLoseNoStatement(t *testing.T) {
	config := func(version int) string {
		return fmt.Sprintf("route = ['other%d.*=elsewhere', '%s']", version, protocolRoute)
	}
	server := harness.Shared(t, harness.MySQL)
	proxy := harness.Serve(t, server.Endpoint, config(0))
	proxy.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.item (id INT PRIMARY KEY)")
	var sent atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for writer := range 6 {
		conn := proxy.Connect(t, "shop?multiStatements=true")
		prepared, err := conn.SQL.PrepareContext(ctx, "INSERT INTO item VALUES (?)")
		harness.Check(t, err)
		insert := []func(id int64) error{
			func(id int64) error { return conn.Try(fmt.Sprintf("INSERT INTO item VALUES (%d)", id)) },
			func(id int64) error {
				return conn.Try(fmt.Sprintf("COMMIT; BEGIN; INSERT INTO shop.item VALUES (%d); COMMIT", id))
			},
			func(id int64) error { _, err := prepared.Exec(id); return err },
		}[writer%3]
		running.Go(func() {
			for ctx.Err() == nil {
				if err := insert(sent.Add(1)); err != nil {
					t.Errorf("a statement failed: %v", err)
					return
				}
			}
		})
	}
	const reloads = 100
	var hits float64
	for version := range reloads {
		reloadTo(t, proxy, config(version))
		if version%10 == 0 {
			before := hits
			if hits = proxy.Metric(t, "tableroute_rule_hits_total"); hits < before {
				t.Errorf("a counter fell from %v to %v", before, hits)
			}
		}
	}
	stop()
	running.Wait()
	harness.Equal(t, server.Value(t, "SELECT COUNT(*) FROM archive.item_routed"), strconv.FormatInt(sent.Load(), 10))
	harness.Equal(t, proxy.Metric(t, "tableroute_reloads_total", `result="success"`), reloads)
}

func TestAReloadSwitchesBetweenTransactions(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		createRawUser(t, server)
		server.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.item SELECT 'old' AS name",
			"CREATE DATABASE archive", "CREATE TABLE archive.item_routed SELECT 'new' AS name")
		proxy := harness.Serve(t, server.Endpoint, "")
		c := rawConnect(t, proxy.Addr, protocolStyles["modern"])
		c.exec("USE shop", "BEGIN")
		query, cursor, insert := c.prepare("SELECT CONCAT(name, ?) FROM item"), c.prepare("SELECT name FROM item"), c.prepare("INSERT INTO item VALUES (?)")
		want := func(text string, command []byte) {
			t.Helper()
			harness.Contains(t, string(bytes.Join(c.exchange(command), nil)), text)
		}
		want("old before", c.executeCommand(query, 0, true, " before"))

		reloadTo(t, proxy, "route = '"+protocolRoute+"'")
		want("old in the transaction", c.executeCommand(query, 0, false, " in the transaction"))
		c.start(rawJoin("\x18", query, "\x00\x00", " with long data"))
		c.exec("COMMIT")
		want("new with long data", c.executeCommand(query, 0, false, "")) // prepared anew, and given the types from before
		want("new", c.queryCommand("SELECT name FROM item"))
		c.exchange(c.executeCommand(cursor, mysql.CURSOR_TYPE_READ_ONLY, false))
		want("new", rawJoin("\x1c", cursor, rawInt(1, 4)))
		if flavor == harness.MariaDB {
			insert = "\xff\xff\xff\xff" // the client's last, not the proxy's
		}
		c.wantOK(c.exchange(c.executeCommand(insert, 0, true, "row"))[0])

		harness.Equal(t, server.Column(t, "SELECT name FROM shop.item"), []string{"old"})
		harness.Equal(t, server.Column(t, "SELECT name FROM archive.item_routed ORDER BY 1"), []string{"new", "row"})
		harness.Equal(t, server.Rows(t, "SHOW GLOBAL STATUS LIKE 'Prepared_stmt_count'")[0][1], "3")
	})
}

func TestAStatementWhoseNewRouteIsMissingNeverUsesTheOld(t *testing.T) {
	server := harness.Shared(t, harness.MySQL)
	server.Exec(t, "CREATE DATABASE shop", "CREATE DATABASE archive", "CREATE TABLE shop.item (id INT)")
	proxy := harness.Serve(t, server.Endpoint, "")
	insert, err := proxy.Connect(t, "").SQL.PrepareContext(t.Context(), "INSERT INTO shop.item VALUES (?)")
	harness.Check(t, err)
	reloadTo(t, proxy, "route = '"+protocolRoute+"'")
	for range 2 {
		_, err = insert.Exec(1)
		harness.WantError(t, err, 1146)
	}
	proxy.Exec(t, "CREATE TABLE shop.item (id INT)")
	_, err = insert.Exec(2)
	harness.Check(t, err)
	harness.Equal(t, server.Value(t, "SELECT COUNT(*) FROM shop.item"), "0")
	harness.Equal(t, server.Column(t, "SELECT id FROM archive.item_routed"), []string{"2"})
}

func TestABadReloadKeepsTheOldRules(t *testing.T) {
	server := harness.Shared(t, harness.MySQL)
	const good = "route = '" + protocolRoute + "'\n"
	proxy := harness.Serve(t, server.Endpoint, good)
	proxy.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.item (id INT)")
	for config, logged := range map[string]string{
		"route = [":                      "not valid TOML",
		"route = 'shop.*={db}'":          "ErrInvalidTableRoutingRule",
		"route = 'shop.*=moved'":         "RENAME TABLE",
		good + "state.lease = '1m'":      "restart for that",
		good + "lend-identity = 'shoes'": "give socket, certificate or tls",
	} {
		proxy.Reload(t, config)
		proxy.WaitForLog(t, logged)
		proxy.Exec(t, "INSERT INTO shop.item VALUES (1)")
	}
	harness.Equal(t, server.Value(t, "SELECT COUNT(*) FROM archive.item_routed"), "5")
	harness.Equal(t, proxy.Metric(t, "tableroute_last_reload_successful"), 0)
	reloadTo(t, proxy, good)
	harness.Equal(t, proxy.Metric(t, "tableroute_last_reload_successful"), 1)
}

func TestADrainLetsTransactionsFinish(t *testing.T) {
	scene := newFaultScene(t, "--drain-timeout", "10m")
	idle, writer, busy := rawConnect(t, scene.proxy.Addr, rawBasic), scene.writer(t), rawConnect(t, scene.proxy.Addr, rawBasic)
	holder := scene.server.Connect(t, "")
	holder.Exec("DO GET_LOCK('gate', 0)")
	busy.start(busy.queryCommand("DO GET_LOCK('gate', 1000)"))
	awaitRunning(t, scene.server, "DO GET_LOCK")

	scene.proxy.Signal(t, syscall.SIGTERM)
	idle.awaitClose()
	if conn, err := net.Dial("tcp", scene.proxy.Addr); err == nil {
		_ = conn.Close()
		t.Error("a draining proxy took a client")
	}
	status, page := scene.proxy.Get(t, "/readyz")
	harness.Equal(t, fmt.Sprint(status, " ", page), "503 draining\n")
	holder.Close()
	busy.wantOK(busy.read())
	busy.awaitClose()
	writer.exec("INSERT INTO shop.item VALUES (2)", "COMMIT")
	writer.awaitClose()
	harness.Equal(t, scene.proxy.Wait(t).Code, 0)
	harness.Equal(t, scene.server.Value(t, "SELECT COUNT(*) FROM archive.item_routed"), "2")
}

func TestADrainHasATimeout(t *testing.T) {
	scene := newFaultScene(t, "--drain-timeout", "200ms", "--login-timeout", "10m")
	writer := scene.writer(t)
	rawGreeted(t, scene.proxy.Addr)
	result := scene.proxy.Stop(t)
	harness.Equal(t, result.Code, 0)
	harness.Contains(t, result.Stderr, "the drain timed out")
	scene.wantRolledBack(t, writer)
}

func TestAdminPagesAndLogsTellAllButSecrets(t *testing.T) {
	const secret, user = "s3cret-value", "eve\"\n<b>{x}"
	server := harness.Shared(t, harness.MySQL)
	server.Exec(t, fmt.Sprintf("CREATE USER %q IDENTIFIED BY %q", user, secret), fmt.Sprintf("GRANT ALL ON *.* TO %q", user))
	proxy := harness.Serve(t, server.Endpoint, "", "--route", "shop.*=archive", "--route", "crm.*=archive", "--log-level", "debug")
	proxy.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.item (name VARCHAR(50) PRIMARY KEY)")
	if _, err := proxy.As(secret, secret).Dial(t, ""); err == nil {
		t.Error("a password typed as the user logged in")
	}
	conn := proxy.As(user, secret).Connect(t, "shop?tls=skip-verify")
	conn.Exec("BEGIN")
	conn.Exec("INSERT INTO item VALUES (?)", secret)
	conn.Exec("INSERT INTO item VALUES ('" + secret + "2')")
	harness.WantError(t, conn.Try("INSERT INTO item VALUES ('"+secret+"')"), 1062)
	harness.WantError(t, conn.Try("INSERT INTO crm.item VALUES ('"+secret+"')"), 1105, "ErrTableRouteConflict")
	_ = conn.Try("'" + secret + "' is not a statement about shop.item")

	want := connectionInfo{User: user, Schema: "shop", State: "idle in transaction", ClientTLS: true, TargetTLS: true}
	harness.Eventually(t, "only that connection is listed", func() bool {
		open := openConnections(t, proxy)
		return len(open) == 1 && open[0] == want
	})
	harness.Equal(t, proxy.Metric(t, "tableroute_statements_total", `kind="insert"`), 3)
	harness.Equal(t, proxy.Metric(t, "tableroute_statement_duration_seconds_count", `kind="insert"`), 3)
	harness.Equal(t, proxy.Metric(t, "tableroute_statement_errors_total", `kind="insert"`), 1)
	harness.Equal(t, proxy.Metric(t, "tableroute_refusals_total", `cause="ErrTableRouteConflict"`), 1)
	harness.Equal(t, proxy.Metric(t, "tableroute_connections_ended_total", `ending="denied"`), 1)
	for _, name := range []string{"rule_hits_total", "cache_hits_total", "cache_misses_total", "cache_bytes"} {
		if proxy.Metric(t, "tableroute_"+name) == 0 {
			t.Errorf("%s is 0", name)
		}
	}
	var routes bytes.Buffer
	_, page := proxy.Get(t, "/routes")
	harness.Check(t, json.Compact(&routes, []byte(page)))
	harness.Contains(t, routes.String(), `{"rule":2,"matcher":["crm.*"],"target_schema":"archive"`, `"source":"shop.item","target":"archive.item"`)

	told := proxy.Logs()
	for line := range strings.Lines(told) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
	for _, path := range []string{"/metrics", "/healthz", "/readyz", "/routes", "/connections", "/debug/pprof/", "/debug/pprof/goroutine?debug=1"} {
		status, page := proxy.Get(t, path)
		harness.Equal(t, status, 200)
		told += page
	}
	status, _ := proxy.Get(t, "/debug/pprof/cmdline")
	harness.Equal(t, status, 404)
	if strings.Contains(told, secret) {
		t.Errorf("a password or a value shows:\n%s", told)
	}
}
