package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// follower is follow's command line, from a source's schema to the usual target schema.
type follower struct {
	b    *bench
	args []string
}

// follower keeps its ledger between runs. args give the rules, and any further flags.
func (b *bench) follower(source, target *harness.Server, args ...string) follower {
	common := []string{"follow", "--source", source.URL(), "--target", target.URL(), "--state-dir", harness.Dir(b.t)}
	return follower{b, append(common, args...)}
}

// catchUp returns how long a whole process took to catch up.
func (f follower) catchUp() time.Duration {
	command := harness.Tableroute(f.b.t, append(slices.Clone(f.args), "--until-caught-up")...)
	start := time.Now()
	command.Output()
	return time.Since(start)
}

func (f follower) start() *harness.Process {
	process := harness.Tableroute(f.b.t, f.args...).Start()
	process.WaitForLog(f.b.t, "following")
	return process
}

const backlogTables = 4

// writeOnly runs a step of sysbench's oltp_write_only on the source schema. Uniform keys leave little to compact.
func (b *bench) writeOnly(source *harness.Server, rows int, args ...string) *harness.Cmd {
	return source.Sysbench(b.t, append([]string{
		"oltp_write_only", "--mysql-db=" + sourceSchema, fmt.Sprint("--tables=", backlogTables),
		fmt.Sprint("--table-size=", rows), "--rand-type=uniform", "--threads=4",
	}, args...)...)
}

func (b *bench) startSysbenchSource(rows int) *harness.Server {
	source := b.startServer(harness.Options{Binlog: true, GTID: true})
	source.Exec(b.t, "DROP DATABASE "+targetSchema, "CREATE DATABASE "+sourceSchema)
	b.writeOnly(source, rows, "prepare").Output()
	return source
}

func (b *bench) wantSameChecksums(source, target *harness.Server, schema string) {
	for i := 1; i <= backlogTables; i++ {
		table := ".sbtest" + strconv.Itoa(i)
		harness.Equal(b.t, target.Checksum(b.t, schema+table), source.Checksum(b.t, sourceSchema+table))
	}
}

// followBacklog gives a native replica and follow the same backlogs, each on a server of its own.
func followBacklog(b *bench) {
	rows, transactions := b.scaled(50_000), b.scaled(30_000)
	source, target := b.startSysbenchSource(rows), b.startServer(harness.Options{GTID: true})
	native := harness.Replica{Server: b.startServer(harness.Options{GTID: true,
		Args: []string{"--replica-parallel-workers=4"}})}
	native.Exec(b.t, "DROP DATABASE "+targetSchema)
	native.Follow(b.t, source.Endpoint)
	native.CatchUp(b.t, source)
	native.Exec(b.t, "STOP REPLICA")
	follow := b.follower(source, target, "--route", route)
	follow.catchUp()

	paths := []path{{name: "native replica, 4 workers"}, {name: "tableroute follow"}}
	turns := 0
	c := comparison{"Applying a sysbench backlog", "transactions", b.fewer(70), paths, whole(func(p path) sample {
		if turns++; turns%len(paths) == 1 {
			b.writeOnly(source, rows, "--time=0", fmt.Sprint("--events=", transactions), "run").Output()
		}
		done := sample{work: float64(transactions)}
		if p.name == paths[1].name {
			done.elapsed = follow.catchUp()
			return done
		}
		start := time.Now()
		native.Exec(b.t, "START REPLICA")
		native.CatchUp(b.t, source)
		done.elapsed = time.Since(start)
		native.Exec(b.t, "STOP REPLICA")
		return done
	})}
	results := c.run()
	b.wantSameChecksums(source, target, targetSchema)
	ratios := results[1].over(results[0])
	b.verdict(c.title, spread("%.2f× a native replica", ratios), "≥ 2.5×", median(ratios) >= 2.5)

	source.Exec(b.t, "CREATE TABLE sales.beat (id INT PRIMARY KEY, n INT)", "INSERT INTO sales.beat VALUES (1, 0)")
	follow.catchUp()
	follow.start()
	load := b.writeOnly(source, rows, "--time=0", "--rate=500", "run").Start()
	defer load.Kill()
	followLag(b, source, target)
}

// followLag times single commits from the source's answer to the moment that a reader of the target sees them.
func followLag(b *bench, source, target *harness.Server) {
	writer, reader := source.Connect(b.t, sourceSchema), target.Connect(b.t, targetSchema)
	var lags []float64
	for n := 1; n <= b.rounds; n++ {
		writer.Exec("UPDATE beat SET n = ?", n)
		start := time.Now()
		for reader.Value("SELECT n FROM beat") != strconv.Itoa(n) && time.Since(start) < harness.Patience {
			time.Sleep(time.Millisecond)
		}
		lags = append(lags, time.Since(start).Seconds()*1e3)
	}
	slices.Sort(lags)
	p99 := lags[len(lags)*99/100]
	figure := fmt.Sprintf("median %.0f ms, p99 %.0f ms", median(lags), p99)
	b.verdict("follow's lag at 500 transactions/s", figure, "p99 < 100 ms", p99 < 100)
}

