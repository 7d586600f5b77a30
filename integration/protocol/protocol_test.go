package protocol

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// protocolRoute makes names longer, so that a statement can need more frames after its rewrite than before.
const protocolRoute = "shop.*=archive.{table}_routed"

var protocolStyles = map[string]uint32{
	"classic EOF": rawBasic,
	"modern":      rawBasic | mysql.CLIENT_DEPRECATE_EOF | mysql.CLIENT_SESSION_TRACK | mysql.CLIENT_QUERY_ATTRIBUTES,
	"mixed":       rawBasic | mysql.CLIENT_SESSION_TRACK | mysql.CLIENT_QUERY_ATTRIBUTES | mysql.CLIENT_FOUND_ROWS,
	"zlib":        rawBasic | mysql.CLIENT_COMPRESS,
	"zstd":        rawBasic | mysql.CLIENT_DEPRECATE_EOF | mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM,
}

// transcript is a conversation, as the client received it.
type transcript struct {
	*rawClient
	lines []string
}

func (r *transcript) note(what string, reply [][]byte) {
	r.lines = append(r.lines, fmt.Sprintf("%.70q: %d packets", what, len(reply)))
	for _, packet := range reply {
		if len(packet) > 300 {
			packet = fmt.Appendf(nil, "%d bytes, %x", len(packet), sha256.Sum256(packet))
		}
		r.lines = append(r.lines, fmt.Sprintf("%.70q: %q", what, packet))
	}
}

func (r *transcript) queries(statements ...string) {
	for _, sql := range statements {
		r.note(sql, r.query(sql))
	}
}

func (r *transcript) command(what string, command []byte) { r.note(what, r.exchange(command)) }

// prepared leaves the statement's id out of the record: that is the server's own choice.
func (r *transcript) prepared(sql string) (id string) {
	reply := r.exchange(rawJoin("\x16", sql))
	if reply[0][0] == mysql.OK_HEADER {
		id = string(reply[0][1:5])
		clear(reply[0][1:5])
	}
	r.note("prepare "+sql, reply)
	return id
}

// compareTranscripts holds a conversation directly, under the source names, and then through the proxy.
func compareTranscripts(t *testing.T, server *harness.Server, proxy *harness.Proxy, capabilities uint32, talk func(*transcript)) {
	t.Helper()
	var received [2][]string
	for i, addr := range []string{server.Addr, proxy.Addr} {
		r := &transcript{rawClient: rawConnect(t, addr, capabilities)}
		r.queries("CREATE DATABASE shop", "USE shop",
			"CREATE TABLE item (id INT PRIMARY KEY, name LONGTEXT, price DECIMAL(6,2), added DATETIME)",
			"INSERT INTO item VALUES (1, 'archive', 1.50, '2020-01-02 03:04:05'), (2, NULL, NULL, NULL), (3, '', 0, NULL)")
		talk(r)
		harness.Equal(t, server.Tables(t), []string{[]string{"shop.item", "archive.item_routed"}[i]})
		r.exec("DROP DATABASE shop")
		received[i] = r.lines
	}
	for i := range min(len(received[0]), len(received[1])) {
		if received[0][i] != received[1][i] {
			t.Fatalf("line %d differs\n direct: %s\nproxied: %s", i, received[0][i], received[1][i])
		}
	}
	harness.Equal(t, len(received[1]), len(received[0]))
}

func eachProtocolServer(t *testing.T, test func(*testing.T, *harness.Server, *harness.Proxy)) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		createRawUser(t, server)
		test(t, server, harness.Serve(t, server.Endpoint, "", "--route", protocolRoute))
	})
}

func TestEveryReplyIsTheSameThroughTheProxy(t *testing.T) {
	topics := map[string]func(*transcript){
		"queries": talkQueries, "attributes": talkAttributes, "uploads": talkUploads, "commands": talkCommands,
		"statements": talkStatements, "cursors": talkCursors, "resets": talkResets,
	}
	eachProtocolServer(t, func(t *testing.T, server *harness.Server, proxy *harness.Proxy) {
		for style, capabilities := range protocolStyles {
			for topic, talk := range topics {
				t.Run(style+"/"+topic, func(t *testing.T) {
					t.Cleanup(func() {
						server.Exec(t, "DROP DATABASE IF EXISTS shop")
						proxy.Exec(t, "DROP DATABASE IF EXISTS shop")
					})
					compareTranscripts(t, server, proxy, capabilities, talk)
				})
			}
		}
	})
}

