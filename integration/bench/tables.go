package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// manyTables compares many tables and rules with one of each. The server is itself
// slower with many tables, so each case is measured against HAProxy doing the same.
func manyTables(b *bench) {
	tables, rules := b.scaled(10_000), b.scaled(1000)
	server := b.startServer(harness.Options{})
	conn := server.Connect(b.t, targetSchema)
	for i := range tables {
		conn.Exec(fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY, v INT) STATS_PERSISTENT = 0 SELECT 1 AS id, 0 AS v", i))
	}

	var paths []path
	queries := map[string][]string{}
	for _, size := range []struct{ tables, rules int }{{1, 1}, {tables, rules}} {
		var config strings.Builder
		for i := range size.rules {
			fmt.Fprintf(&config, "[[sink.dispatchers]]\nmatcher = ['shop%d.*']\ntarget-schema = '%s'\n", i, targetSchema)
		}
		proxy := harness.Serve(b.t, server.Endpoint, config.String())
		hop := b.haproxy(server).named(fmt.Sprintf("HAProxy, tables: %d", size.tables))
		routed := path{Endpoint: proxy.Endpoint, name: fmt.Sprintf("tableroute, tables: %d, rules: %d", size.tables, size.rules), process: proxy.Process}
		const update = "UPDATE `%s`.`t%d` SET `v` = `v` + %d WHERE `id` = 1 LIMIT 1"
		warmUp := routed.Connect(b.t, "")
		for n, i := range rand.Perm(size.tables) {
			queries[hop.name] = append(queries[hop.name], fmt.Sprintf(update, targetSchema, i, n+1))
			queries[routed.name] = append(queries[routed.name], fmt.Sprintf(update, fmt.Sprintf("shop%d", i%size.rules), i, n+1))
			warmUp.Exec(queries[routed.name][n]) // The first write to a table claims it.
		}
		paths = append(paths, hop, routed)
	}

	title := fmt.Sprintf("%d tables and %d rules, against one of each", tables, rules)
	results := comparison{title, "statements", b.rounds, paths, func(p path) turn { return b.load(p, queries[p.name]) }}.run()
	few, ratios := results[1].over(results[0]), results[3].over(results[2])
	for i := range ratios {
		ratios[i] /= few[i]
	}
	b.verdict(title, spread("%.2f×", ratios)+", each relative to HAProxy", "≥ 0.90×", median(ratios) >= 0.9)
}
