package protocol

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// faultScene is a proxy with one routed table.
type faultScene struct {
	server *harness.Server
	proxy  *harness.Proxy
}

func newFaultScene(t *testing.T, args ...string) faultScene {
	t.Helper()
	server := harness.Shared(t, harness.MySQL)
	createRawUser(t, server)
	proxy := harness.Serve(t, server.Endpoint, "", append(args, "--route", protocolRoute)...)
	proxy.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.item (id INT)")
	return faultScene{server, proxy}
}

func (s faultScene) writer(t *testing.T) *rawClient {
	t.Helper()
	c := rawConnect(t, s.proxy.Addr, rawBasic)
	c.exec("BEGIN", "INSERT INTO shop.item VALUES (1)")
	return c
}

func (s faultScene) wantRolledBack(t *testing.T, c *rawClient) {
	t.Helper()
	harness.Eventually(t, "the target's connection is gone", func() bool {
		return s.server.Value(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE id = ?", c.connectionID()) == "0"
	})
	harness.Equal(t, s.server.Value(t, "SELECT COUNT(*) FROM archive.item_routed"), "0")
}

func TestABrokenPacketEndsOnlyItsConnection(t *testing.T) {
	scene := newFaultScene(t, "--max-packet-bytes", "1MiB", "--client-stall-timeout", "1s")
	bystander := scene.proxy.Connect(t, "")
	commit := rawHeader(7, 0) + "\x03COMMIT"
	for _, fault := range []struct {
		bytes, logged string
		hangUp        bool
	}{
		{commit[:2], "unexpected EOF", true},
		{commit[:8], "unexpected EOF", true},
		{commit[:8], "stalled for 1s", false},
		{rawHeader(7, 3) + "\x03COMMIT", "packet out of order: got number 3", false},
		{rawHeader(1<<20+1, 0) + "\x03COMMIT", "packet too large: the limit is 1048576", false},
		{rawHeader(0, 0), "an empty command", false},
		{rawHeader(2, 0) + "\x17\x01", "malformed packet: statement id", false},
		{rawHeader(3, 0) + "\x11ab", "malformed packet: COM_CHANGE_USER", false},
	} {
		c, before := scene.writer(t), strings.Count(scene.proxy.Logs(), fault.logged)
		c.writeBytes(fault.bytes)
		if fault.hangUp {
			_ = c.conn.Close()
		} else {
			c.awaitClose()
		}
		harness.Eventually(t, "the log has "+fault.logged, func() bool { return strings.Count(scene.proxy.Logs(), fault.logged) > before })
		scene.wantRolledBack(t, c)
		bystander.Exec("DO 1")
	}
}

func TestPacketsBeforeLoginAreCapped(t *testing.T) {
	proxy := harness.Serve(t, harness.Shared(t, harness.MySQL).Endpoint, "")
	c := rawGreeted(t, proxy.Addr)
	c.writeBytes(rawHeader(1<<20+1, 1))
	harness.Contains(t, c.awaitClose(), "ErrBadPacket: packet too large: the limit is 1048576")
	c = rawGreeted(t, proxy.Addr)
	c.write([]byte("short"))
	harness.Contains(t, c.awaitClose(), "ErrBadPacket: malformed packet")
}

func TestLongDataIsBounded(t *testing.T) {
	c := rawConnect(t, newFaultScene(t, "--max-packet-bytes", "1MiB").proxy.Addr, rawBasic)
	id := c.prepare("INSERT INTO shop.item VALUES (LENGTH(?))")
	sendAndExecute := func(chunks int) []byte {
		for range chunks {
			c.start(rawJoin("\x18", id, "\x00\x00", strings.Repeat("x", 400_000)))
		}
		return c.exchange(c.executeCommand(id, 0, true, ""))[0]
	}
	harness.Contains(t, string(sendAndExecute(4)), "ErrBadPacket", "--max-packet-bytes")
	c.wantOK(sendAndExecute(2))
}

func TestAClientThatDiesIsRolledBack(t *testing.T) {
	scene := newFaultScene(t, "--client-stall-timeout", "1s")
	t.Run("idle", func(t *testing.T) {
		c := scene.writer(t)
		_ = c.conn.Close()
		scene.wantRolledBack(t, c)
	})
	t.Run("waiting for a statement", func(t *testing.T) {
		c := scene.writer(t)
		c.start(c.queryCommand("SELECT SLEEP(1000)"))
		awaitRunning(t, scene.server, "SELECT SLEEP")
		_ = c.conn.Close()
		harness.Eventually(t, "the session has ended", func() bool { return len(openConnections(t, scene.proxy)) == 0 })
		scene.wantRolledBack(t, c)
	})
	t.Run("in an upload", func(t *testing.T) {
		for _, last := range []string{"", rawHeader(100, 3) + "3\n"} {
			c := rawConnect(t, scene.proxy.Addr, rawBasic)
			c.start(c.queryCommand("LOAD DATA LOCAL INFILE 'file' INTO TABLE shop.item"))
			c.read()
			c.write([]byte("1\n2\n"))
			c.writeBytes(last)
			_ = c.conn.Close()
			scene.wantRolledBack(t, c)
		}
	})
	t.Run("not reading", func(t *testing.T) {
		c := scene.writer(t)
		c.start(c.queryCommand(endlessRows))
		scene.proxy.WaitForLog(t, "client: stalled for 1s")
		scene.wantRolledBack(t, c)
	})
}

// endlessRows yields terabytes, and starts at once.
const endlessRows = "SELECT REPEAT('x', 100000) FROM information_schema.collations a, information_schema.collations b, information_schema.collations c"

func TestATargetThatDiesClosesTheClient(t *testing.T) {
	scene := newFaultScene(t)
	t.Run("with a reason", func(t *testing.T) {
		c := rawConnect(t, scene.proxy.Addr, rawBasic)
		c.exec("SET wait_timeout = 1")
		harness.Contains(t, c.awaitClose(), "disconnected by the server because of inactivity")
	})
	t.Run("on a packet that is too large for it", func(t *testing.T) {
		scene.server.Exec(t, "SET GLOBAL max_allowed_packet = 1048576")
		c := rawConnect(t, scene.proxy.Addr, rawBasic)
		scene.server.Exec(t, "SET GLOBAL max_allowed_packet = 1073741824")
		c.start(c.queryCommand("DO '" + strings.Repeat("x", 15<<20) + "'"))
		harness.Contains(t, string(c.read()), "bigger than 'max_allowed_packet'")
	})
	t.Run("and no answer is invented or statement replayed", func(t *testing.T) {
		cutter := harness.NewCutter(t, scene.server.Endpoint)
		proxy := harness.Serve(t, cutter.Endpoint, "", "--route", protocolRoute)
		for want, lose := range []func(string) <-chan struct{}{cutter.LoseRequest, cutter.LoseReply} {
			c := rawConnect(t, proxy.Addr, rawBasic)
			c.exec("BEGIN", "INSERT INTO shop.item VALUES (1)")
			lost := lose("COMMIT")
			c.start(c.queryCommand("COMMIT"))
			harness.Await(t, "the cut", lost)
			harness.Equal(t, c.awaitClose(), "")
			harness.Equal(t, scene.server.Value(t, "SELECT COUNT(*) FROM archive.item_routed"), strconv.Itoa(want))
		}
	})
	t.Run("or is frozen", func(t *testing.T) {
		proxy := harness.Serve(t, scene.server.Endpoint, "", "--target-stall-timeout", "1s")
		c := rawConnect(t, proxy.Addr, rawBasic)
		scene.server.Signal(t, syscall.SIGSTOP)
		defer scene.server.Signal(t, syscall.SIGCONT)
		c.start(c.queryCommand("SELECT SLEEP(5)"))
		c.awaitClose()
		proxy.WaitForLog(t, "target: stalled for 1s")
	})
}

// chopper is a hop that cuts each connection after a random number of bytes, so nearly always inside a packet.
func chopper(t *testing.T, behind harness.Endpoint) (front harness.Endpoint, cuts *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	front, cuts = behind, new(atomic.Int64)
	front.Addr = listener.Addr().String()
	t.Cleanup(func() { _ = listener.Close() })
	pump := func(to, from net.Conn, budget int64) {
		if _, err := io.CopyN(to, from, budget); err == nil {
			cuts.Add(1)
		}
		_, _ = to.Close(), from.Close()
	}
	go func() {
		random := rand.New(rand.NewPCG(7, 7))
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", behind.Addr)
			if err != nil {
				_ = client.Close()
				continue
			}
			go pump(server, client, 3000+random.Int64N(10_000))
			go pump(client, server, 3000+random.Int64N(3000))
		}
	}()
	return front, cuts
}

