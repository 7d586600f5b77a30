package follow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// totalBalance is the sum over accounts after every whole transaction.
const totalBalance = 1000

// laxMode lets the edges in.
const laxMode = "SET sql_mode = 'ALLOW_INVALID_DATES'"

// createShop makes the schema that a workload changes, with about so many rows in its largest table.
func createShop(t *testing.T, source harness.Endpoint, rows int) {
	edges := edgesOf(source.Flavor)
	conn := source.Connect(t, "")
	defer conn.Close()
	conn.ExecAll(laxMode, "CREATE DATABASE shop", "USE shop",
		"CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL)",
		"INSERT INTO accounts VALUES (0, 1000), (1, 0), (2, 0), (3, 0), (4, 0)",
		"CREATE TABLE seats (id INT PRIMARY KEY, holder INT UNIQUE, note TEXT)",
		"INSERT INTO seats SELECT id, id, 'a note' FROM accounts",
		"CREATE TABLE parents (id INT PRIMARY KEY, name VARCHAR(20))",
		`CREATE TABLE children (id INT PRIMARY KEY, parent INT, n INT DEFAULT 0,
			FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE ON UPDATE CASCADE)`,
		`CREATE TABLE toys (id INT PRIMARY KEY, child INT,
			CONSTRAINT owner FOREIGN KEY (child) REFERENCES children (id) ON DELETE SET NULL)`,
		"CREATE TABLE audit (what VARCHAR(20), amount FLOAT)",
		"CREATE TRIGGER audited AFTER INSERT ON parents FOR EACH ROW INSERT INTO audit VALUES (NEW.name, NEW.id / 3)",
		"CREATE TABLE words (word VARCHAR(20), n INT, uses INT, PRIMARY KEY (word, n))",
		"CREATE TABLE docs (id INT PRIMARY KEY, other JSON, doc JSON)",
		"CREATE TABLE bulk (id INT AUTO_INCREMENT PRIMARY KEY, k INT, pad CHAR(30), KEY (k))",
		"INSERT INTO bulk (k, pad) VALUES (1, 'pad')",
		"CREATE VIEW rich AS SELECT id FROM accounts WHERE balance > 100",
		"CREATE VIEW also_rich AS SELECT id FROM rich",
		"CREATE PROCEDURE count_rich() SELECT COUNT(*) FROM rich")
	conn.ExecAll(edges.create("")...)
	for row := range edgeRows {
		conn.ExecAll(edges.insert("", row, row)...)
	}
	for have := 1; have < rows; have *= 2 {
		conn.Exec(fmt.Sprintf("INSERT INTO bulk (k, pad) SELECT id %% 97, MID(SHA2(id, 256), 1, 30) FROM bulk LIMIT %d",
			rows-have))
	}
}

// workload makes random changes to the shop. The source refuses some of them, as it does an application's.
type workload struct {
	t      *testing.T
	source harness.Endpoint
	random *rand.Rand
	conn   *harness.Conn
	edges  edgeTables

	accepted, refused int
}

func newWorkload(t *testing.T, source harness.Endpoint, seed uint64) *workload {
	return &workload{t: t, source: source, random: rand.New(rand.NewPCG(seed, 1)), edges: edgesOf(source.Flavor)}
}

// try reports whether the source took every statement. It stops at the first that it did not.
func (w *workload) try(statements ...string) bool {
	for _, statement := range statements {
		if w.conn == nil {
			return false
		}
		err := w.conn.Try(statement)
		if err == nil {
			w.accepted++
			continue
		}
		w.refused++
		const syntaxError, unknownVariable = 1064, 1193
		switch harness.ErrorCode(err) {
		case syntaxError, unknownVariable:
			w.t.Errorf("%.200s: %v", statement, err)
		case 0: // The source was killed.
			w.conn.Close()
			w.conn = nil
		}
		return false
	}
	return true
}

func (w *workload) pick(choices ...string) string { return choices[w.random.IntN(len(choices))] }

// fill replaces each ? with a small number.
func (w *workload) fill(statement string) string {
	for strings.Contains(statement, "?") {
		statement = strings.Replace(statement, "?", fmt.Sprint(w.random.IntN(12)), 1)
	}
	return statement
}

func (w *workload) step() {
	if w.conn == nil {
		conn, err := w.source.Dial(w.t, "shop")
		if err != nil {
			return
		}
		w.conn = conn
		w.try(laxMode)
		w.finishPrepared()
	}
	switch n := w.random.IntN(100); {
	case n < 6:
		w.changeSchema()
	case n < 16:
		w.changeSession()
	case n < 22:
		w.distributed()
	default:
		w.try("BEGIN")
		w.changeRows()
		w.try(w.pick("COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"))
	}
}

