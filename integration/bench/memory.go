package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const mebibyte = 1 << 20

// memory gives each measure a proxy of its own, since a process's peak never falls.
func memory(b *bench) {
	server := b.startServer(harness.Options{})
	b.createNumbers(server)
	server.Exec(b.t, "CREATE TABLE "+targetSchema+".sink (id INT, body TEXT) ENGINE = BLACKHOLE")
	for _, measure := range []func(*bench, path){idleMemory, statementMemory, resultMemory} {
		p := b.tableroute(server)
		p.Exec(b.t, "INSERT INTO sales.sink VALUES (0, 'warm up')")
		measure(b, p)
		p.process.Kill()
	}
}

func idleMemory(b *bench, p path) {
	connections := b.scaled(2000)
	before := b.resident(p.process, now)
	for range connections {
		conn := p.Connect(b.t, p.schema)
		defer conn.Close()
		conn.Exec("INSERT INTO sink VALUES (1, 'hello')")
	}
	each := (b.resident(p.process, now) - before) / float64(connections) / 1024
	b.verdict(fmt.Sprintf("Memory for each of %d idle connections", connections), fmt.Sprintf("%.1f KiB", each), "≤ 16 KiB", each <= 16)
}

func statementMemory(b *bench, p path) {
	row := ",(1,'" + strings.Repeat("x", 993) + "')"
	statement := "INSERT INTO sink VALUES (0,'')" + strings.Repeat(row, b.scaled(256e6)/len(row))
	size := float64(len(statement))
	conn := p.Connect(b.t, p.schema+"?maxAllowedPacket=0")
	before := b.resident(p.process, now)
	conn.Exec(statement)
	factor := (b.resident(p.process, peak) - before) / size
	b.verdict(fmt.Sprintf("Peak memory for a %.0f MB statement", size/1e6), fmt.Sprintf("%.2f× its size", factor), "≤ 2.2×", factor <= 2.2)

	kept := func() float64 { return (b.resident(p.process, now) - before) / size }
	start := time.Now()
	for kept() > 0.1 && time.Since(start) < 20*time.Second {
		time.Sleep(100 * time.Millisecond)
	}
	b.verdict("Memory kept afterwards, with the connection open",
		fmt.Sprintf("%.2f× after %.1f s", kept(), time.Since(start).Seconds()), "given back (≤ 0.1×)", kept() <= 0.1)
}

func resultMemory(b *bench, p path) {
	small, large := b.scaled(1e7), b.scaled(1e9)
	b.readResult(p, small)
	before := b.resident(p.process, peak)
	b.readResult(p, large)
	growth := (b.resident(p.process, peak) - before) / mebibyte
	b.verdict(fmt.Sprintf("Peak memory for a %d MB result, over one of %d MB", large/1e6, small/1e6),
		fmt.Sprintf("%+.1f MiB", growth), "constant (≤ +4 MiB)", growth <= 4)
}