func TestTransfersSurviveKillsAndCuts(t *testing.T) {
	const accounts, writers = 50, 16
	const route = "bank.*=vault.{table}_routed"
	server := harness.Start(t, harness.MySQL,
		harness.Options{Restarts: true, Args: []string{"--innodb-flush-log-at-trx-commit=2"}})
	back, backCuts := chopper(t, server.Endpoint)
	proxy := harness.Serve(t, back, "", "--route", route)
	front, frontCuts := chopper(t, proxy.Endpoint)
	proxy.Exec(t, "CREATE DATABASE bank")
	proxy.Exec(t, "CREATE TABLE bank.account (id INT PRIMARY KEY, balance BIGINT)")
	proxy.Exec(t, "CREATE TABLE bank.transfer (id BIGINT, payer INT, payee INT)") // no key, so that a replay shows
	for id := range accounts {
		proxy.Exec(t, fmt.Sprintf("INSERT INTO bank.account VALUES (%d, 0)", id))
	}

	ctx, stop := context.WithCancel(t.Context())
	db := front.DB(t, "bank?multiStatements=true&timeout=5s")
	var lastID, commits atomic.Int64
	var acknowledged sync.Map
	transfer := func(id int64) error {
		payer := id % (accounts - 1)
		steps := []string{
			"BEGIN",
			fmt.Sprintf("UPDATE account SET balance = balance - 1 WHERE id = %d", payer),
			fmt.Sprintf("INSERT INTO bank.transfer VALUES (%d, %d, %d)", id, payer, payer+1),
			fmt.Sprintf("UPDATE account SET balance = balance + 1 WHERE id = %d", payer+1),
			"COMMIT",
		}
		if id%2 == 0 {
			steps = []string{strings.Join(steps, ";")}
		}
		conn, err := db.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		for _, step := range steps {
			if _, err := conn.ExecContext(ctx, step); err != nil {
				_, _ = conn.ExecContext(ctx, "ROLLBACK")
				return err
			}
		}
		return nil
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for range writers {
		running.Go(func() {
			for ctx.Err() == nil {
				if id := lastID.Add(1); transfer(id) == nil {
					acknowledged.Store(strconv.FormatInt(id, 10), true)
					commits.Add(1)
				} else {
					time.Sleep(20 * time.Millisecond) // leaves the processor to whoever is restarting
				}
			}
		})
	}
	awaitProgress := func() {
		goal := commits.Load() + 200
		harness.Eventually(t, "transfers go on", func() bool { return commits.Load() > goal })
	}
	for range harness.Scale(2, 20) {
		awaitProgress()
		proxy.Restart(t)
		awaitProgress()
		server.Restart(t)
	}
	harness.Eventually(t, "both legs have been cut", func() bool { return frontCuts.Load() > 0 && backCuts.Load() > 0 })
	stop()
	running.Wait()

	harness.Equal(t, server.Tables(t), []string{"vault.account_routed", "vault.transfer_routed"})
	harness.Equal(t, server.Value(t, `SELECT COUNT(*) FROM vault.account_routed a WHERE balance <>
		(SELECT COUNT(*) FROM vault.transfer_routed WHERE payee = a.id) - (SELECT COUNT(*) FROM vault.transfer_routed WHERE payer = a.id)`), "0")
	for _, row := range server.Rows(t, "SELECT id, COUNT(*) FROM vault.transfer_routed GROUP BY id") {
		if acknowledged.Delete(row[0]); row[1] != "1" {
			t.Errorf("transfer %s was made %s times", row[0], row[1])
		}
	}
	for id := range acknowledged.Range {
		t.Errorf("transfer %s was acknowledged and is missing", id)
	}
	t.Logf("%d commits, %d cuts before the proxy and %d behind it", commits.Load(), frontCuts.Load(), backCuts.Load())
}
