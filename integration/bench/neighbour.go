package main

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// neighbour measures what one demanding connection does to the latency of 15 others.
func neighbour(b *bench) {
	server := b.startServer(harness.Options{})
	b.createNumbers(server)
	server.Exec(b.t, "CREATE TABLE "+targetSchema+".sink (id INT, body TEXT) ENGINE = BLACKHOLE")
	hops := b.hops(server)[:3]

	row := ",(1,'" + strings.Repeat("x", 993) + "')"
	large := "INSERT INTO sink VALUES (0,'')" + strings.Repeat(row, b.scaled(100e6)/len(row))
	b.beside(fmt.Sprintf("sends %d MB statements", b.scaled(100)), b.fewer(25), hops, large)
	// Each of these waits for the ledger twice, to be written to disk.
	b.beside("waits on the ledger", b.fewer(4), hops,
		slices.Repeat([]string{"CREATE TABLE passing (id INT)", "DROP TABLE passing"}, 3)...)
}

// beside makes each turn last while one more connection runs statements.
func (b *bench) beside(what string, rounds int, hops []path, statements ...string) {
	b.judgeLatency(comparison{"15 connections while another " + what, "queries", rounds, hops, func(p path) turn {
		query := []string{"SELECT n FROM " + p.schema + ".numbers WHERE n = 7"}
		run := b.loadWhile(p, slices.Repeat([][]string{query}, 15)...)
		other := p.Connect(b.t, p.schema+"?maxAllowedPacket=0")
		return func() sample {
			var finished atomic.Bool
			var err error
			go func() {
				defer finished.Store(true)
				for i := 0; i < len(statements) && err == nil; i++ {
					err = other.Try(statements[i])
				}
			}()
			s := run(func(elapsed time.Duration) bool { return elapsed == 0 || !finished.Load() })
			harness.Check(b.t, err)
			return s
		}
	}}, 1.2)
}
