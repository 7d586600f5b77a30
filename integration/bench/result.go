package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const resultRowBytes = 1000

func largeResult(b *bench) {
	server := b.startServer(harness.Options{})
	b.createNumbers(server)
	size := b.scaled(1e9)
	title := fmt.Sprintf("Reading a %d MB result", size/1e6)
	b.againstHAProxy(comparison{title, "MB", b.fewer(15), b.hops(server), whole(func(p path) sample { return b.readResult(p, size) })})
}

// readResult reads about size bytes, which the server makes from archive.numbers.
func (b *bench) readResult(p path, size int) sample {
	conn := p.Connect(b.t, p.schema)
	defer conn.Close()
	want := size / resultRowBytes
	start := time.Now()
	rows, err := conn.SQL.QueryContext(context.Background(), fmt.Sprintf(
		"SELECT a.n, '%s' FROM numbers a, numbers b, numbers c LIMIT %d", strings.Repeat("x", resultRowBytes), want))
	harness.Check(b.t, err)
	defer rows.Close()
	got := 0
	for rows.Next() {
		got++
	}
	harness.Check(b.t, rows.Err())
	harness.Equal(b.t, got, want)
	return sample{work: float64(size) / 1e6, elapsed: time.Since(start), statements: 1}
}
