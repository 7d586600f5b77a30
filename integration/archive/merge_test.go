package archive

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const mergeRule = `
[[sink.dispatchers]]
matcher = ["shard_*.*"]
target-schema = "shop"
merge = true
`

func TestShardsMergeThroughARollingChange(t *testing.T) {
	t.Parallel()
	shardsEach := harness.Scale(6, 32)
	sources := []*harness.Server{startSource(t, harness.MariaDB), startSource(t, harness.MariaDB)}
	target := harness.Shared(t, harness.MariaDB)
	var conns []*harness.Conn
	for _, source := range sources {
		conn := source.Connect(t, "")
		conns = append(conns, conn)
		for shard := range shardsEach {
			conn.ExecAll(fmt.Sprint("CREATE DATABASE shard_", shard), fmt.Sprint("USE shard_", shard),
				"CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, code INT, amount INT NOT NULL, UNIQUE (code))",
				"INSERT INTO orders (code, amount) SELECT seq, RAND(1) * 100 FROM seq_1_to_10")
		}
	}
	job := newJob(t, target.Endpoint, mergeRule, sources...)
	job.catchUp()

	random := rand.New(rand.NewPCG(1, 2))
	write := func() {
		table, id := fmt.Sprintf("shard_%d.orders", random.IntN(shardsEach)), 1+random.IntN(12)
		conns[random.IntN(2)].ExecAll("BEGIN",
			fmt.Sprintf("UPDATE %s SET amount = amount + 1 WHERE id < %d", table, id),
			fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, id),
			fmt.Sprintf("REPLACE INTO %s (id, code, amount) VALUES (%d, %d, 1)", table, 1+random.IntN(12),
				random.IntN(12)), "COMMIT")
	}
	process := job.command("follow").Start()
	for i, n := range random.Perm(2 * shardsEach) {
		conns[n%2].Exec(fmt.Sprintf("ALTER TABLE shard_%d.orders ADD state CHAR(4) NOT NULL DEFAULT 'new', MODIFY amount "+
			"BIGINT NOT NULL", n/2))
		conns[n%2].Exec(fmt.Sprintf("UPDATE shard_%d.orders SET state = 'paid', amount = amount + 5e9 WHERE id = 3", n/2))
		for range 4 {
			write()
		}
		if i%(shardsEach/2) == 2 {
			process.WaitForLog(t, "following")
			kill(t, process)
			process = job.command("follow").Start()
		}
	}
	conns[0].ExecAll("TRUNCATE shard_3.orders", "DROP DATABASE shard_4")
	kill(t, process)
	job.catchUp()

	wantRows(t, target.Endpoint, columnsOf("shop", "orders"), "id int", "code int", "amount bigint", "state char(4)",
		"_source varchar(200)")
	for i, source := range sources {
		origin := string(rune('a' + i))
		job.succeeds(harness.Tableroute(t, "verify", "--config", job.config, "--origin", origin))
		for shard := range shardsEach {
			var want []string
			if i > 0 || shard != 4 {
				want = lines(t, source.Endpoint, fmt.Sprintf("SELECT * FROM shard_%d.orders", shard))
			}
			wantRows(t, target.Endpoint,
				fmt.Sprintf("SELECT id, code, amount, state FROM shop.orders WHERE _source = '%s/shard_%d.orders'", origin,
					shard), want...)
		}
	}
}

// Each change is made to one shard and then to the other, and both must be whole in between.
func TestMergedTableFollowsEachKindOfChange(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source, target := startSource(t, flavor), harness.Shared(t, flavor)
		conn := source.Connect(t, "")
		job := newJob(t, target.Endpoint, mergeRule+"history-table = '{table}_history'\n", source)
		job.catchUp()
		for _, change := range []string{
			`CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(5) CHARSET latin1, b DECIMAL(5,2) NOT NULL, e ENUM('x', 'y'), KEY (b))
			  PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (2), PARTITION p1 VALUES LESS THAN MAXVALUE);
			INSERT INTO t VALUES (1, 'é', 1.25, 'x'), (2, 'b', 2.75, 'y'), (3, 'c', 3, NULL);
			ALTER TABLE t ADD n INT NOT NULL, ADD made TIMESTAMP DEFAULT CURRENT_TIMESTAMP, MODIFY e ENUM('z', 'y', 'x');
			INSERT INTO t (id, b, e, n) VALUES (4, 4, 'z', 4)`,

			`ALTER TABLE t CHANGE a name VARCHAR(9) CHARSET utf8mb4, MODIFY b DECIMAL(5,0) NOT NULL;
			ALTER TABLE t DROP PARTITION p0; ALTER TABLE t REMOVE PARTITIONING; CREATE UNIQUE INDEX by_name ON t (name);
			ANALYZE TABLE t; ALTER TABLE t DROP n; INSERT INTO t (id, name, b) VALUES (5, '😀', 5)`,

			`CREATE TABLE _t_new LIKE t; ALTER TABLE _t_new DROP made, ADD late INT DEFAULT 9;
			INSERT INTO _t_new (id, name, b, e) SELECT id, name, b, e FROM t;
			RENAME TABLE t TO _t_old, _t_new TO t; DROP TABLE _t_old; DELETE FROM t WHERE id = 2`,
		} {
			for shard := range 2 {
				conn.ExecAll(fmt.Sprint("CREATE DATABASE IF NOT EXISTS shard_", shard), fmt.Sprint("USE shard_", shard))
				conn.ExecAll(strings.Split(change, ";")...)
				job.catchUp()
				wantShardsWhole(t, source.Endpoint, target.Endpoint)
			}
		}
		wantRows(t, target.Endpoint, columnsOf("shop", "t"),
			"id int", "name varchar(9)", "b decimal(5,0)", "e enum('z','y','x')", "late int", "_source varchar(200)")
		wantRows(t, target.Endpoint, "SELECT index_name, column_name FROM information_schema.statistics "+
			"WHERE table_schema = 'shop' AND table_name = 't'", "PRIMARY id", "PRIMARY _source", "b b", "by_name name",
			"by_name _source")
		wantRows(t, target.Endpoint, "SELECT _source, id, _event FROM shop.t_history",
			"a/shard_0.t 1 drop", "a/shard_0.t 2 delete", "a/shard_1.t 1 drop", "a/shard_1.t 2 delete")
		wantRows(t, target.Endpoint, "SHOW TABLES FROM shop", "t", "t_history")

		conn.ExecAll("ALTER TABLE shard_0.t ADD odd INT DEFAULT 1",
			"ALTER TABLE shard_1.t ADD odd DATE DEFAULT '2020-01-01'")
		job.stops("ErrCannotMerge", "a/shard_1.t", "`odd` date", "a/shard_0.t", "`odd` int", "MODIFY `odd` LONGTEXT")
		target.Exec(t, "ALTER TABLE shop.t MODIFY odd LONGTEXT")
		job.catchUp()
		wantShardsWhole(t, source.Endpoint, target.Endpoint)
		harness.Equal(t, target.Column(t, harness.SchemasQuery), []string{"shop", "tableroute"})
	})
}

