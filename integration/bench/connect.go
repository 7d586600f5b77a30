package main

import (
	"context"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// connect measures clients that log in for one query, as PHP's do.
func connect(b *bench) {
	server := b.startServer(harness.Options{})
	b.createNumbers(server)
	b.judge(comparison{"Connect, one query, close", "connections", b.fewer(2), b.hops(server), func(p path) turn {
		db := p.DB(b.t, p.schema)
		db.SetMaxIdleConns(-1)
		return func() sample {
			count, start := 0, time.Now()
			for ; time.Since(start) < b.duration; count++ {
				_, err := db.ExecContext(context.Background(), "SELECT n FROM numbers WHERE n = 7")
				harness.Check(b.t, err)
			}
			return sample{work: float64(count), statements: count, elapsed: time.Since(start)}
		}
	}}, 0.85)
}
