package main

import (
	"fmt"
	"strconv"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// catalogQuery is a query whose cost may grow in step with the number of sources or, if it is by name, not at all.
type catalogQuery struct {
	name, sql string
	byName    bool
}

var catalogQueries = []catalogQuery{
	{name: "SHOW DATABASES", sql: "SHOW DATABASES LIKE 'tenant%'"},
	{name: "all tables", sql: "SELECT table_schema, table_name FROM information_schema.tables " +
		"WHERE table_schema LIKE 'tenant%'"},
	{name: "one schema", sql: "SELECT * FROM information_schema.schemata WHERE schema_name = 'tenant7'", byName: true},
}

// serverCost is what one query takes of the server.
type serverCost struct{ milliseconds, mebibytes float64 }

// manySources measures what catalog queries cost the server as the sources in one target grow tenfold, twice.
func manySources(b *bench) {
	for _, flavor := range []harness.Flavor{harness.MariaDB, harness.MySQL} {
		server := harness.Start(b.t, flavor, harness.Options{Args: []string{"--performance-schema=ON"}})
		proxy := harness.Serve(b.t, server.Endpoint, "", "--route", "tenant*.*="+targetSchema+".{schema}_{table}")
		conn := proxy.Connect(b.t, "")
		server.Exec(b.t, "CREATE DATABASE "+targetSchema)
		costs, created := map[string][]serverCost{}, 0
		var rows [][]string
		for _, size := range []int{b.scaled(200), b.scaled(2000), b.scaled(20_000)} {
			for ; created < max(size, 8); created++ {
				conn.Exec(fmt.Sprintf("CREATE VIEW tenant%d.v AS SELECT 1", created))
			}
			for _, query := range catalogQueries {
				cost := b.costOf(server, proxy, query, created)
				costs[query.name] = append(costs[query.name], cost)
				rows = append(rows, []string{
					query.name, strconv.Itoa(created), fmt.Sprintf("%.1f", cost.milliseconds),
					fmt.Sprintf("%.1f", cost.mebibytes),
				})
			}
		}
		printTable("Catalog queries on "+string(flavor),
			[]string{"Query", "Sources", "Server CPU, ms", "Server memory, MiB"}, rows)
		for _, query := range catalogQueries {
			b.judgeGrowth(flavor, query, costs[query.name])
		}
		proxy.Kill()
		server.Kill()
	}
}

// judgeGrowth allows twice the ideal growth, which is far from the tenfold of the next higher order.
func (b *bench) judgeGrowth(flavor harness.Flavor, query catalogQuery, costs []serverCost) {
	from, title, limit := costs[1], "10 times the sources", 20.0
	if query.byName {
		from, title, limit = costs[0], "100 times the sources", 2
	}
	cpu, memory := costs[2].milliseconds/from.milliseconds, costs[2].mebibytes/from.mebibytes
	b.verdict(fmt.Sprintf("%s on %s, with %s", query.name, flavor, title),
		fmt.Sprintf("%.1f× the server's CPU, %.1f× its memory", cpu, memory), fmt.Sprintf("≤ %g×", limit),
		max(cpu, memory) <= limit)
}

// costOf runs a query on a connection of its own, whose peak memory is then the query's.
func (b *bench) costOf(server *harness.Server, proxy *harness.Proxy, query catalogQuery, sources int) serverCost {
	conn := proxy.Connect(b.t, "")
	defer conn.Close()
	want, runs := sources, 3
	if query.byName {
		want, runs = 1, 51
	}
	var times []float64
	for range runs {
		before := cpuTime(server.Process)
		harness.Equal(b.t, len(conn.Rows(query.sql)), want)
		times = append(times, (cpuTime(server.Process)-before).Seconds()*1000)
	}
	peak := "SELECT max_total_memory FROM performance_schema.threads WHERE processlist_id = CONNECTION_ID()"
	if server.Flavor == harness.MariaDB {
		peak = "SELECT max_memory_used FROM information_schema.processlist WHERE id = CONNECTION_ID()"
	}
	bytes, err := strconv.ParseFloat(conn.Value(peak), 64)
	harness.Check(b.t, err)
	return serverCost{median(times), bytes / mebibyte}
}
