package main

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func sysbench(b *bench) {
	server := b.startServer(harness.Options{})
	hops := b.hops(server)
	b.prepareSysbench(hops[1])
	for _, threads := range []int{1, 16} {
		for _, protocol := range []struct{ name, mode string }{{"text", "disable"}, {"prepared", "auto"}} {
			title := fmt.Sprintf("sysbench oltp_write_only, %s, connections: %d", protocol.name, threads)
			b.againstHAProxy(title, "transactions", hops, func(p path) sample {
				return b.runSysbench(p, "--db-ps-mode="+protocol.mode, fmt.Sprintf("--threads=%d", threads))
			})
		}
	}
}

func (b *bench) sysbenchOutput(p path, args ...string) string {
	common := []string{"oltp_write_only", "--mysql-db=" + p.schema, "--tables=4", fmt.Sprintf("--table-size=%d", max(b.scaled(25_000), 1000)), "--rand-type=uniform"}
	return p.Sysbench(b.t, append(common, args...)...).Output()
}

// prepareSysbench creates the tables and warms the server up.
func (b *bench) prepareSysbench(p path) {
	b.sysbenchOutput(p, "prepare")
	b.runSysbench(p, "--threads=4")
}

func (b *bench) runSysbench(p path, args ...string) sample {
	report := b.sysbenchOutput(p, append(args, fmt.Sprintf("--time=%.0f", math.Ceil(b.duration.Seconds())), "--percentile=99", "run")...)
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