func wantShardsWhole(t *testing.T, source, target harness.Endpoint) {
	t.Helper()
	for _, table := range source.Tables(t) {
		schema, name, _ := strings.Cut(table, ".")
		var columns []string
		for _, column := range source.Rows(t, columnsOf(schema, name)) {
			// A column that was widened for another shard prints more zeros.
			if strings.HasPrefix(column[1], "decimal") {
				column[0] += " + 0e0"
			}
			columns = append(columns, column[0])
		}
		query := "SELECT " + strings.Join(columns, ",") + " FROM "
		wantRows(t, target, query+"shop."+name+" WHERE _source = 'a/"+table+"'", lines(t, source, query+table)...)
	}
}

func TestCascadesStayWithinTheirShard(t *testing.T) {
	t.Parallel()
	source, target := startSource(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	conn, job := source.Connect(t, ""), newJob(t, target.Endpoint, mergeRule, source)
	for shard := range 2 {
		conn.ExecAll(fmt.Sprint("CREATE DATABASE shard_", shard), fmt.Sprint("USE shard_", shard))
		conn.ExecAll(strings.Split(family, ";\n")...)
	}
	job.catchUp()
	conn.ExecAll("UPDATE parent SET id = 4 WHERE id = 3", "RENAME TABLE parent TO elder",
		"DELETE FROM elder WHERE id = 1")
	job.catchUp()
	wantShardsWhole(t, source.Endpoint, target.Endpoint)
	wantRows(t, target.Endpoint, "SELECT _source, COUNT(*) FROM shop.child GROUP BY 1", "a/shard_0.child 5",
		"a/shard_1.child 2")
}

func TestOnlineChangeOfAShardWhoseWorkingTablesAreNotMerged(t *testing.T) {
	t.Parallel()
	source, target := startSource(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	conn, job := source.Connect(t, ""), newJob(t, target.Endpoint, strings.Replace(mergeRule, "*.*", "*.t", 1), source)
	for shard := range 2 {
		conn.ExecAll(fmt.Sprint("CREATE DATABASE shard_", shard), fmt.Sprint("USE shard_", shard),
			"CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
	}
	job.catchUp()
	conn.ExecAll("CREATE TABLE _t_gho LIKE t", "ALTER TABLE _t_gho ADD n INT",
		"INSERT INTO _t_gho SELECT id, id * 5 FROM t",
		"RENAME TABLE t TO _t_del, _t_gho TO t", "DROP TABLE _t_del", "INSERT INTO t VALUES (3, 0)")
	job.catchUp()
	wantShardsWhole(t, source.Endpoint, target.Endpoint)
	wantRows(t, target.Endpoint, "SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema "+
		"LIKE 'sh%'", "shop t")
}

func TestMergedTableIsTidiedAfterACutBehindTheCommit(t *testing.T) {
	t.Parallel()
	source, target := startSource(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	cutter := harness.NewCutter(t, target.Endpoint)
	conn, job := source.Connect(t, ""), newJob(t, cutter.Endpoint, mergeRule, source)
	for shard := range 2 {
		conn.ExecAll(fmt.Sprint("CREATE DATABASE shard_", shard), fmt.Sprint("USE shard_", shard),
			"CREATE TABLE t (id INT PRIMARY KEY, old INT, n INT, KEY (n))", "INSERT INTO t VALUES (1, 2, 3)")
	}
	job.catchUp()
	conn.ExecAll("ALTER TABLE shard_0.t DROP old, DROP KEY n", "ALTER TABLE shard_1.t DROP old, DROP KEY n")
	lost := cutter.LoseRequest("DROP COLUMN `old`")
	job.catchUp()
	harness.Await(t, "the cut", lost)
	wantRows(t, target.Endpoint, columnsOf("shop", "t"), "id int", "n int", "_source varchar(200)")
	wantRows(t, target.Endpoint, "SELECT DISTINCT index_name FROM information_schema.statistics "+
		"WHERE table_schema = 'shop'", "PRIMARY")
	wantRows(t, target.Endpoint, "SELECT origin, source_schema FROM tableroute.apply_merged", "a shard_0", "a shard_1")
}