// finishPrepared commits the XA transactions that a crash has left.
func (w *workload) finishPrepared() {
	if w.conn == nil {
		return
	}
	prepared, _ := w.conn.TryRows("XA RECOVER") // After a failure the next connection does it.
	for _, row := range prepared {
		w.try("XA COMMIT '" + row[3] + "'")
	}
}

func (w *workload) changeSession() {
	settings := []string{
		"binlog_row_image = " + w.pick("FULL", "MINIMAL", "NOBLOB"),
		"time_zone = '" + w.pick("+00:00", "+13:00", "-09:30", "SYSTEM") + "'",
	}
	if w.source.Flavor == harness.MariaDB {
		settings = append(settings, "gtid_domain_id = "+w.pick("0", "7"), "GLOBAL log_bin_compress = "+w.pick("0", "1"))
	} else {
		settings = append(settings, "binlog_row_value_options = '"+w.pick("", "PARTIAL_JSON", "PARTIAL_JSON")+"'",
			"binlog_transaction_compression = "+w.pick("0", "1"))
	}
	w.try("SET " + strings.Join(settings, ", "))
	if w.random.IntN(5) == 0 {
		w.try("FLUSH BINARY LOGS")
	}
}

func (w *workload) distributed() {
	xid := fmt.Sprintf("'x%d'", w.random.IntN(3))
	w.try("XA START " + xid)
	w.transfer() // A crash can lose a prepared transaction that changed nothing.
	w.changeRows()
	w.try("XA END " + xid)
	if w.random.IntN(4) == 0 {
		w.try("XA COMMIT " + xid + " ONE PHASE")
		return
	}
	w.try("XA PREPARE " + xid)
	w.try(w.pick("XA COMMIT ", "XA COMMIT ", "XA ROLLBACK ") + xid)
}

