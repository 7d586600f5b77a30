package protocol

import (
	"bytes"
	"fmt"
	"net"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestAClientThatStopsSendingGetsAllItsAnswers(t *testing.T) {
	scene := newFaultScene(t)
	for i, style := range []string{"classic EOF", "zlib"} {
		c := rawConnect(t, scene.proxy.Addr, protocolStyles[style])
		var statements []string
		for id := range 200 {
			statements = append(statements, fmt.Sprintf("INSERT INTO shop.item VALUES (%d)", id))
		}
		if i == 0 { // longer than the proxy waits for a last command
			statements[100] = "INSERT INTO shop.item SELECT BENCHMARK(1, SLEEP(2.5))"
		}
		statements = append(statements, fmt.Sprintf("CREATE TABLE shop.last%d (id INT)", i))
		for _, sql := range statements {
			c.start(c.queryCommand(sql))
		}
		harness.Check(t, c.conn.(*net.TCPConn).CloseWrite())
		for range statements {
			c.sequence = 1
			c.wantOK(c.read())
		}
		harness.Equal(t, c.awaitClose(), "")
		harness.Equal(t, scene.proxy.Value(t, "SELECT COUNT(*) FROM shop.item"), fmt.Sprint(200*(i+1)))
	}
}

func TestAClientThatSetsNoSchemaReachesTheRoutedTable(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		createRawUser(t, server)
		server.Exec(t, "CREATE DATABASE shop", "CREATE DATABASE archive",
			"CREATE TABLE shop.thing SELECT 'wrong' AS place", "CREATE TABLE archive.thing SELECT 'right' AS place")
		proxy := harness.Serve(t, server.Endpoint, "", "--route", "shop.item=archive.thing")
		c := rawGreeted(t, proxy.Addr)
		c.capabilities = rawBasic | mysql.CLIENT_NO_SCHEMA | mysql.CLIENT_CONNECT_WITH_DB
		c.write(rawJoin(rawInt(c.capabilities, 4), rawInt(1<<30, 4), "\x2d", string(make([]byte, 23)),
			rawUser+"\x00\x00shop\x00mysql_native_password\x00"))
		c.wantOK(c.verdict())
		harness.Contains(t, string(bytes.Join(c.query("SELECT place FROM item"), nil)), "right")
	})
}
