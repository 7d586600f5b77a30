package protocol

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sync/errgroup"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/proxy"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session"
)

type resourceUse struct{ goroutines, descriptors, heap float64 }

// settledUse waits until the proxy has that many connections, and collects its garbage.
func settledUse(t *testing.T, p *harness.Proxy, connections int) resourceUse {
	t.Helper()
	harness.Eventually(t, "connections have settled", func() bool { return p.Metric(t, "tableroute_connections") == float64(connections) })
	for range 2 { // pooled buffers outlive one collection
		p.Get(t, "/debug/pprof/heap?gc=1")
	}
	return resourceUse{p.Metric(t, "go_goroutines"), p.Metric(t, "process_open_fds"), p.Metric(t, "go_memstats_heap_alloc_bytes")}
}

func TestConnectionsLeakNothing(t *testing.T) {
	concurrent, cycles := harness.Scale(200, 1000), harness.Scale(1000, 100_000)
	server := harness.Start(t, harness.MariaDB, harness.Options{Args: []string{"--max-connections=2000"}})
	createRawUser(t, server)
	p := harness.Serve(t, server.Endpoint, "", "--route", protocolRoute, "--login-timeout", "1m")
	p.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.item (id INT)", "SELECT * FROM shop.item")
	before := settledUse(t, p, 0)

	var clients []*rawClient
	for range concurrent {
		c := rawConnect(t, p.Addr, rawBasic)
		c.query("SELECT * FROM shop.item")
		c.query("SELECT REPEAT('x', 100000)") // borrows buffers, which it must not keep
		clients = append(clients, c)
	}
	open := settledUse(t, p, concurrent)
	if each := (open.heap - before.heap) / float64(concurrent); each > 40<<10 || open.goroutines > before.goroutines+float64(concurrent)+5 {
		t.Errorf("an idle connection keeps %.0f bytes, and all of them %v goroutines", each, open.goroutines)
	}
	for _, c := range clients {
		_ = c.conn.Close()
	}

	pools := map[bool]*sql.DB{}
	for secure, options := range map[bool]string{false: "shop", true: "shop?tls=skip-verify"} {
		db := p.DB(t, options)
		db.SetMaxIdleConns(-1)
		pools[secure] = db
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i := range cycles {
		group.Go(func() error {
			if i%10 != 0 {
				return pools[i%10 == 1].PingContext(t.Context())
			}
			conn, err := net.Dial("tcp", p.Addr)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	harness.Check(t, group.Wait())
	var after resourceUse
	defer func() {
		t.Logf("before %+v, with %d open %+v, after %d cycles %+v", before, concurrent, open, cycles, after)
	}()
	harness.Eventually(t, "everything is given back", func() bool {
		after = settledUse(t, p, 0)
		return after.goroutines <= before.goroutines && after.descriptors <= before.descriptors && after.heap <= before.heap+3<<20
	})
}

func TestStatementsAllocateNothingInSteadyState(t *testing.T) {
	server := harness.Shared(t, harness.MySQL)
	createRawUser(t, server)
	c := rawConnect(t, embedProxy(t, server, nil, nil), protocolStyles["modern"])
	c.exec("CREATE DATABASE shop", "CREATE TABLE shop.item (id INT)", "INSERT INTO shop.item VALUES (1)")
	update, query := c.prepare("UPDATE shop.item SET id = ?"), c.prepare("SELECT id FROM shop.item WHERE id > ?")
	for name, command := range map[string][]byte{
		"update":          c.queryCommand("UPDATE shop.item SET id = 2"),
		"batch":           c.queryCommand("BEGIN; UPDATE shop.item SET id = 3; COMMIT"),
		"query":           c.queryCommand("SELECT id FROM shop.item"),
		"prepared update": c.executeCommand(update, 0, true, "4"),
		"prepared query":  c.executeCommand(query, 0, true, "0"),
	} {
		c.exchange(command)
		request, reply := rawJoin(rawHeader(len(command), 0), string(command)), []byte{}
		for _, packet := range c.exchange(command) {
			reply = append(append(reply, rawHeader(0, 0)...), packet...)
		}
		allocations := testing.AllocsPerRun(100, func() {
			_, err := c.conn.Write(request)
			harness.Check(t, err)
			_, err = io.ReadFull(c.reader, reply)
			harness.Check(t, err)
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations each", name, allocations)
		}
	}
}

func TestASlowReaderCausesBackPressure(t *testing.T) {
	scene := newFaultScene(t)
	before := settledUse(t, scene.proxy, 0)
	c := rawConnect(t, scene.proxy.Addr, rawBasic)
	c.start(c.queryCommand(endlessRows))
	for range 1000 {
		c.read()
	}
	var sent string
	harness.Eventually(t, "the proxy and the target have stopped sending", func() bool {
		earlier := sent
		_, sent = scene.proxy.Get(t, "/connections")
		return sent == earlier && scene.server.Value(t, "SELECT state FROM information_schema.processlist WHERE id = ?", c.connectionID()) == "Sending to client"
	})
	if grown := settledUse(t, scene.proxy, 1).heap - before.heap; grown > 3<<20 {
		t.Errorf("the heap grew by %.0f bytes", grown)
	}
	for range 1000 {
		harness.Equal(t, len(c.read()), 4+100_000)
	}
}

func protocolRouter(t *testing.T) *routing.Router {
	t.Helper()
	router, err := routing.New(routing.Config{Rules: []routing.Rule{{Matcher: []string{"shop.*"}, TargetSchema: "archive", TargetTable: "{table}_routed"}}})
	harness.Check(t, err)
	return router
}

// embedProxy runs a proxy in this process until the test ends.
func embedProxy(t *testing.T, server *harness.Server, log *zap.Logger, opener tap.Opener) string {
	t.Helper()
	p, err := proxy.Listen(proxy.Options{Listen: "127.0.0.1:0", Logger: log},
		proxy.Settings{Router: protocolRouter(t), Session: session.Options{Target: session.Target{Address: server.Addr}, Tap: opener}})
	harness.Check(t, err)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		p.Serve(t.Context())
	}()
	t.Cleanup(func() { <-stopped })
	return p.Addr().String()
}

func TestAPanicCostsOneConnection(t *testing.T) {
	server := harness.Shared(t, harness.MySQL)
	core, logs := observer.New(zap.ErrorLevel)
	var logins atomic.Int32
	embedded := server.Endpoint
	embedded.Addr = embedProxy(t, server, zap.New(core), func(tap.Connection) tap.Tap {
		if logins.Add(1) == 2 {
			panic("a bug")
		}
		return nil
	})
	bystander := embedded.Connect(t, "")
	if _, err := embedded.Dial(t, ""); err == nil {
		t.Error("the login survived its panic")
	}
	harness.Eventually(t, "the panic is logged", func() bool { return logs.Len() == 1 })
	harness.Contains(t, fmt.Sprint(logs.All()[0].ContextMap()), "panic: a bug", "proxy_fault")
	bystander.Exec("DO 1")
	embedded.Exec(t, "DO 1")
}

func TestTheInProcessConnectionRoutesAndLeavesNothing(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		rewriter := rewrite.New(protocolRouter(t), rewrite.Options{})
		for i, options := range []string{"", "/shop?tls=disabled"} {
			server.Exec(t, "FLUSH PRIVILEGES")
			url, err := dburl.Parse(server.URL() + options)
			harness.Check(t, err)
			target, err := session.TargetAt(url)
			harness.Check(t, err)
			settings := &session.Options{Rewriter: rewriter, Target: target}
			dial := func(context.Context, string, string) (net.Conn, error) {
				return session.Connect(func() *session.Options { return settings })
			}
			conn, err := client.ConnectWithDialer(t.Context(), "tcp", server.Addr, server.User, server.Password, url.Database, dial)
			harness.Check(t, err)
			for _, sql := range []string{"CREATE DATABASE IF NOT EXISTS shop", fmt.Sprintf("CREATE TABLE shop.t%d (id INT)", i)} {
				_, err = conn.Execute(sql)
				harness.Check(t, err)
			}
			harness.Check(t, conn.Close())
		}
		harness.Equal(t, server.Tables(t), []string{"archive.t0_routed", "archive.t1_routed"})
		harness.Eventually(t, "the connections are gone", func() bool {
			return server.Value(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE user = ?", harness.User) == "1"
		})
	})
}
