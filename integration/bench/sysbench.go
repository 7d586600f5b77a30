package main

import (
	"fmt"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func sysbench(b *bench) {
	server := b.startServer(harness.Options{})
	hops := append(b.apart(server, b.hops(server)), b.twoProxies(server))
	for _, p := range hops {
		b.prepareSysbench(p)
	}
	for _, threads := range []int{1, 16} {
		for _, protocol := range []struct{ name, mode string }{{"text", "disable"}, {"prepared", "auto"}} {
			title := fmt.Sprintf("sysbench oltp_write_only, %s, connections: %d", protocol.name, threads)
			args := []string{"--db-ps-mode=" + protocol.mode, fmt.Sprintf("--threads=%d", threads)}
			b.sysbenchByTurns(title, server, hops, args)
			// Pauses would count as latency, so that is taken from runs without them.
			comparison{title + ", unpaused", "transactions", b.fewer(50), hops, whole(func(p path) sample { return b.runSysbench(p, args...) })}.run()
		}
	}
}

// twoProxies splits the connections between two processes. It shows what is lost because one Go process has one poller.
func (b *bench) twoProxies(server *harness.Server) path {
	const schema = "crm"
	server.Exec(b.t, "CREATE DATABASE "+targetSchema+"_crm")
	start := func() path { return b.tableroute(server, "--route", schema+".*="+targetSchema+"_crm.{table}") }
	pair := start().named("two tableroutes")
	pair.schema, pair.partner = schema, new(start())
	return pair
}

// sysbenchByTurns keeps one sysbench for each path, frozen but for its turns, and lets the server count the work.
func (b *bench) sysbenchByTurns(title string, server *harness.Server, hops []path, args []string) {
	status := server.Connect(b.t, "")
	defer status.Close()
	count := func(name string) int {
		n, err := strconv.Atoi(status.Rows("SHOW GLOBAL STATUS LIKE '" + name + "'")[0][1])
		harness.Check(b.t, err)
		return n
	}
	var clients []*harness.Process
	b.againstHAProxy(comparison{title, "transactions", b.rounds, hops, func(p path) turn {
		idle := count("Com_commit")
		client := b.sysbenchCommand(p, append(args, "--time=0", "run")...).Start()
		clients = append(clients, client)
		harness.Eventually(b.t, "sysbench has warmed up", func() bool { return count("Com_commit") > idle+200 })
		client.Signal(b.t, syscall.SIGSTOP)
		return func() sample {
			before, start := count("Questions"), time.Now()
			client.Signal(b.t, syscall.SIGCONT)
			time.Sleep(b.duration)
			client.Signal(b.t, syscall.SIGSTOP)
			statements := count("Questions") - before - 1 // less the one that asks
			return sample{work: float64(statements) / sysbenchStatements, elapsed: time.Since(start), statements: statements}
		}
	}})
	for _, client := range clients {
		client.Kill()
	}
}

// sysbenchStatements is how many make a transaction, BEGIN and COMMIT included.
const sysbenchStatements = 6

func (b *bench) sysbenchCommand(p path, args ...string) *harness.Cmd {
	common := []string{"oltp_write_only", "--mysql-db=" + p.schema, "--tables=4", fmt.Sprintf("--table-size=%d", max(b.scaled(25_000), 1000)), "--rand-type=uniform"}
	if p.partner != nil {
		common = append(common, "--mysql-port="+p.Port()+","+p.partner.Port())
	}
	return p.Sysbench(b.t, append(common, args...)...)
}

// prepareSysbench creates the tables and warms the server up.
func (b *bench) prepareSysbench(p path) {
	b.sysbenchCommand(p, "prepare").Output()
	b.runSysbench(p, "--threads=4")
}

// runSysbench runs for a second, the shortest time that sysbench takes.
func (b *bench) runSysbench(p path, args ...string) sample {
	report := b.sysbenchCommand(p, append(args, "--time=1", "--percentile=99", "run")...).Output()
	figure := func(label string) float64 {
		match := regexp.MustCompile(label + `:\s+([\d.]+)`).FindStringSubmatch(report)
		if match == nil {
			b.t.Fatalf("sysbench did not report %q:\n%s", label, report)
		}
		value, err := strconv.ParseFloat(match[1], 64)
		harness.Check(b.t, err)
		return value
	}
	return sample{
		work:       figure("transactions"),
		elapsed:    time.Duration(figure("total time") * float64(time.Second)),
		statements: int(figure("queries")),
		p99:        time.Duration(figure("99th percentile") * float64(time.Millisecond)),
	}
}