func talkQueries(r *transcript) {
	const digits = "(SELECT 0 n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7)"
	r.queries(
		"SELECT * FROM item", "SELECT * FROM shop.item i WHERE id < 0", "SELECT ''", "SELECT NULL", "",
		"SELECT 1"+strings.Repeat(", 1", 299),
		"SELECT a.n, b.n, c.n, REPEAT('x', 700) FROM "+digits+" a, "+digits+" b, "+digits+" c ORDER BY 1, 2, 3",
		"UPDATE item SET price = price WHERE id = 1", "SELECT ROW_COUNT()",
		"INSERT IGNORE INTO item (id, price) VALUES (4, 1e9)", "SHOW WARNINGS",
		"INSERT INTO item (id) VALUES (1)", "SELECT * FROM missing",
		"SELECT id, (SELECT id FROM item WHERE id <= o.id) AS fails_on_the_second_row FROM item o ORDER BY id",
		"SELECT 1; DO 2; SELECT id FROM item; ",
		"SELECT 1; USE mysql; SELECT 2; USE shop; SELECT id FROM item",
		"BEGIN; INSERT INTO item (id) VALUES (5); INSERT INTO item (id) VALUES (5); COMMIT", "SELECT id FROM item", "ROLLBACK",
		"CREATE TABLE other (id INT); SELECT * FROM other; DROP TABLE other; SELECT * FROM other; SELECT 3",
		"CREATE PROCEDURE two_results() BEGIN SELECT 1; SELECT id FROM item; END", "CALL two_results()",
		"SET autocommit = 0", "SELECT id FROM item", "SET autocommit = 1",
	)
}

func talkAttributes(r *transcript) {
	if !r.has(mysql.CLIENT_QUERY_ATTRIBUTES) {
		return
	}
	// The string looks like SQL, and the values have every kind of length.
	const attributes = "\x04\x01\x04\x01" + "\xfe\x00\x01s" + "\x08\x00\x01n" + "\xfe\x00\x04null" + "\x0a\x00\x01d" +
		"\x0fDROP TABLE item" + "\x2a\x00\x00\x00\x00\x00\x00\x00" + "\x04\xe4\x07\x01\x02"
	r.command("attributes", rawJoin("\x03", attributes, "SELECT id FROM item"))
	r.command("attributes in pieces", rawJoin("\x03", attributes, "USE mysql; USE shop; SELECT id FROM item"))
	id := r.prepared("SELECT id FROM item")
	r.command("attributes on an execution", rawJoin("\x17", id, "\x08", rawInt(1, 4), "\x01\x00\x01\xfe\x00\x01s\x01v"))
}

func talkUploads(r *transcript) {
	upload := func(sql string, packets ...string) {
		r.start(r.queryCommand(sql))
		r.note(sql, [][]byte{r.read()})
		for _, data := range append(packets, "") {
			r.write([]byte(data))
		}
		r.note(sql, r.collect())
	}
	const load = "LOAD DATA LOCAL INFILE 'file' INTO TABLE item CHARACTER SET latin1 (id, name)"
	var lines []string
	for id := range 600 { // enough for the sequence numbers to wrap twice
		lines = append(lines, fmt.Sprintf("%d\t%s\n", 100+id, strings.Repeat("y", id)))
	}
	upload(load)
	upload(load, "10\t", "\x03DROP TABLE item", "\xff", "\xfe", "\x01", "\n")
	upload(load+"; USE mysql; SELECT COUNT(*) FROM shop.item; USE shop", lines...)
	r.queries("SELECT id, HEX(name) FROM item")
}

func talkCommands(r *transcript) {
	r.command("ping", []byte{mysql.COM_PING})
	r.command("use another", rawJoin("\x02mysql"))
	r.command("use", rawJoin("\x02shop"))
	r.command("use a missing one", rawJoin("\x02missing"))
	r.command("kill nobody", rawJoin("\x0c", rawInt(1<<30, 4)))
	if !bytes.HasPrefix(r.greeting[1:], []byte("9.")) { // MySQL 9 has no COM_FIELD_LIST
		r.command("fields", rawJoin("\x04item\x00"))
		r.command("some fields", rawJoin("\x04item\x00n%"))
		r.command("fields of a missing table", rawJoin("\x04missing\x00"))
	}
	r.command("multi-statements off", rawJoin("\x1b\x01\x00"))
	reply := r.query("USE shop; DELETE FROM item")
	if len(reply) != 1 || reply[0][0] != mysql.ERR_HEADER {
		r.t.Errorf("two statements with multi-statements off got %q", reply)
	}
	r.queries("DO 1") // the proxy gives that error itself, so the target's count of warnings differs until now
	r.command("no such option", rawJoin("\x1b\x09\x00"))
	r.command("multi-statements on", rawJoin("\x1b\x00\x00"))
	r.queries("USE shop; SELECT id FROM item")
}

