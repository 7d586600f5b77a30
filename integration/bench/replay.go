package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// readWrite prepares oltp_read_write as sysbench has it by default: one table, with skewed keys.
func (b *bench) readWrite(p path, args ...string) *harness.Cmd {
	size := fmt.Sprint("--table-size=", max(b.scaled(10_000), 1000))
	return p.Sysbench(b.t, append([]string{"oltp_read_write", "--mysql-db=" + p.schema, size}, args...)...)
}

// replaySpeed compares a replay at full speed with the run that it was captured from. Both servers are 1 ms away.
func replaySpeed(b *bench) {
	away := func(server *harness.Server) harness.Endpoint {
		hop := harness.NewCutter(b.t, server.Endpoint)
		hop.Delay(time.Millisecond)
		return hop.Endpoint
	}
	target, shadow := b.startServer(harness.Options{}), b.startServer(harness.Options{})
	farTarget, farShadow := away(target), away(shadow)
	b.readWrite(path{Endpoint: target.Endpoint, schema: targetSchema}, "prepare").Output()
	dump := target.Client(b.t, "mysqldump", targetSchema).Output()
	shadow.Client(b.t, "mysql", targetSchema).Input(dump).Output()
	// The statistics of a table just filled are still those of its first rows, so the first replay would scan it.
	table := targetSchema + ".sbtest1"
	target.Rows(b.t, "ANALYZE TABLE "+table)
	shadow.Rows(b.t, "ANALYZE TABLE "+table)

	var ratios []float64
	var rows [][]string
	for range b.fewer(40) {
		dir := filepath.Join(harness.Dir(b.t), "capture")
		proxy := harness.Serve(b.t, farTarget, "", "--route", route, "--capture", dir)
		output := b.readWrite(path{Endpoint: proxy.Endpoint, schema: sourceSchema}, "--threads=16", "--time=4",
			"run").Output()
		proxy.Stop(b.t)
		transactions, ran := b.figureIn(output, "transactions"), b.figureIn(output, "total time")

		start := time.Now() // which counts the start of the process too
		result := harness.Tableroute(b.t, "replay", dir, "--route", route, "--target", farShadow.URL()+"?tls=disabled",
			"--speed", "max", "--json").Run()
		replayed := time.Since(start).Seconds()
		var report struct{ Statements, Inconclusive float64 }
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != 0 {
			b.t.Fatalf("the replay failed or differs: %.3000s\n%s", result.Stdout, result.Stderr)
		}
		ratios = append(ratios, ran/replayed)
		rows = append(rows, []string{
			fmt.Sprintf("%.0f", transactions/ran), fmt.Sprintf("%.0f", transactions/replayed),
			fmt.Sprintf("%.2f×", ran/replayed), fmt.Sprintf("%.1f%%", 100*report.Inconclusive/report.Statements),
		})
	}
	harness.Equal(b.t, shadow.Checksum(b.t, table), target.Checksum(b.t, table))
	const title = "Replay of sysbench oltp_read_write, 16 connections, 1 ms added"
	printTable(title, []string{"Captured, transactions/s", "Replayed", "Ratio", "Inconclusive"}, rows)
	b.verdict(title, spread("%.2f× the captured run", ratios), "≥ 0.8×", median(ratios) >= 0.8)
}

func (b *bench) figureIn(sysbenchOutput, label string) float64 {
	match := regexp.MustCompile(label + `:\s+([\d.]+)`).FindStringSubmatch(sysbenchOutput)
	if match == nil {
		b.t.Fatalf("sysbench did not report %q:\n%s", label, sysbenchOutput)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	harness.Check(b.t, err)
	return value
}

// captureCost measures what clients lose to a capture, with no delay to hide it.
func captureCost(b *bench) {
	server := b.startServer(harness.Options{})
	var paths []path
	for i, name := range []string{"no capture", "capturing", "no capture again (A/A)"} {
		schema := fmt.Sprint(targetSchema, i) // of its own, since it holds locks between its turns
		server.Exec(b.t, "CREATE DATABASE "+schema)
		args := []string{"--route", sourceSchema + ".*=" + schema + ".{table}"}
		if name == "capturing" {
			args = append(args, "--capture", filepath.Join(harness.Dir(b.t), "capture"))
		}
		proxy := harness.Serve(b.t, server.Endpoint, "", args...)
		paths = append(paths, path{Endpoint: proxy.Endpoint, name: name, schema: sourceSchema, process: proxy.Process})
		b.readWrite(paths[i], "prepare").Output()
	}
	status := server.Connect(b.t, "")
	questions := func() int {
		n, err := strconv.Atoi(status.Rows("SHOW GLOBAL STATUS LIKE 'Questions'")[0][1])
		harness.Check(b.t, err)
		return n
	}
	const title = "Capturing sysbench oltp_read_write, 16 connections"
	b.judge(comparison{title, "statements", b.rounds, paths, func(p path) turn {
		idle := questions()
		client := b.readWrite(p, "--threads=16", "--time=0", "run").Start()
		harness.Eventually(b.t, "sysbench has warmed up", func() bool { return questions() > idle+5000 })
		client.Signal(b.t, syscall.SIGSTOP)
		return func() sample {
			before, start := questions(), time.Now()
			client.Signal(b.t, syscall.SIGCONT)
			time.Sleep(b.duration)
			client.Signal(b.t, syscall.SIGSTOP)
			statements := questions() - before - 1 // less the one that asks
			return sample{work: float64(statements), elapsed: time.Since(start), statements: statements}
		}
	}}, 0.95)
}
