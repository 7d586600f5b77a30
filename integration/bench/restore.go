package main

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// restore feeds a real mysqldump file to the mysql client.
func restore(b *bench) {
	const rowBytes = 1000
	rows := b.scaled(500_000_000 / rowBytes)
	server := b.startServer(harness.Options{})
	b.createNumbers(server)
	server.Exec(b.t, "USE "+targetSchema, "CREATE TABLE events (id INT PRIMARY KEY, at DATETIME, body VARCHAR(1000))", fmt.Sprintf(
		"INSERT INTO events SELECT a.n * 1000 + b.n AS id, NOW(), REPEAT(CONCAT('it''s ', SHA2(b.n, 224), ', '), 15) "+
			"FROM numbers a STRAIGHT_JOIN numbers b WHERE a.n * 1000 + b.n < %d", rows))
	var dump bytes.Buffer
	dumper := server.Client(b.t, "mysqldump", targetSchema, "events")
	dumper.Stdout = &dump
	dumper.Output()
	statements := bytes.Count(dump.Bytes(), []byte(";\n"))

	b.rounds = (b.rounds + 1) / 2
	megabytes := float64(dump.Len()) / 1e6
	b.againstHAProxy(fmt.Sprintf("Restoring a %.0f MB dump", megabytes), "MB", b.hops(server), func(p path) sample {
		server.Exec(b.t, "TRUNCATE "+targetSchema+".events")
		// HAProxy would pass TLS on without reading it, which is not the same job.
		client := p.Client(b.t, "mysql", "--ssl-mode=DISABLED", "--get-server-public-key", p.schema)
		client.Stdin = bytes.NewReader(dump.Bytes())
		start := time.Now()
		client.Output()
		elapsed := time.Since(start)
		harness.Equal(b.t, server.Value(b.t, "SELECT COUNT(*) FROM "+targetSchema+".events"), strconv.Itoa(rows))
		return sample{work: megabytes, elapsed: elapsed, statements: statements}
	})
}