func (w *workload) transfer() {
	amount := 1 + w.random.IntN(50)
	w.try(fmt.Sprintf("UPDATE accounts SET balance = balance - %d WHERE id = %d", amount, w.random.IntN(5)),
		fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", amount, w.random.IntN(5)))
}

func (w *workload) changeRows() {
	for range 1 + w.random.IntN(6) {
		switch n, id, row := w.random.IntN(40), w.random.IntN(12), w.random.IntN(edgeRows); {
		case n < 4:
			w.transfer()
		case n < 7:
			a, b := w.random.IntN(2), 2+w.random.IntN(3)
			w.try(fmt.Sprintf("SELECT holder INTO @a FROM seats WHERE id = %d", a),
				fmt.Sprintf("SELECT holder INTO @b FROM seats WHERE id = %d", b),
				fmt.Sprintf("UPDATE seats SET holder = NULL WHERE id = %d", a),
				fmt.Sprintf("UPDATE seats SET holder = @a WHERE id = %d", b),
				fmt.Sprintf("UPDATE seats SET holder = @b WHERE id = %d", a))
		case n < 9:
			w.try("SAVEPOINT s", w.fill("DELETE FROM parents WHERE id = ?"), "ROLLBACK TO s")
		case n == 9:
			w.try(w.edges.insert("", id, row)...)
		case n == 10:
			w.try(w.edges.update("", id, row)...)
		case n == 11:
			w.try(w.edges.remove("", id)...)
		default:
			w.try(w.fill(strings.ReplaceAll(w.pick(rowChanges...), "{t}", w.pick(changing...))))
		}
	}
}

var rowChanges = []string{
	"INSERT IGNORE INTO parents VALUES (?, 'p?'), (?, 'P?')",
	"REPLACE INTO parents VALUES (?, 'replaced')",
	"UPDATE parents SET id = ? WHERE id = ?",
	"DELETE FROM parents WHERE id = ?",
	"INSERT IGNORE INTO children (id, parent) SELECT id * 10 + ?, id FROM parents",
	"UPDATE children SET n = n + 1 WHERE parent > ?",
	"INSERT IGNORE INTO toys SELECT id + ?, id FROM children",
	"DELETE FROM toys WHERE child IS NULL AND id % 12 = ?",
	"INSERT INTO audit VALUES ('same', 0.1), ('same', 0.1), ('SAME', 0.1), ('same ', 0.1), (NULL, NULL)",
	"UPDATE audit SET amount = amount + ? WHERE what = 'same' LIMIT 2",
	"DELETE FROM audit LIMIT ?",
	"INSERT INTO words VALUES ('é?', 1, 0), ('E?', 1, 0) ON DUPLICATE KEY UPDATE uses = uses + 1",
	"UPDATE words SET word = UPPER(word) WHERE uses = ?",
	"DELETE FROM words WHERE uses > ?",
	`REPLACE INTO docs VALUES (?, '[1]', JSON_OBJECT('a', ?, 'b c', JSON_ARRAY(1, 2, 3), 'pad', REPEAT('x', 300)))`,
	`UPDATE docs SET doc = JSON_SET(doc, '$.a', ?, '$."b c"[0]', ?, '$.pad', REPEAT('y', 200 + ?)) WHERE id > ?`,
	`UPDATE docs SET doc = JSON_REPLACE(JSON_REMOVE(doc, '$."b c"[1]'), '$.a', 'z'), other = '[?]' WHERE id < ?`,
	"UPDATE bulk SET k = k + 1 WHERE id = ? * 3000 + ?",
	"INSERT INTO bulk (k, pad) VALUES (?, 'new')",
	"DELETE FROM bulk WHERE id = ? * 2999 + ?",
	// MariaDB's own log is wrong for a REPLACE that names only some columns, if the image is minimal.
	"INSERT INTO {t} (id, v) VALUES (?, ?), (?, ?) ON DUPLICATE KEY UPDATE v = ?",
	"UPDATE {t} SET v = v + 1 WHERE id > ?",
	"DELETE FROM {t} WHERE id = ?",
}

// changing holds the tables that DDL changes.
var changing = []string{"t0", "t1", "t2"}

var schemaChanges = []string{
	"CREATE TABLE {t} (id INT PRIMARY KEY, v INT UNSIGNED) CHARSET latin1",
	"CREATE TABLE {t} (id INT PRIMARY KEY, v BIGINT) PARTITION BY HASH (id) PARTITIONS 2",
	"CREATE TABLE {t} LIKE {other}",
	"CREATE TABLE {t} (PRIMARY KEY (id)) SELECT id, balance + 5000 AS v FROM accounts",
	"ALTER TABLE {t} ADD COLUMN c? VARCHAR(10) DEFAULT 'é?' FIRST",
	"ALTER TABLE {t} ADD COLUMN c? DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) AFTER id",
	"ALTER TABLE shop.{t} ADD c? ENUM('x', 'y') NOT NULL DEFAULT 'y', ADD KEY (v)",
	"ALTER TABLE {t} DROP COLUMN c?",
	"ALTER TABLE {t} CHANGE c? c? TEXT",
	"ALTER TABLE {t} MODIFY v BIGINT UNSIGNED AFTER id",
	"ALTER TABLE {t} CONVERT TO CHARACTER SET utf8mb4",
	"CREATE INDEX i? ON {t} (v)",
	"RENAME TABLE {t} TO swap, {other} TO {t}, swap TO {other}",
	"ALTER TABLE {t} RENAME TO {other}",
	"TRUNCATE TABLE {t}",
	"DROP TABLE {t}",
	"CREATE DATABASE IF NOT EXISTS shop",
	"ALTER DATABASE shop CHARACTER SET latin1",
	"ALTER DATABASE CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
	"CREATE OR REPLACE VIEW rich AS SELECT id FROM accounts WHERE balance > ?",
}

// onlineChange is how pt-online-schema-change works.
var onlineChange = []string{
	"CREATE TABLE _{t}_new LIKE {t}",
	"ALTER TABLE _{t}_new ADD COLUMN c? INT DEFAULT ?",
	"CREATE TRIGGER osc AFTER UPDATE ON {t} FOR EACH ROW REPLACE INTO _{t}_new (id, v) VALUES (NEW.id, NEW.v)",
	"UPDATE {t} SET v = v + 1",
	"INSERT IGNORE INTO _{t}_new (id, v) SELECT id, v FROM {t}",
	"RENAME TABLE {t} TO _{t}_old, _{t}_new TO {t}",
}

func (w *workload) changeSchema() {
	table := w.pick(changing...)
	others := slices.DeleteFunc(slices.Clone(changing), func(name string) bool { return name == table })
	names := strings.NewReplacer("{t}", table, "{other}", w.pick(others...))
	if w.random.IntN(8) > 0 {
		w.try(w.fill(names.Replace(w.pick(schemaChanges...))))
		w.try(names.Replace("CREATE TABLE IF NOT EXISTS {other} (id INT PRIMARY KEY, v INT)"))
		return
	}
	for _, statement := range onlineChange {
		if !w.try(w.fill(names.Replace(statement))) {
			break
		}
	}
	w.try("DROP TRIGGER IF EXISTS osc", names.Replace("DROP TABLE IF EXISTS _{t}_new, _{t}_old"))
}

// finish fails a workload that did too little to prove anything.
func (w *workload) finish() {
	w.t.Helper()
	if w.conn != nil {
		w.conn.Close()
		w.conn = nil
	}
	if w.accepted < 3*w.refused {
		w.t.Errorf("the source took %d statements, and refused %d", w.accepted, w.refused)
	}
}
