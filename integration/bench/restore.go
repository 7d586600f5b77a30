package main

import (
	"bufio"
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// restore feeds a real mysqldump file to one mysql client for each path, a part in each turn.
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
	server.Exec(b.t, "DROP TABLE "+targetSchema+".events")

	parts, hops := split(dump.Bytes(), b.rounds), b.apart(server, b.hops(server))
	title := fmt.Sprintf("Restoring a %.0f MB dump", float64(dump.Len())/1e6)
	b.againstHAProxy(comparison{title, "MB", len(parts), hops, func(p path) turn { return b.feed(p, parts) }})
	for _, p := range hops {
		harness.Equal(b.t, p.Value(b.t, "SELECT COUNT(*) FROM "+p.schema+".events"), strconv.Itoa(rows))
	}
}

var statementEnd = []byte(";\n")

// split cuts a dump between statements, into count parts at most.
func split(dump []byte, count int) (parts [][]byte) {
	for ; len(dump) > 0; count-- {
		size := len(dump) / count
		if more := bytes.Index(dump[size:], statementEnd); more >= 0 {
			size += more + len(statementEnd)
		} else {
			size = len(dump)
		}
		parts, dump = append(parts, dump[:size]), dump[size:]
	}
	return parts
}

// feed starts a client. Each turn gives it the next part, and waits for the answer to a query behind that.
func (b *bench) feed(p path, parts [][]byte) turn {
	// HAProxy would pass TLS on without reading it, which is not the same job.
	client := p.Client(b.t, "mysql", "--ssl-mode=DISABLED", "--get-server-public-key", "--unbuffered", "--skip-column-names", p.schema)
	input, err := client.StdinPipe()
	harness.Check(b.t, err)
	output, err := client.StdoutPipe()
	harness.Check(b.t, err)
	client.Start()
	answers := bufio.NewReader(output)
	return func() sample {
		part := parts[0]
		parts = parts[1:]
		start := time.Now()
		_, err := fmt.Fprintf(input, "%s\nSELECT 1;\n", part)
		harness.Check(b.t, err)
		_, err = answers.ReadString('\n')
		harness.Check(b.t, err)
		elapsed := time.Since(start)
		return sample{work: float64(len(part)) / 1e6, elapsed: elapsed, statements: bytes.Count(part, statementEnd)}
	}
}
