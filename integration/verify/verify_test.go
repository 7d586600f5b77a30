package verify

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// verifyPair is a source with the schema sales, and a target with the schema archive.
type verifyPair struct {
	t              *testing.T
	from, to       harness.Endpoint
	source, target *harness.Conn
	live           bool // writes may be under way
}

func newVerifyPair(t *testing.T, from, to harness.Endpoint) verifyPair {
	t.Helper()
	from.Exec(t, "CREATE DATABASE sales")
	to.Exec(t, "CREATE DATABASE archive")
	const options = "?multiStatements=true&sql_mode=''"
	return verifyPair{t, from, to, from.Connect(t, "sales"+options), to.Connect(t, "archive"+options), false}
}

func verifyOnOneServer(t *testing.T, flavor harness.Flavor) verifyPair {
	t.Helper()
	server := harness.Shared(t, flavor).Endpoint
	return newVerifyPair(t, server, server)
}

func (p verifyPair) both(sql string) {
	p.t.Helper()
	p.source.Exec(sql)
	p.target.Exec(sql)
}

func (p verifyPair) run(args ...string) harness.Result {
	p.t.Helper()
	return p.command(args...).Run()
}

func (p verifyPair) command(args ...string) *harness.Cmd {
	p.t.Helper()
	common := []string{"verify", "--route", "sales.*=archive.{table}", "--source", p.from.URL(), "--target", p.to.URL()}
	if !p.live {
		common = append(common, "--settle", "0")
	}
	return harness.Tableroute(p.t, append(common, args...)...)
}

func (p verifyPair) want(code int, report string, args ...string) {
	p.t.Helper()
	got := p.run(args...)
	if want := strings.TrimPrefix(report, "\n"); got.Code != code || got.Stdout != want {
		p.t.Errorf("verify %q exited with %d:\n%s%s\nwant %d:\n%s", args, got.Code, got.Stdout, got.Stderr, code, want)
	}
}

func TestVerifyFindsOneChangedAndTwoSwappedValues(t *testing.T) {
	t.Parallel()
	rows := harness.Scale(50_000, 1_000_000)
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		p := verifyOnOneServer(t, flavor)
		p.source.Exec(fmt.Sprintf(`CREATE TABLE orders (id INT PRIMARY KEY, total INT, note VARCHAR(20));
			INSERT INTO orders WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
			SELECT a.i * 1000 + b.i, b.i, 'note' FROM n a, n b WHERE a.i < %d ORDER BY 1`, rows/1000))
		p.target.Exec("CREATE TABLE orders LIKE sales.orders; INSERT INTO orders SELECT * FROM sales.orders")
		p.want(0, fmt.Sprintf("ok   sales.orders -> archive.orders: %[1]d rows\n1 table and %[1]d rows compared, 0 failed\n", rows))

		p.target.Exec("UPDATE orders SET note = 'notE' WHERE id = 31337; UPDATE orders SET total = 11 - total WHERE id IN (5, 6)")
		p.want(1, fmt.Sprintf(`
FAIL sales.orders -> archive.orders: %[1]d rows, 3 changed
     changed id=5 (total)
     changed id=6 (total)
     changed id=31337 (note)
1 table and %[1]d rows compared, 1 failed
`, rows), "--chunk-rows", "10000")
	})
}

func TestVerifyCopesWithEveryKindOfKey(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		p := verifyOnOneServer(t, flavor)
		p.both(`
			CREATE TABLE big (id BIGINT UNSIGNED PRIMARY KEY);
			INSERT INTO big VALUES (18446744073709551611), (18446744073709551612), (18446744073709551613), (18446744073709551614);
			CREATE TABLE bytes (k VARBINARY(4), e ENUM('z', 'a'), v INT, PRIMARY KEY (k, e));
			INSERT INTO bytes VALUES ('', 'z', 1), (0x00, 'a', 1), (0x00, 'z', 1), (0x0000, 'a', 1), (0xff27, 'a', 1);
			CREATE TABLE composite (day DATETIME(3) NOT NULL, who VARCHAR(9) CHARSET latin1 NOT NULL, v INT, UNIQUE (day, who));
			INSERT INTO composite VALUES ('0000-00-00', 'a', 1), ('2024-01-01 00:00:00.5', 'é', 1), ('2024-01-01 00:00:00.5', 'O''B\\', 1),
				('2024-01-01 00:00:00.5', 'Z', 1), ('2024-01-02', 'a\nb', 1);
			CREATE TABLE keyless (a VARCHAR(9), b VARCHAR(9), UNIQUE (b));
			INSERT INTO keyless VALUES ('twice', NULL), ('twice', NULL), ('ab', 'c')`)
		if got := p.run("--chunk-rows", "1"); got.Code != 0 || !strings.Contains(got.Stdout, "4 tables and 17 rows") {
			t.Fatalf("equal tables: %+v", got)
		}
		p.target.Exec(`
			UPDATE big SET id = id + 2 WHERE id = 18446744073709551613;
			UPDATE bytes SET v = NULL WHERE k = 0xff27;
			UPDATE composite SET v = 2 WHERE who IN ('é', 'O''B\\', 'a\nb');
			DELETE FROM keyless WHERE a = 'twice'; UPDATE keyless SET a = 'a', b = 'bc'`)
		for _, chunkRows := range []string{"1", "2", "1000"} {
			p.want(1, `
FAIL sales.big -> archive.big: 4 rows, 1 missing, 1 extra
     missing id=18446744073709551613
     extra id=18446744073709551615
FAIL sales.bytes -> archive.bytes: 5 rows, 1 changed
     changed k=0xFF27, e='a' (v)
FAIL sales.composite -> archive.composite: 5 rows, 3 changed
     changed day='2024-01-01 00:00:00.500', who='é' (v)
     changed day='2024-01-02 00:00:00.000', who='a\nb' (v)
     changed day='2024-01-01 00:00:00.500', who='O\'B\\' (v)
FAIL sales.keyless -> archive.keyless: 3 rows, 3 missing, 1 extra
     missing a='ab', b='c'
     missing a='twice', b=NULL
     missing a='twice', b=NULL
     extra a='a', b='bc'
4 tables and 17 rows compared, 4 failed
`, "--chunk-rows", chunkRows)
		}
	})
}