func talkStatements(r *transcript) {
	r.prepared("SELECT * FROM missing WHERE id = ?")
	r.command("no parameters", r.executeCommand(r.prepared("SELECT * FROM item"), 0, false))
	r.command("nothing at all", r.executeCommand(r.prepared("DO 1"), 0, false))
	insert := r.prepared("INSERT INTO item (id, name) VALUES (?, ?)")
	r.command("with types", r.executeCommand(insert, 0, true, "10", "ten"))
	r.command("without types", r.executeCommand(insert, 0, false, "11", "eleven"))
	r.command("failing", r.executeCommand(insert, 0, false, "11", "again"))
	r.command("long data", rawJoin("\x18", insert, "\x01\x00", "first "))
	r.command("long data", rawJoin("\x18", insert, "\x01\x00", strings.Repeat("z", 100_000)))
	r.queries("SELECT 'between long data and its execution'")
	r.command("with long data", r.executeCommand(insert, 0, false, "12", ""))
	r.command("long data to drop", rawJoin("\x18", insert, "\x01\x00", "dropped"))
	r.command("reset", rawJoin("\x1a", insert))
	r.command("after the reset", r.executeCommand(insert, 0, false, "13", "thirteen"))
	r.queries("ALTER TABLE item ADD extra INT", "CREATE PROCEDURE give(OUT n INT) BEGIN SELECT 1; SET n = 7; END")
	r.command("after DDL", r.executeCommand(insert, 0, false, "14", "fourteen"))
	r.command("out parameter", r.executeCommand(r.prepared("CALL give(?)"), 0, true, "0"))
	r.command("close", rawJoin("\x19", insert))
	r.command("close an unknown one", rawJoin("\x19", rawInt(1<<30, 4)))
	r.command("execute an unknown one", r.executeCommand(rawInt(1<<30, 4), 0, false))
	r.command("reset an unknown one", rawJoin("\x1a", rawInt(1<<30, 4)))
	r.prepared("SELECT name FROM item WHERE id = ?")
	r.command("the last one, which only MariaDB knows", r.executeCommand("\xff\xff\xff\xff", 0, true, "10"))
	r.queries("SELECT * FROM item")
}

func talkCursors(r *transcript) {
	rows, other := r.prepared("SELECT * FROM item WHERE id >= ?"), r.prepared("SELECT id FROM item")
	fetch := func(id string, count uint32) {
		reply := r.exchange(rawJoin("\x1c", id, rawInt(count, 4)))
		if reply[0][0] == mysql.ERR_HEADER {
			reply[0] = reply[0][:3] // the text holds the id
		}
		r.note("fetch", reply)
	}
	fetch(rows, 1)
	r.command("open", r.executeCommand(rows, mysql.CURSOR_TYPE_READ_ONLY, true, "1"))
	r.command("open another", r.executeCommand(other, mysql.CURSOR_TYPE_READ_ONLY, false))
	fetch(rows, 2)
	r.queries("SELECT 'between fetches'")
	fetch(other, 9)
	fetch(rows, 2)
	fetch(rows, 2)
	r.command("open on no rows", r.executeCommand(rows, mysql.CURSOR_TYPE_READ_ONLY, false, "99"))
	fetch(rows, 2)
	r.command("a cursor that cannot be", r.executeCommand(r.prepared("DELETE FROM item"), mysql.CURSOR_TYPE_READ_ONLY, false))
}

func talkResets(r *transcript) {
	changeUser := func(schema string) {
		r.start(rawJoin("\x11", rawUser, "\x00\x00", schema, "\x00\x2d\x00mysql_native_password\x00"))
		r.wantOK(r.verdict())
	}
	for _, reset := range []func(){func() { r.command("reset", []byte{mysql.COM_RESET_CONNECTION}) }, func() { changeUser("shop") }} {
		id := r.prepared("DELETE FROM item")
		r.queries("SET @kept = 1, sql_mode = 'ANSI_QUOTES'", "BEGIN", `DELETE FROM "item"`)
		reset()
		r.note("a statement from before", [][]byte{r.exchange(r.executeCommand(id, 0, false))[0][:3]})
		r.queries(`SELECT @kept, "item", id FROM item`)
	}
	changeUser("")
	r.queries("SELECT * FROM item", "SELECT id FROM shop.item")
}

func TestRowsThatHoldNamesAreRestoredInEveryFormat(t *testing.T) {
	eachProtocolServer(t, func(t *testing.T, _ *harness.Server, proxy *harness.Proxy) {
		proxy.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.item (id INT)")
		for _, capabilities := range protocolStyles {
			c := rawConnect(t, proxy.Addr, capabilities)
			const checksum = "CHECKSUM TABLE shop.item"
			id := c.prepare(checksum)
			for _, command := range [][]byte{c.queryCommand(checksum), c.executeCommand(id, 0, false), c.executeCommand(id, mysql.CURSOR_TYPE_READ_ONLY, false)} {
				harness.Contains(t, string(bytes.Join(c.exchange(command), nil)), "\x09shop.item")
			}
		}
	})
}

