package main

import (
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"github.com/tableroute/tableroute/integration/internal/broker"
	"github.com/tableroute/tableroute/integration/internal/harness"
)

const (
	schemaTopic = "shop"
	ordersTopic = "shop.orders"
)

func kafka(b *bench) {
	server := b.startServer(harness.Options{})
	b.kafkaAgainstFile(server)
	b.kafkaMemory(server)
}

// orderCluster holds a backlog of the usual changes in four partitions, and an empty topic for schema changes.
func (b *bench) orderCluster(count int) *broker.Fake {
	cluster := broker.NewFake(b.t, nil)
	cluster.Age = time.Minute
	cluster.Create(1, schemaTopic)
	cluster.Create(4, ordersTopic)
	var records []broker.Record
	eachOrderChange(count, func(event, _ string) {
		_, row, _ := strings.Cut(event, `"id":`)
		id, _, _ := strings.Cut(row, ",")
		key := fnv.New32a()
		_, _ = key.Write([]byte(id))
		records = append(records, broker.Record{Topic: ordersTopic, Partition: int(key.Sum32() % 4), Value: event})
		if len(records) == 50_000 {
			cluster.Produce(records...)
			records = nil
		}
	})
	cluster.Produce(records...)
	return cluster
}

func kafkaFlags(cluster *broker.Fake) []string {
	return []string{"--kafka", cluster.Addr(), "--topics", "shop.*", "--kafka-drain"}
}

// kafkaAgainstFile times whole runs, with joining and leaving the group. The brokers share the machine.
func (b *bench) kafkaAgainstFile(server *harness.Server) {
	count := b.scaled(200_000)
	args := map[string][]string{"file": {b.orderEvents(count)}, "kafka": kafkaFlags(b.orderCluster(count))}
	var checksums []string
	paths := []path{{name: "file"}, {name: "kafka"}}
	results := comparison{"Applying from Kafka", "events", b.fewer(30), paths, whole(func(p path) sample {
		command := b.applyCommand(server, args[p.name]...)
		start := time.Now()
		command.Output()
		elapsed := time.Since(start)
		checksums = append(checksums, server.Checksum(b.t, targetSchema+".orders"))
		harness.Equal(b.t, checksums[len(checksums)-1], checksums[0])
		return sample{work: float64(count), elapsed: elapsed}
	})}.run()
	ratio := median(results[1].over(results[0]))
	b.verdict("Applying from Kafka", fmt.Sprintf("%.2f× a file", ratio), "≥ 0.8×", ratio >= 0.8)
}

// kafkaMemory lets the rows' topic run ahead of the CREATE TABLE, by a backlog and by five times that.
func (b *bench) kafkaMemory(server *harness.Server) {
	count := b.scaled(100_000)
	small, large := b.peakWhileLagging(server, count), b.peakWhileLagging(server, 5*count)
	growth := (large - small) / mebibyte
	b.verdict(fmt.Sprintf("Peak memory of apply with a topic %d events behind, over a fifth of them", 5*count),
		fmt.Sprintf("%+.1f MiB on %.0f MiB", growth, small/mebibyte), "constant (≤ +8 MiB)", growth <= 8)
}

func (b *bench) peakWhileLagging(server *harness.Server, count int) float64 {
	cluster := b.orderCluster(count)
	args := append(kafkaFlags(cluster), "--kafka-delay", "0s", "--kafka-session-timeout", "2s")
	command := b.applyCommand(server, args...)
	server.Exec(b.t, "DROP TABLE "+targetSchema+".orders")
	process := command.Start()
	process.WaitForLog(b.t, "waiting for a schema change")
	used := b.resident(process, peak)
	cluster.Produce(broker.Record{Topic: schemaTopic, Value: fmt.Sprintf(
		`{"source":{"name":"shop","server_id":1,"file":"binlog.000001","pos":1},"databaseName":%q,"ddl":%q}`,
		sourceSchema, "CREATE TABLE orders"+ordersDefinition)})
	harness.Contains(b.t, process.Wait(b.t).Stdout, fmt.Sprintf("Applied %d row changes", count))
	return used
}
