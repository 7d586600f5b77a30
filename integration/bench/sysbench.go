package main

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// workload is one of sysbench's scripts.
type workload struct {
	script     string
	statements int // in a transaction, BEGIN and COMMIT included
}

var (
	writes       = workload{"oltp_write_only", 6}
	pointSelects = workload{"oltp_point_select", 1}
)

func sysbench(b *bench) { b.sysbenchHops(writes) }

func selects(b *bench) { b.sysbenchHops(pointSelects) }

func (b *bench) sysbenchHops(w workload) {
	server := b.startServer(harness.Options{})
	hops := b.hops(server)
	hops[3] = b.tableroute(server, "--event-loops=false", "--route", "crm.*="+targetSchema+"_crm.{table}")
	hops[3].name, hops[3].schema = "tableroute without event loops", "crm"
	server.Exec(b.t, "CREATE DATABASE "+targetSchema+"_crm")
	for _, p := range b.apart(server, hops) {
		b.prepareSysbench(p)
	}
	b.sysbenchMatrix(server, hops, w, "", 1)
}

// sysbenchMatrix compares the hops with each protocol and number of connections. options are sysbench's.
func (b *bench) sysbenchMatrix(
	server *harness.Server, hops []path, w workload, note string, target float64, options ...string,
) {
	for _, threads := range []int{1, 16, 256} {
		for _, protocol := range []struct{ name, mode string }{{"text", "disable"}, {"prepared", "auto"}} {
			run := sysbenchRun{bench: b, workload: w, threads: threads, args: append([]string{
				w.script, "--db-ps-mode=" + protocol.mode, fmt.Sprintf("--threads=%d", threads),
			}, options...)}
			title := fmt.Sprintf("sysbench %s%s, %s, connections: %d", w.script, note, protocol.name, threads)
			if b.match.MatchString(title) {
				run.byTurns(title, server, hops, target)
			}
			// Pauses would count as latency, so that is taken from runs without them.
			title += ", unpaused"
			if b.match.MatchString(title) {
				unpaused := whole(func(p path) sample { return b.runSysbench(p, run.args...) })
				b.judgeLatency(comparison{title, "transactions", b.fewer(40), hops[:3], unpaused}, 1.1)
			}
		}
	}
}

// sysbenchRun is one cell of the matrix.
type sysbenchRun struct {
	bench    *bench
	workload workload
	threads  int
	args     []string
}

// byTurns keeps one sysbench for each path, frozen but for its turns, and lets the server count the work.
func (r sysbenchRun) byTurns(title string, server *harness.Server, hops []path, target float64) {
	b := r.bench
	status := server.Connect(b.t, "")
	defer status.Close()
	asked := 0
	questions := func() int {
		n, err := strconv.Atoi(status.Rows("SHOW GLOBAL STATUS LIKE 'Questions'")[0][1])
		harness.Check(b.t, err)
		asked++
		return n - asked
	}
	// What is on its way when a client is frozen must not run into the next turn.
	settle := func() (count int) {
		for earlier := -1; count != earlier; time.Sleep(time.Millisecond) {
			earlier, count = count, questions()
		}
		return count
	}
	longer := 1 + r.threads/64 // a turn must outlast many round trips
	var clients []*harness.Process
	b.judge(comparison{title, "transactions", b.fewer(longer), hops, func(p path) turn {
		idle := settle()
		client := b.sysbenchCommand(p, append(r.args, "--time=0", "run")...).Start()
		clients = append(clients, client)
		harness.Eventually(b.t, "sysbench has warmed up", func() bool { return questions() > idle+1000+50*r.threads })
		client.Signal(b.t, syscall.SIGSTOP)
		settle()
		return func() sample {
			before, start := questions(), time.Now()
			client.Signal(b.t, syscall.SIGCONT)
			time.Sleep(b.duration * time.Duration(longer))
			client.Signal(b.t, syscall.SIGSTOP)
			statements, elapsed := questions()-before, time.Since(start)
			settle()
			work := float64(statements) / float64(r.workload.statements)
			return sample{work: work, elapsed: elapsed, statements: statements}
		}
	}}, target)
	for _, client := range clients {
		client.Kill()
	}
}

// sysbenchCommand runs oltp_write_only unless args start with another script.
func (b *bench) sysbenchCommand(p path, args ...string) *harness.Cmd {
	if !strings.HasPrefix(args[0], "oltp_") {
		args = append([]string{writes.script}, args...)
	}
	common := []string{
		"--mysql-db=" + p.schema, "--tables=4", fmt.Sprintf("--table-size=%d", max(b.scaled(25_000), 1000)),
		"--rand-type=uniform",
	}
	command := p.Sysbench(b.t, append(common, args...)...)
	command.Dir = b.sysbenchDir
	return command
}

// prepareSysbench creates the tables and warms the server up.
func (b *bench) prepareSysbench(p path) {
	b.sysbenchCommand(p, "prepare").Output()
	b.runSysbench(p, "--threads=4")
}

// runSysbench runs for a second, the shortest time that sysbench takes.
func (b *bench) runSysbench(p path, args ...string) sample {
	report := b.sysbenchCommand(p, append(args, "--time=1", "--percentile=99", "run")...).Output()
	figure := func(label string) float64 { return b.figureIn(report, label) }
	return sample{
		work:       figure("transactions"),
		elapsed:    time.Duration(figure("total time") * float64(time.Second)),
		statements: int(figure("queries")),
		p99:        time.Duration(figure("99th percentile") * float64(time.Millisecond)),
	}
}
