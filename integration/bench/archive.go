package main

import (
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const (
	shards    = 64
	shardRows = 2000
)

// shardLoad is the transaction of sysbench's oltp_write_only, which cannot spread one run over many schemas.
const shardLoad = `CREATE PROCEDURE loads.shard_%[1]d() BEGIN
  DECLARE a, b, d INT;
  SET a = 1 + FLOOR(RAND() * %[2]d), b = 1 + FLOOR(RAND() * %[2]d), d = 1 + FLOOR(RAND() * %[2]d);
  START TRANSACTION;
  UPDATE shard_%[1]d.orders SET k = k + 1 WHERE id = a;
  UPDATE shard_%[1]d.orders SET c = LEFT(SHA2(RAND(), 512), 119) WHERE id = b;
  DELETE FROM shard_%[1]d.orders WHERE id = d;
  INSERT INTO shard_%[1]d.orders VALUES (d, a, LEFT(SHA2(RAND(), 512), 119), LEFT(SHA2(RAND(), 256), 59));
  COMMIT;
END`

// shardedSource has equal ids in every shard. loads.run(n) runs n transactions in each, in turn.
func (b *bench) shardedSource() *harness.Server {
	source := b.startServer(harness.Options{Binlog: true, GTID: true})
	conn := source.Connect(b.t, "")
	defer conn.Close()
	conn.ExecAll("CREATE DATABASE loads", fmt.Sprint("SET cte_max_recursion_depth = ", shardRows))
	var calls strings.Builder
	for shard := range shards {
		conn.ExecAll(fmt.Sprint("CREATE DATABASE shard_", shard), fmt.Sprint("USE shard_", shard),
			"CREATE TABLE orders (id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL, KEY (k))",
			fmt.Sprintf("INSERT INTO orders WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id "+
				"< %d) "+
				"SELECT id, id, LEFT(SHA2(id, 512), 119), LEFT(SHA2(id, 256), 59) FROM ids", shardRows),
			fmt.Sprintf(shardLoad, shard, shardRows))
		fmt.Fprintf(&calls, "CALL loads.shard_%d(); ", shard)
	}
	conn.Exec("CREATE PROCEDURE loads.run(n INT) WHILE n > 0 DO " + calls.String() + "SET n = n - 1; END WHILE")
	return source
}

// shardSum sums up the rows of 64 tables.
func (b *bench) shardSum(server *harness.Server, table func(shard int) string) string {
	var parts []string
	for shard := range shards {
		parts = append(parts, "SELECT CRC32(CONCAT_WS(',', "+fmt.Sprint(shard)+", id, k, c, pad)) AS digest FROM "+
			""+table(shard))
	}
	return server.Value(b.t, "SELECT CONCAT(COUNT(*), ':', SUM(digest)) FROM ("+strings.Join(parts,
		" UNION ALL ")+") AS every")
}

// againstPlainFollow gives the same backlogs to follow with a table for each shard, and with another rule.
func (b *bench) againstPlainFollow(title, name, rule string, table func(shard int) string) (ratios []float64) {
	source, target := b.shardedSource(), b.startServer(harness.Options{})
	rules := map[string]string{"plain": "target-table = '{schema}'", name: rule}
	tables := map[string]func(int) string{"plain": func(shard int) string {
		return fmt.Sprint("to_plain.shard_",
			shard)
	}, name: table}
	each, backlogs := b.scaled(300), 0
	results := comparison{title, "transactions", b.fewer(50), []path{{name: "plain"}, {name: name}}, func(p path) turn {
		config := harness.File(b.t, "routes.toml", fmt.Sprintf("[filter]\nrules = ['shard_*.*']\n"+
			"[[sink.dispatchers]]\nmatcher = ['shard_*.*']\ntarget-schema = 'to_%s'\n%s\n", p.name, rules[p.name]))
		follow, turns := b.follower(source, target, "--config", config, "--status-schema", "status_"+p.name), 0
		follow.catchUp()
		return func() sample {
			if turns++; turns > backlogs {
				source.Exec(b.t, fmt.Sprintf("CALL loads.run(%d)", each))
				backlogs++
			}
			elapsed := follow.catchUp()
			harness.Equal(b.t, b.shardSum(target, tables[p.name]),
				b.shardSum(source, func(shard int) string { return fmt.Sprintf("shard_%d.orders", shard) }))
			return sample{work: float64(each * shards), elapsed: elapsed}
		}
	}}.run()
	return results[1].over(results[0])
}

func merge(b *bench) {
	ratios := b.againstPlainFollow("Merging 64 shards", "merge", "merge = true", func(shard int) string {
		return fmt.Sprintf("to_merge.orders WHERE _source = 'shard_%d.orders'", shard)
	})
	b.verdict("Merging 64 shards", spread("%.2f× plain follow", ratios), "≥ 0.7×", median(ratios) >= 0.7)
}

func history(b *bench) {
	ratios := b.againstPlainFollow("Keeping a history, with a delete in every transaction", "history",
		"target-table = '{schema}'\nhistory-table = '{schema}_history'",
		func(shard int) string { return fmt.Sprint("to_history.shard_", shard) })
	b.verdict("Keeping a history", spread("%.2f× plain follow", ratios), "shown", true)
}