// Each column has two values that a careless comparison takes for equal.
var verifyLookalikes = []struct{ column, sqlType, a, b string }{
	{"empty_text", "VARCHAR(9)", "NULL", "''"},
	{"marker", "VARCHAR(9)", "NULL", "'N'"},
	{"empty_blob", "BLOB", "''", "NULL"},
	{"padding", "VARCHAR(9)", "'a'", "'a '"},
	{"accent", "TEXT", "'e'", "'é'"},
	{"emoji", "VARCHAR(9)", "'😀'", "'😁'"},
	{"raw", "VARBINARY(9)", "0xfe", "0xff"},
	{"single", "FLOAT", "1.0000001", "1.0000002"},
	{"precise", "DOUBLE", "0.1e0 + 0.2e0", "0.3e0"},
	{"money", "DECIMAL(40, 20)", "1.00000000000000000001", "1.00000000000000000002"},
	{"bits", "BIT(9)", "b'110000000'", "b'110000001'"},
	{"moment", "TIMESTAMP(6) NULL", "'2024-01-01 00:00:00.000001'", "'2024-01-01 00:00:00.000002'"},
	{"span", "TIME(1)", "'-00:00:00.5'", "'00:00:00.5'"},
	{"document", "JSON", `'{"a": 1}'`, `'{"a": "1"}'`},
	{"place", "GEOMETRY", "POINT(1, 2)", "POINT(2, 1)"},
	{"choices", "SET('a', 'b')", "''", "NULL"},
	{"hidden", "INT INVISIBLE", "0", "NULL"},
	{"long_text", "LONGTEXT", "CONCAT(REPEAT('x', 70000), 'a')", "CONCAT(REPEAT('x', 70000), 'b')"},
}

func TestVerifyTellsLookalikesApartAcrossFlavors(t *testing.T) {
	t.Parallel()
	mysql, mariadb := harness.Shared(t, harness.MySQL), harness.Shared(t, harness.MariaDB)
	for _, servers := range [][2]*harness.Server{{mysql, mariadb}, {mariadb, mysql}} {
		mysql.Wipe(t)
		mariadb.Wipe(t)
		p := newVerifyPair(t, servers[0].Endpoint, servers[1].Endpoint)
		var columns, initial, changes []string
		report := fmt.Sprintf("FAIL sales.t -> archive.t: %[1]d rows, %[1]d changed\n", len(verifyLookalikes))
		for id, c := range verifyLookalikes {
			columns, initial = append(columns, c.column+" "+c.sqlType), append(initial, c.column+" = "+c.a)
			changes = append(changes, fmt.Sprintf("UPDATE t SET %s = %s WHERE id = %d", c.column, c.b, id))
			report += fmt.Sprintf("     changed id=%d (%s)\n", id, c.column)
		}
		p.both("CREATE TABLE t (id INT PRIMARY KEY, " + strings.Join(columns, ", ") + ")")
		for id := range verifyLookalikes {
			p.both(fmt.Sprintf("INSERT INTO t SET id = %d, %s", id, strings.Join(initial, ", ")))
		}
		summary := fmt.Sprintf("1 table and %d rows compared, ", len(verifyLookalikes))
		p.want(0, fmt.Sprintf("ok   sales.t -> archive.t: %d rows\n%s0 failed\n", len(verifyLookalikes), summary))
		p.target.Exec(strings.Join(changes, ";"))
		p.want(1, report+summary+"1 failed\n")
	}
}

