package archive

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// oneSidedHop leads to a server. hangUp closes its clients' connections, and lets the server believe in its own.
func oneSidedHop(t *testing.T, server harness.Endpoint) (hop harness.Endpoint, hangUp func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	var mu sync.Mutex
	var clients, servers []net.Conn
	closeAll := func(conns *[]net.Conn) {
		mu.Lock()
		defer mu.Unlock()
		for _, conn := range *conns {
			_ = conn.Close()
		}
	}
	t.Cleanup(func() { _ = listener.Close(); closeAll(&clients); closeAll(&servers) })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			behind, err := net.Dial("tcp", server.Addr)
			if err != nil {
				return
			}
			mu.Lock()
			clients, servers = append(clients, client), append(servers, behind)
			mu.Unlock()
			go func() { _, _ = io.Copy(behind, client) }()
			go func() { _, _ = io.Copy(client, behind); _ = client.Close() }()
		}
	}()
	hop = server
	hop.Addr = listener.Addr().String()
	return hop, func() { closeAll(&clients) }
}

func TestFollowTakesItsLockBackFromAConnectionThatOnlyTheTargetKeeps(t *testing.T) {
	t.Parallel()
	source, target := startSource(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	source.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT)", "INSERT INTO shop.t VALUES (1)")
	hop, hangUp := oneSidedHop(t, target.Endpoint)
	process := newJob(t, hop, historyRule, source).command("follow").Start()
	process.WaitForLog(t, "following")
	hangUp()
	source.Exec(t, "DELETE FROM shop.t")
	harness.Eventually(t, "the delete to arrive", func() bool {
		return !process.Running() || target.Value(t, "SELECT COUNT(*) FROM archive.t") == "0"
	})
	kill(t, process)
	wantRows(t, target.Endpoint, "SELECT id, _event FROM archive.t_history", "1 delete")
}
