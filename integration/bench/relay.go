package main

import (
	"fmt"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// relay times a replica as it catches up on a backlog of sysbench writes, and
// measures the relay's memory on a transaction far larger than its events.
func relay(b *bench) {
	source := harness.Start(b.t, harness.MySQL, harness.Options{Binlog: true, GTID: true})
	replica := harness.Replica{Server: b.startServer(harness.Options{GTID: true})}
	transactions := b.scaled(4000)
	source.Exec(b.t, "CREATE DATABASE "+sourceSchema)
	for _, step := range []string{"prepare", "run"} {
		source.Sysbench(b.t, "--mysql-db="+sourceSchema, "--tables=4", "--table-size=10000", "--threads=4", "--time=0",
			fmt.Sprint("--events=", transactions), "oltp_write_only", step).Output()
	}
	proxy := harness.Relay(b.t, source.Endpoint, "", "--route", route)
	direct := path{Endpoint: source.Endpoint, name: "direct"}
	paths := []path{direct, {Endpoint: proxy.Endpoint, name: "tableroute relay", process: proxy.Process}, direct.named("direct again (A/A)")}

	b.judge(comparison{"A replica catching up", "transactions", b.fewer(10), paths, whole(func(p path) sample {
		replica.Forget(b.t)
		start := time.Now()
		replica.Follow(b.t, p.Endpoint)
		replica.CatchUp(b.t, source)
		return sample{work: float64(transactions), statements: transactions, elapsed: time.Since(start)}
	})}, 0.95)

	replica.Forget(b.t)
	replica.Follow(b.t, proxy.Endpoint)
	replica.CatchUp(b.t, source)
	relayMemory(b, source, replica, proxy)
}

func relayMemory(b *bench, source *harness.Server, replica harness.Replica, proxy *harness.Proxy) {
	const size = 5 * mebibyte // above the largest pooled buffer
	rows := b.scaled(100)
	before := b.resident(proxy.Process, now)
	source.Exec(b.t, "CREATE TABLE sales.large (body LONGBLOB)")
	writer := source.Connect(b.t, "")
	writer.Exec("BEGIN")
	for range rows {
		writer.Exec("INSERT INTO sales.large VALUES (REPEAT('x', ?))", size)
	}
	writer.Exec("COMMIT")
	replica.CatchUp(b.t, source)
	growth := (b.resident(proxy.Process, peak) - before) / mebibyte
	b.verdict(fmt.Sprintf("Relay's growth on a transaction of %d events of 5 MiB", rows), fmt.Sprintf("%.0f MiB", growth), "≤ 32 MiB", growth <= 32)
}