func TestVerifyAcceptsAnArchiveOfAnotherShape(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		p := verifyOnOneServer(t, flavor)
		p.source.Exec("CREATE TABLE people (name VARCHAR(9) CHARSET latin1 PRIMARY KEY, age INT(4) ZEROFILL); CREATE TABLE history (id INT PRIMARY KEY, v INT)")
		p.target.Exec("CREATE TABLE people (AGE BIGINT, archived DATE, name VARCHAR(20) COLLATE utf8mb4_bin PRIMARY KEY); CREATE TABLE history (id INT, v INT)")
		p.both("INSERT INTO people (name, age) VALUES ('a', 1), ('B', 2), ('é', 3), ('Z', 4); INSERT INTO history VALUES (1, 1), (2, 2)")
		p.target.Exec("INSERT INTO history VALUES (1, 0), (1, 5), (NULL, 0), (9, 9)")
		const people = `ok   sales.people -> archive.people: 4 rows
     not compared, as only the target has them: archived
     note: name is varchar(9) latin1_swedish_ci NOT NULL on the source, and varchar(20) utf8mb4_bin NOT NULL on the target
     note: age is int unsigned zerofill on the source, and bigint on the target
`
		const history = `     note: id is int NOT NULL on the source, and int on the target
     note: only the source has the primary key (id)
`
		p.want(0, "ok   sales.history -> archive.history: 2 rows, 4 extra\n"+history+people+"2 tables and 6 rows compared, 0 failed\n",
			"--allow-extra-rows", "--chunk-rows", "1")
		p.want(1, `
FAIL sales.history -> archive.history: 2 rows, 4 extra
`+history+`     extra id=1
     and 3 more; raise --show-rows to see them
`+people+"2 tables and 6 rows compared, 1 failed\n", "--show-rows", "1")

		p.target.Exec("DELETE FROM history WHERE id = 2")
		p.want(1, `
FAIL sales.history -> archive.history: 2 rows, 1 missing, 4 extra
`+history+`     missing id=2
1 table and 2 rows compared, 1 failed
`, "--allow-extra-rows", "--tables", "sales.history")
	})
}

func TestVerifyNamesWhatItCannotCompare(t *testing.T) {
	t.Parallel()
	p := verifyOnOneServer(t, harness.MySQL)
	p.both("CREATE TABLE `odd.``name` (`a``b` INT PRIMARY KEY); CREATE TABLE narrow (id INT); CREATE TABLE shared (id INT); CREATE VIEW v AS SELECT 1 AS one")
	p.source.Exec(`CREATE TABLE absent (id INT); ALTER TABLE narrow ADD lost INT;
		CREATE DATABASE crm; CREATE TABLE crm.shared (id INT); CREATE DATABASE other; CREATE TABLE other.t (id INT)`)
	const conflict = "ErrTableRouteConflict: crm.shared and sales.shared both route to archive.shared; add {schema} to target-table"
	p.want(1, `
FAIL crm.shared -> archive.shared: `+conflict+`
FAIL sales.absent -> archive.absent: missing from the target
FAIL sales.narrow -> archive.narrow: columns missing from the target: lost
ok   sales.odd.`+"`name -> archive.odd.`"+`name: 0 rows
FAIL sales.shared -> archive.shared: `+conflict+`
ok   sales.v -> archive.v: view
6 tables and 0 rows compared, 4 failed
1 unrouted table left out, as the source and the target are the same server
`, "--route", "crm.*=archive.{table}")

	p.to.Exec(t, "CREATE USER writer IDENTIFIED BY 'writer-secret'", "GRANT INSERT ON archive.* TO writer")
	denied, wrongPassword := p, p
	denied.to, wrongPassword.to = p.to.As("writer", "writer-secret"), p.to.As("writer", "not-the-secret")
	for want, got := range map[string]harness.Result{
		"not compared: target: ERROR 1142": denied.run("--tables", "sales.shared"),
		"Access denied for user 'writer'":  wrongPassword.run(),
		"no table to compare":              p.run("--tables", "nothing.*"),
	} {
		harness.Equal(t, got.Code, 1)
		harness.Contains(t, got.Stdout+got.Stderr, want)
		harness.Equal(t, strings.Contains(got.Stdout+got.Stderr, "secret"), false)
	}
	harness.Equal(t, p.run("--workers", "0").Code, 2)
	harness.Equal(t, p.run("--tables", "sales").Code, 2)
}

func TestVerifyFailsWhenAServerGoesAway(t *testing.T) {
	t.Parallel()
	p := verifyOnOneServer(t, harness.MariaDB)
	p.both("CREATE TABLE t (id INT PRIMARY KEY)")
	p.source.Exec("INSERT INTO t VALUES (1)")
	cutter := harness.NewCutter(t, p.to)
	p.to = cutter.Endpoint
	for _, query := range []string{"SELECT COUNT(*)", "SELECT UNHEX"} {
		cutter.LoseReply(query)
		got := p.run()
		harness.Equal(t, []any{got.Code, got.Stdout}, []any{1, ""})
		harness.Contains(t, got.Stderr, "comparing sales.t: target:")
	}
}