func TestPacketsAroundTheFrameSize(t *testing.T) {
	offsets := []int{-4, 0}
	if harness.Soak() {
		offsets = []int{-8, -7, -6, -4, -1, 0, 1, rawFrame - 7, rawFrame, 40_000_000 - rawFrame}
	}
	talk := func(r *transcript) {
		for i, offset := range offsets {
			size := rawFrame + offset
			// padded returns a command of exactly size bytes.
			padded := func(command func(filler string) []byte) []byte {
				probe := strings.Repeat("p", size-100)
				return command(probe + strings.Repeat("p", size-len(command(probe))))
			}
			r.command("query", padded(func(filler string) []byte {
				return r.queryCommand(fmt.Sprintf("INSERT INTO item (id, name) VALUES (%d, '%s')", 10+i, filler))
			}))
			id := r.prepared("SELECT CRC32(?) FROM item LIMIT 1")
			r.command("execution", padded(func(filler string) []byte { return r.executeCommand(id, 0, true, filler) }))
			// From 16 MiB a row starts with the same byte as an EOF.
			r.queries(fmt.Sprintf("SELECT REPEAT('r', %d) FROM item LIMIT 2", size-4), fmt.Sprintf("SELECT REPEAT('r', %d)", size+1))
		}
		r.queries("SELECT id, LENGTH(name), CRC32(name) FROM item")
	}
	eachProtocolServer(t, func(t *testing.T, server *harness.Server, proxy *harness.Proxy) {
		for _, style := range []string{"modern", "zstd", "zlib", "classic EOF"}[:harness.Scale(3, 4)] {
			compareTranscripts(t, server, proxy, protocolStyles[style], talk)
		}
	})
}

func TestCommandsThatCannotBeRoutedAreRefused(t *testing.T) {
	eachProtocolServer(t, func(t *testing.T, server *harness.Server, proxy *harness.Proxy) {
		c := rawConnect(t, proxy.Addr, rawBasic)
		c.exec("CREATE DATABASE shop", "CREATE TABLE shop.item (id INT)", "BEGIN", "INSERT INTO shop.item VALUES (1)")
		replication := []byte{mysql.COM_BINLOG_DUMP, mysql.COM_BINLOG_DUMP_GTID, mysql.COM_REGISTER_SLAVE}
		for _, code := range append([]byte{mysql.COM_DROP_DB, mysql.COM_TABLE_DUMP, mysql.COM_PROCESS_INFO, mysql.COM_CLONE, 0xfa}, replication...) {
			reply := string(bytes.Join(c.exchange(append([]byte{code}, "archive"...)), nil))
			harness.Contains(t, reply, "#HY000tableroute: ErrUnsupportedCommand: ")
			harness.Equal(t, strings.Contains(reply, "tableroute relay"), slices.Contains(replication, code))
		}
		c.exec("COMMIT")
		harness.Equal(t, server.Column(t, "SELECT id FROM archive.item_routed"), []string{"1"})
	})
}

func TestKillTakesTheGreetingsID(t *testing.T) {
	eachProtocolServer(t, func(t *testing.T, server *harness.Server, proxy *harness.Proxy) {
		c := rawConnect(t, proxy.Addr, rawBasic)
		c.start(c.queryCommand("SELECT SLEEP(1000) FROM mysql.user"))
		awaitRunning(t, server, "SELECT SLEEP")
		proxy.Exec(t, fmt.Sprint("KILL QUERY ", c.connectionID()))
		harness.Contains(t, string(bytes.Join(c.collect(), nil)), "interrupted")
		proxy.Exec(t, fmt.Sprint("KILL ", c.connectionID()))
		c.awaitClose() // without having sent anything
	})
}

func awaitRunning(t *testing.T, server *harness.Server, start string) {
	t.Helper()
	harness.Eventually(t, "the statement runs", func() bool {
		return server.Value(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE ?", start+"%") != "0"
	})
}

func TestClientsThatPreferCompressionConnect(t *testing.T) {
	eachProtocolServer(t, func(t *testing.T, _ *harness.Server, proxy *harness.Proxy) {
		option := "--compression-algorithms=zstd,zlib,uncompressed"
		if proxy.Flavor == harness.MariaDB {
			option = "--compress"
		}
		harness.Equal(t, proxy.Client(t, "mysql", option, "-Ne", "SELECT 1").Output(), "1\n")
		harness.Equal(t, proxy.Connect(t, "?compress=true").Value("SELECT 1"), "1")
	})
}
