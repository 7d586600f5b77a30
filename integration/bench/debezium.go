package main

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const ordersDefinition = " (id INT PRIMARY KEY, customer VARCHAR(40), amount DECIMAL(10,2), placed DATETIME, note VARCHAR(100))"

// order is a row, of which version tells the values.
type order struct{ id, version int }

func (o order) cents() int { return 1<<16 + o.version%(1<<22) }

func (o order) json() string {
	cents := o.cents()
	return fmt.Sprintf(`{"id":%d,"customer":"customer %d","amount":"%s","placed":%d,"note":"leave it at the door, please (%d)"}`,
		o.id, o.id, base64.StdEncoding.EncodeToString([]byte{byte(cents >> 16), byte(cents >> 8), byte(cents)}), (1700000000+o.version)*1000, o.version)
}

func (o order) assignments() string {
	return fmt.Sprintf("id=%d, customer='customer %d', amount=%d.%02d, placed='%s', note='leave it at the door, please (%d)'",
		o.id, o.id, o.cents()/100, o.cents()%100, time.Unix(int64(1700000000+o.version), 0).UTC().Format(time.DateTime), o.version)
}

// eachOrderChange gives the same changes every time, as events and as SQL: 60% creates, 30% updates and 10% deletes.
func eachOrderChange(count int, use func(event, statement string)) {
	random := rand.New(rand.NewPCG(1, 2))
	var live []order
	for n := range count {
		op, before, after := "c", "null", "null"
		var statement string
		if choice := random.IntN(10); choice < 6 || len(live) == 0 {
			live = append(live, order{n, n})
			after, statement = order{n, n}.json(), "INSERT INTO orders SET "+order{n, n}.assignments()
		} else if row := &live[random.IntN(len(live))]; choice < 9 {
			op, before, row.version = "u", row.json(), n
			after, statement = row.json(), fmt.Sprintf("UPDATE orders SET %s WHERE id=%d", row.assignments(), row.id)
		} else {
			op, before, statement = "d", row.json(), fmt.Sprintf("DELETE FROM orders WHERE id=%d", row.id)
			*row, live = live[len(live)-1], live[:len(live)-1]
		}
		use(fmt.Sprintf(`{"before":%s,"after":%s,"source":{"version":"3.0.0.Final","connector":"mysql","name":"shop","ts_ms":1700000000000,"snapshot":"false",`+
			`"db":"%s","sequence":null,"table":"orders","server_id":1,"gtid":null,"file":"binlog.000001","pos":%d,"row":0,"thread":7,"query":null},`+
			`"transaction":null,"op":"%s","ts_ms":1700000000123}`+"\n", before, after, sourceSchema, 4+300*n, op), statement)
	}
}

func (b *bench) orderEvents(count int) (file string) {
	file = filepath.Join(harness.Dir(b.t), "events.jsonl")
	f, err := os.Create(file)
	harness.Check(b.t, err)
	defer f.Close()
	out := bufio.NewWriter(f)
	eachOrderChange(count, func(event, _ string) { _, _ = out.WriteString(event) })
	harness.Check(b.t, out.Flush())
	return file
}

func debezium(b *bench) {
	server := b.startServer(harness.Options{})
	b.eventsAgainstJQ()
	b.applyAgainstAutocommit(server)
	b.streamMemory(server)
}

func (b *bench) eventsAgainstJQ() {
	count := b.scaled(200_000)
	file := b.orderEvents(count)
	results := comparison{"Routing Debezium events", "events", b.fewer(50), []path{{name: "jq -c ."}, {name: "events"}}, whole(func(p path) sample {
		command := harness.Command(b.t, harness.Tool(b.t, "jq"), "-c", ".", file)
		if p.name == "events" {
			command = harness.Tableroute(b.t, "events", "--route", route, file)
		}
		command.Stdout = io.Discard
		start := time.Now()
		command.Output()
		return sample{work: float64(count), elapsed: time.Since(start)}
	})}.run()
	ratio := median(results[1].over(results[0]))
	b.verdict("Routing Debezium events", fmt.Sprintf("%.1f× jq -c .", ratio), "> 1×", ratio > 1)
}

// applyCommand prepares a run on an empty table.
func (b *bench) applyCommand(server *harness.Server, args ...string) *harness.Cmd {
	server.Exec(b.t, "DROP DATABASE IF EXISTS tableroute", "USE "+targetSchema, "DROP TABLE IF EXISTS orders", "CREATE TABLE orders"+ordersDefinition)
	return harness.Tableroute(b.t, append([]string{"apply", "--route", route, "--target", server.URL(), "--state-dir", harness.Dir(b.t)}, args...)...)
}

// applyAgainstAutocommit favours autocommit: its statements are made beforehand, and commits are not flushed to a disk.
func (b *bench) applyAgainstAutocommit(server *harness.Server) {
	count := b.scaled(100_000)
	file := b.orderEvents(count)
	var statements, checksums []string
	eachOrderChange(count, func(_, statement string) { statements = append(statements, statement) })
	results := comparison{"Applying Debezium events", "events", b.fewer(50), []path{{name: "autocommit"}, {name: "apply"}}, whole(func(p path) sample {
		command, conn := b.applyCommand(server, file), server.Connect(b.t, targetSchema)
		defer conn.Close()
		start := time.Now()
		if p.name == "apply" {
			command.Output()
		} else {
			for _, statement := range statements {
				conn.Exec(statement)
			}
		}
		elapsed := time.Since(start)
		checksums = append(checksums, server.Checksum(b.t, targetSchema+".orders"))
		harness.Equal(b.t, checksums[len(checksums)-1], checksums[0])
		return sample{work: float64(count), elapsed: elapsed}
	})}.run()
	ratio := median(results[1].over(results[0]))
	b.verdict("Applying Debezium events", fmt.Sprintf("%.1f× autocommit", ratio), "≥ 5×", ratio >= 5)
}

// streamMemory reads each command's peak after a tenth of a stream, and again at its end.
func (b *bench) streamMemory(server *harness.Server) {
	count := b.scaled(1_000_000)
	for name, command := range map[string]*harness.Cmd{"events": harness.Tableroute(b.t, "events", "--route", route), "apply": b.applyCommand(server)} {
		reader, writer, err := os.Pipe()
		harness.Check(b.t, err)
		command.Stdin, command.Stdout = reader, io.Discard
		process := command.Start()
		harness.Check(b.t, reader.Close())
		var early float64
		written := 0
		eachOrderChange(count, func(event, _ string) {
			_, err := writer.WriteString(event)
			harness.Check(b.t, err)
			if written++; written == count/10+1 {
				early = b.resident(process, peak)
			}
		})
		growth := (b.resident(process, peak) - early) / mebibyte
		harness.Check(b.t, writer.Close())
		harness.Equal(b.t, process.Wait(b.t).Code, 0)
		b.verdict("Peak memory of "+name+" for "+strconv.Itoa(count)+" events, over a tenth of them",
			fmt.Sprintf("%+.1f MiB on %.0f MiB", growth, early/mebibyte), "constant (≤ +4 MiB)", growth <= 4)
	}
}
