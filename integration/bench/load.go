package main

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// load sends each list of queries over and over on a connection of its own, for -duration.
// The sample counts each query as one statement and one unit of work.
func (b *bench) load(p path, queries ...[]string) sample {
	conns := make([]*harness.Conn, len(queries))
	for i := range conns {
		conns[i] = p.Connect(b.t, "?multiStatements=true")
		defer conns[i].Close()
	}
	latencies := make([][]time.Duration, len(conns))
	var group errgroup.Group
	start := time.Now()
	for i, conn := range conns {
		group.Go(func() error {
			for sent := time.Now(); sent.Sub(start) < b.duration; sent = time.Now() {
				if err := conn.Try(queries[i][len(latencies[i])%len(queries[i])]); err != nil {
					return err
				}
				latencies[i] = append(latencies[i], time.Since(sent))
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

// createNumbers makes the table archive.numbers, whose column n runs from 0 to 999.
func (b *bench) createNumbers(server *harness.Server) {
	server.Exec(b.t, fmt.Sprintf("CREATE TABLE %s.numbers (n INT PRIMARY KEY) "+
		"WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n < 999) SELECT n FROM r", targetSchema))
}
