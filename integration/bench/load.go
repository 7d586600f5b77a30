package main

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// load opens a connection for each list of queries. In a turn each goes on through its list, round and round, for -duration.
// The sample counts each query as one statement and one unit of work.
func (b *bench) load(p path, queries ...[]string) turn {
	run := b.loadWhile(p, queries...)
	return func() sample { return run(func(elapsed time.Duration) bool { return elapsed < b.duration }) }
}

// loadWhile is load for turns that last while goesOn says so.
func (b *bench) loadWhile(p path, queries ...[]string) func(goesOn func(elapsed time.Duration) bool) sample {
	conns, sent := make([]*harness.Conn, len(queries)), make([]int, len(queries))
	for i := range conns {
		conns[i] = p.Connect(b.t, "?multiStatements=true")
	}
	return func(goesOn func(time.Duration) bool) sample {
		latencies := make([][]time.Duration, len(conns))
		var group errgroup.Group
		start := time.Now()
		for i, conn := range conns {
			group.Go(func() error {
				for at := start; goesOn(at.Sub(start)); at = time.Now() {
					if err := conn.Try(queries[i][sent[i]%len(queries[i])]); err != nil {
						return err
					}
					sent[i]++
					latencies[i] = append(latencies[i], time.Since(at))
				}
				return nil
			})
		}
		harness.Check(b.t, group.Wait())
		elapsed := time.Since(start)
		all := slices.Concat(latencies...)
		slices.Sort(all)
		return sample{work: float64(len(all)), elapsed: elapsed, statements: len(all), p99: all[len(all)*99/100]}
	}
}

// createNumbers makes the table archive.numbers, whose column n runs from 0 to 999.
func (b *bench) createNumbers(server *harness.Server) {
	server.Exec(b.t, fmt.Sprintf("CREATE TABLE %s.numbers (n INT PRIMARY KEY) "+
		"WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n < 999) SELECT n FROM r", targetSchema))
}
