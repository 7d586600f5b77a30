package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// catalogLookUps compares asking for one table's columns, among many tables, with asking the server directly.
func catalogLookUps(b *bench) {
	tables := b.scaled(5000)
	server := b.startServer(harness.Options{})
	proxy := harness.Serve(b.t, server.Endpoint, "", "--route", sourceSchema+".*="+targetSchema+".{schema}_{table}")
	conn := proxy.Connect(b.t, sourceSchema)
	for i := range tables {
		conn.Exec(fmt.Sprintf("CREATE TABLE item_%05d (id INT PRIMARY KEY, name VARCHAR(40), amount DECIMAL(9,2), "+
			"made DATETIME, note TEXT) STATS_PERSISTENT = 0", i))
	}
	paths := []path{
		{Endpoint: server.Endpoint, name: "direct", schema: targetSchema},
		{Endpoint: proxy.Endpoint, name: "tableroute", schema: sourceSchema, process: proxy.Process},
	}
	prefixes := map[string]string{targetSchema: sourceSchema + "_"}

	const columns = "SELECT column_name, data_type, column_type, is_nullable, column_default, column_key FROM information_schema.columns "
	for _, form := range []struct{ name, query string }{
		{"by name", columns + "WHERE table_schema = '%s' AND table_name = '%s' ORDER BY ordinal_position"},
		{"by pattern, as JDBC does", columns + "WHERE table_schema = '%s' AND table_name LIKE '%s' ORDER BY ordinal_position"},
		{"by SHOW COLUMNS", "SHOW FULL COLUMNS FROM %s.%s"},
	} {
		title := fmt.Sprintf("One table's columns among %d tables, %s", tables, form.name)
		results := comparison{title, "look-ups", b.fewer(4), paths, func(p path) turn {
			var queries []string
			for _, i := range rand.Perm(tables) {
				queries = append(queries, fmt.Sprintf(form.query, p.schema, fmt.Sprintf("%sitem_%05d", prefixes[p.schema], i)))
			}
			if rows := p.Rows(b.t, queries[0]); len(rows) != 5 {
				b.t.Fatalf("%s: %d columns from %s", p.name, len(rows), queries[0])
			}
			return b.load(p, queries)
		}}.run()
		cost := median(results[0].over(results[1]))
		b.verdict(title, fmt.Sprintf("%.2f× the time of a direct look-up", cost), "≤ 3×", cost <= 3)
	}
}
