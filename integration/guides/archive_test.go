package guides

import (
	"fmt"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestArchiveGuide(t *testing.T) {
	t.Parallel()
	source, archive := harness.Start(t, harness.MySQL, harness.Options{Binlog: true}), harness.Shared(t, harness.MySQL)
	source.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.orders (id INT PRIMARY KEY, placed DATE, total "+
		"DECIMAL(8,2))",
		"INSERT INTO shop.orders VALUES (1, '2019-05-06', 1.5), (2, '2024-07-08', 20)")
	address := func(server *harness.Server) string { return "-h " + server.Host() + " -P " + server.Port() }
	page := harness.Guide(t, "guides/archive.md", harness.MySQL,
		"db:3306", source.Addr, "archive:3306", archive.Addr, "127.0.0.1:9307", harness.FreeAddr(t),
		"-h archive", address(archive),
		"-h db -u admin -p", address(source)+" -u "+harness.User+" -p"+harness.Password)
	page.Env = append(page.Env, "READER=reader-secret", "WRITER=writer-secret")
	page.On = map[string]harness.Endpoint{"the source": source.Endpoint, "the archive": archive.Endpoint}
	await := func(query, want string) {
		harness.Eventually(t, query+" to give "+want, func() bool { return fmt.Sprint(archive.Rows(t, query)) == want })
	}

	page.Run(t, "Prepare the servers")
	harness.Contains(t, page.Run(t, "Write the rule").Output, "archive.orders")
	page.Run(t, "Copy and follow").Process.WaitForLog(t, "following")
	page.Run(t, "Cut over")
	await("SELECT id, removed IS NULL FROM archive.all_orders ORDER BY id", "[[1 0] [2 1]]")
	page.Run(t, "Roll back")
	await("SELECT id, placed, total FROM archive.orders ORDER BY id", "[[1 2019-05-06 1.50] [2 2024-07-08 20.00]]")
}

func recipeHistory(t *testing.T, config string) {
	server := harness.Shared(t, harness.MariaDB)
	harness.Serve(t, server.Endpoint, config).Exec(t, "CREATE DATABASE sales", "USE sales",
		"CREATE TABLE orders (id INT PRIMARY KEY)",
		"INSERT INTO orders VALUES (1), (2)", "DELETE FROM orders WHERE id = 1", "INSERT INTO orders VALUES (1)",
		"TRUNCATE orders")
	harness.Equal(t, fmt.Sprint(server.Rows(t, "SELECT id, _event FROM archive.orders_history ORDER BY 2, 1")),
		"[[1 delete] [1 truncate] [2 truncate]]")
	result := harness.Tableroute(t, "explain", "--config", harness.File(t, "routes.toml", config),
		"DELETE FROM sales.orders").Run()
	harness.Contains(t, result.Stderr, "kept in the history archive.orders_history")
}

// applyRecipe gives apply some events, each as a table or a schema and the rest of its JSON.
func applyRecipe(t *testing.T, server *harness.Server, config string, events ...[3]string) {
	input := ""
	for i, event := range events {
		input += fmt.Sprintf(`{"source":{"name":"s","db":%q,"table":%q,"file":"binlog.000001","pos":%d},%s}`+"\n",
			event[0], event[1], 100*(i+1), event[2])
	}
	harness.Tableroute(t, "apply", "--config", harness.File(t, "routes.toml", config), "--target", server.URL(),
		"--state-dir", harness.Dir(t)).Input(input).Output()
}

func recipeMerge(t *testing.T, config string) {
	server := harness.Shared(t, harness.MariaDB)
	var events [][3]string
	for _, shard := range []string{"shard_1", "shard_2"} {
		events = append(events,
			[3]string{shard, "", `"databaseName":"` + shard + `","ddl":"CREATE DATABASE ` + shard + `"`},
			[3]string{shard, "orders", `"databaseName":"` + shard + `","ddl":"CREATE TABLE orders (id INT PRIMARY KEY)"`},
			[3]string{shard, "orders", `"op":"c","after":{"id":1}`})
	}
	events = append(events, [3]string{"shard_1", "orders", `"op":"t"`},
		[3]string{"shard_1", "orders", `"op":"c","after":{"id":2}`})
	applyRecipe(t, server, config, events...)
	harness.Equal(t, fmt.Sprint(server.Rows(t, "SELECT * FROM shop.orders ORDER BY id")),
		"[[1 shard_2.orders] [2 shard_1.orders]]")
	server.Exec(t, "ALTER TABLE shop.orders DROP PRIMARY KEY, DROP COLUMN _source, ADD PRIMARY KEY (id)")

	result := harness.Tableroute(t, "explain", "--config", harness.File(t, "routes.toml", config),
		"DELETE FROM shard_1.orders").Run()
	harness.Contains(t, result.Stderr, `merge its rows into shop.orders, with _source = "shard_1.orders"`)
}

func recipeConflict(t *testing.T, config string) {
	server := harness.Shared(t, harness.MariaDB)
	server.Exec(t, "CREATE DATABASE crm", "CREATE TABLE crm.people (id INT PRIMARY KEY, updated_at DATETIME)",
		"INSERT INTO crm.people VALUES (1, '2010-01-01'), (2, '2030-01-01')")
	applyRecipe(t, server, config,
		[3]string{"crm", "people", `"op":"c","after":{"id":1,"updated_at":1600000000000}`},
		[3]string{"crm", "people", `"op":"c","after":{"id":2,"updated_at":1600000000000}`})
	harness.Equal(t, server.Column(t, "SELECT YEAR(updated_at) FROM crm.people ORDER BY id"), []string{"2020", "2030"})
	harness.Equal(t, server.Column(t, "SELECT row_key FROM tableroute.apply_exceptions"), []string{"`id`=2"})

	result := harness.Tableroute(t, "explain", "--config", harness.File(t, "routes.toml", config),
		"DELETE FROM crm.people").Run()
	harness.Contains(t, result.Stderr, "by max(updated_at)")
}
