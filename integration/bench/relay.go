package main

import (
	"fmt"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// relay times replicas as they catch up on backlogs of sysbench writes, and
// measures the relay's memory on a transaction far larger than its events.
//
// Each path has a replica of its own. In each round the source gets a new backlog, and the replicas fetch it by turns.
func relay(b *bench) {
	source := harness.Start(b.t, harness.MySQL, harness.Options{Binlog: true, GTID: true})
	transactions := b.scaled(1000)
	sysbench := func(step string) {
		source.Sysbench(b.t, "--mysql-db="+sourceSchema, "--tables=4", "--table-size=10000", "--threads=4", "--time=0",
			fmt.Sprint("--events=", transactions), "oltp_write_only", step).Output()
	}
	source.Exec(b.t, "CREATE DATABASE "+sourceSchema)
	sysbench("prepare")
	proxy := harness.Relay(b.t, source.Endpoint, "", "--route", route)
	direct := path{Endpoint: source.Endpoint, name: "direct"}
	relayed := path{Endpoint: proxy.Endpoint, name: "tableroute relay", process: proxy.Process}
	const byPosition = "tableroute relay, by file and position"
	paths := []path{direct, relayed, direct.named("direct again (A/A)"), relayed.named(byPosition)}

	replicas, backlogs := map[string]harness.Replica{}, 0
	results := comparison{"A replica catching up", "transactions", b.fewer(5), paths, func(p path) turn {
		replica := pausedReplica(b, source, p, p.name == byPosition)
		replicas[p.name] = replica
		conn, turns := replica.Connect(b.t, ""), 0
		return func() sample {
			if turns++; turns > backlogs {
				source.Exec(b.t, "FLUSH BINARY LOGS") // or the source would read past the earlier backlogs
				sysbench("run")
				backlogs++
			}
			logged, start := source.Value(b.t, "SELECT @@gtid_executed"), time.Now()
			conn.Exec("START REPLICA IO_THREAD")
			harness.Equal(b.t, conn.Value("SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 120)", logged), "0")
			elapsed := time.Since(start)
			conn.Exec("STOP REPLICA IO_THREAD")
			return sample{work: float64(transactions), statements: transactions, elapsed: elapsed}
		}
	}}.run()
	control := spread("%.2f×", results[2].over(results[0]))
	for _, i := range []int{1, 3} {
		ratios := results[i].over(results[0])
		b.verdict("A replica catching up through "+paths[i].name,
			fmt.Sprintf("%s (A/A %s)", spread("%.2f× direct", ratios), control), "≥ 0.95×", median(ratios) >= 0.95)
	}

	replicas[relayed.name].Exec(b.t, "START REPLICA IO_THREAD")
	relayMemory(b, source, replicas[relayed.name], proxy)
}

// pausedReplica starts a replica that has all of the source's log so far, and is not fetching.
func pausedReplica(b *bench, source *harness.Server, from path, byPosition bool) harness.Replica {
	replica := harness.Replica{Server: b.startServer(harness.Options{GTID: true})}
	replica.Forget(b.t)
	if byPosition {
		replica.FollowFrom(b.t, from.Endpoint, "binlog.000001", "4")
	} else {
		replica.Follow(b.t, from.Endpoint)
	}
	replica.CatchUp(b.t, source)
	replica.Exec(b.t, "STOP REPLICA IO_THREAD")
	return replica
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
	b.verdict(fmt.Sprintf("Relay's growth on a transaction of %d events of 5 MiB", rows),
		fmt.Sprintf("%.0f MiB", growth), "≤ 32 MiB", growth <= 32)
}