// followCopy times a whole copy, tables included, against a dump and a load with as many threads.
func followCopy(b *bench) {
	rows := b.scaled(200_000)
	source, target := b.startSysbenchSource(rows), b.startServer(harness.Options{})
	login := func(server *harness.Server) []string {
		return []string{"--host", server.Host(), "--port", server.Port(), "--user", server.User,
			"--password", server.Password, "--threads", "4"}
	}
	// Those tools do not encrypt, and follow does unless it is told not to.
	paths := []path{{name: "mydumper and myloader"}, {name: "tableroute follow"}, {name: "tableroute follow, TLS"}}
	const noTLS = "?tls=disabled"
	plain := []string{"--route", route, "--source", source.URL() + noTLS, "--target", target.URL() + noTLS}
	c := comparison{"Copying sysbench's tables", "rows", b.fewer(25), paths, whole(func(p path) sample {
		target.Exec(b.t, "DROP DATABASE IF EXISTS "+targetSchema, "DROP DATABASE IF EXISTS tableroute")
		done := sample{work: float64(backlogTables * rows)}
		switch p.name {
		case paths[1].name:
			done.elapsed = b.follower(source, target, plain...).catchUp()
		case paths[2].name:
			done.elapsed = b.follower(source, target, "--route", route).catchUp()
		default:
			dir, start := harness.Dir(b.t), time.Now()
			harness.Command(b.t, harness.Tool(b.t, "mydumper"),
				append(login(source), "--database", sourceSchema, "--outputdir", dir)...).Output()
			harness.Command(b.t, harness.Tool(b.t, "myloader"),
				append(login(target), "--database", targetSchema, "--directory", dir)...).Output()
			done.elapsed = time.Since(start)
		}
		b.wantSameChecksums(source, target, targetSchema)
		return done
	})}
	results := c.run()
	ratios := results[1].over(results[0])
	figure := fmt.Sprintf("%s (with TLS %s)", spread("%.2f× mydumper with myloader", ratios),
		spread("%.2f×", results[2].over(results[0])))
	b.verdict(c.title, figure, "≥ 1×", median(ratios) >= 1)
}

// followMemory copies a table, and then applies one transaction that changes each of its rows.
// A scale of 10 gives ten million rows.
func followMemory(b *bench) {
	rows := b.scaled(1_000_000)
	source, target := b.startServer(harness.Options{Binlog: true, GTID: true}), b.startServer(harness.Options{})
	source.Exec(b.t, "DROP DATABASE "+targetSchema, "CREATE DATABASE "+sourceSchema, "USE "+sourceSchema,
		"CREATE TABLE large (id INT PRIMARY KEY, n INT, pad CHAR(32))", "INSERT INTO large VALUES (1, 0, '')")
	for have := 1; have < rows; have *= 2 {
		source.Exec(b.t, "SET sql_log_bin = 0", fmt.Sprintf(
			"INSERT INTO sales.large SELECT id + %d, 0, MD5(id) FROM sales.large LIMIT %d", have, rows-have))
	}
	process := harness.Tableroute(b.t, b.follower(source, target, "--route", route).args...).Start()
	// A large run outlasts the harness's patience, so this waits for as long as the process lives.
	await := func(work, query, want string) {
		reader := target.Connect(b.t, "")
		defer reader.Close()
		for process.Running() {
			if got, _ := reader.TryRows(query); len(got) == 1 && got[0][0] == want { // The table may not be there yet.
				used := b.resident(process, peak) / mebibyte
				b.verdict(fmt.Sprintf("follow's memory %s %d rows", work, rows), fmt.Sprintf("%.0f MiB", used),
					"< 256 MiB", used < 256)
				return
			}
			time.Sleep(100 * time.Millisecond)
		}
		b.t.Fatalf("follow has ended:\n%s", process.Logs())
	}
	await("after a copy of", "SELECT name FROM tableroute.apply_checkpoints WHERE name = 'position'", "position")
	source.Exec(b.t, "UPDATE sales.large SET n = 1")
	await("after a transaction of", "SELECT n FROM archive.large WHERE id = 1", "1")
	source.Exec(b.t, "SET binlog_transaction_compression = 1", "UPDATE sales.large SET n = 2")
	await("after a compressed transaction of", "SELECT n FROM archive.large WHERE id = 1", "2")
	harness.Equal(b.t, target.Checksum(b.t, "archive.large"), source.Checksum(b.t, "sales.large"))
}
